"""The last steps of every way to build an MDP."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foreplan.core.labels import Labels, quoted
from foreplan.core.mdp import MDP
from foreplan.core.normalise import NOWHERE, Origin, group, normalise, refuse_oversize
from foreplan.support.arrays import Flags, Floats, Ints
from foreplan.support.errors import InputError


def from_outcomes(
    states: Labels,
    actions: Labels,
    sources: ArrayLike,
    choices: ArrayLike,
    successors: ArrayLike,
    probabilities: ArrayLike,
    rewards: ArrayLike,
    *,
    start: Any = None,
    terminal: Any = None,
    minimise: bool = False,
    grid: tuple[int, int] | None = None,
    origin: Origin = NOWHERE,
) -> MDP:
    """An MDP from one entry for each outcome, in any order; a pair's outcomes keep theirs.

    `sources`, `choices` and `successors` are positions in `states` and `actions`, and the successor
    `len(states)` ends the episode. Rewards are in the user's units: costs, if `minimise`. The outcomes
    of `terminal` states are dropped; if that is given, every other state must have some.
    """
    sources = positions(sources, len(states), "states")
    choices = positions(choices, len(actions), "actions")
    successors = positions(successors, len(states) + 1, "next states")
    probabilities, rewards = numbers(probabilities, "probabilities"), numbers(rewards, "rewards")
    if {column.shape for column in (choices, successors, probabilities, rewards)} != {sources.shape}:
        raise InputError("each outcome needs one state, action, next state, probability and reward")
    ending = terminal_flags(states, terminal)
    if ending is not None and ending[sources].any():
        kept = np.flatnonzero(~ending[sources])
        sources, choices, successors = sources[kept], choices[kept], successors[kept]
        probabilities, rewards, origin = probabilities[kept], rewards[kept], origin.select(kept)
    order, first_outcome = group(pair_keys(sources, choices, len(actions)))
    leaders = first_outcome[:-1] if order is None else order[first_outcome[:-1]]
    return assemble(
        states,
        actions,
        (sources[leaders], choices[leaders]),
        (first_outcome, successors, probabilities),
        outcome_rewards=rewards,
        order=order,
        start=start,
        ending=ending,
        minimise=minimise,
        grid=grid,
        origin=origin,
    )


def assemble(
    states: Labels,
    actions: Labels,
    pairs: tuple[NDArray[Any], NDArray[Any]],
    rows: tuple[NDArray[Any], NDArray[Any], NDArray[Any]],
    *,
    pair_rewards: NDArray[Any] | None = None,
    outcome_rewards: NDArray[Any] | None = None,
    order: Ints | None = None,
    lists: Ints | None = None,
    start: Any = None,
    ending: Flags | None = None,
    minimise: bool = False,
    grid: tuple[int, int] | None = None,
    origin: Origin = NOWHERE,
) -> MDP:
    """Check and copy a model, so that it keeps the promises of `MDP` and shares no array with the caller.

    `pairs` is the states and actions of distinct, sorted pairs. `rows` is their first outcomes, and
    the successors and probabilities, which like `outcome_rewards` are read in `order`. If `lists` is
    given, it says which of the rows belongs to each pair.
    """
    pair_states, pair_actions = pairs
    refuse_oversize(len(states))
    if not len(pair_states):
        raise InputError(origin.say("the model has no transitions: no state allows an action"))

    def describe(pair: int) -> str:
        return pair_name(states, actions, pair_states[pair], pair_actions[pair])

    clean = normalise(*rows, outcome_rewards, describe=describe, order=order, lists=lists, origin=origin)
    rewards = clean.expected_rewards if pair_rewards is None else pair_rewards.astype(np.float64)
    if not np.isfinite(rewards).all():
        pair = int(np.argmin(np.isfinite(rewards)))
        message = f"the reward or cost of {describe(pair)} is {rewards[pair]}; it must be a finite number"
        raise InputError(origin.say(message))
    if minimise:
        for paid in (rewards, clean.varying_rewards):
            if paid is not None:
                np.subtract(0.0, paid, out=paid)  # unlike negation, never gives -0.0
    first_pair = np.zeros(len(states) + 2, np.uint32)
    first_pair[1:] = np.bincount(pair_states.astype(np.intp, copy=False), minlength=len(states) + 1).cumsum()
    mdp = MDP(
        states,
        actions,
        first_pair,
        pair_actions.astype(np.uint32),
        clean.first,
        clean.targets,
        clean.probabilities,
        rewards,
        clean.varying_rewards,
        start_distribution(states, start),
        bool(minimise),
        clean.reward_error,
        grid,
    )
    if ending is not None and (stray := mdp.terminal & ~ending).any():
        message = (
            f"{some_states(states, stray)}: no actions, yet not listed as terminal. "
            "Correct the label, give it an action, or add it to the terminal states"
        )
        raise InputError(origin.say(message))
    return mdp


def pair_keys(sources: NDArray[Any], choices: NDArray[Any], n_actions: int) -> Ints:
    """Numbers that sort pairs by state and then by action."""
    keys: Ints = np.multiply(sources, n_actions, dtype=np.int64, casting="unsafe")
    np.add(keys, choices, out=keys, dtype=np.int64, casting="unsafe")
    return keys


def pair_name(states: Labels, actions: Labels, state: int, action: int) -> str:
    return f"state {quoted(states[int(state)])}, action {quoted(actions[int(action)])}"


def some_states(states: Labels, flags: Flags) -> str:
    """The first few flagged states, for a message."""
    found = np.flatnonzero(flags)
    names = ", ".join(quoted(states[int(position)]) for position in found[:5])
    more = f" and {len(found) - 5:,} more" if len(found) > 5 else ""
    return f"state{'s' if len(found) > 1 else ''} {names}{more}"


def numbers(values: Any, what: str) -> NDArray[Any]:
    """An array of real numbers. float32 stays as it is, because its noise is judged differently."""
    try:
        array = np.asarray(values)
        return array if array.dtype.kind in "fiub" else array.astype(object).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {what} must be numbers in a regular array: {error}") from None


def positions(values: Any, count: int, what: str) -> NDArray[Any]:
    """A list of integers, each below `count`."""
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise InputError(f"the {what} must be a list of integers, not {array.dtype} of shape {array.shape}")
    if not array.size:
        return np.empty(0, np.int64)
    # Read as unsigned, a negative number is too large, so one pass finds both faults.
    unsigned = (
        array.view(array.dtype.str.replace("i", "u")) if array.itemsize >= 4 else array.astype(np.uint32)
    )
    if unsigned.max() >= count:
        row = int(np.argmax((array < 0) | (array >= count)))
        raise InputError(f"the {what} are numbered 0 to {count - 1}, but entry {row} is {array[row]}")
    return array


def terminal_flags(states: Labels, terminal: Any) -> Flags | None:
    """Which states `terminal` names: one state, several, or a boolean for each."""
    if terminal is None:
        return None
    is_one = isinstance(terminal, str) or not isinstance(terminal, Iterable)
    listed = [terminal] if is_one or (isinstance(terminal, tuple) and terminal in states) else list(terminal)
    if len(listed) == len(states) and all(isinstance(item, bool | np.bool_) for item in listed):
        return np.array(listed, np.bool_)
    flags = np.zeros(len(states), np.bool_)
    flags[[_position(states, state, "terminal") for state in listed]] = True
    if len(listed) == len(states) and not flags.all():
        raise InputError("terminal looks like a mask of 0 and 1; give booleans, or list the terminal states")
    return flags


def start_distribution(states: Labels, start: Any) -> Floats | None:
    """The chance of starting in each state, from a state, {state: probability} or a list of chances."""
    if start is None:
        return None
    if isinstance(start, Mapping) or hasattr(start, "items"):
        given = dict(start.items())
        where = np.array([_position(states, state, "start") for state in given], np.int64)
        chances = numbers(list(given.values()), "start probabilities")
    elif isinstance(start, list | np.ndarray) and np.ndim(start):
        where, chances = np.arange(len(states)), numbers(start, "start probabilities")
    else:
        where, chances = np.array([_position(states, start, "start")]), np.ones(1)
    if chances.shape != where.shape:
        raise InputError(
            f"start has shape {chances.shape}; give one state, {{state: probability}}, "
            f"or a probability for each of the {len(states):,} states"
        )
    clean = normalise(np.array([0, len(where)]), where, chances, describe=lambda _: "the start")
    return np.bincount(clean.targets, clean.probabilities, len(states)).astype(np.float64, copy=False)


def _position(states: Labels, state: Any, role: str) -> int:
    position = states.find(state)
    if position < 0:
        raise InputError(f"the {role} state {quoted(state)} is not in the model, whose states are {states!r}")
    return position
