"""Temporal-difference learning with replacing traces: TD(lambda) and Sarsa(lambda)."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.learning.table import Table, best_value
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import bare_kernel, inlined, with_methods

_FADED, _FADED_AMONG_MANY = 1e-4, 1e-2  # a weaker trace is dropped: with one active feature, and with more
# The n-th visit's step size is n ** -0.6; at 1 / n, bootstrapping forgets its start too slowly.
_SLOWING = 0.6
_TRACE = np.dtype([("row", "i4"), ("column", "i4"), ("strength", "f8"), ("step_size", "f8")])
_WAITING = np.dtype([("reward", "f8"), ("state", "i8"), ("action", "i8"), ("after", "i8")])


class Traces(NamedTuple):
    """The cells of a table that an error still reaches, so that a step costs nothing for the others."""

    live: NDArray[Any]
    size: Ints  # one number
    fading: float  # the discount times lambda

    @classmethod
    def empty(cls, cells: int, fading: float, most_active: int = 1) -> "Traces":
        """Features far above 1 in size could leave more traces than it has room for; the rest get none."""
        lifetime = cells if fading == 1 else 2 + int(math.log(_FADED) / math.log(max(fading, _FADED)))
        return cls(np.zeros(min(cells, lifetime * most_active), _TRACE), np.zeros(1, np.int64), float(fading))


@inlined
def spread_error(traces: Traces, values: Floats, active: Any, column: int, error: float) -> None:
    """TD(lambda): move the active features' weights by the error, and earlier ones by their traces.

    Each weight moves with the step size of its own latest visit. `active` has the methods of `_Cell`.
    """
    kept, faded = 0, _FADED if active.size == 1 else _FADED_AMONG_MANY
    for position in range(traces.size[0]):
        old = traces.live[position]
        strength = old["strength"] * traces.fading
        if abs(strength) >= faded and not (
            old["column"] == column and active.takes_over(old["row"], strength)
        ):
            values[np.uint64(old["row"]), np.uint64(old["column"])] += old["step_size"] * strength * error
            _put(traces, kept, old["row"], old["column"], strength, old["step_size"])
            kept += 1
    for at in range(active.size):
        row, amount, step_size = active.feature(at)
        values[np.uint64(row), np.uint64(column)] += step_size * amount * error
        if traces.fading > 0 and kept < len(traces.live):
            _put(traces, kept, row, column, amount, step_size)
            kept += 1
    traces.size[0] = kept


@with_methods
class _Cell(NamedTuple):
    """The one active feature of a table."""

    row: int
    step_size: float
    size: int

    def feature(self, at: int) -> tuple[int, float, float]:
        """Its row, amount and step size."""
        return self.row, 1.0, self.step_size

    def takes_over(self, row: int, strength: float) -> bool:
        """Whether an old trace is of an active feature, and so makes way for the new one."""
        return row == self.row


@inlined
def td_update(traces: Traces, values: Floats, row: int, column: int, target: float, step_size: float) -> None:
    """Move a cell of a table towards its target. A masked cell stays so."""
    if values[row, column] > -np.inf:
        spread_error(traces, values, _Cell(row, step_size, 1), column, target - values[row, column])


@inlined
def _put(traces: Traces, position: int, row: int, column: int, strength: float, step_size: float) -> None:
    trace = traces.live[np.uint64(position)]
    trace["row"], trace["column"], trace["strength"], trace["step_size"] = row, column, strength, step_size


@inlined
def end_traces(traces: Traces) -> None:
    traces.size[0] = 0


@inlined
def visit(visits: Floats, row: int, column: int, step_size: float) -> float:
    """Count a visit, and return its step size: the given one, or for 0 one that falls with the visits."""
    visits[row, column] += 1
    return step_size if step_size > 0 else float(visits[row, column] ** -_SLOWING)


@bare_kernel
def expected_value(table: Table, state: int) -> float:
    """The mean action value under epsilon-greedy choice. A state that allows nothing is worth 0."""
    total, allowed = 0.0, 0
    for action in range(table.q.shape[1]):
        if table.q[state, action] > -np.inf:
            total, allowed = total + table.q[state, action], allowed + 1
    if allowed == 0:
        return 0.0
    return (1 - table.exploration) * best_value(table.q, state) + table.exploration * total / allowed


class SarsaBrain(NamedTuple):
    traces: Traces
    visits: Floats  # states x actions
    waiting: NDArray[Any]  # one step, whose update needs the next action; there is none if `after` is -1
    step_size: float  # 0 for one that falls with the visits

    @classmethod
    def empty(cls, table: Table, *, step_size: float | None = None, trace_decay: float = 0.0) -> "SarsaBrain":
        """It never needs more room. Without a `step_size`, each pair's falls with its visits."""
        traces = Traces.empty(table.q.size, table.discount * trace_decay)
        waiting = np.array([(0.0, 0, 0, -1)], _WAITING)
        return cls(traces, np.zeros(table.q.shape), waiting, float(step_size or 0))


@inlined
def sarsa_step(
    brain: SarsaBrain,
    table: Table,
    state: int,
    action: int,
    reward: float,
    after: int,
    terminated: bool,
    truncated: bool,
) -> None:
    """Update `table.q` for the step before this one, whose next action is now known.

    Where no next action will be seen, because the episode was cut short or a step does not follow on,
    the mean over the actions that might have been taken stands in for it.
    """
    waiting = brain.waiting[0]
    if waiting["after"] == state and table.q[state, action] > -np.inf:
        _settle(brain, table, table.q[state, action])
    elif waiting["after"] >= 0:
        _settle(brain, table, expected_value(table, waiting["after"]))
        end_traces(brain.traces)
    waiting["state"], waiting["action"], waiting["reward"], waiting["after"] = state, action, reward, after
    if terminated or truncated:
        _settle(brain, table, 0.0 if terminated else expected_value(table, after))
        end_traces(brain.traces)
        waiting["after"] = -1


@bare_kernel
def _settle(brain: SarsaBrain, table: Table, ahead: float) -> None:
    waiting = brain.waiting[0]
    state, action, target = waiting["state"], waiting["action"], waiting["reward"] + table.discount * ahead
    step_size = visit(brain.visits, state, action, brain.step_size)
    td_update(brain.traces, table.q, state, action, target, step_size)


class TDBrain(NamedTuple):
    traces: Traces
    values: Floats  # states x 1
    visits: Floats  # states x 1
    reached: Ints  # one number: where the last step led, or -1 if its episode is over
    step_size: float  # 0 for one that falls with the visits

    @classmethod
    def empty(cls, table: Table, *, step_size: float | None = None, trace_decay: float = 0.0) -> "TDBrain":
        shape = len(table.q), 1
        traces = Traces.empty(len(table.q), table.discount * trace_decay)
        return cls(traces, np.zeros(shape), np.zeros(shape), np.full(1, -1), float(step_size or 0))


@inlined
def td_step(
    brain: TDBrain, discount: float, state: int, reward: float, after: int, terminated: bool, truncated: bool
) -> None:
    if brain.reached[0] != state:
        end_traces(brain.traces)
    target = reward if terminated else reward + discount * brain.values[after, 0]
    td_update(brain.traces, brain.values, state, 0, target, visit(brain.visits, state, 0, brain.step_size))
    brain.reached[0] = -1 if terminated or truncated else after
