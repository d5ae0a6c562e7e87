"""A chain in which exploring at random almost never finds the large reward."""

import math
from numbers import Real

from foreplan.core.build import from_outcomes
from foreplan.core.labels import Labels
from foreplan.support.errors import InputError
from foreplan.support.options import check_whole
from foreplan.worlds.tabular import TabularEnv


class RiverSwim(TabularEnv):
    """Strehl and Littman's river, of any length. It starts in state 1 or 2, and never ends.

    Action 0 drifts one state down, and pays `small_reward` at the bank, state 0. Action 1 swims up: it gains
    a state with probability 0.3, loses one with 0.1, and otherwise stays. In the last state it pays
    `large_reward` and stays with probability 0.3, and otherwise loses a state.
    """

    def __init__(
        self,
        length: int = 6,
        *,
        small_reward: float = 5.0,
        large_reward: float = 10_000.0,
        render_mode: str | None = None,
    ) -> None:
        check_whole("length", length, 3)
        for name, reward in (("small_reward", small_reward), ("large_reward", large_reward)):
            if not (isinstance(reward, Real) and math.isfinite(reward)):
                raise InputError(f"{name} must be a finite number, not {reward!r}")
        last = length - 1
        outcomes = [(0, 0, 0, 1.0, small_reward), (0, 1, 0, 0.7, 0.0), (0, 1, 1, 0.3, 0.0)]
        outcomes += [(state, 0, state - 1, 1.0, 0.0) for state in range(1, length)]
        for move, chance in ((-1, 0.1), (0, 0.6), (1, 0.3)):
            outcomes += [(state, 1, state + move, chance, 0.0) for state in range(1, last)]
        outcomes += [(last, 1, last, 0.3, large_reward), (last, 1, last - 1, 0.7, 0.0)]
        states, actions = Labels(range(length), "state"), Labels(range(2), "action")
        mdp = from_outcomes(states, actions, *zip(*outcomes, strict=True), start={1: 0.5, 2: 0.5})
        super().__init__({0: mdp}, render_mode=render_mode)

    def picture(self) -> str:
        return "".join("@" if state == self._state else "~" for state in self.mdp.states)
