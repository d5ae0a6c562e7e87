"""The engine's side of the Go Text Protocol, version 2: commands in, replies out."""

import inspect
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import BinaryIO

from foreplan.support.errors import InputError

Handler = Callable[..., str | None]  # takes the arguments as texts; an `InputError` is its refusal
GAME_COMMANDS = (
    *("boardsize", "clear_board", "komi", "play", "genmove", "reg_genmove", "undo", "showboard", "loadsgf"),
    *("final_score", "final_status_list", "time_settings", "time_left", "kgs-time_settings"),
    *("fixed_handicap", "place_free_handicap", "set_free_handicap", "set_random_seed"),
)
LONGEST_LINE = 2**14  # bytes
_CONTROLS = bytes([*range(9), *range(10, 32), 127])  # the protocol drops all but the tab
_COLOURS = {"b": 0, "black": 0, "w": 1, "white": 1}
_SYNTAX = "syntax error"


def serve(commands: Mapping[str, Handler], source: BinaryIO, sink: BinaryIO) -> None:
    """Answer each command once, until `quit` or the end of the input. No line can end it otherwise."""
    known: dict[str, Handler] = {
        "protocol_version": lambda: "2",
        "known_command": lambda name: str(name in known).lower(),
        "list_commands": lambda: "\n".join(sorted(known)),
        "quit": lambda: None,
        **commands,
    }
    for words, is_whole in _commands(source):
        number = words.pop(0) if words and re.fullmatch("[0-9]+", words[0]) else ""
        try:
            if not is_whole:
                raise InputError("line too long")
            sign, text = "=", answer(known, *words)
        except InputError as error:
            sign, text = "?", " ".join(str(error).split())
        sink.write(f"{sign}{number} {text}\n\n".encode(errors="replace"))
        sink.flush()
        if sign == "=" and words == ["quit"]:
            return


def _commands(source: BinaryIO) -> Iterator[tuple[list[str], bool]]:
    """The words of each line that has any, and whether they are all of them."""
    while line := source.readline(LONGEST_LINE):
        command, comment, _ = line.partition(b"#")
        is_whole = True
        while not line.endswith(b"\n") and (line := source.readline(LONGEST_LINE)):
            more, mark, _ = line.partition(b"#")
            is_whole &= bool(comment) or not more.translate(None, _CONTROLS).strip()
            comment = comment or mark
        words = [os.fsdecode(word) for word in command.translate(None, _CONTROLS).split()]
        if words or not is_whole:
            yield words, is_whole


def answer(known: Mapping[str, Handler], *words: str) -> str:
    if not words or words[0] not in known:
        raise InputError("unknown command")
    try:
        inspect.signature(known[words[0]]).bind(*words[1:])
    except TypeError:
        raise InputError(_SYNTAX) from None
    return known[words[0]](*words[1:]) or ""


def whole(word: str) -> int:
    if not re.fullmatch("[0-9]{1,10}", word) or int(word) >= 2**31:
        raise InputError(_SYNTAX)
    return int(word)


def decimal(word: str) -> float:
    if (
        not re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", word)
        or abs(float(word)) >= 2**31
    ):
        raise InputError(_SYNTAX)
    return float(word)


def colour(word: str) -> int:
    """0 for Black."""
    if not word.isascii() or word.lower() not in _COLOURS:
        raise InputError(_SYNTAX)
    return _COLOURS[word.lower()]


def vertex(word: str, size: int) -> int:
    """The action as `Go` numbers it, or -1 off the board."""
    if not re.fullmatch("pass|[a-hj-z][0-9]{1,2}", word, re.ASCII | re.IGNORECASE):
        raise InputError(_SYNTAX)
    if word.lower() == "pass":
        return size**2
    row, column = int(word[1:]) - 1, "abcdefghjklmnopqrstuvwxyz".index(word[0].lower())
    return row * size + column if 0 <= row < size and column < size else -1
