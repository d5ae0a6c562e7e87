"""Discounted total reward, proven by MacQueen's bounds.

If one backup raises every state by between `low` and `high`, the next raises it by between
discount * low and discount * high, and so on. So the optimum, and the greedy policy's own value, lie
between the backed-up values plus discount / (1 - discount) times `low` and times `high`.
"""

import math

import numpy as np

from foreplan.solvers.answer import DEFAULT_TOLERANCE, WIDEST_MARGIN, Answer, require, reward_scale
from foreplan.solvers.backup import Backup
from foreplan.solvers.iteration import Iteration, Job
from foreplan.solvers.system import ROUNDOFF, System
from foreplan.support.arrays import Floats


def solve_discounted(system: System, job: Job, start: Floats | None = None) -> Answer:
    system, base = _without_common_reward(system)
    discount = system.discount
    # The typed discount may be this much nearer to 1 than the stored one.
    horizon = 1 / (1 - discount - ROUNDOFF) if 1 - discount > 4 * ROUNDOFF else math.inf
    tol = DEFAULT_TOLERANCE * reward_scale(system) if job.tol is None else job.tol

    def offset(backup: Backup) -> float:
        return 0.0 if system.ends else (base + discount * (backup.low + backup.high) / 2) / (1 - discount)

    def rounding(backup: Backup) -> float:
        in_backup = 2 * (system.rounding(backup.size) + system.reward_error)
        return in_backup * horizon + (8 + horizon) * ROUNDOFF * (abs(offset(backup)) + abs(base) * horizon)

    def bound(backup: Backup) -> float:
        return (backup.spread * horizon + rounding(backup)) * (1 + 8 * ROUNDOFF)

    def goal(backup: Backup) -> float:
        return 0.99 * (tol if job.tol is None else tol - rounding(backup)) / horizon

    require(horizon, None)
    iteration = Iteration(system, job, goal, margin=tol / horizon / 16)
    backup = iteration.run(start)
    proven = bound(backup)
    require(proven, job.tol, 4 * proven)
    if job.tol is None:
        # Actions that tie differ by the error of the values. A margin above that error gives each tie
        # to the first action, however the rewards are scaled or shifted.
        size = backup.size + abs(offset(backup) - base / (1 - discount))
        scale = tol / DEFAULT_TOLERANCE
        size = max(size, 4 * scale * horizon)
        noise = system.rounding(size) + min(ROUNDOFF * size * horizon / 4, 1e-8 * scale)
        if base and np.fmod(system.rewards, 1024 * math.ulp(base)).any():  # rewards that were rounded
            noise += ROUNDOFF * abs(base)
        margin = min(horizon, 100) * tol / horizon + 4 * noise
        backup = iteration.back_ups(backup.values, min(margin, WIDEST_MARGIN * scale))
        proven = bound(backup)
        require(proven, None)
    values = backup.best + offset(backup)
    values[-1] = 0.0
    return Answer(values, backup.chosen, proven, iteration.method)


def _without_common_reward(system: System) -> tuple[System, float]:
    """Take off a reward that dwarfs the differences, where no episode ends and so every policy earns it."""
    rewards = system.rewards
    if system.ends or rewards[0] == 0:
        return system, 0.0
    # A sample's top quarter decides, so that huge penalties on some actions do not.
    sample = sorted(rewards[:: len(rewards) // 30 + 1].tolist())
    base = sample[-1]
    if base - sample[len(sample) * 3 // 4 - 1] >= abs(base) / 1000:
        return system, 0.0
    if np.abs(np.maximum.reduceat(rewards, system.first_pair[:-2]) - base).max() > abs(base) / 16:
        return system, 0.0
    # The rewards keep the error that they were stored with.
    error = system.reward_error + (2 * system.widest + 6) * ROUNDOFF * abs(base)
    return system._replace(rewards=rewards - base, reward_error=error), base
