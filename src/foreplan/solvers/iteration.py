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
from foreplan.support.arrays import Floats

METHODS = ("auto", "value_iteration", "policy_iteration")
Stage = Callable[[Pursuit, Backup], Backup]


class Iteration(Pursuit):
    """Seeks a backup whose spread is at most `goal(backup)`, or as small as rounding allows.

    Nothing here is trusted: callers prove their bounds from the `Backup` that `run` returns. At discount
    1, some policy must be certain to arrive, and every other must lose without limit.
    """

    def run(self, start: Floats | None = None) -> Backup:
        self.fresh = start is None
        with np.errstate(all="ignore"):
            if start is None and self.job.method == "auto":
                start = self._through_afterstates()
            backup = self.back_ups.from_zero(self.margin) if start is None else self.check(start)
            for stage in self._stages():
                if self.met(backup):
                    break
                reached = stage(self, backup)
                if reached is not backup and reached.spread < math.inf:
                    backup = reached
                    # This near to rounding, another method would do no better.
                    if backup.spread <= self.system.rounding(backup.size + abs(self.offset(backup))):
                        break
        return backup

    def _stages(self) -> list[Stage]:
        if self.job.method == "policy_iteration":
            return [jacobi.policy_iteration, jacobi.value_iteration]
        outcomes, size = len(self.system.successors), self.system.size
        stages: list[Stage] = [jacobi.value_iteration] if self.job.method == "value_iteration" else []
        if outcomes <= 4_000:
            stages.append(ordered.gauss_seidel)
        stages += [jacobi.modified_policy_iteration, ordered.backward_induction]
        if outcomes > 48 * size:
            # Ordering the states would cost as much as many rounds of policy iteration.
            stages.append(partial(jacobi.policy_iteration, rounds=12))
        return [*stages, ordered.ordered_policy_iteration, jacobi.policy_iteration, jacobi.value_iteration]

    def _through_afterstates(self) -> Floats | None:
        smaller = with_afterstates(self.system) if 0 < self.system.discount < 1 else None
        if smaller is None or smaller.discount == 1:
            return None
        inner = Iteration(smaller, self.job, lambda backup: self.goal(backup) / 4, self.margin / 4)
        values = np.append(inner.run(np.zeros(smaller.size)).best[: self.system.size - 1], 0.0)
        self.method = inner.method
        return values if np.isfinite(values).all() else None
