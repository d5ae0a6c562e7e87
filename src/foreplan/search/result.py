"""What a search found."""

import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.core.labels import Labels, save_table
from foreplan.support.arrays import Columns, Flags, Floats, Ints
from foreplan.support.shown import Shown

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class SearchResult(Shown):
    """Every legal action, the chosen one first. Values are the mover's, in the user's units."""

    actions: list[Any]
    visits: Ints
    values: Floats  # NaN for an action that was not tried
    proven: Flags  # the value is exact, for the best play from then on
    main_line: list[Any]  # the actions expected from here, through the likeliest outcomes
    simulations: int  # of this search; a kept tree adds its own to `visits`
    seconds: float
    discount: float
    horizon: int | None
    minimise: bool  # the values are costs
    depth: int | None = None  # the steps that a forward search looked ahead
    top: Floats | None = None  # the top levels of a tree, as `search.top` describes them
    top_actions: tuple[Any, ...] = ()  # one for each of its rows
    game: Any = None  # if it is a built-in one
    position: Any = None  # in that game

    @property
    def action(self) -> Any:
        return self.actions[0]

    @property
    def value(self) -> float:
        """Of the chosen action."""
        return float(self.values[0])

    @property
    def q(self) -> dict[Any, float]:
        """{action: value}"""
        return dict(zip(self.actions, self.values.tolist(), strict=True))

    def columns(self) -> Columns:
        actions = Labels(self.actions, "action").array
        return {"action": actions, "visits": self.visits, "value": self.values, "proven": self.proven}

    def to_frame(self) -> "pd.DataFrame":
        from foreplan.support.output import to_frame

        return to_frame(self.columns())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `columns()` as CSV, TSV, JSON Lines, Parquet or xlsx, by the extension."""
        save_table(self.columns(), path)

    def __repr__(self) -> str:
        value = (
            "unknown" if math.isnan(self.value) else f"{self.value:.4g}" + " (proven)" * bool(self.proven[0])
        )
        return (
            f"SearchResult(action={self.action!r}, value={value}, {self.simulations:,} simulations, "
            f"{'' if self.depth is None else f'depth {self.depth}, '}main line {self.main_line[:8]})"
        )


def best_first(values: Floats, visits: Ints) -> Ints:
    """Positions by falling value and then visits, with the untried last."""
    return np.lexsort((-visits, -np.nan_to_num(values, nan=-np.inf, neginf=-np.inf)))
