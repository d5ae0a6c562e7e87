"""What a log of measurements shows."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.core.coding import column_names
from foreplan.core.labels import Labels, united
from foreplan.core.measures import Measures
from foreplan.core.transitions import Transitions
from foreplan.models.batches import tell_assumptions
from foreplan.models.fitted import rows_by_action
from foreplan.models.held_out import HeldOut, held_out_steps, scored
from foreplan.models.layout import Options
from foreplan.models.measured_log import MeasuredLog, read_measured
from foreplan.models.measured_storage import open_measured, save_measured
from foreplan.models.neighbours import Neighbours, Outcomes, distance_scale
from foreplan.models.parametric import Recipe, fitted_outcomes
from foreplan.models.rules import Rules
from foreplan.support.arrays import Columns, Floats
from foreplan.support.errors import InputError
from foreplan.support.output import to_frame
from foreplan.support.shown import Shown

if TYPE_CHECKING:
    import pandas as pd

_MOST_SCORED = 5_000


@dataclass(eq=False, repr=False)
class MeasuredModel(Shown):
    """The steps of a log whose states are measurements, and how to carry them over to other states."""

    log: MeasuredLog  # what `update` adds to and `save` writes
    recipe: Recipe
    rules: Rules
    transitions: Transitions = field(init=False)
    assumptions: tuple[str, ...] = field(init=False)

    def __post_init__(self) -> None:
        steps, notes = self.log.transitions()
        actions = united([steps.actions, Labels(list(self.rules.effects), "action")])[0]
        if self.rules.payment is not None:
            steps = replace(steps, minimise=self.rules.minimise)
            for choice, action in enumerate(steps.actions):
                rows = steps.choices == choice
                steps.rewards[rows] = self.rules.rewards(self.measures, steps.states[rows], action)
        elif len(actions) > len(steps.actions):
            raise InputError(
                f"effects names the action {actions[-1]!r}, which the log never shows, so its reward is "
                f"unknown; give reward= or cost= as a function, or use one of {steps.actions!r}"
            )
        self.transitions, self.assumptions = replace(steps, actions=actions), tuple(notes)
        self.fitted = self.recipe.fit(self.transitions)  # None for neighbours

    @property
    def measures(self) -> Measures:
        return self.log.measures

    @property
    def n_rows(self) -> int:
        return len(self.transitions)

    @property
    def n_episodes(self) -> int:
        return int(self.transitions.episodes[-1]) + 1

    @property
    def known_actions(self) -> list[int]:
        """The positions of those whose effect and reward are both given, and so need no rows."""
        return list(self.rules.known(self.transitions.actions)) if self.rules.payment else []

    @cached_property
    def neighbours(self) -> Neighbours:
        is_label = self.measures.is_label
        return Neighbours(self.transitions, distance_scale(self.transitions.states, is_label), is_label)

    def near(self, steps: Transitions) -> Neighbours:
        """For a part of the log, with the distances of the whole."""
        return Neighbours(steps, self.neighbours.scale, self.measures.is_label)

    def amend(self, states: Floats, choice: int, found: Outcomes) -> Outcomes:
        return self.rules.amend(self.measures, self.transitions.actions, states, choice, found)

    def dynamics(self, near: Neighbours) -> Callable[[Floats, int], Outcomes]:
        """As `near.spread`, but in the chosen kind of model, fitted to the steps of `near`, and amended."""
        fitted = self.fitted if near.steps is self.transitions else self.recipe.fit(near.steps)

        def spread(states: Floats, choice: int) -> Outcomes:
            if fitted is not None and (near.steps.choices == choice).any():
                found = fitted_outcomes(fitted, states, choice)
            else:
                found = near.spread(states, choice)
            return self.amend(states.repeat(len(found.rewards) // len(states), axis=0), choice, found)

        return spread

    def held_out(self) -> HeldOut:
        """Fit again without a fifth of the episodes, and score the predictions of those."""
        if self.fitted is not None:
            return self.fitted.held_out()
        rest, out = held_out_steps(self.transitions)
        out, near = out.take(slice(None, None, len(out) // _MOST_SCORED + 1)), self.near(rest)
        means = np.empty((len(out), len(out.names) + 2))
        for choice, rows in rows_by_action(out).items():
            found = near.spread(out.states[rows], choice)
            table = np.column_stack([found.states, found.rewards, found.ended])
            means[rows] = table.reshape(len(rows), -1, means.shape[1]).mean(axis=1)
        return scored(rest, out, means[:, :-2], means[:, -2], means[:, -1])

    def as_problem(self) -> Any:
        """So that a searcher takes it, if it is Gaussian."""
        if self.fitted is None or self.rules:
            raise InputError(
                'to search in a log of measurements, learn it with --model gaussian (model="gaussian" in '
                "Python), and without your own rewards or effects"
            )
        return self.fitted.as_problem()

    def update(
        self,
        source: Any,
        *,
        carry_on: bool | None = None,
        encoding: str | None = None,
        sheet: str | int | None = None,
    ) -> "MeasuredModel":
        """Add more of the log, read with the same columns, and return this same model.

        On bad input nothing changes.
        """
        options = self.log.options.for_batch(carry_on=carry_on, encoding=encoding, sheet=sheet)
        log = read_measured(source, options, earlier=self.log, paid=self.rules.payment is None)
        model = MeasuredModel(log, self.recipe, self.rules)
        tell_assumptions(model.assumptions, known=self.assumptions)
        self.__dict__ = model.__dict__
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.npz` file for `load_model`. An older file is replaced whole or not at all."""
        if self.rules:
            raise InputError("a model with your own rewards or effects cannot be stored; save its policy")
        save_measured(self.log, self.recipe.described(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "MeasuredModel":
        with open_measured(path) as (log, recipe):
            return cls(log, Recipe.of(**recipe), Rules())

    def columns(self) -> Columns:
        """One row for each step."""
        steps, names = self.transitions, self.measures.columns
        return {
            "episode": steps.episodes,
            **dict(zip(names, self.measures.cells(steps.states), strict=True)),
            "action": steps.actions.array[steps.choices],
            **({"cost": -steps.rewards} if steps.minimise else {"reward": steps.rewards}),
            **{
                f"next_{name}": cells
                for name, cells in zip(names, self.measures.cells(steps.next_states), strict=True)
            },
            "done": steps.terminated,
        }

    def to_frame(self) -> "pd.DataFrame":
        return to_frame(self.columns())

    def __repr__(self) -> str:
        text = (
            f"MeasuredModel({self.n_rows:,} steps, {self.n_episodes:,} episodes, state "
            f"{list(self.measures.columns)}, actions {self.transitions.actions!r})"
        )
        return text if self.fitted is None else f"{text}\n{self.fitted!r}"


def learn_measured(
    source: Any, options: Options, continuous: Any, model: Any, features: Any, effects: Any
) -> MeasuredModel:
    """The options are those of `learn`. Without `continuous`, measurements are an assumption."""
    functions: dict[str, Any] = {
        role: one for role in ("reward", "cost") if callable(one := options.named[role])
    }
    if functions and None not in (options.named["reward"], options.named["cost"]):
        raise InputError("give a reward or a cost, not both")
    if not isinstance(effects, Mapping | None):
        raise InputError(f'effects must name its actions, as in {{"replace": [0]}}, and not be {effects!r}')
    rules = Rules(next(iter(functions.values()), None), "cost" in functions, dict(effects or {}))
    recipe = Recipe.of(model, features)
    options = replace(options, named=options.named | dict.fromkeys(functions))
    numbers = None if isinstance(continuous, bool | np.bool_ | None) else column_names(continuous)
    log = read_measured(source, options, numbers=numbers, paid=not functions)
    if continuous is None:
        measured = ", ".join(f'"{name}"' for name, own in log.measures.to_json().items() if not own)
        log.notes.insert(
            0,
            f"Taken as measurements, of which near values behave alike: {measured}. If some are labels, list "
            "the others with --measured (continuous= in Python); if all are, give --no-continuous "
            "(continuous=False).",
        )
    return MeasuredModel(log, recipe, rules)
