"""Advice and estimates from a log of measurements."""

import os
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.advice.anchored import choose_policy, imitate_habit
from foreplan.advice.estimate import CAVEAT, check_options
from foreplan.advice.forbidding import several
from foreplan.advice.rollouts import Act, Held, held_out, replays_better
from foreplan.advice.wording import ENDLESS, listed, named, number_form, of_gain
from foreplan.core.feature_policy import FeaturePolicy
from foreplan.core.labels import quoted, save_table
from foreplan.core.reading import read_policy
from foreplan.models.measured import MeasuredModel
from foreplan.models.neighbours import Neighbours
from foreplan.support.archives import is_archive
from foreplan.support.arrays import Columns, Flags, Floats, Ints
from foreplan.support.errors import InputError
from foreplan.support.intervals import Interval
from foreplan.support.output import to_frame
from foreplan.support.shown import Explained
from foreplan.support.watch import Watch
from foreplan.support.workers import mapper

if TYPE_CHECKING:
    import pandas as pd

_LEAST_GAIN = 0.1  # of its own margin; a smaller gain is a tie, and the habit wins ties


@dataclass(frozen=True, eq=False, repr=False)
class MeasuredEstimate(Explained):
    """What a policy earns from the log's episode starts. Costs stay costs, and a gain is then a saving.

    An interval that the log cannot support is None, and `refusal` says why.
    """

    policy: Any
    model: MeasuredModel
    discount: float
    confidence: float
    value: Interval | None
    logged_value: Interval | None  # of the habit in the log
    gain: Interval | None
    refusal: str
    choices: Act  # from states x measurements, to positions in the log's actions
    kept_habit: str = ""  # why the policy only imitates the log; else empty
    notes: tuple[str, ...] = (CAVEAT,)

    @property
    def intervals(self) -> dict[str, Interval]:
        """Those that there are, by name."""
        return named(self.value, self.logged_value, self.gain, minimise=self.model.transitions.minimise)

    @property
    def verdict(self) -> str:
        kept = f"Keep to the habit: {self.kept_habit}. This policy takes the log's usual action. "
        return kept * bool(self.kept_habit) + self._finding()

    def _finding(self) -> str:
        if self.gain is None:
            return f"The log cannot tell what this policy will earn: {self.refusal}."
        form, minimise = number_form(self.intervals.values()), self.model.transitions.minimise
        return of_gain(self.gain, form, self.confidence, minimise=minimise, drifts=False)

    def columns(self) -> Columns:
        """Each logged state, with the policy's `action` beside the `logged_action`."""
        steps, measures = self.model.transitions, self.model.measures
        cells = dict(zip(measures.columns, measures.cells(steps.states), strict=True))
        labels = steps.actions.array
        return cells | {"action": labels[self.choices(steps.states)], "logged_action": labels[steps.choices]}

    def to_frame(self) -> "pd.DataFrame":
        return to_frame(self.columns())

    def save(self, path: str | os.PathLike[str]) -> None:
        """As `.npz`, the policy, for `read_policy`. As a table, `columns()`."""
        if is_archive(path) and isinstance(self.policy, FeaturePolicy):
            self.policy.save(path)
        else:
            save_table(self.columns(), path)

    def __repr__(self) -> str:
        title = f"{type(self).__name__} at discount {self.discount:.15g}"
        return "\n".join([title, self.verdict, *listed(self.intervals, self.confidence), *self.notes])


class MeasuredAdvice(MeasuredEstimate):
    """A `FeaturePolicy` chosen from a log. Its intervals allow for that choice."""


def plan_measured(
    model: MeasuredModel,
    *,
    discount: float,
    cautious: bool,
    confidence: float,
    seed: int,
    forbid: Any,
    workers: int,
    executor: Any,
    progress: bool | None,
) -> MeasuredAdvice:
    model = _checked(model, discount, confidence, seed)
    allowed = _allowed(model, forbid)

    def choose(near: Neighbours) -> FeaturePolicy:
        return choose_policy(model, near, float(discount), allowed, cautious=cautious)

    def checked(make: Callable[[Neighbours], FeaturePolicy]) -> tuple[FeaturePolicy, Held]:
        policy = make(model.neighbours)
        watch.job = "checking the advice"
        each = mapper(workers, executor, watch.tick)
        return policy, held_out(
            model,
            policy.choices,
            lambda near: make(near).choices,
            fit_each=each,
            confidence=confidence,
            **options,
        )

    with Watch("planning", progress=progress) as watch:
        options: dict[str, Any] = {"discount": float(discount), "seed": seed, "watch": watch}
        policy, held = checked(choose)
        doubt = _doubt(model, policy, held, options) if cautious else ""
        if doubt:
            usual, usual_held = checked(lambda near: imitate_habit(model, near, allowed))
            # Where the habit itself is forbidden, the plan has only to beat what is left of it.
            forced = not allowed[model.transitions.choices].all()
            if (
                forced
                and held.value
                and not (usual_held.value and usual_held.value.estimate >= held.value.estimate)
            ):
                doubt = ""
            else:
                policy, held = usual, usual_held
    found = _in_users_units(model, held)
    return MeasuredAdvice(policy, model, float(discount), confidence, *found, policy.choices, doubt)


def _doubt(model: MeasuredModel, policy: FeaturePolicy, held: Held, options: dict[str, Any]) -> str:
    """Why a plan should give way to the habit; empty if it stands."""
    no_better = "the best plan found did no better when replayed on the log"
    if held.gain is not None:
        return no_better * (held.gain.estimate <= _LEAST_GAIN * (held.gain.estimate - held.gain.low))
    if model.rules:  # the plan rests on what the user knows beyond the log
        return ""
    if held.rough:
        return no_better * (not replays_better(model, policy.choices, **options))
    return f"the best plan found could not be checked ({held.refusal})"


def estimate_measured(
    model: MeasuredModel, policy: Any, *, discount: float, confidence: float, seed: int, progress: bool | None
) -> MeasuredEstimate:
    """For a policy that was not chosen by looking at this log's outcomes."""
    model = _checked(model, discount, confidence, seed)
    policy = read_policy(policy) if is_archive(policy) else getattr(policy, "policy", policy)
    act = _acting(model, policy, np.random.default_rng([seed, 1]))
    with Watch("evaluating", progress=progress) as watch:
        held = held_out(
            model, act, None, discount=float(discount), confidence=confidence, seed=seed, watch=watch
        )
    return MeasuredEstimate(policy, model, float(discount), confidence, *_in_users_units(model, held), act)


def _checked(model: MeasuredModel, discount: float, confidence: float, seed: int) -> MeasuredModel:
    check_options(discount, confidence, seed)
    if discount == 1 and not model.transitions.terminated.any():
        raise InputError(ENDLESS)
    return copy(model)  # `update` changes the user's in place


def _in_users_units(
    model: MeasuredModel, held: Held
) -> tuple[Interval | None, Interval | None, Interval | None, str]:
    value, logged = held.value, held.logged_value
    if model.transitions.minimise:
        value, logged = (each and each.negated() for each in (value, logged))
    return value, logged, held.gain, held.refusal


def _acting(model: MeasuredModel, policy: Any, rng: np.random.Generator) -> Act:
    actions, names = model.transitions.actions, model.transitions.names

    def positions(taken: Any) -> Ints:
        found = actions.find_all(taken)
        if (found < 0).any():
            action = quoted(taken[int(found.argmin())])
            raise InputError(
                f"the policy takes action {action}, which the log never shows; it has {actions!r}"
            )
        return found

    if isinstance(policy, FeaturePolicy):
        # An agent's policy has names of its own, and then the order must do.
        if len(policy.names) != len(names):
            raise InputError(f"the policy reads {list(policy.names)}, and the log's state is {list(names)}")
        order = list(map(names.index, policy.names)) if set(names) == set(policy.names) else slice(None)
        places = actions.find_all(policy.actions)

        def act(states: Floats) -> Ints:
            choices = policy.choices(states[:, order])
            return places[choices] if places[choices].min() >= 0 else positions(policy.actions.array[choices])

        return act
    if callable(policy):
        return lambda states: positions([policy(state) for state in model.measures.shown(states)])
    if isinstance(policy, str) and policy == "uniform":
        return lambda states: rng.integers(len(actions), size=len(states))
    raise InputError(
        "these states are measurements, so the policy must be a function from a state to an action, "
        'a FeaturePolicy or its .npz file, or "uniform"'
    )


def _allowed(model: MeasuredModel, forbid: Any) -> Flags:
    actions = model.transitions.actions
    if callable(forbid) or isinstance(forbid, Mapping) or hasattr(forbid, "columns"):
        raise InputError("among measurements, forbid takes an action or a list of them, ruled out everywhere")
    ruled_out = [] if forbid is None else several(actions, forbid)
    return ~np.isin(np.arange(len(actions)), list(map(actions.index, ruled_out)))
