"""The methods that improve one state after another. Each returns its last backup, as in `jacobi`."""

import math

import numpy as np

from foreplan.solvers.backup import Backup, back_up
from foreplan.solvers.graph import Arrival, components
from foreplan.solvers.linear import Evaluator
from foreplan.solvers.pursuit import Patience, Pursuit
from foreplan.solvers.sweeps import first_guess, outward_order, relax, sweep
from foreplan.solvers.system import NO_PAIR, System, renumbered
from foreplan.support.arrays import Floats, Indices

_SWEEP_BATCH = 200_000  # states between looks at the clock


def gauss_seidel(pursuit: Pursuit, backup: Backup) -> Backup:
    """For small systems, where each call from Python costs as much as a sweep."""
    pursuit.method, system = "gauss_seidel", pursuit.system
    values, rounds = backup.best.copy(), 10 + 100_000 // (len(system.successors) + 200)
    if relax(system, values, pursuit.target(backup) / 2, rounds):
        return pursuit.check(values)
    return backup


def backward_induction(pursuit: Pursuit, backup: Backup) -> Backup:
    """Without cycles, one sweep from the end is exact. Short cycles leave a good start."""
    order = components(pursuit.system, 4)[1]
    if len(order) == 0 or not pursuit.fresh:
        return backup
    pursuit.method = "backward_induction"
    reached = pursuit.check(first_guess(pursuit.system, order)[0])
    return reached if reached.spread < backup.spread else backup


def ordered_policy_iteration(pursuit: Pursuit, backup: Backup) -> Backup:
    """Improve by sweeps outward from the best state and back again, and evaluate roughly in between."""
    pursuit.method, system, watch = "ordered_policy_iteration", pursuit.system, pursuit.job.watch
    prospects = back_up(system, backup.best).best
    order, has_goal, depth = outward_order(system, prospects)
    values, places = pursuit.values_of(backup), None
    watch.tick()
    # Where all states are a few steps apart, distance says nothing. States of like value may still be
    # neighbours, as in stock or wear; failing that, sweeps are cheapest in the stored order.
    tangled = not has_goal and depth < 2 * math.log2(system.size)
    thick = len(system.successors) >= 6 * system.size
    if tangled:
        order = (np.argsort(-prospects) if thick else np.arange(system.size)).astype(np.uint32)
    if thick and system.size > 8_000:
        # A copy in this order is far kinder to the cache. Thinner models have no memory to spare for it.
        places, values, system = order, values[order], renumbered(system, order)
        order = np.arange(system.size, dtype=np.uint32)
    chosen, goal = np.full(system.size, NO_PAIR), pursuit.goal(backup)
    if has_goal and pursuit.fresh:
        values, chosen = first_guess(system, order)
    evaluator = (
        Evaluator(system, order, watch, relaxation=0.4) if tangled else Evaluator(system, order, watch)
    )
    patience = Patience(32)
    arrival = Arrival(system) if system.discount == 1 else None
    mean_value, failures, rounds, outward = -math.inf, 0, 0, False
    while True:
        noise, rounds = pursuit.noise(max(values.max(), -values.min())), rounds + 1
        # News from a goal travels outward, so sweeps turn round only if that has not been enough.
        outward = not outward or (has_goal and rounds < 10)
        residual, changes = _sweep(pursuit, system, order, outward, values, chosen, goal)
        for _ in range(3):  # a policy that is still changing fast is not worth evaluating
            if changes > system.size * (0.01 if tangled else 0.15):
                outward = not outward
                residual, changes = _sweep(pursuit, system, order, outward, values, chosen, goal)
        spent = patience.spent(residual, noise, mean_value) or failures >= 4
        if spent or residual <= max(goal, noise):
            backup = pursuit.check(values.copy() if places is None else _scattered(values, places))
            if spent or pursuit.met(backup) or residual <= noise:
                return backup
            goal = min(pursuit.goal(backup), residual / 2)
        if arrival is not None:
            chosen = arrival.mended(chosen)
        ideal = max(max(goal, noise) / residual / 8, 1e-10)
        failures += not evaluator.improve(values, chosen, ideal, rough=changes > 0)
        mean_value = values.mean()


def _sweep(
    pursuit: Pursuit,
    system: System,
    order: Indices,
    outward: bool,
    values: Floats,
    chosen: Indices,
    goal: float,
) -> tuple[float, int]:
    residual, changes = 0.0, 0
    for first in range(0, len(order), _SWEEP_BATCH):
        pursuit.job.watch.tick()
        batch = np.ascontiguousarray((order if outward else order[::-1])[first : first + _SWEEP_BATCH])
        part = sweep(system, batch, values, chosen, max(goal / 8, 0.0))
        residual, changes = max(residual, part[0]), changes + part[1]
    pursuit.report(residual)
    return residual, changes


def _scattered(values: Floats, places: Indices) -> Floats:
    result = np.empty(len(values))
    result[places] = values
    return result
