"""Whether an agent's counted model predicts what really follows its steps."""

import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.support.arrays import Floats
from foreplan.support.errors import Notice

# Far stricter than for a log: an agent tests again and again, and a mild fault is no reason to drop a model.
_P_VALUE, _EFFECT = 1e-6, 0.02
_STRETCH = 64  # steps over which luck is added up


def has_memory(model: Any) -> bool:
    """Whether the step before clearly helps to predict the next."""
    from foreplan.models.checks import check_model

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)
        tests = check_model(model).tests
    memory = (test for name, test in tests.items() if name.startswith("memory"))
    return any(test.p_value < _P_VALUE and test.effect > _EFFECT for test in memory)


def mispredicts_returns(steps: NDArray[Any], values: Floats, discount: float, n_actions: int) -> bool:
    """Whether some pair is always followed by luck, or by bad luck, however many steps later.

    A step's luck is its target less its pair's mean target. If the model is right, the luck that follows a
    pair has mean 0, and stays within Bernstein's bound.
    """
    pairs = np.unique(steps["state"].astype(np.int64) * n_actions + steps["action"], return_inverse=True)[1]
    targets = steps["reward"] + discount * np.where(steps["terminated"], 0.0, values[steps["after"]])
    luck = np.cumsum(targets - (np.bincount(pairs, targets) / np.bincount(pairs))[pairs])
    closes = steps["terminated"] | steps["truncated"] | (np.arange(len(steps)) % _STRETCH == 0)
    closes[-1] = True
    stretches = np.cumsum(closes) - closes
    # A pair counts once in each stretch, so that its samples are independent.
    first = np.unique(stretches * (pairs.max() + 1) + pairs, return_index=True)[1]
    later, pairs = luck[np.flatnonzero(closes)[stretches[first]]] - luck[first], pairs[first]
    counts = np.bincount(pairs)
    means = np.bincount(pairs, later) / counts
    variances = np.bincount(pairs, (later - means[pairs]) ** 2) / counts
    doubt = math.log(1e4 * len(counts)) / counts
    allowed = np.sqrt(2 * variances * doubt) + np.ptp(later) * doubt + _EFFECT * np.ptp(targets)
    return bool((np.abs(means) > allowed + 1e-9 * np.abs(targets).max()).any())


def earned(steps: NDArray[Any], discount: float) -> float:
    """The mean discounted return of the whole episodes; without any, that of the mean reward for ever."""
    ends = np.flatnonzero(steps["terminated"] | steps["truncated"])
    if len(ends) < 2:
        return float(steps["reward"].mean() / max(1 - discount, 1 / len(steps)))
    places = np.arange(ends[0] + 1, ends[-1] + 1)
    ages = places - np.repeat(ends[:-1] + 1, np.diff(ends))
    return float(steps["reward"][places] @ discount**ages / (len(ends) - 1))
