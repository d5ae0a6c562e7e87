"""A world whose observations hide what matters, so that a model of them misleads."""

from typing import Any

import gymnasium

from foreplan.support.errors import InputError
from foreplan.support.options import check_whole
from foreplan.worlds.built_in import MOST_CELLS, BuiltInEnv

_COIN, _PRIZE = 0.1, 1.0


class AliasedCorridor(BuiltInEnv):
    """A fork, and two corridors of `length` cells that look alike.

    At the fork, observation 0, action 0 picks up a coin worth 0.1 and enters the empty corridor; action 1
    enters the one with a prize of 1 at its end. In either, the observation is the distance from the fork,
    action 1 walks on, and action 0 gives up. Observation `length + 1` is the end.

    In a model of the observations both ways lead to the same state, so whatever the counts, planning takes
    the coin and earns 0.1. Always taking action 1 earns `discount ** length`, and whole returns show it.
    """

    def __init__(self, length: int = 1, *, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        check_whole("length", length, most=MOST_CELLS)
        self.length, self._distance, self._corridor = int(length), -1, 0
        self.observation_space = gymnasium.spaces.Discrete(length + 2)  # type: ignore[assignment]
        self.action_space = gymnasium.spaces.Discrete(2)  # type: ignore[assignment]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._distance = 0
        return 0, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self._distance < 0:
            raise gymnasium.error.ResetNeeded("call reset before step, and again when an episode has ended")
        if action not in (0, 1):
            raise InputError(f"action {action} is neither 0 nor 1")
        if self._distance == 0:
            self._distance, self._corridor = 1, int(action)
            return 1, _COIN if action == 0 else 0.0, False, False, {}
        if action == 1 and self._distance < self.length:
            self._distance += 1
            return self._distance, 0.0, False, False, {}
        self._distance = -1
        return self.length + 1, _PRIZE if action == 1 and self._corridor == 1 else 0.0, True, False, {}

    def picture(self) -> str:
        """The empty corridor runs left from the fork, and the one with the prize right."""
        marks = list("." * self.length + "S" + "." * self.length + "G")
        if self._distance >= 0:
            marks[self.length + self._distance * (1 if self._corridor else -1)] = "@"
        return "".join(marks)
