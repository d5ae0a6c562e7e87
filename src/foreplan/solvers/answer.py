"""What every criterion returns, and how it refuses a tolerance."""

import math
from dataclasses import dataclass

import numpy as np

from foreplan.solvers.system import System
from foreplan.support.arrays import Floats, Indices
from foreplan.support.errors import ToleranceError


@dataclass(frozen=True, slots=True, eq=False)
class Answer:
    """Values for each state of a system, and a policy. Both are within `bound` of the optimum."""

    values: Floats
    chosen: Indices
    bound: float
    method: str


def require(bound: float, tol: float | None, reachable: float | None = None) -> None:
    """Raise unless the bound is finite and within the tolerance. NaN does not pass."""
    if not 0 <= bound < math.inf:
        raise ToleranceError(
            "no error bound can be proven in double precision: the values are too large, or episodes last "
            "so long that rounding swamps them; scale the rewards down, or use a smaller discount"
        )
    if tol is not None and not bound <= tol:
        reachable = float(f"{1.06 * max(bound, reachable or 0.0):.1e}")
        raise ToleranceError(
            f"the tolerance {tol:g} cannot be proven for this model in double precision; "
            f"a tolerance of {reachable:g} can",
            reachable,
        )


def reward_scale(system: System) -> float:
    """About the span of the rewards, but not swollen by a few huge penalties."""
    rewards = system.rewards
    ends = [rewards.min(), rewards.max(), 0.0 if system.ends else rewards[0]]
    gaps = np.diff(np.sort(np.concatenate([ends, rewards[:: len(rewards) // 500 | 1]])))
    gaps = np.sort(gaps[gaps > 0])
    return float(min(gaps[(len(gaps) - 1) // 2] * len(gaps), gaps.sum())) if len(gaps) else 0.0
