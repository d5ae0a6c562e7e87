"""A number for each state, as users give them: final values, and the values of a warm start."""

from numbers import Real
from typing import Any

import numpy as np

from foreplan.core.labels import quoted
from foreplan.core.mdp import MDP
from foreplan.core.policy_input import is_table
from foreplan.solvers.solution import AverageSolution, Solution
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError


def final_values(mdp: MDP, given: Any) -> Floats:
    """As the system stores values. States that are not named get 0; a terminal state may get nothing else."""
    values = np.zeros(mdp.n_states) if given is None else _by_state(mdp, given, "final_values", strict=True)
    if (wrong := ~np.isfinite(values)).any():
        state = quoted(mdp.states[int(wrong.argmax())])
        raise InputError(f"final_values: state {state} needs a finite number; use a large penalty to shun it")
    if (wrong := mdp.terminal & (values != 0)).any():
        raise InputError(
            f"final_values: state {quoted(mdp.states[int(wrong.argmax())])} is terminal, and so worth 0; "
            "put its payoff on the transitions that lead to it"
        )
    return np.append(mdp.sign * values + 0.0, 0.0)


def warm_values(mdp: MDP, given: Any) -> Floats | None:
    """As the system stores values. Matched by label, so that the model may have gained or lost states."""
    if given is None:
        return None
    values = mdp.sign * _by_state(mdp, given, "warm_start", strict=False)
    return np.append(np.where(mdp.terminal | ~np.isfinite(values), 0.0, values), 0.0)


def _by_state(mdp: MDP, given: Any, name: str, *, strict: bool) -> Floats:
    """In the user's units. With `strict`, a state that the model lacks is refused."""
    labels: Any
    if isinstance(given, Solution):
        labels = given.mdp.states
        numbers = given.bias if isinstance(given, AverageSolution) else given.values
        numbers = mdp.sign * given.mdp.sign * numbers
        if labels is mdp.states:
            return numbers
    elif is_table(given):
        name, labels, numbers = _read(mdp, given, strict=strict)
    elif hasattr(given, "items"):
        entries = dict(given.items())
        for state, number in entries.items():
            if not isinstance(number, Real):
                raise InputError(f"{name}: state {quoted(state)} needs a number, not {number!r}")
        labels, numbers = list(entries), np.array(list(entries.values()), np.float64)
    else:
        flat = not isinstance(given, list | tuple) or all(isinstance(number, Real) for number in given)
        if flat and np.shape(given) == (mdp.n_states,) and np.asarray(given).dtype.kind in "iuf":
            return np.array(given, np.float64)
        raise InputError(
            f"{name} must be an earlier solution, {{state: number}}, a table, or {mdp.n_states:,} numbers, "
            "one a state"
        )
    places, values = mdp.states.find_all(labels), np.zeros(mdp.n_states)
    if (places < 0).any() if strict else len(places) and (places < 0).all():
        state = quoted(labels[int(places.argmin())])
        raise InputError(f"{name}: unknown state {state}; the model's states are {mdp.states!r}")
    values[places[places >= 0]] = numbers[places >= 0]
    return values


def _read(mdp: MDP, source: Any, *, strict: bool) -> tuple[str, list[Any], Floats]:
    """A table of state and value, such as a solution's. Of several steps, step 0 is taken."""
    from foreplan.core.steps import require_column
    from foreplan.support.tables import Column, open_table

    with open_table(source, expected=["value", "final_value", "bias"]) as table:
        (codes,), labels = table.labels(require_column(table, {"state": None}, "state"))
        own, other = ("cost", "reward") if mdp.minimise else ("reward", "cost")
        column = table.find("value", aliases=["final_value", "bias", own])
        if column is None:
            hint = f'; "{other}" does not fit a model of {own}s' if table.find(other) else ""
            raise InputError(f'{table.name}: there is no column "value"{hint}')
        if not strict:  # a dead end's value is no guide
            infinite = f"isinf(try_cast({column.sql} AS DOUBLE))"
            column = Column(column.name, f"(CASE WHEN {infinite} THEN '0' ELSE {column.sql} END)")
        numbers, step = table.numbers(column), table.find("step")
        rows = np.arange(len(codes))
        if step is not None:
            steps = table.numbers(step)
            rows = rows[steps == steps.min()]
        values = np.zeros(len(labels))
        values[codes[rows]] = numbers[rows]
        if len(clashing := rows[values[codes[rows]] != numbers[rows]]):
            code = codes[clashing[0]]
            place = table.place(rows[codes[rows] == code])
            raise InputError(
                f"{table.name}: state {quoted(labels[code])} has several values ({place}); keep one"
            )
        return table.name, labels, values
