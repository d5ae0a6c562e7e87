"""Choose stretches of a long table by their position, before its length is known."""

from dataclasses import dataclass

import numpy as np

from foreplan.models.record import Kept, keep, thin
from foreplan.models.trail import TRAIL_ROWS
from foreplan.support.arrays import Ints


@dataclass(frozen=True)
class Sample:
    """The first `stretch` rows in every `period`."""

    stretch: int
    period: int

    @classmethod
    def of(cls, n_rows: int, episode_length: float) -> "Sample":
        stretch = int(np.clip(20 * episode_length, TRAIL_ROWS // 100, TRAIL_ROWS // 20))
        period = int(stretch * n_rows / TRAIL_ROWS)
        return cls(stretch, period if period > 1.5 * stretch else stretch)

    @property
    def whole(self) -> bool:
        return self.period == self.stretch

    @property
    def sql(self) -> str:
        return "true" if self.whole else f"position % {self.period} < {self.stretch}"

    def suits(self, n_rows: int) -> bool:
        """Whether it gives enough rows, now that their number is known."""
        return self.whole or (n_rows > TRAIL_ROWS and n_rows * self.stretch / self.period > 0.7 * TRAIL_ROWS)

    def tidy(self, kept: Kept, local: Ints, episode_length: float) -> Kept:
        """Drop the episodes that the stretches cut. `local` holds the positions that the SQL saw."""
        if not self.whole and episode_length < self.stretch / 4:
            # Choosing by where an episode starts, and not by whether it fits, favours no length.
            firsts = np.flatnonzero(np.diff(kept.runs, prepend=-1))
            lengths = np.diff(firsts, append=len(kept.runs))
            room = self.stretch - min(lengths.max(), self.stretch // 2)
            kept = keep(kept, np.repeat(kept.starts[firsts] & (local[firsts] % self.period < room), lengths))
        return keep(kept, thin(kept.runs, TRAIL_ROWS / max(len(kept.runs), 1)))
