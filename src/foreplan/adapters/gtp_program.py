"""Run a program that speaks the Go Text Protocol, and never wait for it longer than was agreed."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from foreplan.support.errors import InputError

_LONGEST_REPLY = 2**16  # bytes
_QUOTED = 200  # the most of a program's own words in a message
_TO_QUIT = 2.0  # seconds


class ProgramError(Exception):
    """The program crashed, hung, broke the protocol, or refused a command."""


class RefusedError(ProgramError):
    """An orderly refusal, after which the program can go on."""


class Program:
    """Started without a shell, in a process group of its own: Ctrl-C spares it, and `close` ends it all."""

    def __init__(self, words: Sequence[str], timeout: float) -> None:
        self._timeout, self._late = timeout, False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (a pipe that nobody reads would fill)
        try:
            self._process: Any = subprocess.Popen(
                words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, start_new_session=True
            )
        except (OSError, ValueError) as error:
            self._log.close()
            raise InputError(f"{words[0]} cannot be started: {error}") from None

    def ask(self, command: str, timeout: float | None = None) -> str:
        """The text of a successful reply."""
        timeout = timeout or self._timeout
        alarm = threading.Timer(timeout, self._give_up)
        alarm.daemon = True
        alarm.start()
        try:
            with suppress(OSError):  # if it has ended, reading shows so
                self._process.stdin.write(f"{command}\n".encode())
                self._process.stdin.flush()
            reply = self._reply(command)
        except ProgramError:
            self._kill()
            raise
        finally:
            alarm.cancel()
        if self._late:
            raise ProgramError(f'did not answer "{command}" within {timeout:g} s, and was stopped')
        if reply is None:
            raise ProgramError(f'ended without answering "{command}"{self._last_words()}')
        if reply[0] == "?":
            raise RefusedError(f'refused "{command}": {reply[1:].strip()[:_QUOTED]!r}')
        return reply[1:].strip()

    def _reply(self, command: str) -> str | None:
        """None if the output ends first."""
        lines: list[str] = []
        room = _LONGEST_REPLY
        while line := self._process.stdout.readline(room):
            room -= len(line)
            if text := line.decode(errors="replace").strip():
                lines.append(text)
            elif lines:
                return "\n".join(lines)
            if room <= 0 or (lines and lines[0][0] not in "=?"):
                raise ProgramError(
                    f'answered "{command}" with {"".join(lines)[:_QUOTED]!r}, which is not GTP'
                )
        return None

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_TO_QUIT)
        self._kill()
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - _QUOTED, 0))
        said = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f" (exit status {self._process.wait()}{f'; it said {said!r}' if said else ''})"

    def _give_up(self) -> None:
        self._late = True
        self._kill()

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        try:
            with suppress(ProgramError, subprocess.TimeoutExpired):
                self.ask("quit", _TO_QUIT)
                self._process.wait(_TO_QUIT)
        finally:
            self._kill()
            self._process.wait()
            for stream in (self._process.stdin, self._process.stdout, self._log):
                with suppress(OSError):
                    stream.close()
