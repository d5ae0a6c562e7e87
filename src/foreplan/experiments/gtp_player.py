"""Another Go program as a player."""

import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from foreplan.adapters.gtp_program import Program, ProgramError, RefusedError
from foreplan.experiments.players import RESIGN, Player
from foreplan.support.errors import InputError
from foreplan.support.options import check_number
from foreplan.worlds.go.game import Go

_LONGEST_WAIT = 1e6  # seconds; a timer refuses much more


class GTPPlayer(Player):
    """A program that speaks the Go Text Protocol, started afresh for each game, without a shell.

    `{seed}` in the command stands for the game's seed; without it, a program that knows `set_random_seed`
    is told that way. If it crashes, takes over `timeout` seconds for a reply, or answers nonsense or an
    illegal move, the game is reported as failed, and counts for neither player.
    """

    def __init__(self, command: str | Sequence[str], *, timeout: float = 120.0) -> None:
        try:
            words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
        except ValueError as error:
            raise InputError(f"the command {command} cannot be split into words: {error}") from None
        if not words:
            raise InputError('give the command of a GTP program, as in "gtp:gnugo --mode gtp"')
        program = str(Path(words[0]).expanduser()) if words[0].startswith("~/") else words[0]
        if shutil.which(program) is None:
            raise InputError(f"{words[0]}: no such program; give its whole path")
        self._words, self._timeout = [program, *words[1:]], check_number("the timeout", timeout, 0.001)
        self._program: Any = None

    @property
    def words(self) -> list[str]:
        """The command without its folders, to show to others."""
        return [
            Path(word).name if Path(word).is_absolute() or at == 0 else word
            for at, word in enumerate(self._words)
        ]

    def new_game(self, game: Any, seat: int, seed: int) -> None:
        if not isinstance(game, Go):
            raise InputError(f"a GTP program plays the built-in Go, not {game!r}")
        self.close()
        self._game, self._seat, self._has_played = game, seat, False
        number = str(seed % (2**31 - 1) + 1)  # GNU Go reads an int, and takes the clock for 0
        words = [word.replace("{seed}", number) for word in self._words]
        self._program = Program(words, min(self._timeout, _LONGEST_WAIT))
        for command in (f"boardsize {game.size}", "clear_board", f"komi {game.komi}"):
            self._program.ask(command)
        if words == self._words:
            with suppress(RefusedError):
                self._program.ask(f"set_random_seed {number}")

    def choose(self, state: Any, actions: list[Any]) -> Any:
        answer = self._program.ask(f"genmove {'BW'[self._seat]}")
        legal = {self._game.action_text(action).lower(): action for action in actions} | {"resign": RESIGN}
        if answer.lower() not in legal:
            raise ProgramError(f"answered {answer[:40]!r}, which is not a legal move")
        self._has_played = True
        return legal[answer.lower()]

    def hear(self, seat: int, action: Any) -> None:
        if not self._has_played:
            self._program.ask(f"play {'BW'[seat]} {self._game.action_text(action)}")
        self._has_played = False

    def close(self) -> None:
        program, self._program = self._program, None
        if program is not None:
            program.close()

    def __repr__(self) -> str:
        return f"gtp:{shlex.join(self._words)}"
