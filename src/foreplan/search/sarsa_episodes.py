"""Episodes of Sarsa(lambda) in a simulator. From the current state they are TD search."""

import math
from typing import Any, NamedTuple

import numpy as np

from foreplan.core.features import CONTRAST, LASTING, Coder
from foreplan.core.simulator import Engine, Kit, forked
from foreplan.learning.linear import as_value, end_episode, take_action, take_reward, weighted_sum
from foreplan.search.memories import ABSENT, FEATURES, TABLE, Memory, look_up
from foreplan.search.playouts import play_out
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import entry_to, inlined, inlined_kernel
from foreplan.support.hashing import mix
from foreplan.support.pinning import with_pinned
from foreplan.support.random import Rng, below, uniform

# How to explore: with a fixed epsilon, with one that falls as a table's visits grow, or by the rarest action.
FIXED, FALLING, _RAREST = range(3)
_ROAMING = 1 / 16  # the share of episodes that take the rarest action all the way


class Habits(NamedTuple):
    discount: float
    rule: int  # FIXED or FALLING
    exploration: float  # epsilon, or what it falls from
    greedy_steps: int  # after which the default policy takes over
    horizon: int  # 0 for none
    reach: int


class Mind(NamedTuple):
    learner: Memory
    base: Memory  # its sums are added to the learner's, and it does not learn
    habits: Habits
    tries: Floats  # for each action on offer


@inlined
def key_for(engine: Engine, state: Any, mind: Mind, depth: int) -> int:
    if mind.learner.kind != TABLE and mind.base.kind != TABLE:
        return 0
    key = engine.state_key(state)
    return mix(key, mind.habits.horizon - depth) if mind.habits.horizon else key


@inlined
def activate(
    coder: Coder, state: Any, key: int, action: int, memory: Memory, takes: bool, purpose: int
) -> tuple[int, float]:
    """Write a pair's features into the memory. Returns their number, and a table's count of earlier tries."""
    if memory.kind == FEATURES:
        purpose |= LASTING * memory.lasting
        return coder.fill_features(state, action, purpose, memory.linear.rows, memory.linear.amounts), 1.0
    tries = look_up(memory, key, action, takes) if memory.kind == TABLE else 0.0
    return int(tries > 0 or (takes and tries == 0)), tries


@inlined
def sum_in(
    coder: Coder, state: Any, key: int, action: int, memory: Memory, purpose: int
) -> tuple[float, float]:
    if memory.kind == ABSENT:
        return 0.0, 0.0
    count, tries = activate(coder, state, key, action, memory, False, purpose)
    return weighted_sum(memory.linear, count, 0) if count else 0.0, tries


@inlined
def score(
    coder: Coder, state: Any, key: int, actions: Ints, count: int, mind: Mind, sums: Floats, purpose: int
) -> None:
    """Write the first player's sums over both memories, and into `mind.tries` the learner's tries."""
    for at in range(count):
        action = int(actions[at])
        own, mind.tries[at] = sum_in(coder, state, key, action, mind.learner, purpose)
        sums[at] = own + sum_in(coder, state, key, action, mind.base, purpose)[0]


@inlined_kernel
def epsilon_greedy(
    sums: Floats, tries: Floats, count: int, side: int, rule: int, exploration: float, curious: bool, rng: Rng
) -> tuple[int, int]:
    """The places of the chosen action and of the best one, with ties broken at random.

    If `curious`, what was never tried comes first, and is not the best unless nothing was tried.
    """
    total, greedy, rarest, best, ties = 0.0, 0, below(rng, count), -np.inf, 0
    for at in range(count):
        value = -np.inf if curious and tries[at] == 0 else side * sums[at]
        total, ties = total + tries[at], (1 if value > best else ties + (value == best))
        rarest = at if tries[at] < tries[rarest] else rarest
        if value > best or (value == best and below(rng, ties) == 0):
            greedy, best = at, value
    if rule == _RAREST or (curious and tries[rarest] == 0):
        return rarest, greedy if best > -np.inf else rarest
    if rule == FALLING:
        exploration = min(math.sqrt(2 * count / (total + 1)), exploration)
    return below(rng, count) if uniform(rng) < exploration else greedy, greedy


@inlined
def learn_from_action(coder: Coder, state: Any, key: int, action: int, side: int, mind: Mind) -> float:
    """Sarsa's update for the mover's step before this one. Returns how often a table has had the pair."""
    base = sum_in(coder, state, key, action, mind.base, 0)[0]
    count, tries = activate(coder, state, key, action, mind.learner, True, 0)
    if tries >= 0:
        take_action(mind.learner.linear, int(side < 0), count, 0, base)
    return tries


@inlined
def _episode(engine: Engine, state: Any, kit: Kit, coder: Coder, mind: Mind) -> tuple[int, float, int, bool]:
    """The first action, the undiscounted return, the steps, and whether it was cut."""
    linear, habits = mind.learner.linear, mind.habits
    # Beyond a table on its own there is no value to lean on, so a playout stands in.
    bare, first, total = mind.learner.kind == TABLE and mind.base.kind == ABSENT, -1, 0.0
    # As in Watkins's Q(lambda), a table then learns from the greedy action, so a detour costs no bias.
    optimises = habits.rule == FALLING and mind.base.kind != FEATURES
    roams = optimises and bare and uniform(kit.rng) < _ROAMING
    for depth in range(habits.reach + 1):
        key, side, action = key_for(engine, state, mind, depth), 1, -1
        if depth >= habits.greedy_steps:
            action = engine.draw_action(state, kit)
            side = engine.side(state) if action >= 0 else 1
        elif (
            count := engine.fill_sensible(state, kit.actions)
            if depth or mind.learner.kind == FEATURES
            else engine.fill_actions(state, kit.actions)
        ):
            side = engine.side(state)
            score(coder, state, key, kit.actions, count, mind, kit.weights, CONTRAST)
            rule, epsilon = _RAREST if roams else habits.rule, habits.exploration
            if optimises and bare and depth == 0 and not roams:
                rule, epsilon = FIXED, 0.5  # no target depends on the first action, so exploring is free
            place, best = epsilon_greedy(kit.weights, mind.tries, count, side, rule, epsilon, bare, kit.rng)
            action = int(kit.actions[place])
            if optimises and place != best:
                end_episode(linear, True, kit.weights[best])
        if action < 0:
            end_episode(linear, True, 0.0)
            return first, total, depth, False
        first = first if depth else action
        tries = learn_from_action(coder, state, key, action, side, mind)
        if depth == habits.reach:  # that action served only to value the step before it
            end_episode(linear, False, 0.0)
            break
        state, reward, done = engine.advance(state, action, kit.dice)
        take_reward(linear, reward, habits.discount)
        total, tail, cut = total + reward, 0.0, False
        done = done or depth + 1 == habits.horizon
        if not done and (tries < 0 or (bare and tries == 0 and not mind.learner.lasting)):
            steps = habits.horizon - depth - 1 if habits.horizon else habits.reach
            tail, _, cut = play_out(engine, state, kit, steps, habits.discount, False, kit.actions[:0], 0)
            done = True
        if done:
            end_episode(linear, True, tail)
            return first, total, depth + 1, cut
    return first, total, habits.reach, True


@inlined
def run_episodes(
    engine: Engine, root: Any, kit: Kit, coder: Coder, mind: Mind, legal: Ints, visits: Ints, count: int
) -> tuple[int, float, int]:
    """Count first actions in `visits`. Returns how many were cut, and the last's return and steps."""
    cuts, total, steps = 0, 0.0, 0
    for _ in range(count):
        first, total, steps, cut = _episode(engine, forked(root, engine, kit.scratch), kit, coder, mind)
        cuts += cut
        for at in range(len(legal)):
            visits[at] += legal[at] == first
    return cuts, total, steps


@inlined
def score_root(
    engine: Engine, root: Any, kit: Kit, coder: Coder, mind: Mind, legal: Ints, depth: int
) -> None:
    """Write the mover's value of each action into `kit.weights`."""
    state = forked(root, engine, kit.scratch)
    score(coder, state, key_for(engine, state, mind, depth), legal, len(legal), mind, kit.weights, 0)
    side = engine.side(state)
    for at in range(len(legal)):
        kit.weights[at] = side * as_value(mind.learner.linear, kit.weights[at])


@inlined
def note_action(engine: Engine, root: Any, kit: Kit, coder: Coder, mind: Mind, action: int) -> None:
    """Learn from an action that was really taken."""
    state = forked(root, engine, kit.scratch)
    learn_from_action(coder, state, key_for(engine, state, mind, 0), action, engine.side(state), mind)


ENTRIES = {function.__name__: entry_to(function) for function in (run_episodes, score_root, note_action)}


def in_python(function: Any, mind: Mind, kit: Kit) -> Any:
    linear = mind.learner.linear
    calls = {
        as_value: (linear, 0.0),
        end_episode: (linear, False, 0.0),
        epsilon_greedy: (kit.weights, mind.tries, 0, 0, 0, 0.0, False, kit.rng),
        look_up: (mind.learner, 0, 0, False),
        mix: (0, 0),
        take_action: (linear, 0, 0, 0, 0.0),
        take_reward: (linear, 0.0, 0.0),
        uniform: (kit.rng,),
        weighted_sum: (linear, 0, 0),
    }
    return with_pinned(function, calls)
