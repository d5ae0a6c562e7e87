"""How the columns of a table make a state: which they are, and where numbers are cut into bins."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Coding:
    """A state is the label in one column, or the tuple of those in several."""

    columns: tuple[str, ...]
    edges: tuple[tuple[float, ...] | None, ...]  # for each column, None unless it is cut into bins
