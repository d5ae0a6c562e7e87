"""A sampled model of measurements as a Gymnasium environment."""

import re
from typing import Any

import gymnasium
import numpy as np

from foreplan.core.labels import Labels, label_text, quoted
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError
from foreplan.support.options import check_whole
from foreplan.support.random import reseed


class ModelEnv(gymnasium.Env[Floats, Any]):
    """It runs the model as it was fitted when this was made. Costs are negated.

    Whole-number actions keep their numbers, and others count from 0; `actions` has their labels in order.
    One that was never taken is masked in `info`, and refused.
    """

    def __init__(self, model: Any, max_steps: int | None) -> None:
        self._problem, drawing = model.as_problem(), model.drawing()
        self.max_steps = self._problem.longest if max_steps is None else max_steps
        check_whole("max_steps", self.max_steps)
        self.names, self.minimise = model.names, model.transitions.minimise
        self.actions, first = model.actions, 0
        # A file's labels are text, and its "1" must still be the real environment's 1.
        texts = list(map(label_text, self.actions))
        numbers = {int(text) for text in texts if re.fullmatch(r"0|-?[1-9][0-9]*", text)}
        if len(numbers) == len(texts) == max(numbers, default=0) - min(numbers, default=0) + 1:
            first = min(numbers)
            self.actions = Labels(range(first, first + len(self.actions)), "action")
        self._choices = model.actions.find_all(self.actions).tolist()
        self._mask = np.isin(self._choices, drawing.seen).astype(np.int8)
        self.action_space = gymnasium.spaces.Discrete(len(self.actions), start=first)
        self.observation_space = gymnasium.spaces.Box(*drawing.chance.fence[2:], dtype=np.float64)
        self._first, self._kit = first, self._problem.kit(0)
        self._state: Floats | None = None
        self._clock = 0

    def _info(self) -> dict[str, Any]:
        return {} if self._mask.all() else {"action_mask": self._mask.copy()}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        reseed(self._kit.dice, int(self.np_random.integers(2**62)))
        self._state, self._clock = self._problem.start(self._kit), 0
        return self._problem.shown(self._state), self._info()

    def step(self, action: int) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        if self._state is None:
            raise InputError("call reset before the first step")
        if not self.action_space.contains(action):
            raise InputError(f"the action {action!r} is outside the action space {self.action_space}")
        if not self._mask[at := int(action) - self._first]:
            raise InputError(f"action {quoted(self.actions[at])} was never taken, so nothing is known of it")
        _, reward, done = self._problem.engine.advance(self._state, self._choices[at], self._kit.dice)
        self._clock += 1
        return self._problem.shown(self._state), reward, done, self._clock >= self.max_steps, self._info()
