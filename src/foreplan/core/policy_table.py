"""A policy as a table, which may have a column for the step and one for the coding."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from foreplan.core.choices import Choices
from foreplan.core.coding import CODING_COLUMN, Coding
from foreplan.core.labels import Labels
from foreplan.core.normalise import Origin
from foreplan.core.policy import EVERY_STATE, Policy
from foreplan.core.policy_steps import StepPolicy
from foreplan.core.steps import claim_named, find_column, header_names, require_column
from foreplan.support.arrays import Ints
from foreplan.support.cells import empty_sql
from foreplan.support.errors import InputError
from foreplan.support.tables import Column, Table, open_table, option


@dataclass(frozen=True, eq=False)
class PolicyTable:
    choices: Choices
    steps: Ints | None  # for each entry
    coding: Coding | None

    def checked(self) -> Policy:
        policy = (
            self.choices.checked() if self.steps is None else StepPolicy.from_stages(self._stages(self.steps))
        )
        return replace(policy, coding=self.coding)

    def _stages(self, steps: Ints) -> Iterator[tuple[range, Policy]]:
        given, order = self.choices, np.argsort(steps, kind="stable")
        firsts = np.searchsorted(steps[order], np.arange(steps.max() + 2))
        for step, (first, last) in enumerate(pairwise(firsts.tolist())):
            rows = order[first:last]
            entries = given.sources[rows], given.choices[rows], given.weights[rows]
            rule = Choices(given.states, given.actions, *entries, given.origin.select(rows))
            yield range(step, step + 1), rule.checked()


@contextmanager
def open_policy(
    source: Any,
    state: str | None = None,
    action: str | None = None,
    probability: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Iterator[PolicyTable]:
    """A policy's table, kept open so that messages can name its lines."""
    named = {"state": state, "action": action, "probability": probability}
    with open_table(source, expected=header_names(named), encoding=encoding, sheet=sheet) as table:
        claim_named(table, named)
        where, what = require_column(table, named, "state"), require_column(table, named, "action")
        chance = find_column(table, named, "probability")
        (sources,), labels = table.labels(where)
        (choices,), actions = table.labels(what, optional=what)
        rows = np.flatnonzero(choices >= 0)
        if not len(rows):
            raise InputError(f'{table.name}: column "{what.name}" is empty; a policy needs actions')
        if chance is None:
            weights = np.ones(len(rows))
            hint = f"Give each state one row, or name the probabilities with {option('probability')}"
        else:
            filled = Column(chance.name, f"(CASE WHEN {empty_sql(what.sql)} THEN '0' ELSE {chance.sql} END)")
            weights, hint = table.numbers(filled)[rows], ""
        coding = _coding(table)
        if coding:
            labels = list(map(coding.parse, labels))
        states = EVERY_STATE if labels == EVERY_STATE else Labels(labels, "state")
        origin = Origin(table.name, table.place, hint).select(rows)
        given = Choices(states, Labels(actions, "action"), sources[rows], choices[rows], weights, origin)
        yield PolicyTable(given, _steps(table, rows), coding)


def _coding(table: Table) -> Coding | None:
    column = table.find(CODING_COLUMN)
    if column is None:
        return None
    (codes,), texts = table.labels(column, optional=column)  # a row added by hand may leave it empty
    table.refuse_rows(column, codes > 0, "the rows above say otherwise; keep one policy in a table")
    try:
        return Coding.from_text(str(texts[0])) if texts else None
    except (ValueError, RecursionError):
        table.refuse(column, f"position = {codes.argmax()}", 'write it as in {"age": [10, 20], "wear": null}')


def _steps(table: Table, rows: Ints) -> Ints | None:
    """The step of each of the rows. Refused unless they count from 0 without a gap."""
    column = table.find("step")
    if column is None:
        return None
    steps = table.numbers(column)[rows]
    distinct = np.unique(steps)
    wrong = np.flatnonzero(distinct != np.arange(len(distinct)))
    if len(wrong):
        row = rows[np.argmax(steps == distinct[wrong[0]])]
        raise InputError(
            f"{table.name}, {table.place([row])}: step {distinct[wrong[0]]:g} comes where step "
            f"{wrong[0]} should; steps count 0, 1, 2, ... without a gap"
        )
    return steps.astype(np.int64)
