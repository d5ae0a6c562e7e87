"""A policy that depends on the step."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.core.labels import Label, Labels
from foreplan.core.policy import Policy
from foreplan.support.arrays import Columns, Floats, Indices, Ints
from foreplan.support.errors import InputError

_MOST_ROWS = 50_000_000


@dataclass(frozen=True, eq=False)
class Schedule:
    """Stage i covers steps `first_step[i]:first_step[i + 1]`, and in state s follows rule `rules[i, s]`.

    Rule r owns `first_choice[r]:first_choice[r + 1]`. Rule 0 has no action and rule a + 1 is action a
    for certain, so a deterministic policy takes one byte for each stage and state.
    """

    first_step: Ints
    rules: NDArray[np.unsignedinteger[Any]]
    first_choice: Indices
    choices: Indices
    weights: Floats

    @classmethod
    def certain(cls, first_step: Ints, rules: NDArray[Any], n_actions: int) -> "Schedule":
        first_choice = np.append(0, np.arange(n_actions + 1)).astype(np.uint32)
        return cls(first_step, rules, first_choice, first_choice[1:-1], np.ones(n_actions))

    def stage(self, number: int) -> tuple[Indices, Indices, Floats]:
        """The three arrays of a `Policy`."""
        rules = self.rules[number].astype(np.int64)
        starts = self.first_choice[rules].astype(np.int64)
        counts = self.first_choice[rules + 1] - starts
        first = np.append(0, np.cumsum(counts))
        entries = np.arange(first[-1]) + np.repeat(starts - first[:-1], counts)
        return first.astype(np.uint32), self.choices[entries], self.weights[entries]


@dataclass(frozen=True, eq=False, repr=False)
class StepPolicy(Policy):
    """A rule for each of the steps 0 to `horizon` - 1. The inherited arrays are those of step 0."""

    schedule: Schedule

    @classmethod
    def from_schedule(cls, states: Labels, actions: Labels, schedule: Schedule) -> "StepPolicy":
        return cls(states, actions, *schedule.stage(0), schedule)

    @classmethod
    def from_stages(cls, stages: Iterable[tuple[range, Policy]]) -> "StepPolicy":
        """From runs of steps that follow on from 0, with policies that share their labels."""
        first_step, rows, mixed, last = [0], [], [], None
        known = 0  # rules with several actions
        for steps, policy in stages:
            if last is not None and _same(policy, last):
                first_step[-1] = steps.stop
                continue
            counts = np.diff(policy.first_choice)
            several, rules = counts > 1, np.zeros(len(counts), np.int64)
            rules[counts == 1] = policy.choices[policy.first_choice[:-1][counts == 1]] + 1
            rules[several] = len(policy.actions) + 1 + known + np.arange(several.sum())
            entries = np.repeat(several, counts)
            mixed.append((counts[several], policy.choices[entries], policy.weights[entries]))
            rows.append(rules.astype(np.min_scalar_type(rules.max())))
            first_step.append(steps.stop)
            known, last = known + int(several.sum()), policy
        plain = Schedule.certain(np.array(first_step), np.stack(rows), len(policy.actions))
        counts, choices, weights = map(np.concatenate, zip(*mixed, strict=True))
        schedule = Schedule(
            plain.first_step,
            plain.rules,
            np.append(plain.first_choice, len(plain.choices) + np.cumsum(counts)).astype(np.uint32),
            np.append(plain.choices, choices).astype(np.uint32),
            np.append(plain.weights, weights),
        )
        return cls.from_schedule(policy.states, policy.actions, schedule)

    @property
    def horizon(self) -> int:
        return int(self.schedule.first_step[-1])

    def at(self, step: int) -> Policy:
        check_step(step, self.horizon - 1)
        stage = int(np.searchsorted(self.schedule.first_step, step, "right")) - 1
        return Policy(self.states, self.actions, *self.schedule.stage(stage), coding=self.coding)

    def stages(self, horizon: int) -> list[range]:
        if horizon > self.horizon:
            raise InputError(
                f"the policy covers {self.horizon:,} steps, not {horizon:,}; ask for at most that many"
            )
        firsts = self.schedule.first_step
        return [range(*span) for span in pairwise([*firsts[firsts < horizon].tolist(), horizon])]

    def probabilities(self, state: Label, step: int = 0) -> dict[Any, float]:
        check_step(step, self.horizon - 1)
        schedule = self.schedule
        stage = np.searchsorted(schedule.first_step, step, "right") - 1
        rule = int(schedule.rules[stage, self.states.index(state)])
        span = slice(*schedule.first_choice[rule : rule + 2].tolist())
        return self._rule(state, schedule.choices[span], schedule.weights[span])

    def to_dict(self) -> dict[Any, dict[Any, Any]]:
        """{step: {state: {action: probability}}}, without the terminal states."""
        check_rows(self.horizon, len(self.states))
        return {step: self.at(step).to_dict() for step in range(self.horizon)}

    def columns(self) -> Columns:
        """The table that `evaluate` reads: step, state, action, probability."""
        check_rows(self.horizon, len(self.states))
        stages = self.stages(self.horizon)
        return stacked(repeated(self.at(steps.start).columns(), steps) for steps in stages)

    def __repr__(self) -> str:
        return f"StepPolicy({self.horizon:,} steps, beginning with {self.at(0)!r})"


def _same(one: Policy, other: Policy) -> bool:
    names = "first_choice", "choices", "weights"
    return all(np.array_equal(getattr(one, name), getattr(other, name)) for name in names)


def check_step(step: int, last: int) -> None:
    if not (isinstance(step, Integral) and 0 <= step <= last):
        raise InputError(f"the step must be a whole number from 0 to {last:,}, not {step!r}")


def check_rows(steps: int, states: int) -> None:
    if steps * states > _MOST_ROWS:
        raise InputError(
            f"a table of {steps:,} steps and {states:,} states is over the limit of {_MOST_ROWS:,} rows; "
            "use a shorter horizon, or in Python take single steps with policy.at(step)"
        )


def repeated(table: Columns, steps: range) -> Columns:
    """The same rows for each step, behind a column that names it."""
    numbers = np.repeat(np.arange(steps.start, steps.stop), len(table["state"]))
    return {"step": numbers} | {name: np.tile(column, len(steps)) for name, column in table.items()}


def stacked(tables: Iterator[Columns]) -> Columns:
    parts = list(tables)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
