"""Where more data would most improve the decision."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr

from foreplan.advice.forecast import Forecast
from foreplan.support.arrays import Columns, Floats
from foreplan.support.output import to_frame

if TYPE_CHECKING:
    import pandas as pd

_MORE_ROWS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Trials:
    """Pairs to try, best first. `worth` is the expected rise in the advice's value from 20 more tries."""

    table: Columns

    def columns(self) -> Columns:
        return dict(self.table)

    def to_frame(self) -> "pd.DataFrame":
        return to_frame(self.table)

    def __len__(self) -> int:
        return len(self.table["state"])

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.table["state"].tolist(), self.table["action"].tolist(), strict=True)

    def __getitem__(self, rank: int | slice) -> Any:
        return list(self)[rank]

    def __repr__(self) -> str:
        return f"Trials({list(self)})"


def worth_of_trying(advice: Forecast, leads: Floats, visits: Floats) -> Floats:
    """For each pair, the knowledge gradient: the gain expected from choosing again after more tries.

    `leads` is minus infinity where a pair may not be chosen, and `visits` weighs the states.
    """
    fit, evidence = advice.fit, advice.fit.evidence
    best = evidence.best_pairs(leads)
    is_best = best == np.arange(len(best))
    second = evidence.best_pairs(np.where(is_best, -np.inf, leads))
    rival = np.where(is_best, second, best)
    contested = np.isfinite(leads) & np.isfinite(leads[rival]) & (rival != np.arange(len(best)))
    gap = np.abs(np.where(contested, leads, 0.0) - np.where(contested, leads[rival], 0.0))
    noise = fit.variances.unit * fit.variances.noise / _MORE_ROWS
    shift = np.maximum(fit.doubt / np.sqrt(fit.doubt + noise), 1e-300)
    z = np.minimum(gap / shift, 30)
    expected = shift * np.maximum(np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z), 0.0)
    return np.asarray(visits[evidence.states] * expected * contested)
