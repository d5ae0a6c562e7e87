"""Bounds from both sides, where some policy is certain to arrive and every other loses without limit.

Values that no backup raises are an upper bound. Values that a policy's backup does not lower are a lower
bound on that policy. Solving with a tiny bonus on each step, and with a tiny toll, gives both.

Where steps are free, a policy can dawdle for longer than double precision can count. So the toll starts
large and shrinks only while that works, and the upper bound may merge states of nearly equal value.
"""

import math
from collections.abc import Iterator

import numpy as np

from foreplan.solvers.answer import WIDEST_MARGIN, Answer, reward_scale
from foreplan.solvers.backup import Backup
from foreplan.solvers.graph import end_components, inflow_of, leaving_pairs, only_groups
from foreplan.solvers.iteration import Iteration, Job
from foreplan.solvers.loops import fold
from foreplan.solvers.system import NO_PAIR, System, chain_of
from foreplan.support.arrays import Flags, Floats, Indices, Ints

_TOLLS = (1e-4, 1e-8, 1e-11)  # as shares of the rewards' scale
_CLOSE = 1e-7  # a bound within this share of the largest value needs no second try


def solve_arriving(system: System, job: Job, start: Floats | None = None) -> Answer:
    """The bound is about as tight as rounding allows, or infinite. Ties go to the quickest way."""
    if len(system.rewards) == 0:
        return Answer(np.zeros(system.size), np.full(system.size, NO_PAIR), 0.0, "graph_analysis")
    own, lower, slow = _Nudger(system, job), None, False
    if system.rewards.max() >= 0 and np.diff(system.first_pair).max() > 1:
        for share in _TOLLS:
            if (found := own.nudged(start, -share * own.scale)) is None:
                slow = lower is not None
                break
            lower, start = found, found.values
    tight = None
    if not slow:
        values, method, nudge, tight = own.closely(start, persist=lower is None)
    if lower is not None and (tight is None or (tight.values - lower.values).min() < -nudge):
        # The last policy that could be proven, without its toll.
        proven = _Nudger(chain_of(system, lower.chosen), job)
        values, method, nudge, tight = proven.closely(lower.values, persist=False)
        floor, chosen = (tight or lower).values, lower.chosen
    elif tight is not None:
        floor, chosen = tight.values, tight.chosen
    else:
        return Answer(np.zeros(system.size), np.full(system.size, NO_PAIR), math.inf, method)

    ceiling, size = np.full(system.size, np.inf), float(np.abs(floor).max())
    for found_ceiling in _ceilings(own, np.maximum(values, floor), nudge):
        ceiling = np.minimum(ceiling, found_ceiling)
        if (ceiling - floor).max() <= (job.tol or _CLOSE * size + 1e-280):
            break
    bound = float((ceiling - floor).max()) * (1 + 1e-15)
    return Answer(np.clip(values, floor, ceiling), chosen, bound, method)


class _Nudger:
    """Solves one system again and again, with a little added to each reward."""

    def __init__(self, system: System, job: Job) -> None:
        self.system, self.job, self.scale = system, job, reward_scale(system)

    def closely(self, start: Floats | None, *, persist: bool) -> tuple[Floats, str, float, Backup | None]:
        """The values, their method, the least toll that rounding allows, and the lower bound under it."""
        iteration = Iteration(self.system, self.job, lambda backup: self.system.rounding(backup.size) / 4)
        plain = iteration.run(start, persist=persist)
        slack = self._slack(plain, 0.0)
        nudge = 1.5 * (slack + min(plain.spread, 2 * slack)) + 1e-290
        return plain.best, iteration.method, nudge, self.nudged(plain.values, -nudge)

    def nudged(self, start: Floats | None, nudge: float) -> Backup | None:
        """Solve with the nudge on each step, so closely that the values bound those of the true rewards."""
        if not 0 < abs(nudge) < math.inf:
            return None
        shifted = self.system._replace(rewards=self.system.rewards + nudge)
        margin = min(abs(nudge) / 16, WIDEST_MARGIN * self.scale)
        backup = Iteration(shifted, self.job, lambda _: abs(nudge) / 4, margin).run(start, persist=False)
        excess = backup.high if nudge > 0 else -backup.low
        return backup if excess + self._slack(backup, nudge) <= abs(nudge) else None

    def _slack(self, backup: Backup, nudge: float) -> float:
        return self.system.rounding(backup.size + 2 * abs(nudge)) + self.system.reward_error


def _ceilings(own: _Nudger, values: Floats, nudge: float) -> Iterator[Floats]:
    """Upper bounds on the optimum: that of the system itself, and then of ever finer mergers."""
    system, job = own.system, own.job
    if upper := own.nudged(values, nudge):
        yield upper.values
    size, failures = float(np.abs(values).max()), 0
    for share in (1e-2, 1e-4, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12):
        groups = _like_valued(system, values, share * size)
        if groups.max() < 0 or failures == 2:
            return
        # Free moves within a group can only help, and they may close new free loops.
        inside = (system.rewards <= 0) & (groups[system.owners()] >= 0) & ~leaving_pairs(system, groups)
        merged, first = _merged(system, groups, inside, values)
        loops, inside = end_components(merged, inflow_of(merged), merged.rewards == 0, job.watch)
        merged, second = _merged(merged, loops, inside, values)
        start = np.where(merged.acting(), values, 0.0)
        if upper := _Nudger(merged, job).nudged(start, 1.5 * nudge):
            yield upper.values[second[first]]
        failures += upper is None


def _merged(system: System, groups: Ints, inside: Flags, values: Floats) -> tuple[System, Indices]:
    """Each group as one state. It may also stop, for its least value, so that some policy still arrives."""
    least = np.full(groups.max() + 1, np.inf)
    np.minimum.at(least, groups[groups >= 0], values[groups >= 0])
    folded = fold(system, system.owners(), groups, inside, least)
    return folded.system, folded.rename


def _like_valued(system: System, values: Floats, gap: float) -> Ints:
    """Groups, counted from 0, of states joined by steps that change the value by at most `gap`; or -1."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    sources, targets = np.repeat(system.owners(), np.diff(system.first_outcome)), system.successors
    free = np.repeat(np.abs(system.rewards) <= gap, np.diff(system.first_outcome))
    near = free & (np.abs(values[sources] - values[targets]) <= gap) & system.acting()[targets]
    edges = coo_array((np.ones(near.sum()), (sources[near], targets[near])), shape=(system.size,) * 2)
    groups = connected_components(edges, directed=False)[1]
    return only_groups(groups, np.unique(groups[sources[near]]))
