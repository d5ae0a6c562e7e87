"""The methods that improve one state after another. Each returns its last backup, as in `jacobi`."""

import math

import numpy as np

from foreplan.solvers.backup import Backup, back_up
from foreplan.solvers.graph import Arrival, components
from foreplan.solvers.linear import RELAXATION, Evaluator
from foreplan.solvers.pursuit import Patience, Pursuit
from foreplan.solvers.sweeps import first_guess, outward_order, sweep
from foreplan.solvers.system import NO_PAIR, renumbered

_SWEEP_BATCH = 200_000  # states between looks at the clock
_ROUGH = 0.02  # how far to shrink the residual of a policy that will change again


def backward_induction(pursuit: Pursuit, backup: Backup) -> Backup:
    """Without cycles, one sweep from the end is exact. Short cycles leave a good start."""
    order = components(pursuit.system, 4)[1]
    if len(order) == 0 or not pursuit.fresh:
        return backup
    pursuit.method = "backward_induction"
    reached = pursuit.check(first_guess(pursuit.system, order)[0])
    return reached if reached.spread < backup.spread else backup


class _Arrangement:
    """A system with its states in a good order for sweeps, and the values and policy being improved."""

    def __init__(self, pursuit: Pursuit, backup: Backup) -> None:
        system, self._pursuit = pursuit.system, pursuit
        prospects = back_up(system, backup.best)
        order, self.has_goal, depth = outward_order(system, prospects.best)
        pursuit.job.watch.tick()
        # Where all states are a few steps apart, distance says nothing. States of like value may still be
        # neighbours, as in stock or wear; failing that, sweeps are cheapest in the stored order.
        self.tangled = not self.has_goal and depth < 2 * math.log2(system.size)
        thick = len(system.successors) >= 6 * system.size
        if self.tangled:
            order = (np.argsort(-prospects.best) if thick else np.arange(system.size)).astype(np.uint32)
        self.values, self.chosen, self._places = pursuit.values_of(backup), prospects.chosen, None
        if thick and system.size > 8_000:
            # A copy in this order is far kinder to the cache. Thinner models have no memory to spare for it.
            self._places, self.values, system = order, self.values[order], renumbered(system, order)
            self.chosen, order = np.full(system.size, NO_PAIR), np.arange(system.size, dtype=np.uint32)
        if self.has_goal and pursuit.fresh:
            self.values, self.chosen = first_guess(system, order)
        self.system, self._order, self._outward = system, order, False
        self.evaluator = Evaluator(system, order, pursuit.job.watch, 0.4 if self.tangled else RELAXATION)
        # A model no thicker than a flat map has a sparse complete factorisation.
        self.evaluator.may_factorise |= system.size <= min(2 * depth**2, 200_000) and system.widest <= 9

    def improve(self, margin: float, outward: bool) -> tuple[float, int]:
        """Sweep the other way than last time, or outward if told to. Returns what `sweep` does."""
        for attempt in range(4):
            self._outward = not self._outward or (outward and attempt == 0)
            order, residual, changes = self._order if self._outward else self._order[::-1], 0.0, 0
            for first in range(0, len(order), _SWEEP_BATCH):
                self._pursuit.job.watch.tick()
                batch = np.ascontiguousarray(order[first : first + _SWEEP_BATCH])
                part = sweep(self.system, batch, self.values, self.chosen, margin)
                residual, changes = max(residual, part[0]), changes + part[1]
            # A policy that is still changing fast is not worth evaluating.
            if changes <= len(order) * (0.01 if self.tangled else 0.15):
                break
        self._pursuit.report(residual)
        return residual, changes

    def check(self) -> Backup:
        values = self.values.copy()
        if self._places is not None:
            values[self._places] = self.values
        return self._pursuit.check(values)


def ordered_policy_iteration(pursuit: Pursuit, backup: Backup) -> Backup:
    """Improve by sweeps outward from the best state and back again, and evaluate roughly in between."""
    pursuit.method, goal = "ordered_policy_iteration", pursuit.goal(backup)
    arranged, patience = _Arrangement(pursuit, backup), Patience(32)
    system, values = arranged.system, arranged.values
    arrival = Arrival(system) if system.discount == 1 else None
    mean_value, failures, rough, previous, rounds = -math.inf, 0, _ROUGH, math.inf, 0
    while True:
        noise, rounds = pursuit.noise(max(values.max(), -values.min())), rounds + 1
        # News from a goal travels outward, so sweeps turn round only if that has not been enough.
        residual, changes = arranged.improve(max(goal / 8, 0.0), arranged.has_goal and rounds < 10)
        spent = patience.spent(residual, noise, mean_value) or failures >= 4
        if arrival is not None:
            # Without a discount, values can creep up for ever along policies too slow to evaluate.
            spent = spent or rounds > 100 + system.size // 100
            arranged.chosen = arrival.mended(arranged.chosen)
        elif spent and rough and 1000 * noise < residual < math.inf:
            spent, rough, patience, failures = False, 0.0, Patience(32), 0
        if spent or residual <= max(goal, noise):
            backup = arranged.check()
            if spent or pursuit.met(backup) or residual <= noise:
                return backup
            goal = min(pursuit.goal(backup), residual / 2)
        # Rough values mislead the policy where horizons are long. That shows as a residual that stays.
        rough = rough / 4 if residual > 0.9 * previous and rounds > 4 else min(2 * rough, _ROUGH)
        previous = residual
        ideal = max(max(goal, noise) / residual / 8, 1e-10)
        failures += not arranged.evaluator.improve(
            values, arranged.chosen, ideal, rough=rough if changes else 0.0
        )
        mean_value = values.mean()
