"""A chain in which exploring at random almost never finds the large reward."""

from typing import Any

import numpy as np

from foreplan.core.build import from_outcomes
from foreplan.core.labels import Labels
from foreplan.support.options import check_whole
from foreplan.worlds.built_in import MOST_CELLS, check_rewards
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
        check_whole("length", length, 3, most=MOST_CELLS)
        check_rewards(small_reward=small_reward, large_reward=large_reward)
        last, inner = length - 1, np.arange(1, length - 1)
        outcomes: list[tuple[Any, ...]] = [
            (0, 0, 0, 1.0, float(small_reward)),
            (0, 1, [0, 1], [0.7, 0.3], 0.0),
            (np.arange(1, length), 0, np.arange(last), 1.0, 0.0),
            *((inner, 1, inner + move, chance, 0.0) for move, chance in ((-1, 0.1), (0, 0.6), (1, 0.3))),
            (last, 1, [last, last - 1], [0.3, 0.7], [float(large_reward), 0.0]),
        ]
        blocks = (np.broadcast_arrays(*np.atleast_1d(*block)) for block in outcomes)
        columns = map(np.concatenate, zip(*blocks, strict=True))
        states, actions = Labels(range(length), "state"), Labels(range(2), "action")
        mdp = from_outcomes(states, actions, *columns, start={1: 0.5, 2: 0.5})
        super().__init__({0: mdp}, render_mode=render_mode)

    def picture(self) -> str:
        return "".join("@" if state == self._state else "~" for state in self.mdp.states)
