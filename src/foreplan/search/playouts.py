"""Follow the default policy."""

from typing import Any

from foreplan.core.simulator import Engine, Kit
from foreplan.support.arrays import Ints
from foreplan.support.compiled import inlined


@inlined
def play_out(
    engine: Engine, state: Any, kit: Kit, steps: int, discount: float, evaluates: bool, played: Ints, at: int
) -> tuple[float, int, bool]:
    """The first player's return over at most `steps`, where `played` now ends, and whether it was cut.

    If it is cut and `evaluates`, the leaf value stands for the rest. Unless `played` is empty, each action is
    noted in it from `at` on: as itself for the first player, and as its complement for the second.
    """
    total, weight, notes = 0.0, 1.0, len(played) > 0
    for _ in range(steps):
        action = engine.draw_action(state, kit)
        if action < 0:
            return total, at, False
        if notes:
            played[at] = action if engine.side(state) > 0 else ~action
            at += 1
        state, reward, done = engine.advance(state, action, kit.dice)
        total += weight * reward
        if done:
            return total, at, False
        weight *= discount
    if evaluates and engine.fill_actions(state, kit.actions) > 0:
        return total + weight * engine.leaf_value(state), at, False
    return total, at, True
