"""Plain text for a terminal. Nothing here reads markup, so users' labels stay as they are."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, Context
from unicodedata import category

from rich.cells import cell_len

_DIRECTION_OVERRIDES = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """The text with the characters that would steer a terminal written out, as in `\\x1b`."""
    return "".join(
        ascii(char)[1:-1] if category(char) in ("Cc", "Zl", "Zp") or char in _DIRECTION_OVERRIDES else char
        for char in text
    )


def number(value: float) -> str:
    return f"{value + 0.0:.7g}"  # adding zero turns -0 into 0


def rounded_up(bound: float) -> str:
    """Two digits that are never below the bound, so that what is printed is still a bound."""
    return f"{float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(bound)):.2g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """Rows as lines of columns. `sides` has "<" (left) or ">" (right) for each column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        gap = " " * (width - cell_len(cell))
        return cell + gap if side == "<" else gap + cell

    return ["  ".join(map(padded, row, widths, sides)).rstrip() for row in cells]


def paragraphs(*blocks: Sequence[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in blocks if lines)
