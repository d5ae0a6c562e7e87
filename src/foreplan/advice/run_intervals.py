"""Intervals from reweighted runs, with room for the part of the future that they do not show."""

import math
from typing import NamedTuple

import numpy as np

from foreplan.advice.runs import possible_range
from foreplan.models.counts import CountModel
from foreplan.support.arrays import Floats, Ints
from foreplan.support.intervals import Interval


class Sample(NamedTuple):
    """For each run."""

    seen: Floats  # earned in the part of the future that the log shows
    hidden: Floats  # the discounted share of the future that it does not show
    guess: Floats  # the model's guess at what that share earns
    heaviest: Floats  # the largest discounted weight that a step could have had


def interval_within(estimate: float, low: float, high: float) -> Interval:
    return Interval(float(min(max(estimate, low), high)), float(low), float(high))


class Judge:
    """Turns samples into intervals."""

    def __init__(
        self,
        model: CountModel,
        batches: Ints,
        logged: Sample,
        discount: float,
        longest: float,
        confidence: float,
    ) -> None:
        from scipy.special import stdtrit

        self.batches, self.logged = batches, logged
        self.quantile = float(stdtrit(batches[-1], (1 + confidence) / 2))
        self.limits = possible_range(model, discount, longest)
        self.endless_limits = possible_range(model, discount, math.inf)
        # Few runs say little about how far apart two can lie.
        whole = self.limits[1] - self.limits[0]
        spread = float(np.ptp(logged.seen))
        self.spread = max(spread, whole / len(batches) ** 0.5) if spread > 1e-9 * whole else whole

    def value(self, sample: Sample) -> Interval:
        low, high = self._limits(sample)
        ends = (self._end(self._filled(sample, side), sample, side) for side in (-1, 1))
        return self._within(float(np.mean(sample.seen + sample.guess)), *ends, low=low, high=high)

    def gain(self, sample: Sample) -> Interval:
        (low, high), logged = self._limits(sample), self.value(self.logged)
        ends = (
            self._end(self._filled(sample, side) - self._filled(self.logged, -side), sample, side)
            for side in (-1, 1)
        )
        estimate = float(np.mean(sample.seen + sample.guess - self.logged.seen - self.logged.guess))
        return self._within(estimate, *ends, low=low - logged.high, high=high - logged.low)

    def _limits(self, sample: Sample) -> tuple[float, float]:
        """Where the log seldom shows the end of an episode, it says nothing of how long one can last."""
        return self.limits if sample.hidden.mean() < 0.25 else self.endless_limits

    def _filled(self, sample: Sample, side: int) -> Floats:
        """With the hidden share at its lowest (side -1) or highest."""
        limit = self._limits(sample)[side > 0]
        return sample.seen + (sample.hidden * limit if math.isfinite(limit) else limit)

    def _end(self, earned: Floats, sample: Sample, side: int) -> float:
        if not np.isfinite(earned).all():
            return side * math.inf
        n, mean = len(earned), earned.mean()
        deviations = np.bincount(self.batches, earned - mean)
        variance = np.sum(deviations**2) * len(deviations) / (len(deviations) - 1)
        # As if the log held one more run, heavy and extreme: the kind that a sample most often misses.
        unseen = sample.heaviest.max() * self.spread
        return float(mean + side * self.quantile * math.sqrt(variance + unseen**2) / n)

    @staticmethod
    def _within(estimate: float, lower: float, upper: float, *, low: float, high: float) -> Interval:
        """Cut to the possible range. An interval centred outside it keeps its reach, and so some width."""
        reach = min(upper - lower, high - low) / 2
        if math.isfinite(reach):
            lower, upper = min(lower, high - reach), max(upper, low + reach)
        return interval_within(estimate, max(lower, low), min(upper, high))
