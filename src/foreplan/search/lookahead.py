"""The depth-first walk of a forward search. Its stack is explicit, so that it can pause after any step."""

from typing import Any, NamedTuple

import numpy as np

from foreplan.core.simulator import Engine, Kit, forked, overwrite
from foreplan.search.memo import slot_of
from foreplan.support.compiled import by_kind, entry_to, inlined
from foreplan.support.errors import InputError
from foreplan.support.hashing import mix
from foreplan.support.random import reseed

# A state on the path. Its moves are `first` to `last`, and the walk is at outcome `which` of move `at`.
FRAME = np.dtype(
    [(name, "i8") for name in ("first", "last", "at", "which", "outcomes", "side", "key", "tag")]
    + [("probability", "f8"), ("reward", "f8")],
    align=True,
)
# An action of such a state. `follow` is the tag of its likeliest outcome, of probability `likeliest`.
MOVE = np.dtype(
    [(name, "i8") for name in ("action", "follow", "visits")]
    + [("value", "f8"), ("likeliest", "f8"), ("exact", "?")],
    align=True,
)


class Plan(NamedTuple):
    depth: int
    width: int  # samples of each action; 0 to take the listed outcomes
    discount: float
    best_return: float
    final: bool  # nothing counts after `depth` steps
    salt: int  # of the tags, and so of the samples


def _hold(state: Any, held: Any, level: int) -> None:
    held[level] = state


def _held(state: Any, kept: Any) -> Any:
    """What `_hold` kept, or for a tuple in a kernel the state that is at hand."""
    return kept


def _last_held(root: Any, level: int) -> int:
    """The deepest level whose state is kept. A kernel has nowhere to keep tuples, so it replays the path."""
    return level


by_kind(
    _hold,
    array=lambda state, held, level: overwrite(held[level], state),
    tuple=lambda state, held, level: None,
    other=_hold,
)
by_kind(_held, splice=True, tuple=lambda state, kept: state, other=lambda state, kept: kept)
by_kind(_last_held, tuple=lambda root, level: 0, other=lambda root, level: level)


@inlined
def open_frame(frame: Any, moves: Any, first: int, actions: Any, count: int, side: int) -> None:
    frame["first"], frame["at"], frame["last"] = first, first, first + count
    frame["which"], frame["side"] = 0, side
    for at in range(count):
        moves[first + at]["action"] = actions[at]


@inlined
def _back_up(frame: Any, moves: Any, plan: Plan, value: float, exact: bool, tag: int) -> None:
    """Add the outcome that the frame is at to its move, and go on to the next."""
    move, probability = moves[frame["at"]], frame["probability"]
    if frame["which"] == 0:
        move["value"], move["likeliest"], move["exact"] = 0.0, -1.0, True
    move["value"] += probability * (frame["reward"] + plan.discount * value)
    if not exact:
        move["exact"] = False
    if probability > move["likeliest"]:
        move["likeliest"], move["follow"] = probability, tag
    frame["which"] += 1
    if frame["which"] == frame["outcomes"]:
        # Below the root, a move that cannot be bettered settles its state.
        if frame["first"] > 0 and move["exact"] and frame["side"] * move["value"] >= plan.best_return:
            frame["first"], frame["last"] = frame["at"], frame["at"] + 1
        frame["at"], frame["which"] = frame["at"] + 1, 0


@inlined
def _remember(frame: Any, moves: Any, entry: Any, steps: int) -> None:
    best, exact, side = frame["first"], True, frame["side"]
    for at in range(frame["first"], frame["last"]):
        if not moves[at]["exact"]:
            exact = False
        if side * moves[at]["value"] > side * moves[best]["value"]:
            best = at
    move = moves[best]
    entry["tag"], entry["steps"], entry["exact"] = frame["tag"], steps, exact
    entry["value"], entry["action"], entry["follow"] = move["value"], move["action"], move["follow"]


@inlined
def walk(
    engine: Engine,
    root: Any,
    kit: Kit,
    held: Any,
    frames: Any,
    moves: Any,
    memo: Any,
    plan: Plan,
    level: int,
    most: int,
) -> tuple[int, int, int]:
    """Go on from `level` for `most` steps, or until the root is finished or the stack may run out of room.

    Returns the level reached, the steps taken, and how many free slots of the memo were filled.
    """
    taken, filled, parent_level, parent = 0, 0, -1, _held(root, held[0])
    while True:
        frame = frames[level]
        if frame["at"] == frame["last"]:
            if level == 0:
                break
            entry = memo[slot_of(memo, frame["tag"])]
            filled += int(entry["steps"] == 0)
            _remember(frame, moves, entry, plan.depth - level)
            level -= 1
            _back_up(frames[level], moves, plan, entry["value"], entry["exact"], frame["tag"])
            continue
        if taken == most or level + 1 == len(frames) or frame["last"] + len(kit.actions) > len(moves):
            break
        if parent_level < 0 or parent_level > level:
            parent_level = _last_held(root, level)
            parent = _held(root, held[parent_level])

        step = frames[parent_level]
        action = int(moves[step["at"]]["action"])
        if parent_level == level and step["which"] == 0:
            step["outcomes"] = plan.width if plan.width else engine.count_outcomes(parent, action)
        child = forked(parent, engine, kit.scratch)
        if plan.width:
            # The actions of a state share their luck, which sharpens the comparison between them.
            reseed(kit.words, step["tag"] ^ step["which"])
            child, reward, done = engine.advance(child, action, kit.dice)
            probability = 1 / plan.width
        else:
            probability, child, reward, done = engine.outcome(child, action, int(step["which"]), kit.dice)
        if parent_level < level:
            parent, parent_level = child, parent_level + 1
            if parent_level == level and engine.state_key(parent) != frame["key"]:
                raise InputError("the same step gave two results; all chance must come from step's rng")
            continue
        taken += 1
        moves[frames[0]["at"]]["visits"] += 1
        frame["probability"], frame["reward"] = probability, reward

        value, exact, tag, steps = 0.0, True, 0, plan.depth - level - 1
        if done or probability == 0 or (steps == 0 and plan.final):
            pass
        elif steps == 0:
            if engine.fill_actions(child, kit.actions) > 0:
                value, exact = engine.leaf_value(child), False
        else:
            key = engine.state_key(child)
            tag = mix(mix(key, plan.salt), steps)
            entry = memo[slot_of(memo, tag)]
            count = -1 if entry["tag"] == tag else engine.fill_actions(child, kit.actions)
            if count < 0:
                value, exact = entry["value"], entry["exact"]
            elif count > 0:
                level += 1
                open_frame(frames[level], moves, frame["last"], kit.actions, count, engine.side(child))
                frames[level]["key"], frames[level]["tag"] = key, tag
                _hold(child, held, level)
                parent, parent_level = _held(child, held[level]), level
                continue
        _back_up(frame, moves, plan, value, exact, tag)
    return level, taken, filled


compiled_walk = entry_to(walk)
