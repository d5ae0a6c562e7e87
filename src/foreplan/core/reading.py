"""Models and policies given as tables."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from foreplan.core.build import from_outcomes, some_states, terminal_flags
from foreplan.core.choices import Choices
from foreplan.core.labels import Labels, label_text
from foreplan.core.mdp import MDP
from foreplan.core.normalise import Origin
from foreplan.core.policy import EVERY_STATE, Policy
from foreplan.support.arrays import Flags, Ints
from foreplan.support.cells import tidied_sql
from foreplan.support.errors import InputError, Notice
from foreplan.support.tables import Column, Table, open_table, option

USUAL_NAMES = {
    "state": ("idstatefrom", "state_from", "from_state", "current_state", "from", "source", "s"),
    "action": ("idaction", "decision", "a"),
    "next_state": (
        *("idstateto", "state_to", "to_state", "state_next", "new_state", "successor"),
        *("next", "to", "target", "s_next", "next_s", "s_prime", "s2"),
    ),
    "probability": ("prob", "transition_probability", "p"),
    "reward": ("rewards", "payoff", "r"),
    "cost": ("costs",),
    "done": ("terminated", "is_done"),
}
_TRUTH = {
    "true": True,
    "yes": True,
    "1": True,
    "1.0": True,
    "false": False,
    "no": False,
    "0": False,
    "0.0": False,
}


def read_mdp(
    source: Any,
    *,
    state: str | None = None,
    action: str | None = None,
    next_state: str | None = None,
    probability: str | None = None,
    reward: str | None = None,
    cost: str | None = None,
    done: str | None = None,
    terminal: Any = None,
    start: Any = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> MDP:
    """Read a model from a file or a data frame with one row for each outcome.

    The columns are state, action, next_state, probability, and reward or cost; the options of those
    names rename them. Rows where an optional column `done` is true end the episode. Repeated rows add
    up. A state that appears only as a next state is terminal; if `terminal` is given, any other
    such state is refused. `start` is a state or {state: probability}.
    """
    given = {"state": state, "action": action, "next_state": next_state, "probability": probability}
    expected = [*given.values(), reward, cost, done, *(names[0] for names in USUAL_NAMES.values())]
    with open_table(source, expected=expected, encoding=encoding, sheet=sheet) as table:
        # Named columns first, so that none of them is taken for another role by its name.
        for role, name in {**given, "reward": reward, "cost": cost, "done": done}.items():
            if name is not None:
                table.require(role, name)
        columns = {role: table.require(role, name, aliases=USUAL_NAMES[role]) for role, name in given.items()}
        payment, minimise = _payment(table, reward, cost)
        ends = table.find("done", done, aliases=USUAL_NAMES["done"])
        (sources, successors), labels = table.labels(columns["state"], columns["next_state"])
        states, codes = _acting_first(labels, sources)
        sources, successors = codes[sources], codes[successors]
        (choices,), actions = table.labels(columns["action"])
        probabilities, rewards = table.numbers(columns["probability"]), table.numbers(payment)
        origin = _origin(table)
        ending = terminal_flags(states, terminal)
        if ending is not None:
            _tell_ignored(states, ending, sources[(successors != sources) | (rewards != 0)], origin)
        if ends is not None:
            successors[_flags(table, ends)] = len(states)
        mdp = from_outcomes(
            states,
            Labels(actions, "action"),
            sources,
            choices,
            successors,
            probabilities,
            rewards,
            start=start,
            terminal=ending,
            minimise=minimise,
            origin=origin,
        )
        if table.unused:
            warnings.warn(origin.say(f"columns not used: {_unused(table)}"), Notice, stacklevel=2)
        return mdp


def read_policy(
    source: Any,
    *,
    state: str | None = None,
    action: str | None = None,
    probability: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Policy:
    """Read a policy from a table with the columns state, action and, unless it is deterministic, probability.

    Other columns are ignored, and a row with an empty action marks a terminal state.
    """
    with open_choices(source, state, action, probability, encoding, sheet) as choices:
        return choices.checked()


@contextmanager
def open_choices(
    source: Any,
    state: str | None = None,
    action: str | None = None,
    probability: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Iterator[Choices]:
    """A policy's table, kept open so that messages can name its lines."""
    with open_table(source, expected=[state, action, probability], encoding=encoding, sheet=sheet) as table:
        where = table.require("state", state, aliases=("idstate", *USUAL_NAMES["state"]))
        what = table.require("action", action, aliases=USUAL_NAMES["action"])
        chance = table.find("probability", probability, aliases=USUAL_NAMES["probability"])
        (sources,), labels = table.labels(where)
        is_nan = f"{what.sql}::VARCHAR = 'nan' AND typeof({what.sql}) <> 'VARCHAR'"
        idle = f"({what.sql} IS NULL OR {tidied_sql(what.sql)} = '' OR {is_nan})"
        rows = np.flatnonzero(~table.query(f"SELECT {idle} AS idle FROM filled")["idle"])
        if not len(rows):
            raise InputError(f'{table.name}: column "{what.name}" is empty; a policy needs actions')
        table.query(f"CREATE TABLE acting AS FROM filled WHERE NOT {idle}")
        (choices,), actions = table.labels(what, within="acting")
        if chance is None:
            weights = np.ones(len(rows))
            hint = f"Give each state one row, or name the probabilities with {option('probability')}"
        else:
            filled = Column(chance.name, f"(CASE WHEN {idle} THEN '0' ELSE {chance.sql} END)")
            weights, hint = table.numbers(filled)[rows], ""
        states = EVERY_STATE if labels == EVERY_STATE else Labels(labels, "state")
        origin = Origin(table.name, table.place, hint).select(rows)
        yield Choices(states, Labels(actions, "action"), sources[rows], choices, weights, origin)


def _payment(table: Table, reward: str | None, cost: str | None) -> tuple[Column, bool]:
    """The column of rewards or costs, and whether it is costs."""
    gain = table.find("reward", reward, aliases=USUAL_NAMES["reward"]) if reward or not cost else None
    loss = table.find("cost", cost, aliases=USUAL_NAMES["cost"]) if cost or not reward else None
    if gain and loss:
        raise InputError(
            f'{table.name}: there is both a reward "{gain.name}" and a cost "{loss.name}". Choose one with '
            f"{option('reward')} or {option('cost')}, or put their difference in one column"
        )
    return gain or loss or table.require("reward"), loss is not None


def _acting_first(labels: list[Any], sources: Ints) -> tuple[Labels, Ints]:
    """The states in the order of their first rows, then the terminal ones; and the new positions."""
    first_row = np.full(len(labels), len(sources))
    np.minimum.at(first_row, sources, np.arange(len(sources)))
    order = np.argsort(first_row, kind="stable")
    return Labels([labels[position] for position in order.tolist()], "state"), np.argsort(order)


def _flags(table: Table, column: Column) -> Flags:
    (codes,), labels = table.labels(column)
    truths = [_TRUTH.get(label_text(label).lower()) for label in labels]
    if None in truths:
        code = truths.index(None)
        raise InputError(
            f'{table.name}, {table.place([int(np.argmax(codes == code))])}: column "{column.name}" holds '
            f'"{labels[code]}"; it must be true or false, or 1 or 0'
        )
    return np.array(truths, np.bool_)[codes]


def _unused(table: Table) -> str:
    return ", ".join(f'"{name}"' for name in table.unused)


def _origin(table: Table) -> Origin:
    unused = _unused(table)
    hint = (
        f"Not used: {unused}. If that tells versions of the model or parts of the state apart, keep one "
        "version or join it to the state; otherwise look for a missing, repeated or mistyped row"
    )
    return Origin(table.name, table.place, hint if unused else "")


def _tell_ignored(states: Labels, ending: Flags, busy_sources: Ints, origin: Origin) -> None:
    ignored = ending & (np.bincount(busy_sources, minlength=len(states)) > 0)
    if ignored.any():
        message = f"the rows of the terminal {some_states(states, ignored)} were ignored"
        warnings.warn(origin.say(message), Notice, stacklevel=3)
