"""Choose methods from a system's shape, and hand over from quick ones to sure ones as progress demands."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from foreplan.solvers import jacobi, ordered
from foreplan.solvers.afterstates import with_afterstates
from foreplan.solvers.backup import Backup
from foreplan.solvers.pursuit import Job as Job
from foreplan.solvers.pursuit import Pursuit
from foreplan.solvers.sweeps import relax
from foreplan.support.arrays import Floats

METHODS = ("auto", "value_iteration", "policy_iteration")
_SMALL = 4_000  # outcomes
_NO_BACKUP = Backup(np.empty(0), np.empty(0), np.empty(0, np.uint32), 0.0, 0.0, 0.0, 0.0)
Stage = Callable[[Pursuit, Backup], Backup]


class Iteration(Pursuit):
    """Seeks a backup whose spread is at most `goal(backup)`, or as small as rounding allows.

    Nothing here is trusted: callers prove their bounds from the `Backup` that `run` returns. At discount
    1, some policy must be certain to arrive, and every other must lose without limit.
    """

    def run(self, start: Floats | None = None, *, persist: bool = True) -> Backup:
        """Without `persist`, the slow last resorts are left out, for a caller that has another way."""
        self.fresh, system = start is None, self.system
        with np.errstate(all="ignore"):
            if self.job.method == "auto" and len(system.successors) <= _SMALL:
                start = self._relaxed(start)
            elif self.job.method == "auto" and start is None:
                start = self._through_afterstates()
            backup = None if start is None else self.check(start)
            if backup is None or backup.spread == math.inf:
                backup = self.back_ups.from_zero(self.margin)
            if self.met(backup):
                return backup
            for stage in self._stages(persist):
                if self.met(backup):
                    break
                reached = stage(self, backup)
                if reached is not backup and reached.spread < math.inf:
                    backup = reached
                    # This near to rounding, another method would do no better.
                    if backup.spread <= self.system.rounding(backup.size + abs(self.offset(backup))):
                        break
        return backup

    def _stages(self, persist: bool) -> list[Stage]:
        outcomes, size = len(self.system.successors), self.system.size
        named: dict[str, Stage] = {
            "value_iteration": jacobi.value_iteration,
            "policy_iteration": jacobi.policy_iteration,
        }
        stages = [named[self.job.method]] if self.job.method in named else []
        stages += [jacobi.modified_policy_iteration, ordered.backward_induction]
        if outcomes > 48 * size:
            # Ordering the states would cost as much as many rounds of policy iteration.
            stages.append(partial(jacobi.policy_iteration, rounds=12))
        stages.append(ordered.ordered_policy_iteration)
        return [*stages, jacobi.policy_iteration, jacobi.value_iteration] if persist else stages

    def _relaxed(self, start: Floats | None) -> Floats | None:
        """Sweeps in one call, for a system so small that each call from Python costs as much as a sweep."""
        values = np.zeros(self.system.size) if start is None else start.copy()
        goal, rounds = self.goal(_NO_BACKUP) / 2, 10 + 100_000 // (len(self.system.successors) + 200)
        self.method = "gauss_seidel"
        return values if relax(self.system, values, goal, rounds) else start

    def _through_afterstates(self) -> Floats | None:
        smaller = with_afterstates(self.system) if 0 < self.system.discount < 1 else None
        if smaller is None or smaller.discount == 1:
            return None
        inner = Iteration(smaller, self.job, lambda backup: self.goal(backup) / 4, self.margin / 4)
        values = np.append(inner.run(np.zeros(smaller.size)).best[: self.system.size - 1], 0.0)
        self.method = inner.method
        return values if np.isfinite(values).all() else None
