"""Sarsa(lambda) over features, for one player or two. A table is the case of one feature for each pair."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.learning.traces import Traces, end_traces, spread_error, visit
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import inlined, inlined_kernel, with_methods

# A shared feature is visited far more often than a cell of a table, so its step size falls later.
_SHARED_BOOST, _SHARED_STEP = 3.0, 0.3
# A step whose update needs the same player's next action. There is none if `count` is -1.
_WAITING = np.dtype([("reward", "f8"), ("discount", "f8"), ("base", "f8"), ("count", "i8"), ("column", "i8")])


class Linear(NamedTuple):
    """A value is a sum of weights, times the amounts of the features that are active."""

    weights: Floats  # features x columns: one column for each action, or one for features of state and action
    visits: Floats  # the same shape
    rows: Ints  # the active features, which the caller writes
    amounts: Floats
    held_rows: Ints  # for each player, the features of the waiting step
    held_amounts: Floats
    waiting: NDArray[Any]
    traces: tuple[Traces, Traces]
    places: NDArray[np.int32]  # during an update, 1 + each active feature's place in the list
    step_sizes: Floats  # during an update
    step_size: float  # over the squared length of the features; 0 for one that falls with each one's visits
    bound: float  # if positive, values are logistic, from minus this to this
    shared: bool  # many states share a feature, as they do not in a table
    eager: bool  # a gain is taken whole: alone and without chance, what was got can be got again

    @classmethod
    def empty(
        cls,
        shape: tuple[int, int],
        most_active: int,
        fading: float,
        step_size: float | None,
        bound: float = 0.0,
        *,
        shared: bool = True,
        eager: bool = False,
    ) -> "Linear":
        traces = [Traces.empty(shape[0] * shape[1], fading, most_active) for _ in range(2)]
        return cls(
            np.zeros(shape),
            np.zeros(shape),
            np.zeros(most_active, np.int64),
            np.ones(most_active),
            np.zeros((2, most_active), np.int64),
            np.zeros((2, most_active)),
            np.array([(0, 0, 0, -1, 0)] * 2, _WAITING),
            (traces[0], traces[1]),
            np.zeros(shape[0], np.int32),
            np.zeros(most_active),
            float(step_size or 0),
            float(bound),
            shared,
            eager,
        )


@with_methods
class _Held(NamedTuple):
    """A waiting step's features, as `spread_error` takes them."""

    rows: Ints
    amounts: Floats
    step_sizes: Floats
    places: NDArray[np.int32]
    size: int

    def feature(self, at: int) -> tuple[int, float, float]:
        return self.rows[np.uint64(at)], self.amounts[np.uint64(at)], self.step_sizes[np.uint64(at)]

    def takes_over(self, row: int, strength: float) -> bool:
        """The trace of a feature that is simply on is replaced. Any other adds up."""
        at = self.places[np.uint64(row)] - 1
        if at >= 0 and self.amounts[at] != 1:
            self.amounts[at] += strength
        return bool(at >= 0)


@inlined
def _sum(weights: Floats, rows: Ints, amounts: Floats, count: int, column: int) -> float:
    total = 0.0
    for at in range(count):
        total += weights[np.uint64(rows[at]), np.uint64(column)] * amounts[at]
    return total


@inlined_kernel
def weighted_sum(linear: Linear, count: int, column: int) -> float:
    """Over the first `count` of the active features."""
    return _sum(linear.weights, linear.rows, linear.amounts, count, column)


@inlined_kernel
def as_value(linear: Linear, total: float) -> float:
    return linear.bound * math.tanh(total / 2) if linear.bound > 0 else total


@inlined_kernel
def take_action(linear: Linear, player: int, count: int, column: int, base: float) -> None:
    """The player acts with the active features: update its last step towards this one, which then waits.

    `base` is added to the sum, and not learned: in Dyna-2 it is the long-term memory's.
    """
    if linear.waiting[player]["count"] >= 0:
        _settle(linear, player, as_value(linear, base + weighted_sum(linear, count, column)))
    waiting = linear.waiting[player]
    waiting["reward"], waiting["discount"], waiting["base"] = 0.0, 1.0, base
    waiting["count"], waiting["column"] = count, column
    for at in range(count):
        linear.held_rows[player, at], linear.held_amounts[player, at] = linear.rows[at], linear.amounts[at]


@inlined_kernel
def take_reward(linear: Linear, reward: float, discount: float) -> None:
    for waiting in linear.waiting:
        waiting["reward"] += waiting["discount"] * reward
        waiting["discount"] *= discount


@inlined_kernel
def end_episode(linear: Linear, learns: bool, ahead: float) -> None:
    """If it `learns`, update the waiting steps, with `ahead` as the value of what follows. Else drop them."""
    for player in range(2):
        if learns and linear.waiting[player]["count"] >= 0:
            _settle(linear, player, ahead)
        linear.waiting[player]["count"] = -1
        end_traces(linear.traces[player])


@inlined
def _settle(linear: Linear, player: int, ahead: float) -> None:
    waiting, traces = linear.waiting[player], linear.traces[player]
    rows, amounts, count = linear.held_rows[player], linear.held_amounts[player], waiting["count"]
    column = waiting["column"]
    value = as_value(linear, waiting["base"] + _sum(linear.weights, rows, amounts, count, column))
    error = waiting["reward"] + waiting["discount"] * ahead - value
    length = 0.0
    for at in range(count):
        length += amounts[at] ** 2
    # A logistic value learns as a chance, from 0 to 1, does.
    scale = 1 / (length * (2 * linear.bound if linear.bound > 0 else 1.0)) if length > 0 else 0.0
    for at in range(count):
        size = linear.step_size
        if size <= 0 and amounts[at] != 0:
            size = visit(linear.visits, rows[at], column, 1.0 * (linear.eager and error > 0))
            size = min(_SHARED_BOOST * size, _SHARED_STEP) if linear.shared else size
            size *= 1.0 if amounts[at] == 1 else max(1 - traces.fading, 0.02)  # its traces add up
        linear.step_sizes[at] = size * scale
    marked = count if traces.size[0] else 0
    for at in range(marked):
        linear.places[rows[at]] = at + 1
    spread_error(
        traces, linear.weights, _Held(rows, amounts, linear.step_sizes, linear.places, count), column, error
    )
    for at in range(marked):
        linear.places[rows[at]] = 0
