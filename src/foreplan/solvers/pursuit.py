"""What the methods share while they drive one system's Bellman residual down."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from foreplan.solvers.backup import Backup, Backups
from foreplan.solvers.system import ROUNDOFF, System
from foreplan.support.arrays import Floats
from foreplan.support.watch import Watch


@dataclass(slots=True)
class Job:
    """What the user asked for, beside the criterion."""

    tol: float | None
    method: str
    watch: Watch


class Pursuit:
    """The system, the goal for a backup's spread, and the one way to check values against it."""

    def __init__(
        self, system: System, job: Job, goal: Callable[[Backup], float], margin: float = 0.0
    ) -> None:
        self.system, self.job, self.goal, self.margin = system, job, goal, margin
        self.back_ups = Backups(system)
        self.method = "value_iteration"  # the last one used
        self.fresh = True  # no values worth keeping were given

    def check(self, values: Floats) -> Backup:
        """Back up the values, moved near 0 if episodes never end: a common offset only adds rounding."""
        self.job.watch.tick()
        if not self.system.ends and values[0] * values[-2] > 0:
            least, most = values[:-1].min(), values[:-1].max()
            if least > 0 or most < 0:
                values = _shifted(values, -(least + most) / 2)
        backup = self.back_ups(values, self.margin)
        if not self.met(backup):
            self.report(backup.spread)
        return backup

    def report(self, residual: float) -> None:
        if self.system.discount < 1:
            self.job.watch.note = f"error about {residual / (1 - self.system.discount):.2g}"
        else:
            self.job.watch.note = f"residual {residual:.2g}"

    def target(self, backup: Backup) -> float:
        """The goal, or what rounding allows if that is more."""
        if backup.target is None:
            backup.target = (
                max(self.goal(backup), self.noise(backup.size)) if backup.spread < math.inf else 0.0
            )
        return backup.target

    def met(self, backup: Backup) -> bool:
        return backup.spread <= self.target(backup)

    def noise(self, size: float) -> float:
        """The usual rounding in a backup of values this large; the worst case is several times more."""
        return (4 + math.sqrt(self.system.widest)) * ROUNDOFF * size

    def offset(self, backup: Backup) -> float:
        """What `backup.best` is sure to lack in every state, where episodes never end."""
        if self.system.ends or not backup.spread < math.inf:
            return 0.0
        return backup.low * self.system.discount / (1 - self.system.discount)

    def values_of(self, backup: Backup) -> Floats:
        """A copy of the backed-up values, with that offset. Rising from below suits policy iteration."""
        return _shifted(backup.best, self.offset(backup))


def _shifted(values: Floats, offset: float) -> Floats:
    shifted = values + offset
    shifted[-1] = 0.0
    return shifted


class Patience:
    """Tells when a method has made no progress for so many rounds, or for a few once rounding rules."""

    def __init__(self, rounds: float) -> None:
        self._rounds, self._waited = rounds, 0
        self._least_residual, self._best_mean = math.inf, -math.inf

    def spent(self, residual: float, noise: float, mean_value: float = -math.inf) -> bool:
        """Progress is a residual that has halved, or a policy that is the best so far."""
        self._waited += 1
        if residual <= self._least_residual / 2:
            self._least_residual, self._waited = residual, 0
        if mean_value > self._best_mean + 16 * noise:
            self._best_mean, self._waited = mean_value, 0
        return not residual < math.inf or self._waited > self._rounds / (8 if residual < 16 * noise else 1)
