"""Give each row of a table the action that a policy takes there."""

import os
import sys
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.core.coding import PLAIN, Coding, Part, column_names
from foreplan.core.labels import Labels, quoted, save_table
from foreplan.core.policy import Policy
from foreplan.core.policy_steps import StepPolicy
from foreplan.core.steps import ALIASES
from foreplan.support.arrays import Columns, Flags, Floats, Ints
from foreplan.support.errors import InputError, Notice
from foreplan.support.output import to_frame
from foreplan.support.tables import Column, Table, open_table, option
from foreplan.support.textfiles import plain_name

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Applied:
    """The user's table, row for row, with the policy's answers beside it."""

    given: Columns
    added: Columns  # action, unseen, and probability if the policy draws lots; renamed if a name is taken
    actions: list[Any]  # for each row the likeliest action, or None
    unseen: Flags  # for each row: the policy has no action, as its state is new, terminal or not filled in
    frame: Any = None  # the table, if it came from pandas, whose index and types `to_frame` keeps

    def __len__(self) -> int:
        return len(self.unseen)

    def columns(self) -> Columns:
        return self.given | self.added

    def to_frame(self) -> "pd.DataFrame":
        return to_frame(self.columns()) if self.frame is None else self.frame.assign(**self.added)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `columns()` as CSV, TSV, JSON Lines, Parquet or xlsx, by the extension."""
        save_table(self.columns(), path)

    def __repr__(self) -> str:
        return f"Applied({len(self):,} rows, {self.unseen.sum():,} in unseen states)"


def apply_policy(
    policy: Policy, source: Any, state: Any, encoding: str | None, sheet: str | int | None
) -> Applied:
    coding = renamed(policy.coding, column_names(state))
    with open_table(source, expected=coding.columns, encoding=encoding, sheet=sheet) as table:
        codes, states = coding.states(read_parts(table, coding))
        places = np.append(policy.states.find_all(states), -1)[codes]
        steps = _steps(table, policy.horizon) if isinstance(policy, StepPolicy) else np.zeros_like(places)
        choices, chances = np.full(len(places), -1), np.full(len(places), np.nan)
        mixed = False
        for step in np.unique(steps).tolist():
            rule, rows = policy.at(step), steps == step
            choices[rows], chances[rows] = (found[places[rows]] for found in _likeliest(rule))
            mixed |= bool((rule.weights < 1).any())
        if (choices < 0).any():
            warnings.warn(_unseen_words(table, choices < 0, codes, states), Notice, stacklevel=3)
        return beside(table, source, policy.actions, choices, chances if mixed else None)


def beside(
    table: Table, source: Any, labels: Labels, choices: Ints, chances: Floats | None = None
) -> Applied:
    """The table with an action for each filled row: a position in `labels`, or -1."""
    given, filled = table.as_given()
    at = np.where(filled, filled.cumsum() - 1, -1)  # a frame keeps its blank rows
    choices = np.append(choices, -1)[at]
    actions = np.fromiter([*labels, None], object)[choices]
    answers: Columns = {"action": actions}
    if chances is not None:
        answers["probability"] = np.where(choices < 0, None, np.append(chances, 0)[at])  # type: ignore[call-overload]
    answers["unseen"] = choices < 0
    added = {_free_name(name, given): column for name, column in answers.items()}
    pandas = sys.modules.get("pandas")
    frame = source.copy() if pandas and isinstance(source, pandas.DataFrame) else None
    return Applied(given, added, actions.tolist(), choices < 0, frame)


def renamed(coding: Coding | None, names: list[str]) -> Coding:
    if not names:
        return coding or PLAIN
    if coding is None or coding == PLAIN:  # its labels may be tuples all the same
        return Coding(tuple(names), (None,) * len(names))
    if len(names) != len(coding.columns):
        raise InputError(f"{option('state')} needs one column for each of {list(coding.columns)}, in order")
    return Coding(tuple(names), coding.edges)


def read_parts(table: Table, coding: Coding) -> list[Part]:
    parts = []
    for name, edges in zip(coding.columns, coding.edges, strict=True):
        column = _state_column(table, coding, name)
        if edges is None:
            (codes,), labels = table.labels(column, optional=column)
            parts.append(Part(codes, labels))
        else:
            parts.append(Part(table.numbers(column, optional=True)))
    return parts


def _state_column(table: Table, coding: Coding, name: str) -> Column:
    role = "state" if len(coding.columns) == 1 else f"state part {name}"
    if plain_name(name) in map(plain_name, table.columns):
        return table.require(role, name)
    if role == "state" and (column := table.find(role, aliases=ALIASES[role] if name == role else ())):
        return column
    raise InputError(
        f'{table.name}: there is no column "{name}"; the policy reads the state from '
        f"{', '.join(map(quoted, coding.columns))}, and the columns found are "
        f"{', '.join(map(quoted, table.columns[:50]))}. Name the right ones with {option('state')}"
    )


def _steps(table: Table, horizon: int) -> Ints:
    column = table.find("step")
    if column is None:
        raise InputError(f'{table.name}: the policy depends on the step; add a column "step", counted from 0')
    steps = table.numbers(column)
    wrong = np.flatnonzero((steps % 1 != 0) | (steps < 0) | (steps >= horizon))
    if len(wrong):
        raise InputError(
            f"{table.name}, {table.place(wrong[:1])}: the step must be a whole number from 0 to "
            f"{horizon - 1:,}, not {steps[wrong[0]]:g}"
        )
    return steps.astype(np.int64)


def _likeliest(policy: Policy) -> tuple[Ints, Floats]:
    """For each state, and for no state at -1: the first of the likeliest actions or -1, and its chance."""
    counts = np.diff(policy.first_choice)
    order = np.lexsort((-policy.weights, np.repeat(np.arange(len(counts)), counts)))
    acting = np.flatnonzero(counts)
    best = order[policy.first_choice[acting]]
    choices, chances = np.full(len(counts) + 1, -1), np.full(len(counts) + 1, np.nan)
    choices[acting], chances[acting] = policy.choices[best], policy.weights[best]
    return choices, chances


def _unseen_words(table: Table, unseen: Flags, codes: Ints, states: Labels) -> str:
    first = int(unseen.argmax())
    state = (
        f"state {quoted(states[int(codes[first])])}" if codes[first] >= 0 else "a state with an empty cell"
    )
    return (
        f"{table.name}: {unseen.sum():,} of {len(unseen):,} rows get no action and are marked unseen, "
        f"because the policy has none for their state. The first is {table.place([first])}, {state}."
    )


def _free_name(name: str, given: Columns) -> str:
    taken = set(map(plain_name, given))
    while plain_name(name) in taken:
        name = f"policy_{name}"
    return name
