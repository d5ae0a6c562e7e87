"""The loop of acting and learning, compiled, for worlds that are compiled too."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.core.world import World, draw_start, draw_step
from foreplan.learning.table import Table, choose
from foreplan.support.arrays import Flags, Floats
from foreplan.support.compiled import bare_kernel, spliced
from foreplan.support.random import Rng

# (brain, table, state, action, reward, next state, terminated, truncated) -> whether Python is needed now
Learn = Callable[[Any, Table, int, int, float, int, bool, bool], bool]

EPISODE = np.dtype([("return", "f8"), ("length", "i8"), ("steps", "i8")])
# `state` is -1 between episodes. `cut`, `last_step` and `last_episode` say when to stop.
CLOCK = np.dtype(
    [
        ("return", "f8"),
        *(
            (name, "i8")
            for name in ("state", "length", "steps", "episodes", "cut", "last_step", "last_episode")
        ),
    ]
)
Records = NDArray[Any]


@spliced
def run_steps(
    learn: Learn, brain: Any, table: Table, world: World, rng: Rng, clocks: Records, episodes: Records
) -> bool:
    """Until the clock says stop, or `learn` asks for Python. Returns whether it did."""
    clock, needed = clocks[0], False
    while clock["steps"] < clock["last_step"] and clock["episodes"] < clock["last_episode"] and not needed:
        state = clock["state"] if clock["state"] >= 0 else draw_start(world, rng)
        action = choose(table, state)
        after, reward, terminated = draw_step(world, state, action, rng)
        truncated = clock["length"] + 1 == clock["cut"] and not terminated
        needed = learn(brain, table, state, action, reward, after, terminated, truncated)
        advance(clocks, episodes, reward, after, terminated or truncated)
    return needed


@bare_kernel
def advance(clocks: Records, episodes: Records, reward: float, after: int, over: bool) -> None:
    clock = clocks[0]
    clock["state"] = after
    clock["return"] += reward
    clock["length"] += 1
    clock["steps"] += 1
    if over:
        episode = episodes[clock["episodes"]]
        episode["return"], episode["length"] = clock["return"], clock["length"]
        episode["steps"] = clock["steps"]
        clock["state"], clock["return"], clock["length"] = -1, 0.0, 0
        clock["episodes"] += 1


@bare_kernel
def allow(q: Floats, state: int, mask: Flags) -> bool:
    """Apply a state's action mask, unless it allows nothing. Returns whether it allows something."""
    some = False
    for allowed in mask:
        some |= allowed
    for action in range(len(mask) * some):
        if not mask[action]:
            q[state, action] = -np.inf
        elif q[state, action] == -np.inf:
            q[state, action] = 0.0
    return some
