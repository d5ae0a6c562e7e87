"""Plain text for a terminal. Nothing here reads markup, so users' labels stay as they are."""

from collections.abc import Sequence

from rich.cells import cell_len

from foreplan.support.words import printable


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
