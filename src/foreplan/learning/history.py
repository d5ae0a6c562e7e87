"""An agent's learning curve."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from foreplan.support.arrays import Columns, Floats, Ints
from foreplan.support.output import to_frame
from foreplan.support.shown import Shown

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class History(Shown):
    """One entry for each finished episode."""

    returns: Floats  # undiscounted; costs, if the model has costs
    lengths: Ints
    steps: Ints  # the agent's real steps so far, when the episode finished

    def __len__(self) -> int:
        return len(self.returns)

    def columns(self) -> Columns:
        episodes = np.arange(1, len(self) + 1)
        return {"episode": episodes, "steps": self.steps, "length": self.lengths, "return": self.returns}

    def to_frame(self) -> "pd.DataFrame":
        return to_frame(self.columns())

    def __repr__(self) -> str:
        recent = f", mean return of the last ten {self.returns[-10:].mean():.4g}" if len(self) else ""
        return f"History({len(self):,} episodes{recent})"
