"""Cut a log into the runs that a model-free estimate averages over, and bound what can follow a step."""

import math
from typing import NamedTuple

import numpy as np

from foreplan.models.counts import CountModel
from foreplan.support.arrays import Flags, Floats, Ints

FOLDS = 4  # a policy is chosen again without each of these parts of a log, and judged on it
_FEW = 20  # episodes; with fewer, long ones are cut into stretches
_TAIL = 0.005  # of the discounted weight, left beyond the end of a stretch


class Runs(NamedTuple):
    """Run i is the rows first[i]:stop[i] of the trail, each following on from the one before."""

    first: Ints
    stop: Ints
    stretches: bool = False  # cut from long episodes, so that neighbours may be alike


def ending_entries(model: CountModel) -> Flags:
    """For each entry of the tally, whether nothing can be earned after it."""
    return model.tally.done | (model.mdp.terminal & ~model.unknown)[model.tally.successors]


def find_runs(model: CountModel, discount: float) -> Runs:
    """The episodes or, where they are few and long, stretches that begin in the states where they do."""
    trail = model.trail
    breaks = np.flatnonzero(
        np.append(trail.opens, True) | np.append(False, ending_entries(model)[trail.entries])
    )

    def next_break(rows: Ints) -> Ints:
        return breaks[np.searchsorted(breaks, rows, "right")]

    starts = np.flatnonzero(trail.starts)
    if len(starts) < _FEW and discount < 1:
        length = math.ceil(math.log(_TAIL) / math.log(max(discount, _TAIL)))
        first = _returns_to_start(model, length)
        if len(first) > 2 * len(starts):
            return Runs(first, np.minimum(first + length, next_break(first)), stretches=True)
    return Runs(starts, next_break(starts))


def _returns_to_start(model: CountModel, length: int) -> Ints:
    """Rows at least `length` apart, whose states take turns in the proportions of the episode starts."""
    starts, sources = model.tally.starts, model.tally.sources[model.trail.entries]
    states = np.flatnonzero(starts)
    by_state = np.argsort(sources, kind="stable")
    edges = np.searchsorted(sources[by_state], [states, states + 1])
    taken, row = np.zeros(len(states)), 0
    first: list[int] = []
    while True:
        due = np.argmin((taken + 0.5) / starts[states])
        visits = by_state[edges[0, due] : edges[1, due]]
        if (position := visits.searchsorted(row)) == len(visits):
            return np.array(first if taken.all() else [], np.int64)
        first.append(visits[position])
        taken[due] += 1
        row = first[-1] + length


def possible_range(model: CountModel, discount: float, longest: float) -> tuple[float, float]:
    """The least and the most that can be earned from any step on, with rewards like those in the log.

    At discount 1, an episode is taken to last at most `longest` steps.
    """
    tally, trail, ending = model.tally, model.trail, ending_entries(model)
    rewards = np.concatenate([trail.rewards, tally.reward_sums / tally.counts])
    ends = np.concatenate([ending[trail.entries], ending])
    steps = 1 / (1 - discount) if discount < 1 else longest

    def most(paid: Floats) -> float:
        last = float(paid[ends].max()) if ends.any() else -math.inf
        if ends.all():
            return last
        each = float(paid[~ends].max())
        endless = each * steps if each else 0.0
        return max(last, endless + max(last, 0) * (discount == 1))

    low, high = -most(-rewards), most(rewards)
    if high - low > 1e-9 * np.abs(rewards).max():
        return low, high
    # A log in which every episode earns the same does not prove that no other could.
    unit = float(np.abs(rewards).max()) or 1.0
    return low - unit, high + unit
