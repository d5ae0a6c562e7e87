"""Q-learning over features, and planning from remembered transitions."""

import math
from typing import Any, NamedTuple

import numpy as np

from foreplan.agents.featured import FeatureAgent
from foreplan.learning.remembered import Rehearsal, replay_steps
from foreplan.support.arrays import Floats
from foreplan.support.options import check_share, check_whole
from foreplan.support.random import Rng, new_rng

_FIRST_REVIEW, _REVIEW_GROWTH = 500, 1.5
_SETTLING_STEPS = 20_000  # the step size falls as the root of the steps, in units of this
_SNAPSHOTS = 200  # of the weights, each time that the steps double
_AVERAGED = 0.1  # the share of the policy's weights that a snapshot replaces
_OUTGROWN = 0.002  # the share of steps outside the features' bounds, past which those are taken again
_UPDATES_AT_ONCE = 2**18  # so that Ctrl-C is heard
# Places in `marks`: the value that all states start from, and two counts of steps.
_START, _NEXT_REVIEW, _NEXT_SNAPSHOT = range(3)


class _Learner(NamedTuple):
    weights: Floats
    averaged: Floats  # over the last few hundredths of the steps, which smooths the policy
    marks: Floats
    rng: Rng


class Replay(FeatureAgent):
    """Dyna-Q over features, whose model is the remembered transitions. `train` picks it for measurements.

    After each real step come `planning_steps` Q-learning updates from steps drawn at random. Values start
    high, so it seeks out what it has not seen. Advantage learning widens the lead of the best action, and the
    policy comes from averaged weights. Where a space has no bounds, the features' follow what is seen.
    """

    _gap = _shared = 0.5

    def __init__(
        self,
        env: Any,
        *,
        discount: float,
        features: Any = "tiles",
        planning_steps: int = 32,
        step_size: float | None = None,
        exploration: float = 0.02,
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        check_whole("planning_steps", planning_steps, 0)
        if step_size is not None:
            check_share("step_size", step_size, above_zero=True)
        super().__init__(
            env,
            discount=discount,
            features=features,
            exploration=exploration,
            seed=seed,
            episode_steps=episode_steps,
        )
        self.options |= {"planning_steps": planning_steps, "step_size": step_size, "exploration": exploration}
        self._more, self._scratch = int(planning_steps), np.zeros(len(self.place.actions))
        if planning_steps:
            self._remember_much()

    def _new_learner(self, features: int, most_active: int) -> _Learner:
        shape = features, len(self.place.actions)
        start = self._start() if features else 0.0
        return _Learner(
            np.zeros(shape), np.zeros(shape), np.array([start, _FIRST_REVIEW, 0]), new_rng(self.seed, 2)
        )

    def _start(self) -> float:
        """A value that few states will beat. Before any reward it is 1, so that there is reason to move."""
        rewards = self._remembered().events["reward"]
        if not (self._more and len(rewards)):
            return 0.0
        lasting = (
            1 / (1 - self.table.discount)
            if self.table.discount < 1
            else float(self.history.lengths.max(initial=1))
        )
        return max(0.0, float(rewards.max()), float(rewards.mean()) * lasting) if rewards.any() else 1.0

    def _digest(self, first: int, last: int) -> None:
        count = int(self.brain.taken[0])
        if self._more and count >= self.brain.learner.marks[_NEXT_REVIEW]:
            if self._is_outdated():
                self._start_afresh()
                first, last = 0, len(self._remembered().events)
            self.brain.learner.marks[_NEXT_REVIEW] = count * _REVIEW_GROWTH
        weights, averaged, marks, rng = self.brain.learner
        how, known = self._rehearsal(count), min(count, self._capacity)
        span = max(_UPDATES_AT_ONCE // (1 + self._more), 1)
        for at in range(first, last, span):
            replay_steps(
                weights,
                how,
                self.brain.steps,
                self._coded,
                at,
                min(at + span, last),
                known,
                self._more,
                rng,
                self._scratch,
            )
        if count >= marks[_NEXT_SNAPSHOT] or last - first > 1:
            averaged += (weights - averaged) * (
                _AVERAGED if marks[_NEXT_SNAPSHOT] and last - first == 1 else 1.0
            )
            marks[_NEXT_SNAPSHOT] = count + max(count // _SNAPSHOTS, 10)

    def _rehearsal(self, count: int) -> Rehearsal:
        discount, start = self.table.discount, self._start_value()
        step_size = self.options["step_size"] or 0.3 / math.sqrt(max(count / _SETTLING_STEPS, 1))
        least, most = self._value_range()
        return Rehearsal(discount, float(step_size), self._gap, self._shared, start, least, max(most, start))

    def _is_outdated(self) -> bool:
        """Whether the rewards, or the range of the observations, are far from what they seemed."""
        old, new, (least, most) = self._start_value(), self._start(), self._value_range()
        if abs(new - old) > 0.5 * max(new, old, -least) and most > least:
            return True
        if not self._given.needs_states(self.place.low, self.place.high):
            return False
        states, basis, wanted = self._remembered().states[:, 0], self.features, self._fitted()
        below = (states < basis.low) & (wanted.low < basis.low)
        above = (states > basis.high) & (wanted.high > basis.high)
        return bool((below | above).any(axis=1).mean() > _OUTGROWN)

    def _start_value(self) -> float:
        return float(self.brain.learner.marks[_START])

    def _settled(self) -> Floats:
        return self.brain.learner.averaged  # type: ignore[no-any-return]

    def _scores(self, observation: Any) -> Floats:
        """Without the widened lead."""
        scores = super()._scores(observation)
        return self._start_value() + scores + self._gap * (scores.max() - scores)  # type: ignore[no-any-return]


class LinearQLearning(Replay):
    """Semi-gradient Q-learning: one plain update for each real step, from values of 0."""

    _gap = _shared = 0.0

    def __init__(
        self,
        env: Any,
        *,
        discount: float,
        features: Any = "tiles",
        step_size: float | None = None,
        exploration: float = 0.1,
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        super().__init__(
            env,
            discount=discount,
            features=features,
            planning_steps=0,
            step_size=step_size,
            exploration=exploration,
            seed=seed,
            episode_steps=episode_steps,
        )
        del self.options["planning_steps"]

    def _settled(self) -> Floats:
        return self._weights()
