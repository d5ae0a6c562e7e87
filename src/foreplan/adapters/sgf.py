"""Records of Go in the Smart Game Format. A colour is 0 for Black, and an action is as `Go` numbers them."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from foreplan.support.errors import InputError

with warnings.catch_warnings():  # sgfmill's source has a stray backslash, which Python tells on compiling it
    warnings.filterwarnings("ignore", ".*invalid escape sequence")
    from sgfmill import sgf

Move = tuple[int, int]  # a colour and an action
_LARGEST_FILE = 2**22  # bytes


class Record(NamedTuple):
    size: int
    komi: float | None
    setup: list[Move]  # the stones that are there before the first move
    moves: list[Move]


def sgf_of(size: int, komi: float, actions: Sequence[int], *, black: str, white: str, result: str) -> bytes:
    """Black begins, and the colours alternate."""
    record = sgf.Sgf_game(size)
    for key, text in {"PB": black, "PW": white, "RE": result, "RU": "Chinese"}.items():
        record.get_root().set(key, text.encode(errors="replace").decode())
    record.get_root().set("KM", komi)
    for at, action in enumerate(actions):
        record.extend_main_sequence().set_move(
            "bw"[at % 2], None if action == size**2 else divmod(action, size)
        )
    return bytes(record.serialise(wrap=None))


def read_sgf(path: str) -> Record:
    """The main line of the first game. Stones may be set up only before the first move."""
    try:
        if not (file := Path(path)).is_file():
            raise ValueError("there is no such file")
        if file.stat().st_size > _LARGEST_FILE:
            raise ValueError(f"the file is over {_LARGEST_FILE >> 20} MB")
        return _main_line(sgf.Sgf_game.from_bytes(file.read_bytes()))
    except (OSError, ValueError, LookupError) as error:
        raise InputError(f"{path}: {str(error) or 'a value is malformed'}") from None


def _main_line(record: sgf.Sgf_game) -> Record:
    size, root = record.get_size(), record.get_root()
    if root.has_property("GM") and root.get("GM") != 1:
        raise ValueError("not a game of Go")
    stones: dict[tuple[int, int], int] = {}
    moves: list[Move] = []
    for node in record.main_sequence_iter():
        if node.has_setup_stones():
            if moves:
                raise ValueError(f"stones are set up after move {len(moves)}")
            black, white, emptied = node.get_setup_stones()
            stones = {point: colour for point, colour in stones.items() if point not in emptied}
            stones |= dict.fromkeys(black, 0) | dict.fromkeys(white, 1)
        colour, point = node.get_move()
        if colour is not None:
            moves.append(("bw".index(colour), size**2 if point is None else point[0] * size + point[1]))
    setup = [(colour, row * size + column) for (row, column), colour in sorted(stones.items())]
    return Record(size, _komi(root.get_raw("KM") if root.has_property("KM") else b""), setup, moves)


def _komi(text: bytes) -> float | None:
    """Editors leave it empty, and in some countries write a decimal comma."""
    try:
        return float(text.replace(b",", b".")) if text.strip() else None
    except ValueError:
        raise ValueError("the komi, KM, is not a number") from None
