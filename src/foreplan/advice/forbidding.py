"""Actions that the user rules out, everywhere or in some states."""

import inspect
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from foreplan.core.build import pair_keys
from foreplan.core.labels import Labels, quoted
from foreplan.core.mdp import MDP
from foreplan.core.steps import header_names, require_column
from foreplan.support.arrays import Flags, Ints
from foreplan.support.errors import InputError
from foreplan.support.tables import Table, open_table

_EVERYWHERE = "*"


def allowed_pairs(mdp: MDP, forbid: Any) -> Flags:
    """For each of the model's pairs, whether it may be advised. A state may be left with none.

    `forbid` is None; an action or a list of them, ruled out everywhere; {state: action or actions}; a
    function (state, action) that is true for what is ruled out; or a table or its path, with the columns
    state and action. The state `*` stands for every state, unless the model has one of that name.
    An unknown state or action is refused, because a typo would otherwise allow what was meant.
    """
    if forbid is None:
        return np.ones(mdp.n_pairs, np.bool_)
    if callable(forbid):
        _check_arguments(forbid)
        pairs = zip(mdp.pair_states.tolist(), mdp.pair_actions.tolist(), strict=True)
        return np.array([not forbid(mdp.states[at], mdp.actions[action]) for at, action in pairs], np.bool_)
    if _is_table(mdp, forbid):
        states, actions = _read(mdp, forbid)
    else:
        rules = forbid.items() if hasattr(forbid, "items") else [(None, forbid)]
        entries: list[tuple[int, int]] = []
        for state, named in rules:
            position = -1 if state is None or _is_everywhere(mdp, state) else _position(mdp.states, state)
            entries += ((position, _position(mdp.actions, action)) for action in several(mdp.actions, named))
        states, actions = np.array(entries, np.int64).reshape(-1, 2).T
    local, width = states >= 0, len(mdp.actions)
    known = pair_keys(mdp.pair_states, mdp.pair_actions, width)
    here = np.isin(known, pair_keys(states[local], actions[local], width))
    return ~(here | np.isin(mdp.pair_actions, actions[~local]))


def _check_arguments(forbid: Any) -> None:
    try:
        inspect.signature(forbid).bind("state", "action")
    except ValueError:  # some built-in functions do not tell theirs
        return
    except TypeError:
        raise InputError(
            "a function for forbid must take a state and an action, "
            "as in lambda state, action: action == 'run'"
        ) from None


def _is_table(mdp: MDP, forbid: Any) -> bool:
    if isinstance(forbid, str):
        return forbid not in mdp.actions and Path(forbid).expanduser().is_file()
    if isinstance(forbid, dict):
        return {"state", "action"} <= forbid.keys() and "state" not in mdp.states
    return hasattr(forbid, "columns") or isinstance(forbid, os.PathLike)


def _is_everywhere(mdp: MDP, state: Any) -> bool:
    return isinstance(state, str) and state == _EVERYWHERE and state not in mdp.states


def several(actions: Labels, named: Any) -> Iterable[Any]:
    """A tuple is one action if the model has it, and else a list of them."""
    one = isinstance(named, str) or (isinstance(named, tuple) and named in actions)
    return named if isinstance(named, Iterable) and not one else [named]


def _position(labels: Labels, label: Any) -> int:
    position = labels.find(label)
    if position < 0:
        raise InputError(_unknown(labels, label))
    return position


def _unknown(labels: Labels, label: Any) -> str:
    """The known labels are shown as they can be typed, which for several columns is not as Python does."""
    known = ", ".join(map(quoted, labels[:8])) + f", ... {len(labels):,} in all" * (len(labels) > 8)
    return f"forbid names the unknown {labels.kind} {quoted(label)}; the log's {labels.kind}s are {known}"


def _read(mdp: MDP, source: Any) -> tuple[Ints, Ints]:
    """The state of each row, or -1 for every state, and its action."""
    named = dict.fromkeys(("state", "action"))
    with open_table(source, expected=header_names(named)) as table:
        where, what = (require_column(table, named, role) for role in named)
        if not len(table):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        (sources,), states = table.labels(where)
        (choices,), actions = table.labels(what)
        everywhere = np.array([_is_everywhere(mdp, state) for state in states])
        return (
            _found(table, mdp.states, states, sources, excused=everywhere),
            _found(table, mdp.actions, actions, choices, excused=np.zeros(len(actions), np.bool_)),
        )


def _found(table: Table, known: Labels, labels: list[Any], codes: Ints, *, excused: Flags) -> Ints:
    positions = known.find_all(labels)
    unknown = ((positions < 0) & ~excused)[codes]
    if unknown.any():
        row = int(unknown.argmax())
        raise InputError(f"{table.name}, {table.place([row])}: {_unknown(known, labels[codes[row]])}")
    return positions[codes]
