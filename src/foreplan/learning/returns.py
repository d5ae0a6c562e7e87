"""First-visit Monte-Carlo learning: average the returns that follow each cell of a table."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.support.arrays import Flags, Floats, Ints
from foreplan.support.compiled import bare_kernel, inlined

_STEP = np.dtype([("reward", "f8"), ("row", "i4"), ("column", "i4"), ("first", "?")], align=True)


class Returns(NamedTuple):
    steps: NDArray[Any]  # of the episode under way; the owner makes room
    size: Ints  # one number
    reached: Ints  # one number: where the last of those steps led
    seen: Flags  # for each cell: this episode has been there
    visits: Floats  # for each cell, the returns averaged so far
    step_size: float  # 0 for sample means

    @classmethod
    def empty(cls, shape: tuple[int, ...], step_size: float | None) -> "Returns":
        size, reached = np.zeros(1, np.int64), np.full(1, -1)
        seen = np.zeros(shape, np.bool_)
        return cls(np.zeros(0, _STEP), size, reached, seen, np.zeros(shape), float(step_size or 0))


@inlined
def breaks_off(returns: Returns, state: int) -> bool:
    """Whether an episode is under way that a step from this state does not continue."""
    return bool(returns.size[0] > 0 and returns.reached[0] != state)


@inlined
def note_step(returns: Returns, row: int, column: int, reward: float, after: int) -> None:
    step = returns.steps[returns.size[0]]
    step["row"], step["column"], step["reward"] = row, column, reward
    step["first"] = not returns.seen[row, column]
    returns.seen[row, column], returns.reached[0] = True, after
    returns.size[0] += 1


@bare_kernel
def monte_carlo_update(returns: Returns, values: Floats, discount: float, tail: float) -> None:
    """Close the episode. `tail` is the value of what would have followed it. A masked cell stays so."""
    gain = tail
    for position in range(returns.size[0] - 1, -1, -1):
        step = returns.steps[position]
        row, column, gain = step["row"], step["column"], step["reward"] + discount * gain
        returns.seen[row, column] = False
        if step["first"] and values[row, column] > -np.inf:
            returns.visits[row, column] += 1
            step_size = returns.step_size if returns.step_size > 0 else 1 / returns.visits[row, column]
            values[row, column] += step_size * (gain - values[row, column])
    returns.size[0] = 0
