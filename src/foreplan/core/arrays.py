"""Models given as dense or sparse arrays. Sparse input never becomes dense."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array, issparse, vstack

from foreplan.core.build import (
    assemble,
    numbers,
    pair_keys,
    pair_name,
    positions,
    some_states,
    terminal_flags,
)
from foreplan.core.labels import Labels, quoted
from foreplan.core.mdp import MDP
from foreplan.core.normalise import NOWHERE, Origin, refuse_oversize
from foreplan.support.arrays import Flags
from foreplan.support.errors import InputError, Notice

LAYOUTS = {"ast": "(actions, states, next states)", "sat": "(states, actions, next states)"}


def from_pairs(
    states: Any,
    actions: Any,
    transitions: Any,
    rewards: Any,
    *,
    state_labels: Any,
    action_labels: Any,
    terminal: Any,
    start: Any,
    minimise: bool,
) -> MDP:
    """See `MDP.from_pairs`."""
    matrix = _matrix(transitions, "transitions")
    n_pairs, n_states = matrix.shape
    refuse_oversize(n_states)
    state_names = _labels(state_labels, n_states, "state")
    sources = _coded(states, state_names)
    action_names, choices = _coded_actions(actions, action_labels)
    if not len(sources) == len(choices) == n_pairs:
        raise InputError(
            f"transitions has {n_pairs:,} rows, but there are {len(sources):,} states and "
            f"{len(choices):,} actions; give the state and the action of each row"
        )
    rewards = rewards if issparse(rewards) else numbers(rewards, "rewards")
    if rewards.shape == (n_pairs,):
        rewards = _dense(rewards)
    elif rewards.shape == matrix.shape:
        rewards = csr_array(rewards) if issparse(rewards) else rewards
    else:
        raise InputError(
            f"rewards has shape {rewards.shape}; it must be {(n_pairs,)} for a reward per pair, "
            f"or {matrix.shape} for one per transition"
        )
    ending = terminal_flags(state_names, terminal)
    return _from_rows(state_names, action_names, sources, choices, matrix, rewards, ending, start, minimise)


def from_arrays(
    transitions: Any,
    rewards: Any,
    *,
    layout: str,
    state_labels: Any,
    action_labels: Any,
    terminal: Any,
    start: Any,
    minimise: bool,
) -> MDP:
    """See `MDP.from_arrays`."""
    if layout not in LAYOUTS:
        raise InputError(f'layout must be "ast" {LAYOUTS["ast"]} or "sat" {LAYOUTS["sat"]}, not {layout!r}')
    shape, matrix = _stacked(transitions, "transitions")
    if len(shape) != 3 or shape[layout.index("s")] != shape[2] or 0 in shape:
        raise InputError(f'transitions has shape {shape}, but layout "{layout}" means {LAYOUTS[layout]}')
    matrix = _matrix(matrix, "transitions")
    states = _labels(state_labels, shape[2], "state")
    actions = _labels(action_labels, shape[layout.index("a")], "action")
    outer, inner = np.indices(shape[:2]).reshape(2, -1)
    sources, choices = (outer, inner) if layout == "sat" else (inner, outer)
    rewards = _row_rewards(rewards, shape, sources, choices, (len(states), len(actions)))
    ending = terminal_flags(states, terminal)
    empty = _empty_rows(matrix)
    if rewards.ndim == 1:
        _check_unpaid(states, actions, sources, choices, empty, rewards, ending)
    origin = Origin(hint=f'Layout "{layout}" means {LAYOUTS[layout]}: check the order of the axes')
    return _from_rows(
        states, actions, sources, choices, matrix, rewards, ending, start, minimise, empty, origin
    )


def _from_rows(
    states: Labels,
    actions: Labels,
    sources: NDArray[Any],
    choices: NDArray[Any],
    matrix: Any,
    rewards: Any,
    ending: Flags | None,
    start: Any,
    minimise: bool,
    empty: Flags | None = None,
    origin: Origin = NOWHERE,
) -> MDP:
    """Sort the rows, without those that are empty, forbidden by their reward, or of a terminal state."""
    per_pair = rewards.ndim == 1
    forbidden = rewards == (np.inf if minimise else -np.inf) if per_pair else np.zeros(len(sources), np.bool_)
    dropped = forbidden if empty is None else forbidden | empty
    if ending is not None:
        dropped = dropped | ending[sources]
    elif forbidden.any():
        stuck = _only_in(len(states), sources, forbidden, ~dropped)
        if stuck.any():
            raise InputError(
                f"{some_states(states, stuck)}: an infinite reward or cost rules out every action. "
                "Allow one, or list the state in terminal="
            )
    rows = _sorted_rows(states, actions, sources, choices, dropped)
    if rows is not None:
        sources, choices = sources[rows], choices[rows]
    if per_pair:
        rewards = rewards if rows is None else rewards[rows]
    else:
        entry_rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        rewards = np.where(matrix.data == 0, 0.0, _dense(rewards[entry_rows, matrix.indices]).ravel())
    return assemble(
        states,
        actions,
        (sources, choices),
        (matrix.indptr, positions(matrix.indices, len(states), "next states"), matrix.data),
        pair_rewards=rewards if per_pair else None,
        outcome_rewards=None if per_pair else rewards,
        lists=rows,
        start=start,
        ending=ending,
        minimise=minimise,
        origin=origin,
    )


def _sorted_rows(
    states: Labels, actions: Labels, sources: NDArray[Any], choices: NDArray[Any], dropped: Flags
) -> NDArray[Any] | None:
    """The rows to keep, by state and action; None if that is all of them as they stand."""
    keys = pair_keys(sources, choices, len(actions))
    if (keys[1:] > keys[:-1]).all():
        return np.flatnonzero(~dropped) if dropped.any() else None
    rows = np.argsort(keys, kind="stable")
    repeats = np.flatnonzero(np.diff(keys[rows]) == 0)
    if len(repeats):
        one, other = rows[repeats[0] : repeats[0] + 2]
        pair = pair_name(states, actions, sources[one], choices[one])
        raise InputError(f"rows {one} and {other} are both {pair}; give each pair one row")
    return rows[~dropped[rows]]


def _empty_rows(matrix: Any) -> Flags:
    """The rows that hold only zeros. One that starts with another number needs no closer look."""
    empty: Flags = matrix.indptr[1:] == matrix.indptr[:-1]
    filled = np.flatnonzero(~empty)
    doubtful = filled[matrix.data[matrix.indptr[filled]] == 0]
    if len(doubtful):
        empty[doubtful] = np.ravel(abs(matrix[doubtful]).sum(axis=1)) == 0
    return empty


def _only_in(n_states: int, sources: NDArray[Any], rows: Flags, other_rows: Flags) -> Flags:
    """The states that have one of `rows` and none of `other_rows`."""
    flags = np.zeros(n_states, np.bool_)
    flags[sources[rows]] = True
    flags[sources[other_rows]] = False
    return flags


def _check_unpaid(
    states: Labels,
    actions: Labels,
    sources: NDArray[Any],
    choices: NDArray[Any],
    empty: Flags,
    rewards: NDArray[Any],
    ending: Flags | None,
) -> None:
    """Some authors write "collect this and stop" as a row of zeros, which here would pay nothing."""
    unpaid = empty & np.isfinite(rewards) & (rewards != 0)
    if ending is not None:
        unpaid &= ~ending[sources]
    if not unpaid.any():
        return
    way_out = "To collect a reward and stop, lead to an extra terminal state"
    stuck = _only_in(len(states), sources, unpaid, ~empty)
    if stuck.any():
        raise InputError(
            f"{some_states(states, stuck)}: a reward but no transitions, so it would never be paid. "
            f"{way_out}; to make the state worth 0, list it in terminal="
        )
    row = int(np.argmax(unpaid))
    pair = pair_name(states, actions, sources[row], choices[row])
    message = f"a row of zeros means an action is not allowed, so the reward of {pair} is unused. {way_out}"
    warnings.warn(message, Notice, stacklevel=4)


def _row_rewards(
    rewards: Any, shape: tuple[int, ...], sources: NDArray[Any], choices: NDArray[Any], pairs: tuple[int, int]
) -> Any:
    """A reward for each row of the stacked transitions, or a matrix of their shape."""
    given, rewards = _stacked(rewards, "rewards")
    if given == shape:
        return rewards
    if given == pairs:
        return _dense(rewards)[sources, choices]
    if given == pairs[:1]:
        return _dense(rewards)[sources]
    raise InputError(
        f"rewards has shape {given}; it must be {pairs[:1]} for a reward per state, {pairs} per state "
        f"and action (in that order, whatever the layout), or {shape} per transition"
    )


def _stacked(array: Any, what: str) -> tuple[tuple[int, ...], Any]:
    """An array's shape, and the array with the first two of three axes merged."""
    is_list = isinstance(array, list | tuple) or (isinstance(array, np.ndarray) and array.dtype == object)
    if is_list and any(map(issparse, array)):
        blocks = [_matrix(block, what) for block in array]
        shapes = sorted({block.shape for block in blocks})
        if len(shapes) > 1:
            raise InputError(f"the matrices of {what} must have one shape, but have {shapes}")
        return (len(blocks), *shapes[0]), vstack(blocks, format="csr")
    array = array if issparse(array) else numbers(array, what)
    shape = tuple(array.shape)
    if len(shape) != 3:
        return shape, array
    flat = (shape[0] * shape[1], shape[2])
    if not issparse(array):
        return shape, array.reshape(flat)
    outer, inner, columns = coo_array(array).coords
    return shape, csr_array((array.data, (pair_keys(outer, inner, shape[1]), columns)), shape=flat)


def _matrix(array: Any, what: str) -> Any:
    array = array if issparse(array) else numbers(array, what)
    if array.ndim != 2 or array.dtype.kind == "c":
        raise InputError(f"{what} must be a matrix of real numbers, not {array.dtype} of shape {array.shape}")
    if getattr(array, "format", None) == "csr" and array.dtype != np.float16:
        return array
    return csr_array(array.astype(np.float32) if array.dtype == np.float16 else array)


def _dense(array: Any) -> NDArray[Any]:
    return np.asarray(array.toarray() if issparse(array) else array)


def _labels(given: Any, count: int, kind: str) -> Labels:
    if given is None:
        return Labels(range(count), kind)
    listed = given.tolist() if hasattr(given, "tolist") else given
    labels = [tuple(label) if isinstance(label, list) else label for label in listed]
    if len(labels) != count:
        raise InputError(f"there are {len(labels):,} {kind} labels for {count:,} {kind}s")
    if len(set(labels)) < count:
        raise InputError(f"the {kind} label {quoted(Counter(labels).most_common(1)[0][0])} is given twice")
    return Labels(labels, kind)


def _coded(column: Any, labels: Labels) -> NDArray[Any]:
    """Integers are positions already; anything else is a label."""
    if _is_numbered(column):
        return positions(column, len(labels), f"{labels.kind}s")
    return np.array([labels.index(label) for label in column], np.int64)


def _is_numbered(column: Any) -> bool:
    if hasattr(column, "dtype"):
        return np.asarray(column).dtype.kind in "iuf"
    return all(isinstance(item, int | np.integer) for item in column)


def _coded_actions(column: Any, given: Any) -> tuple[Labels, NDArray[Any]]:
    if given is not None:
        labels = _labels(given, len(given), "action")
        return labels, _coded(column, labels)
    if not _is_numbered(column):
        column = column.tolist() if hasattr(column, "tolist") else column
        labels = Labels(list(dict.fromkeys(column)), "action")
        return labels, labels.find_all(column)
    column = np.asarray(column)
    if column.size and column.dtype.kind != "f" and column.min() >= 0:
        count = int(column.max()) + 1
        if count <= max(column.size, 4096):
            return Labels(range(count), "action"), positions(column, count, "actions")
    distinct, codes = np.unique(column, return_inverse=True)
    return Labels(distinct.tolist(), "action"), codes
