"""Intervals for what a policy really earns, if the state is Markov.

Two estimates are made. The posterior's allows for the policy having been chosen on the same rows only as
far as the prior is right. The cross-fitted one chooses on some rows and scores on the others, which needs
no prior, but describes a policy learned from less. The interval covers both.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from foreplan.advice.evidence import Evidence
from foreplan.advice.forecast import Forecast, forecast
from foreplan.advice.improve import risks
from foreplan.advice.prior import Shrinkage
from foreplan.advice.runs import FOLDS
from foreplan.support.arrays import Floats
from foreplan.support.intervals import Interval
from foreplan.support.watch import Watch
from foreplan.support.workers import Mapper

_FLAT = np.array([7.0, 0.0, 0.0, 7.0])  # the terms of a prior that says next to nothing


class Outlook(NamedTuple):
    """In rewards, so that higher is better."""

    value: Interval
    logged_value: Interval
    gain: Interval


class CrossFit(NamedTuple):
    value: float
    reliance: Floats  # for each pair, the root mean square over the folds of the policy's expected tries


def cross_fit(
    evidence: Evidence, choose: Callable[[Evidence], Forecast], seed: int, each: Mapper = map
) -> CrossFit:
    """Doubly robust: each fold's forecast, corrected by how the held-out rows turned out."""

    def judge(fold: tuple[Evidence, Evidence]) -> tuple[float, Floats]:
        kept, held = fold
        found = choose(kept)
        # A pair with few rows may have none held out, so those that have some stand in for it.
        stands_for = (held.tries > 0) / (1 - (1 - 1 / FOLDS) ** (kept.tries + 1))
        surprise = (held.targets(found.values).means - found.q) * stands_for
        value = float(found.start_value + found.tries @ surprise)
        return value, (found.tries * np.maximum(stands_for, 1)) ** 2

    folds = (fold for fold in evidence.folds(FOLDS, np.random.default_rng(seed)) if fold[0].tries.any())
    values, squares = zip(*each(judge, folds), strict=True)
    return CrossFit(float(np.mean(values)), np.sqrt(sum(squares) / len(values)))


def _unshrunk(found: Forecast) -> CrossFit:
    """For a policy that was not chosen on the log, the plain counts are unbiased."""
    evidence = found.fit.evidence
    plain = forecast(
        Shrinkage.of(evidence, found.fit.variances, _FLAT), found.weights, Watch("evaluating"), found.values
    )
    return CrossFit(plain.start_value, found.tries)


def outlook(policy: Forecast, habit: Forecast, confidence: float, crossed: CrossFit | None = None) -> Outlook:
    """`crossed` is needed if the policy was chosen on this log."""
    evidence = policy.fit.evidence
    states, starts = evidence.states, evidence.starts
    ours, theirs = (_errors(found, found.tries) for found in (policy, habit))
    # The habit itself is known only from the rows.
    levels = evidence.by_state(habit.weights * habit.q)
    choice = evidence.by_state(habit.weights * (habit.q - levels[states]) ** 2) / np.maximum(
        evidence.visits, 1
    )
    of_habit = float(habit.visits**2 @ choice)

    def from_starts(values: Floats) -> float:
        return float(starts @ (values - starts @ values / starts.sum()) ** 2 / starts.sum() ** 2)

    value_variance = float(ours @ ours)
    gain_variance = float(ours @ ours + theirs @ theirs - 2 * _likeness(policy, habit) * (ours @ theirs))
    crossed, logged = crossed or _unshrunk(policy), _unshrunk(habit)
    extra, logged_extra = (
        max(float(np.sum(_errors(found, plain.reliance, shrunk=False) ** 2) - errors @ errors), 0.0)
        for found, plain, errors in ((policy, crossed, ours), (habit, logged, theirs))
    )
    factor = float(stdtrit(max(evidence.tries.sum() / 4, 1), (1 + confidence) / 2))
    below, above = _unsupported(policy)

    def interval(centres: list[float], variance: float, unmet: tuple[float, float], wider: bool) -> Interval:
        # Where the two estimates differ, the prior is off, and the cross-fitted one leans on it a little too.
        doubt = (max(centres) - min(centres)) / 4
        down, up = (doubt + factor * math.sqrt(max(variance, 0.0) + side**2) for side in unmet)
        return Interval(
            float(np.mean(centres)), min(centres) - down - wider * below, max(centres) + up + wider * above
        )

    value_variance += extra + from_starts(policy.values)
    logged_variance = float(theirs @ theirs) + logged_extra + of_habit + from_starts(habit.values)
    gain_variance += max(extra, logged_extra) + of_habit + from_starts(policy.values - habit.values)
    gains = [policy.start_value - habit.start_value, crossed.value - logged.value]
    possible = _possible(evidence)
    logged_value = possible(interval([logged.value], logged_variance, _unmet(habit), False))
    if np.allclose(policy.weights, habit.weights):
        return Outlook(logged_value, logged_value, Interval(0.0, 0.0, 0.0))
    value = possible(interval([policy.start_value, crossed.value], value_variance, _unmet(policy), True))
    return Outlook(value, logged_value, interval(gains, gain_variance, _unmet(policy), True))


def _possible(evidence: Evidence) -> Callable[[Interval], Interval]:
    """Where every reward in the log has one sign, so has the total."""
    rewards = evidence.rewards + evidence.extremes
    least, most = 0.0 if rewards.min() >= 0 else -math.inf, 0.0 if rewards.max() <= 0 else math.inf
    return lambda interval: Interval(*(min(max(end, least), most) for end in interval))


def _errors(found: Forecast, tries: Floats, *, shrunk: bool = True) -> Floats:
    """Independent parts of the error in the start value: one for each pair, and if `shrunk` each state."""
    fit, evidence = found.fit, found.fit.evidence
    borrowed = fit.variances.unit * fit.variances.noise
    # A pair's own variance counts where it is the larger, as for a rare disaster.
    noise = np.maximum(borrowed, (found.targets.deviations + borrowed) / np.maximum(evidence.tries, 1))
    if not shrunk:
        return np.asarray(tries * np.sqrt(noise / np.maximum(evidence.tries, 1)))
    own = tries * np.sqrt(fit.doubt + fit.trust**2 * (noise - borrowed) / np.maximum(evidence.tries, 1))
    borrowing = (found.visits - evidence.by_state(tries * fit.trust)) * ~evidence.mdp.terminal
    level = borrowing * np.sqrt(fit.variances.unit / fit.level_precision)
    pooled = borrowing @ fit.pooled_share
    of_pooled = pooled * math.sqrt(fit.pooled_weights**2 @ (noise / np.maximum(evidence.tries, 1)))
    return np.concatenate([own, level, [of_pooled]])


def _likeness(policy: Forecast, habit: Forecast) -> float:
    """The correlation between a row's luck under the one policy's values and under the other's."""
    evidence = policy.fit.evidence
    ours, theirs = (found.targets.each - found.targets.means[evidence.pairs] for found in (policy, habit))
    within = np.maximum(evidence.counts - 1, 0) @ evidence.reward_variances
    scale = math.sqrt(policy.targets.deviations.sum()) * math.sqrt(habit.targets.deviations.sum())
    return float((evidence.counts @ (ours * theirs) + within) / scale) if scale > 0 else 0.0


def _unmet(found: Forecast) -> tuple[float, float]:
    """How far the value would fall, or rise, if pairs' next rows were as bad, or as good, as any in the log.

    A pair that has so far been spared a rare disaster shows no sign of it, in any part of its rows.
    """
    evidence, each = found.fit.evidence, found.targets.each
    pull = found.tries * found.fit.trust / (evidence.tries + 2)
    steps = found.visits @ ~evidence.mdp.terminal
    least = 2 * float((np.ptp(each) or np.abs(each).max()) * steps / (evidence.tries.sum() + steps))
    below, above = (
        max(float(np.linalg.norm(pull * (end - found.q))), least) for end in (each.min(), each.max())
    )
    spared = found.tries @ risks(evidence, found.targets)
    return max(below, float(spared)), above


def unsupported_steps(found: Forecast) -> Floats:
    """For each state, the expected discounted steps in which the policy does what the log never shows."""
    evidence = found.fit.evidence
    missing = 1 - evidence.by_state(found.weights)
    return np.asarray(found.visits * np.where(evidence.mdp.terminal | (missing < 1e-9), 0.0, missing))


def _unsupported(found: Forecast) -> tuple[float, float]:
    """How much lower and higher the value is if those steps are as bad, or as good, as any in the log."""
    steps, each = unsupported_steps(found), found.targets.each
    return float(steps @ np.maximum(found.values - each.min(), 0)), float(
        steps @ np.maximum(each.max() - found.values, 0)
    )
