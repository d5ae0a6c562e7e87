"""Semi-gradient Sarsa(lambda) and TD(lambda)."""

from typing import Any

import numpy as np

from foreplan.agents.featured import FeatureAgent
from foreplan.learning.linear import Linear, end_episode
from foreplan.learning.remembered import sarsa_steps
from foreplan.support.options import check_share


class LinearSarsa(FeatureAgent):
    """On-policy TD control over features. `trace_decay` is lambda, and `exploration` is epsilon.

    `step_size` is divided by the squared length of the features; without one, it falls with each one's
    visits. The traces of features that are on or off are replaced, and any others add up.
    """

    _evaluates = False

    def __init__(
        self,
        env: Any,
        *,
        discount: float,
        features: Any = "tiles",
        step_size: float | None = None,
        exploration: float = 0.02,
        trace_decay: float = 0.9,
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        if step_size is not None:
            check_share("step_size", step_size, above_zero=True)
        self._step_size, self._trace_decay = step_size, check_share("trace_decay", trace_decay)
        super().__init__(
            env,
            discount=discount,
            features=features,
            exploration=exploration,
            seed=seed,
            episode_steps=episode_steps,
        )
        self.options |= {"step_size": step_size, "exploration": exploration, "trace_decay": trace_decay}
        self._scratch = self.table._replace(q=np.zeros((1, len(self.place.actions))))

    def _new_learner(self, features: int, most_active: int) -> Linear:
        shape = features, 1 if self._evaluates else len(self.place.actions)
        return Linear.empty(shape, most_active, self.table.discount * self._trace_decay, self._step_size)

    def _digest(self, first: int, last: int) -> None:
        brain = self.brain
        states = brain.steps.states
        if first < last and states[first - 1, 1].tobytes() != states[first, 0].tobytes():
            end_episode(brain.learner, False, 0.0)  # the step does not follow on
        sarsa_steps(brain.learner, self._scratch, brain.steps, self._coded, first, last)


class LinearTD(LinearSarsa):
    """A policy's state values over features, by TD(lambda): read `value(observation)` or `weights`.

    `policy` is "uniform", or a function of the observation that gives an action or {action: probability}.
    """

    _evaluates = True

    def __init__(
        self,
        env: Any,
        policy: Any = "uniform",
        *,
        discount: float,
        features: Any = "tiles",
        step_size: float | None = None,
        trace_decay: float = 0.0,
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        super().__init__(
            env,
            discount=discount,
            features=features,
            step_size=step_size,
            trace_decay=trace_decay,
            seed=seed,
            episode_steps=episode_steps,
        )
        del self.options["exploration"]
        self._follow(policy)
