"""What every criterion returns, and how it refuses a tolerance."""

import math
from dataclasses import dataclass

import numpy as np

from foreplan.solvers.system import ROUNDOFF, System
from foreplan.support.arrays import Floats, Indices
from foreplan.support.errors import ToleranceError

# As shares of `reward_scale`:
DEFAULT_TOLERANCE = 1e-9
WIDEST_MARGIN = 1e-3  # within which actions may count as tied; huge values must not blur small choices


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
            "no error bound can be proven in double precision, whatever the tolerance: episodes last so "
            "long that rounding swamps the values (use a smaller discount), or the values are too large"
        )
    if tol is not None and not bound <= tol:
        reachable = float(f"{1.06 * max(bound, reachable or 0.0):.1e}")
        raise ToleranceError(
            f"the tolerance {tol:g} cannot be proven for this model in double precision; "
            f"a tolerance of {reachable:g} can",
            reachable,
        )


def loosest_tolerance(system: System, values: Floats) -> float:
    """Where the user gave none: a bound that hides the leading digits is still no answer."""
    size = max(np.abs(values).max(), np.abs(system.rewards).max(initial=0.0))
    return float(f"{1e-4 * size + 1e3 * system.reward_error + 1e-280:.0e}")


def reward_scale(system: System) -> float:
    """About the span of the rewards, but not swollen by a few huge penalties."""
    rewards = system.rewards
    if len(rewards) == 0:
        return 0.0
    ends = [rewards.min(), rewards.max(), 0.0 if system.ends else rewards[0]]
    sample = np.sort(np.concatenate([ends, rewards[:: len(rewards) // 500 | 1]]))
    gaps = np.diff(sample)
    gaps = np.sort(gaps[gaps > 64 * ROUNDOFF * np.abs(sample[1:])])
    return float(min(gaps[(len(gaps) - 1) // 2] * len(gaps), gaps.sum())) if len(gaps) else 0.0
