"""The methods that improve all states at once. Each returns its last backup, whether or not it got there."""

import math

import numpy as np

from foreplan.solvers.backup import Backup, back_up
from foreplan.solvers.graph import Arrival
from foreplan.solvers.linear import Evaluator
from foreplan.solvers.pursuit import Patience, Pursuit


def value_iteration(pursuit: Pursuit, backup: Backup) -> Backup:
    """Cannot diverge. It gives up only on rounding, or when thousands of backups barely help."""
    pursuit.method, discount = "value_iteration", pursuit.system.discount
    patience = Patience(16 + min(2 / (1 - discount) if discount < 1 else math.inf, 10_000))
    while not pursuit.met(backup):
        backup = pursuit.check(backup.best)
        if patience.spent(backup.spread, pursuit.noise(backup.size)):
            break
    return backup


def modified_policy_iteration(pursuit: Pursuit, backup: Backup) -> Backup:
    """Evaluate by plain backups of the policy's chain, for as long as that converges quickly."""
    pursuit.method, system = "modified_policy_iteration", pursuit.system
    chains, patience = pursuit.back_ups.chain(), Patience(3)
    affordable = 12 + len(system.rewards) / system.size  # backups of the chain, to gain a factor of 30
    while not pursuit.met(backup):
        chain = chains.of(backup.chosen)
        step = back_up(chain, backup.best)
        first, steps = step.spread, 0
        # Close to the end, stopping short would cost another backup of every pair.
        needed = pursuit.target(step) / 2
        wanted = needed if needed > first / 1000 else first / 10
        while step.spread > wanted:
            pursuit.job.watch.tick()
            step, steps = back_up(chain, step.best), steps + 1
            if steps >= 2 and not step.spread < first * (1 / 30) ** (steps / affordable):
                return backup
        backup = pursuit.check(step.best)
        if patience.spent(backup.spread, 0.0):
            break
    return backup


def policy_iteration(pursuit: Pursuit, backup: Backup, rounds: float = math.inf) -> Backup:
    """Howard's method: evaluate the policy fully, then improve it."""
    pursuit.method, system = "policy_iteration", pursuit.system
    evaluator = Evaluator(system, np.arange(system.size, dtype=np.uint32), pursuit.job.watch, relaxation=0.5)
    arrival = Arrival(system) if system.discount == 1 else None
    patience, failures = Patience(32), 0
    rounds = min(rounds, 100 + system.size)  # more would be creeping along policies too slow to evaluate
    while not pursuit.met(backup) and rounds > 0 and failures < 4:
        values = pursuit.values_of(backup)
        chosen = backup.chosen if arrival is None else arrival.mended(backup.chosen)
        share = max(pursuit.target(backup) * (1 - system.discount) / backup.spread, 1e-10)
        failures += not evaluator.improve(values, chosen, share)
        backup, rounds = pursuit.check(values), rounds - 1
        noise = pursuit.noise(backup.size + abs(pursuit.offset(backup)))
        if patience.spent(backup.spread, noise, values.mean()):
            break
    return backup
