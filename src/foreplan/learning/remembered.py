"""Learning over features from steps that are remembered: Sarsa(lambda) in order, and Q-learning at random."""

from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from foreplan.core.bases import Basis
from foreplan.learning.linear import Linear, end_episode, take_action, take_reward
from foreplan.learning.table import Table
from foreplan.learning.traces import expected_value
from foreplan.support.arrays import Flags, Floats
from foreplan.support.compiled import bare_kernel, inlined, inlined_kernel, prefetch
from foreplan.support.random import Rng, below

Records = NDArray[Any]
Arrays = TypeVar("Arrays", "Remembered", "Coded")

_AT_ONCE = 2**20  # active features, when many steps are encoded


_EVENT = np.dtype([("reward", "f8"), ("action", "i4"), ("terminated", "?"), ("truncated", "?")], align=True)


class Remembered(NamedTuple):
    events: Records
    states: Floats  # steps x 2 x measurements: before and after
    allowed: Flags  # steps x actions, in the state after

    @classmethod
    def empty(cls, steps: int, measurements: int, actions: int) -> "Remembered":
        return cls(
            np.zeros(steps, _EVENT), np.zeros((steps, 2, measurements)), np.ones((steps, actions), np.bool_)
        )

    def between(self, first: int, last: int) -> "Remembered":
        """A view."""
        return Remembered(self.events[first:last], self.states[first:last], self.allowed[first:last])


def resized(arrays: Arrays, steps: int) -> Arrays:
    """A named tuple of arrays, each with room for so many steps."""
    return type(arrays)(*_enlarged(arrays, steps))


def _enlarged(arrays: tuple[Any, ...], steps: int) -> list[Any]:
    larger = [np.zeros((steps, *array.shape[1:]), array.dtype) for array in arrays]
    for array, room in zip(arrays, larger, strict=True):
        room[: len(array)] = array
    return larger


class Coded(NamedTuple):
    """The active features of each step's state and of the state after, as steps x 2 x features."""

    rows: NDArray[np.uint32]
    amounts: Floats

    @classmethod
    def empty(cls, most_active: int) -> "Coded":
        return cls(np.zeros((0, 2, most_active), np.uint32), np.zeros((0, 2, most_active)))

    def write(self, basis: Basis, states: Floats, at: int) -> None:
        span = max(_AT_ONCE // basis.most_active, 1)
        for first in range(0, len(states), span):
            part = states[first : first + span]
            rows, amounts = basis.encode(part.reshape(-1, part.shape[2]))
            places = slice(at + first, at + first + len(part))
            self.rows[places] = rows.reshape(len(part), 2, -1)
            self.amounts[places] = amounts.reshape(len(part), 2, -1)


@inlined_kernel
def action_values(weights: Floats, rows: Any, amounts: Floats, count: int, out: Floats) -> None:
    """With one column of weights, every action gets the state's value."""
    last = weights.shape[1] - 1
    for first in range(0, len(out), 3):  # three sums at once, as each addition waits for the one before
        a, b, c = (
            np.uint64(min(first, last)),
            np.uint64(min(first + 1, last)),
            np.uint64(min(first + 2, last)),
        )
        one = two = three = 0.0
        for at in range(count):
            row, amount = weights[np.uint64(rows[at])], amounts[at]
            one, two, three = one + row[a] * amount, two + row[b] * amount, three + row[c] * amount
        out[min(first + 2, len(out) - 1)] = three
        out[min(first + 1, len(out) - 1)] = two
        out[first] = one


@inlined
def _ahead(weights: Floats, allowed: Flags, rows: Any, amounts: Floats, out: Floats) -> None:
    action_values(weights, rows, amounts, len(rows), out)
    for action in range(len(out) * (weights.shape[1] > 1)):
        out[action] = out[action] if allowed[action] else -np.inf


@bare_kernel
def sarsa_steps(
    linear: Linear, scratch: Table, steps: Remembered, coded: Coded, first: int, last: int
) -> None:
    """Semi-gradient Sarsa(lambda), or with one column of weights TD(lambda). `scratch` has one row."""
    count = coded.rows.shape[2]
    for at in range(first, last):
        step = steps.events[at]
        for place in range(count):
            linear.rows[place], linear.amounts[place] = coded.rows[at, 0, place], coded.amounts[at, 0, place]
        take_action(linear, 0, count, min(step["action"], linear.weights.shape[1] - 1), 0.0)
        take_reward(linear, step["reward"], scratch.discount)
        if step["terminated"] or step["truncated"]:
            _ahead(linear.weights, steps.allowed[at], coded.rows[at, 1], coded.amounts[at, 1], scratch.q[0])
            end_episode(linear, True, 0.0 if step["terminated"] else expected_value(scratch, 0))


class Rehearsal(NamedTuple):
    """A value is `start` plus the weighted features."""

    discount: float
    step_size: float  # over the squared length of the features
    gap: float  # advantage learning: the share of an action's shortfall that is taken off its target again
    shared: float  # the share of an update that moves the state's other actions too
    start: float
    least: float  # no state is worth less, or more than `most`; targets that keep to that cannot diverge
    most: float


@inlined
def _best(how: Rehearsal, values: Floats) -> float:
    best = how.least
    for value in values:
        best = max(best, min(how.start + value, how.most))
    return best


@inlined
def linear_q_update(
    weights: Floats,
    how: Rehearsal,
    rows: Any,
    amounts: Floats,
    action: int,
    reward: float,
    ahead: float,
    values: Floats,
) -> None:
    """Q-learning's update. `ahead` is the value of what follows, and `values` is room for each action's."""
    action_values(weights, rows, amounts, len(rows), values)
    best, length = -np.inf, 1e-300
    for value in values:
        best = max(best, value)
    for amount in amounts:
        length += amount * amount
    own = values[action]
    shortfall = min(best - own, how.most - how.least)
    change = how.step_size * (reward + how.discount * ahead - how.gap * shortfall - how.start - own) / length
    for column in range(weights.shape[1]):
        move = change if column == action else how.shared * change
        for at in range(len(rows) if move != 0 else 0):
            weights[np.uint64(rows[at]), column] += move * amounts[at]


@inlined
def _fetch(coded: Coded, step: int) -> None:
    """Start loading a step's features, which are seldom in the cache, one line at a time."""
    width = 2 * coded.rows.shape[2]
    for at in range(0, min(width, 128), 8):
        prefetch(coded.rows, step * width + at)
        prefetch(coded.amounts, step * width + at)


@bare_kernel
def replay_steps(
    weights: Floats,
    how: Rehearsal,
    steps: Remembered,
    coded: Coded,
    first: int,
    last: int,
    known: int,
    more: int,
    rng: Rng,
    values: Floats,
) -> None:
    """Learn from each of these steps, and after each from `more` that are drawn from the first `known`."""
    for new in range(first, last):
        coming = new
        for turn in range(1 + more):
            at, coming = np.uint64(coming), below(rng, known) if turn < more else new
            _fetch(coded, coming)
            step, ahead = steps.events[at], 0.0
            if not step["terminated"]:
                _ahead(weights, steps.allowed[at], coded.rows[at, 1], coded.amounts[at, 1], values)
                ahead = _best(how, values)
            rows, amounts = coded.rows[at, 0], coded.amounts[at, 0]
            column = min(step["action"], weights.shape[1] - 1)
            linear_q_update(weights, how, rows, amounts, column, step["reward"], ahead, values)


@bare_kernel
def imagined_steps(
    weights: Floats,
    how: Rehearsal,
    ahead: Floats,
    coded: Coded,
    known: int,
    count: int,
    rng: Rng,
    values: Floats,
) -> None:
    """Update every column from the features of remembered states, by what a linear model expects of them."""
    for _ in range(count):
        at = np.uint64(below(rng, known))
        rows, amounts = coded.rows[at, 0], coded.amounts[at, 0]
        for column in range(weights.shape[1]):
            action_values(ahead[column], rows, amounts, len(rows), values)
            reward = 0.0
            for place in range(len(rows)):
                reward += ahead[column, rows[place], len(values)] * amounts[place]
            linear_q_update(weights, how, rows, amounts, column, reward, _best(how, values), values)
