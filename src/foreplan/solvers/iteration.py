"""Drive the Bellman residual down, handing over from quick methods to sure ones as progress demands."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foreplan.solvers.backup import Backup, Backups, back_up, greediest
from foreplan.solvers.graph import Arrival
from foreplan.solvers.linear import Evaluator
from foreplan.solvers.sweeps import first_guess, sweep, upstream_order
from foreplan.solvers.system import NO_PAIR, ROUNDOFF, System, chain_of, renumbered
from foreplan.support.arrays import Floats, Indices
from foreplan.support.watch import Watch

METHODS = ("auto", "value_iteration", "policy_iteration")
_SWEEP_BATCH = 200_000  # states between looks at the clock


@dataclass(frozen=True, slots=True)
class Job:
    """What the user asked for, beside the criterion."""

    tol: float | None
    method: str
    watch: Watch


class _Patience:
    """Tells when a residual has not halved for so many rounds, or for a few once it is mostly rounding."""

    def __init__(self, rounds: float) -> None:
        self._rounds, self._record, self._waited = rounds, math.inf, 0

    def renew(self) -> None:
        self._waited = 0

    def spent(self, residual: float, noise: float) -> bool:
        self._waited += 1
        if residual <= self._record / 2:
            self._record, self._waited = residual, 0
        return not residual < math.inf or self._waited > self._rounds / (8 if residual < 16 * noise else 1)


class Iteration:
    """Seeks a backup whose spread is at most `goal(backup)`, or as small as rounding allows.

    Nothing here is trusted: callers prove their bounds from the `Backup` that `run` returns. At discount
    1, some policy must be certain to arrive, and every other must lose without limit.
    """

    def __init__(
        self, system: System, job: Job, goal: Callable[[Backup], float], margin: float = 0.0
    ) -> None:
        self.system, self._job, self._goal, self._margin = system, job, goal, margin
        self.back_ups = Backups(system)
        self.method = job.method  # the last one used
        self._fresh = True  # the values hold nothing worth keeping

    def run(self, start: Floats | None = None) -> Backup:
        stages = [self._modified_policy_iteration, self._ordered_policy_iteration, self._policy_iteration]
        if len(self.system.successors) > 48 * self.system.size:
            # Ordering the states would cost as much as many rounds of policy iteration.
            stages.insert(1, lambda backup: self._policy_iteration(backup, rounds=12))
        if self._job.method == "policy_iteration":
            stages = [self._policy_iteration]
        elif self._job.method == "value_iteration":
            stages.insert(0, self._value_iteration)
        self._fresh = start is None
        with np.errstate(all="ignore"):
            backup = self._from_zero() if start is None else self._check(start)
            for stage in [*stages, self._value_iteration]:
                reached = stage(backup)
                if math.isfinite(reached.spread):
                    backup = reached
                if backup.values is not backup.best and backup.spread <= max(
                    self._target(backup), self.system.rounding(self._full_size(backup))
                ):
                    break
        return backup

    def _from_zero(self) -> Backup:
        """A stand-in for the first backup, which needs no outcomes. It proves nothing."""
        chosen, zeros = greediest(self.system), np.zeros(self.system.size)
        return Backup(zeros, zeros, chosen, -math.inf, math.inf, 0.0, 0.0)

    def _check(self, values: Floats) -> Backup:
        """Back up the values, moved near 0 if episodes never end: a common offset only adds rounding."""
        self._job.watch.tick()
        if not self.system.ends:
            least, most = values[:-1].min(), values[:-1].max()
            if least > 0 or most < 0:
                values = _shifted(values, -(least + most) / 2)
        backup = self.back_ups(values, self._margin)
        self._report(backup.spread)
        return backup

    def _report(self, residual: float) -> None:
        if self.system.discount < 1:
            self._job.watch.note = f"error about {residual / (1 - self.system.discount):.2g}"
        else:
            self._job.watch.note = f"residual {residual:.2g}"

    def _offset(self, backup: Backup) -> float:
        """What `backup.best` lacks in every state, as far as the backup tells."""
        if self.system.ends or not math.isfinite(backup.spread):
            return 0.0
        return (backup.low + backup.high) / 2 * self.system.discount / (1 - self.system.discount)

    def _full_size(self, backup: Backup) -> float:
        return backup.size + abs(self._offset(backup))

    def _noise(self, size: float) -> float:
        return (4 + math.sqrt(self.system.widest)) * ROUNDOFF * size

    def _target(self, backup: Backup) -> float:
        if not math.isfinite(backup.spread):
            return 0.0
        return max(self._goal(backup), self._noise(backup.size))

    def _modified_policy_iteration(self, backup: Backup) -> Backup:
        """Evaluate by plain backups of the policy's chain, for as long as that converges quickly."""
        system, patience = self.system, _Patience(3)
        affordable = 12 + len(system.rewards) / system.size
        while backup.spread > self._target(backup):
            self.method = "modified_policy_iteration"
            chain = chain_of(system, backup.chosen)
            step = back_up(chain, backup.best)
            first, steps = step.spread, 0
            # Close to the end, stopping short would cost another backup of every pair.
            needed = self._target(step) / 2
            wanted = needed if needed > first / 1000 else first / 30
            while step.spread > wanted:
                self._job.watch.tick()
                step, steps = back_up(chain, step.best), steps + 1
                if steps >= 2 and not step.spread < first * (1 / 30) ** (steps / affordable):
                    return backup
            backup = self._check(step.best)
            if patience.spent(backup.spread, 0.0):
                break
        return backup

    def _policy_iteration(self, backup: Backup, rounds: float = math.inf) -> Backup:
        """Howard's method: evaluate the policy, then improve it in all states at once."""
        system, patience = self.system, _Patience(32)
        evaluator = Evaluator(system, np.arange(system.size, dtype=np.uint32), self._job.watch)
        arrival = Arrival(system) if system.discount == 1 else None
        record, failures = -math.inf, 0
        while backup.spread > self._target(backup) and rounds > 0 and failures < 4:
            self.method = "policy_iteration"
            values = _shifted(backup.best, self._offset(backup))
            chosen = backup.chosen if arrival is None else arrival.mended(backup.chosen)
            share = max(self._target(backup) / backup.spread / 100, 1e-10)
            failures += not evaluator.improve(values, chosen, share, share)
            backup, rounds, total = self._check(values), rounds - 1, values.sum()
            noise = self._noise(self._full_size(backup))
            if total > record + 16 * noise * system.size:
                record = total
                patience.renew()
            if patience.spent(backup.spread, noise):
                break
        return backup

    def _ordered_policy_iteration(self, backup: Backup) -> Backup:
        """Improve by Gauss-Seidel sweeps along the model's flow, and evaluate roughly in between."""
        if backup.spread <= self._target(backup):
            return backup
        self.method = "ordered_policy_iteration"
        if backup.values is backup.best:
            backup = self._check(backup.best)
        system, watch = self.system, self._job.watch
        order, has_goal = upstream_order(system, backup.best)
        values, original = _shifted(backup.best, self._offset(backup)), None
        if len(system.successors) >= 5 * system.size > 50_000:
            # A copy in this order is far kinder to the cache. Thinner models have no memory to spare for it.
            original, values, system = order, values[order], renumbered(system, order)
            order = np.arange(system.size, dtype=np.uint32)
        watch.tick()
        if has_goal and self._fresh:
            values = first_guess(system, order)
        evaluator, patience = Evaluator(system, order, watch), _Patience(32)
        arrival = Arrival(system) if system.discount == 1 else None
        chosen, goal = np.full(system.size, NO_PAIR), self._goal(backup)
        record, failures, forward = -math.inf, 0, True
        while True:
            flow = evaluator.order if forward else evaluator.order[::-1].copy()
            residual, changes = self._sweep(system, flow, values, chosen, goal / 8)
            noise = self._noise(max(values.max(), -values.min()))
            if (total := values.sum()) > record + 16 * noise * system.size:
                record = total
                patience.renew()
            spent = patience.spent(residual, noise) or failures >= 4
            if spent or residual <= max(goal, noise):
                backup = self._check(values.copy() if original is None else _scattered(values, original))
                if spent or backup.spread <= self._target(backup) or residual <= noise:
                    return backup
                goal = min(self._goal(backup), residual / 2)
            if arrival is not None:
                chosen = arrival.mended(chosen)
            ideal = max(max(goal, noise) / residual / 8, 1e-10)
            enough = ideal if changes == 0 or ideal > 1e-3 else 0.01
            failures += not evaluator.improve(values, chosen, enough, ideal)

    def _sweep(
        self, system: System, order: Indices, values: Floats, chosen: Indices, margin: float
    ) -> tuple[float, int]:
        residual, changes = 0.0, 0
        for first in range(0, len(order), _SWEEP_BATCH):
            self._job.watch.tick()
            part = sweep(system, order[first : first + _SWEEP_BATCH], values, chosen, max(margin, 0.0))
            residual, changes = max(residual, part[0]), changes + part[1]
        self._report(residual)
        return residual, changes

    def _value_iteration(self, backup: Backup) -> Backup:
        """Cannot diverge. It gives up only on rounding, or when thousands of backups barely help."""
        discount = self.system.discount
        patience = _Patience(16 + min(2 / (1 - discount) if discount < 1 else math.inf, 10_000))
        while backup.spread > self._target(backup):
            self.method = "value_iteration"
            backup = self._check(backup.best)
            if patience.spent(backup.spread, self._noise(backup.size)):
                break
        return backup


def _shifted(values: Floats, offset: float) -> Floats:
    shifted = values + offset
    shifted[-1] = 0.0
    return shifted


def _scattered(values: Floats, places: Indices) -> Floats:
    result = np.empty(len(values))
    result[places] = values
    return result
