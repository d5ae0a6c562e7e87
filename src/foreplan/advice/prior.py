"""A prior fitted to the log itself (empirical Bayes): how much states differ, and how much actions do."""

from dataclasses import dataclass

import numpy as np

from foreplan.advice.evidence import Evidence, Targets
from foreplan.support.arrays import Floats

# How many rows' worth of variance a state takes from all, and a pair from its state. A lucky pair also
# looks steady, so trusting its own variance would count the luck twice.
_FROM_ALL, _FROM_STATE = 30, 50


@dataclass(frozen=True, eq=False)
class Prior:
    """A pair's Q is its state's level plus its own part, and all levels scatter about one mean.

    The spread of a pair's own part may grow or shrink with how often the habit takes it, and with its
    state's noise. `terms` holds the logarithms: the spread, those two slopes, and the spread of levels.
    """

    terms: Floats


UNFITTED = Prior(np.array([-1.0, 0.0, 0.5, -1.0]))
_LEEWAY = np.array([2.0, 0.7, 0.5, 2.5])  # how far the terms are expected to lie from those


@dataclass(frozen=True, eq=False)
class Variances:
    """All as multiples of `unit`, so that the scale of the rewards does not matter."""

    unit: float
    noise: Floats  # of one row of each pair
    features: Floats  # 3 x pairs, for the first three terms of a prior

    @classmethod
    def of(cls, evidence: Evidence, targets: Targets) -> "Variances":
        tries, states = evidence.tries, evidence.states
        mean = tries @ targets.means / max(tries.sum(), 1)
        total = (targets.deviations.sum() + tries @ (targets.means - mean) ** 2) / max(tries.sum(), 1)
        total = max(total, (1e-9 * mean) ** 2, 1e-280)
        freedom = np.maximum(tries - 1, 0)
        # One made-up row keeps a world that has been deterministic so far from being certain.
        pooled = (targets.deviations.sum() + total) / (freedom.sum() + 1)
        in_state = (evidence.by_state(targets.deviations) + _FROM_ALL * pooled) / (
            evidence.by_state(freedom) + _FROM_ALL
        )
        # A steady favourite says little about the risks of the other actions, so pairs also count alike.
        alike = np.minimum(freedom, _FROM_ALL / 3)
        typical = evidence.by_state(alike * targets.deviations / np.maximum(freedom, 1))
        in_state = np.maximum(
            in_state, (typical + _FROM_ALL * pooled) / (evidence.by_state(alike) + _FROM_ALL)
        )
        noise = (targets.deviations + _FROM_STATE * in_state[states]) / (freedom + _FROM_STATE)
        seen = np.maximum(evidence.by_state(tries > 0), 1)
        habit = np.log((evidence.habitual + 1) / (evidence.by_state(evidence.habitual) / seen + 1)[states])
        features = np.stack([np.ones(len(tries)), habit, np.log(in_state / pooled)[states]])
        return cls(float(total), noise / total, features)

    def spreads(self, terms: Floats) -> tuple[Floats, float]:
        """The prior variance of each pair's own part, and of a state's level."""
        return np.exp(np.clip(terms[:3] @ self.features, -30, 10)), float(np.exp(terms[3]))


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """How far the posterior trusts each pair's own rows. It is linear in the pairs' mean targets."""

    evidence: Evidence
    variances: Variances
    spread: Floats  # the prior variance of each pair's own part
    precision: Floats  # of each pair's mean target, about its state's level
    level_precision: Floats  # of each state's level, in the posterior
    pooled_share: Floats  # for each state, the part of its level that comes from the mean of all
    pooled_weights: Floats  # for each pair, its part in that mean

    @classmethod
    def of(cls, evidence: Evidence, variances: Variances, terms: Floats) -> "Shrinkage":
        spread, level_spread = variances.spreads(terms)
        precision = evidence.tries / (variances.noise + evidence.tries * spread)
        level_precision = evidence.by_state(precision) + 1 / level_spread
        pooled_share = 1 / (level_spread * level_precision)
        weights = precision * pooled_share[evidence.states]
        return cls(
            evidence,
            variances,
            spread,
            precision,
            level_precision,
            pooled_share,
            weights / max(weights.sum(), 1e-300),
        )

    @property
    def trust(self) -> Floats:
        """For each pair, the weight of its own rows: n / (n + the prior's worth in rows)."""
        return self.spread * self.precision

    def levels(self, means: Floats) -> Floats:
        pooled = self.pooled_weights @ means
        return (
            self.evidence.by_state(self.precision * means) / self.level_precision + self.pooled_share * pooled
        )

    def q(self, means: Floats) -> Floats:
        """The posterior mean for each pair."""
        level = self.levels(means)[self.evidence.states]
        return level + self.trust * (means - level)

    @property
    def doubt(self) -> Floats:
        """The posterior variance of each pair's Q given its state's level, in the rewards' units."""
        return (
            self.variances.unit
            * self.spread
            * self.variances.noise
            / (self.variances.noise + self.evidence.tries * self.spread)
        )


def shrinkage(evidence: Evidence, targets: Targets, prior: Prior) -> Shrinkage:
    return Shrinkage.of(evidence, Variances.of(evidence, targets), prior.terms)


def fit_prior(evidence: Evidence, targets: Targets, start: Prior = UNFITTED) -> Prior:
    """The terms that make the pairs' mean targets likeliest."""
    from scipy.optimize import minimize

    variances, states, seen = Variances.of(evidence, targets), evidence.states, evidence.tries > 0
    means = targets.means / np.sqrt(variances.unit)

    def surprise(terms: Floats) -> tuple[float, Floats]:
        fit, level_spread = Shrinkage.of(evidence, variances, terms), np.exp(terms[3])
        levels = fit.levels(means)
        gaps, level_gaps = means - levels[states], levels - fit.pooled_weights @ means
        stray = (terms - UNFITTED.terms) / _LEEWAY
        total = fit.precision @ gaps**2 + level_gaps @ level_gaps / level_spread + stray @ stray
        total -= np.log(fit.precision[seen]).sum() + np.log(fit.pooled_share).sum()
        by_pair = fit.trust * (1 - fit.precision * (gaps**2 + 1 / fit.level_precision[states]))
        by_level = np.sum(1 - fit.pooled_share - level_gaps**2 / level_spread)
        return total / 2, np.append(variances.features @ by_pair, by_level) / 2 + stray / _LEEWAY

    bounds = [(-25, 5), (-3, 3), (-1, 2), (-25, 5)]
    found = minimize(surprise, start.terms, jac=True, bounds=bounds, options={"maxiter": 30, "ftol": 1e-6})
    return Prior(found.x)
