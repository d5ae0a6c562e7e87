"""What all models of measurements share: where their steps come from, and how they are judged and stored."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from foreplan.core.bases import Basis, basis_of
from foreplan.core.labels import Labels, quoted, united
from foreplan.core.simulator import finite
from foreplan.core.transitions import Transitions
from foreplan.core.vectors import as_states
from foreplan.models.held_out import HeldOut, held_out_steps
from foreplan.support.arrays import Flags, Floats, Ints
from foreplan.support.errors import InputError
from foreplan.support.shown import Shown

MOST_ACTIONS = 256
MOST_MEASUREMENTS = 256

Fit = TypeVar("Fit")


@dataclass(frozen=True, eq=False)
class Prediction:
    """The means of one step. `reward` is a cost if the log has costs."""

    next_state: Floats
    reward: float
    ending: float  # the chance that the episode ends
    uncertainty: float  # see the model's `uncertainty`
    covariance: Floats | None = None  # of the next state, in a model that can be sampled
    next_features: Floats | None = None  # in an expectation model; an ending counts as all 0


class FittedModel(Shown, ABC, Generic[Fit]):
    """It keeps its steps, and fits them when first asked, so step by step gives just the batch fit."""

    kind: ClassVar[str]

    def __init__(self, features: Any = None) -> None:
        self.features: Basis | None = None if features is None else basis_of(features)
        self._clear()

    def _clear(self) -> None:
        self._steps: Transitions | None = None
        self._observed: list[tuple[Floats, Any, float, Floats, bool, bool]] = []
        self._new_actions: dict[Any, int] = {}  # those of the observed steps, numbered
        self._open = False  # whether the last step's episode goes on
        self._fit: Fit | None = None
        self._score: HeldOut | None = None
        self._columns: dict[str, Any] = {}
        self.bounds: tuple[Any, Any] = (-np.inf, np.inf)  # of the environment's space
        self.numbered = False  # whether that space is discrete
        self.time_limit: int | None = None

    def fit(
        self, source: Any, *, steps: int | None = None, seed: int = 0, policy: Any = None, **columns: Any
    ) -> Self:
        """Start afresh, from a log, `Transitions`, or `steps` (2,000) in a Gymnasium environment.

        There it acts at random, or by `policy(observation)`. A log's columns are named as in `learn`.
        """
        fresh = copy(self)
        fresh._clear()
        vars(self).update(vars(fresh.update(source, steps=steps, seed=seed, policy=policy, **columns)))
        return self

    def update(
        self,
        more: Any,
        *,
        steps: int | None = None,
        seed: int | None = None,
        policy: Any = None,
        **columns: Any,
    ) -> Self:
        """Add new episodes, from anything that `fit` takes. If they are refused, nothing changes."""
        self._absorb()
        model = copy(self)
        gym = sys.modules.get("gymnasium")
        if gym and isinstance(more, gym.Env | gym.vector.VectorEnv):
            from foreplan.adapters.gymnasium_experience import experience

            if columns:
                raise InputError(f"{', '.join(columns)}: columns are named for a log, not an environment")
            seed = len(self._steps or ()) if seed is None else seed  # or the same steps would come again
            more, model.bounds, model.numbered, model.time_limit = experience(more, steps, seed, policy)
        elif steps is not None or policy is not None:
            raise InputError("steps and policy are for an environment, which gymnasium.make gives")
        elif not isinstance(more, Transitions):
            from foreplan.models.measured_log import read_transitions

            model._columns = self._columns | columns
            more = read_transitions(more, **model._columns)
        model._add(more, continues=False)
        _check_actions(len(model.actions), len(model.transitions) // 2)
        model._open = False
        model._fitted()
        vars(self).update(vars(model))
        return self

    def observe(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Add one step. The next question to the model fits all steps again."""
        first = self._steps.states[0] if self._steps else self._observed[0][0] if self._observed else state
        here, there = (_bounded(as_states([each], np.size(first)))[0].copy() for each in (state, next_state))
        action = action.tolist() if isinstance(action, np.generic | np.ndarray) else action
        action = tuple(action) if isinstance(action, list) else action
        reward = float(_bounded(np.array([finite(reward, "the reward")]))[0])
        if action not in self._new_actions:
            _check_actions(len({*self._new_actions, action, *(self._steps.actions if self._steps else ())}))
            self._new_actions[action] = len(self._new_actions)
        self._observed.append((here, action, reward, there, bool(terminated), bool(terminated or truncated)))

    def _absorb(self) -> None:
        if not self._observed:
            return
        states, actions, rewards, next_states, ended, over = zip(*self._observed, strict=True)
        old, numbers, self._observed, self._new_actions = self._steps, self._new_actions, [], {}
        minimise = old is not None and old.minimise
        steps = Transitions(
            old.names if old else tuple(f"x{at}" for at in range(len(states[0]))),
            Labels(list(numbers), "action"),
            np.array(states),
            np.array([numbers[action] for action in actions]),
            np.array(rewards) * (-1 if minimise else 1),
            np.array(next_states),
            np.array(ended),
            np.cumsum([0, *over[:-1]]),
            minimise,
        )
        self._add(steps, continues=self._open)
        self._open = not over[-1]

    def _add(self, steps: Transitions, *, continues: bool) -> None:
        steps = steps if self._steps is None else _joined(self._steps, steps, continues)
        if len(steps) == 0:
            raise InputError("there are no steps to learn from")
        _check_actions(len(steps.actions))
        if len(steps.names) > MOST_MEASUREMENTS:
            raise InputError(
                f"a state has {len(steps.names):,} measurements; a model takes {MOST_MEASUREMENTS}"
            )
        for numbers in steps.states, steps.next_states, steps.rewards:
            _bounded(numbers)
        self._steps, self._fit, self._score = steps, None, None

    @property
    def transitions(self) -> Transitions:
        """All that it has learned from."""
        self._absorb()
        if self._steps is None:
            raise InputError("the model has seen nothing yet; call fit or observe first")
        return self._steps

    @property
    def names(self) -> tuple[str, ...]:
        return self.transitions.names

    @property
    def actions(self) -> Labels:
        return self.transitions.actions

    def _fitted(self) -> Fit:
        steps = self.transitions
        if self._fit is None:
            self._fit = self._fit_to(steps)
        return self._fit

    def _basis_for(self, steps: Transitions, features: Basis | None) -> Basis | None:
        states = np.vstack([steps.states, steps.next_states])
        return None if features is None else features.fitted(*self.bounds, states)

    def checked(self, state: Any) -> Floats:
        """From a vector, or a dict by the names of the measurements, to a table of one row."""
        if isinstance(state, Mapping) and all(name in state for name in self.names):
            state = [state[name] for name in self.names]
        return _bounded(as_states([state], len(self.names)))

    def _question(self, state: Any, action: Any) -> tuple[Floats, int]:
        return self.checked(state), self.actions.index(action)

    def _check_seen(self, choice: int, seen: Any) -> None:
        if choice not in seen:
            raise InputError(
                f"action {quoted(self.actions[choice])} was never taken, so nothing is known of it"
            )

    def held_out(self) -> HeldOut:
        """Fit again without a fifth of the episodes, and score the predictions of those."""
        steps = self.transitions
        if self._score is None:
            rest, out = held_out_steps(steps)
            self._score = self._scored(self._fit_to(rest), rest, out)
        return self._score

    def save(self, path: str | os.PathLike[str]) -> None:
        """As .npz, which `load_model` opens."""
        from foreplan.models.fitted_storage import save_fitted

        save_fitted(self, path)

    @abstractmethod
    def _fit_to(self, steps: Transitions) -> Fit: ...

    @abstractmethod
    def _scored(self, fit: Fit, rest: Transitions, out: Transitions) -> HeldOut: ...

    @abstractmethod
    def predict(self, state: Any, action: Any) -> Prediction:
        """Refused for an action that was never taken."""

    @abstractmethod
    def uncertainty(self, state: Any, action: Any) -> float:
        """The standard error of the predicted means, as a multiple of the noise of one step.

        That is 1 / sqrt(n) for a state tried n times, and infinite where the data say nothing. It takes the
        form of the model to be right; `held_out` tests that.
        """

    def _form(self) -> str:
        return "linear in the state" if self.features is None else repr(self.features)

    def __repr__(self) -> str:
        if self._steps is None and not self._observed:
            return f"{type(self).__name__}({self._form()}, not fitted)"
        steps = self.transitions
        return (
            f"{type(self).__name__}({self._form()}; {len(steps.names)} measurements, "
            f"actions {steps.actions!r}; {len(steps):,} steps, {int(steps.terminated.sum()):,} endings)"
        )


def rows_by_action(steps: Transitions) -> dict[int, Ints]:
    """Only for the actions that were taken."""
    return {at: np.flatnonzero(steps.choices == at) for at in np.unique(steps.choices).tolist()}


def next_known(steps: Transitions) -> Flags:
    return np.ones(len(steps), np.bool_) if steps.next_known is None else steps.next_known


def _check_actions(count: int, most: int = MOST_ACTIONS) -> None:
    if count > max(most, 20):
        raise InputError(
            f"there are {count:,} different actions; a model takes up to {MOST_ACTIONS}, tried several times "
            "each. If they are continuous, discretise them: round each to the nearest of a few values"
        )


def _bounded(numbers: Floats) -> Floats:
    if not (fine := np.abs(numbers) < 1e100).all():
        raise InputError(f"measurements and rewards must be below 1e100 in size, not {numbers[~fine][0]}")
    return numbers


def _joined(old: Transitions, new: Transitions, continues: bool) -> Transitions:
    if old.names != new.names or old.minimise != new.minimise:
        old_text, new_text = (
            f"{', '.join(each.names)} and {'costs' if each.minimise else 'rewards'}" for each in (old, new)
        )
        raise InputError(f"the model has {old_text}, but the new steps have {new_text}")
    actions, (_, places) = united([old.actions, new.actions])
    new = replace(
        new, choices=places[new.choices], episodes=new.episodes + old.episodes.max() + (not continues)
    )
    fields = ("states", "choices", "rewards", "next_states", "terminated", "episodes")
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(old, name), getattr(new, name)]) for name in fields
    }
    known = np.concatenate([next_known(old), next_known(new)])
    return replace(old, actions=actions, next_known=None if known.all() else known, **joined)
