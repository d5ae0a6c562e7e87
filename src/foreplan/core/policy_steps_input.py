"""Read a policy that may depend on the step, and fit it to a model."""

import os
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from foreplan.core.choices import Choices
from foreplan.core.mdp import MDP
from foreplan.core.policy import Policy
from foreplan.core.policy_input import is_table, pair_weights
from foreplan.core.policy_steps import StepPolicy
from foreplan.support.arrays import Ints
from foreplan.support.errors import InputError


def fit_steps(mdp: MDP, policy: Any, horizon: int) -> Policy:
    """The policy in the model's labels: a `StepPolicy` of exactly `horizon` steps, or a plain one."""
    name = f"{policy}, " if isinstance(policy, str | os.PathLike) else ""
    if is_table(policy):
        policy = read_step_policy(policy) or policy
    if not isinstance(policy, StepPolicy):
        return Policy.from_pair_weights(mdp, pair_weights(mdp, policy))

    def fitted(steps: range) -> tuple[range, Policy]:
        try:
            return steps, Policy.from_pair_weights(mdp, pair_weights(mdp, policy.at(steps.start)))
        except InputError as error:
            raise InputError(f"{name}step {steps.start}: {error}") from None

    return StepPolicy.from_stages(map(fitted, policy.stages(horizon)))


def read_step_policy(
    source: Any, *, encoding: str | None = None, sheet: str | int | None = None
) -> StepPolicy | None:
    """The policy in a table with a column `step`, or None if there is no such column."""
    from foreplan.core.reading import open_choices

    steps = step_column(source, encoding=encoding, sheet=sheet)
    if steps is None:
        return None
    with open_choices(source, encoding=encoding, sheet=sheet) as given:
        return StepPolicy.from_stages(_by_step(given, steps))


def step_column(source: Any, *, encoding: str | None = None, sheet: str | int | None = None) -> Ints | None:
    """The step of each row that has an action. Refused unless they count from 0 without a gap."""
    from foreplan.core.steps import require_column
    from foreplan.support.cells import empty_sql
    from foreplan.support.tables import open_table

    with open_table(source, encoding=encoding, sheet=sheet) as table:
        column = table.find("step")
        if column is None:
            return None
        action = require_column(table, {"action": None}, "action")
        idle = table.query(f"SELECT {empty_sql(action.sql)} AS idle FROM filled")["idle"]
        steps = table.numbers(column)[~idle]
        distinct = np.unique(steps)
        wrong = np.flatnonzero(distinct != np.arange(len(distinct)))
        if len(wrong):
            row = np.flatnonzero(~idle)[np.argmax(steps == distinct[wrong[0]])]
            raise InputError(
                f"{table.name}, {table.place([row])}: step {distinct[wrong[0]]:g} comes where step "
                f"{wrong[0]} should; steps count 0, 1, 2, ... without a gap"
            )
        return steps.astype(np.int64)


def _by_step(given: Choices, steps: Ints) -> Iterator[tuple[range, Policy]]:
    order = np.argsort(steps, kind="stable")
    firsts = np.searchsorted(steps[order], np.arange(steps.max() + 2))
    for step, (first, last) in enumerate(pairwise(firsts.tolist())):
        rows = order[first:last]
        entries = given.sources[rows], given.choices[rows], given.weights[rows]
        rule = Choices(given.states, given.actions, *entries, given.origin.select(rows))
        yield range(step, step + 1), rule.checked()
