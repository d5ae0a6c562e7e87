"""An interval for the mean of scores from 0 to 1."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

from foreplan.support.arrays import Floats
from foreplan.support.intervals import Interval

_STEP = 0.025
_FREQUENCIES = np.exp(np.arange(-32, 24, _STEP))
_DEVIATIONS = 25  # no bound lies further from the mean


def score_interval(scores: Sequence[float], confidence: float) -> Interval:
    """Gaffke's interval: each end is a quantile of a randomly weighted mean, with one more score at that end.

    Without draws it is Clopper and Pearson's. Draws narrow it, and it never has zero width.
    """
    seen, tail = np.asarray(scores, float), (1 - confidence) / 2
    return Interval(float(seen.mean()), _lower_bound(seen, tail), 1 - _lower_bound(1 - seen, tail))


def _lower_bound(scores: Floats, tail: float) -> float:
    padded = np.append(scores, 0.0)
    values, counts = np.unique(padded, return_counts=True)
    if len(values) == 1:
        return 0.0

    def excess(bound: float) -> float:
        """The weights are scaled gamma variables; this inverts the characteristic function of their sum."""
        scaled = np.outer(_FREQUENCIES, values - bound)
        waves = np.sin(np.arctan(scaled) @ counts) * np.exp(-0.5 * np.log1p(scaled**2) @ counts)
        return float(0.5 - waves.sum() * _STEP / math.pi - tail)

    reach = _DEVIATIONS * padded.std() / math.sqrt(len(padded) + 1)
    low, high = max(padded.mean() - reach, 0.0), min(padded.mean() + reach, values[-1])
    return float(low if excess(low) >= 0 else brentq(excess, low, high, xtol=1e-9))
