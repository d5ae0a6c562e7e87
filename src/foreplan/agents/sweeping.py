"""Prioritized sweeping: update first the action values that are furthest from what the counts imply."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.agents.dyna import Planner
from foreplan.agents.loop import Records, run_steps
from foreplan.core.world import World
from foreplan.learning.table import Table, best_value
from foreplan.models.growing import ENDED, Counts, Experience, count, remember, with_room
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import bare_kernel, inlined
from foreplan.support.options import check_number, check_whole
from foreplan.support.random import Rng


class _Queue(NamedTuple):
    """A binary heap of pairs, with the largest error first, counted from 1."""

    errors: Floats  # for each pair, what an update would add to its value
    places: NDArray[np.int32]  # for each pair, its place in the heap, or 0
    heap: NDArray[np.int32]  # entry 0 holds the size


class _Brain(NamedTuple):
    experience: Experience
    counts: Counts
    queue: _Queue
    values: Floats  # for each state, the value that its predecessors' errors reckon with
    newest_into: NDArray[np.int32]  # for each state, the first of the outcomes that lead to it, or -1
    older_into: NDArray[np.int32]  # for each outcome, the next one that leads to the same state, or -1
    updates: Ints  # one number
    planning_steps: int
    threshold: float


@bare_kernel
def _settle(queue: _Queue, pair: int, place: int) -> None:
    """Put a pair in the heap, moving up or down from a free place."""
    errors, places, heap = queue
    priority = abs(errors[pair])
    while place > 1 and abs(errors[heap[place // 2]]) < priority:
        heap[place] = heap[place // 2]
        places[heap[place]], place = place, place // 2
    while 2 * place <= heap[0]:
        child = 2 * place
        if child < heap[0] and abs(errors[heap[child + 1]]) > abs(errors[heap[child]]):
            child += 1
        if abs(errors[heap[child]]) <= priority:
            break
        heap[place] = heap[child]
        places[heap[place]], place = place, child
    heap[place], places[pair] = pair, place


@inlined
def _set_error(queue: _Queue, pair: int, error: float, threshold: float) -> None:
    queue.errors[pair], place = error, np.int64(queue.places[pair])
    if abs(error) > threshold:
        if place == 0:
            queue.heap[0] += 1
            place = np.int64(queue.heap[0])
        _settle(queue, pair, place)  # type: ignore[arg-type]
    elif place > 0:
        last, queue.places[pair] = np.int64(queue.heap[queue.heap[0]]), 0
        queue.heap[0] -= 1
        if last != pair:
            _settle(queue, last, place)  # type: ignore[arg-type]


@inlined
def _expected(brain: _Brain, discount: float, pair: int) -> float:
    total, position = 0.0, brain.counts.newest[pair]
    while position >= 0:
        outcome = brain.counts.outcomes[position]
        onward = 0.0 if outcome["after"] == ENDED else discount * brain.values[outcome["after"]]
        # By shares, so that a sure outcome's value does not move by rounding as its count grows.
        share = outcome["count"] / brain.counts.tries[pair]
        total += share * (outcome["reward_sum"] / outcome["count"] + onward)
        position = outcome["older"]
    return total


@bare_kernel
def _tell_predecessors(brain: _Brain, table: Table, state: int) -> None:
    """Changes too small to queue add up in the errors, so none is lost."""
    value = best_value(table.q, state)
    if value == brain.values[state] or value == -np.inf:
        return
    change, brain.values[state] = table.discount * (value - brain.values[state]), value
    position = brain.newest_into[state]
    while position >= 0:
        outcome = brain.counts.outcomes[position]
        pair = np.int64(outcome["pair"])
        error = brain.queue.errors[pair] + change * (outcome["count"] / brain.counts.tries[pair])
        _set_error(brain.queue, pair, error, brain.threshold)  # type: ignore[arg-type]
        position = brain.older_into[position]


@bare_kernel
def _learn(
    brain: _Brain,
    table: Table,
    state: int,
    action: int,
    reward: float,
    after: int,
    terminated: bool,
    truncated: bool,
) -> bool:
    q, queue = table.q, brain.queue
    pair = state * q.shape[1] + action
    remember(brain.experience, state, action, reward, after, terminated, truncated)
    if count(brain.counts, pair, reward, after, terminated) and not terminated:
        position = brain.counts.size[0] - 1
        brain.older_into[position], brain.newest_into[after] = brain.newest_into[after], position
    _tell_predecessors(brain, table, after)  # a new mask may have changed its value
    _set_error(queue, pair, _expected(brain, table.discount, pair) - q[state, action], brain.threshold)
    last = brain.updates[0] + brain.planning_steps
    while queue.heap[0] > 0 and brain.updates[0] < last:
        pair = int(queue.heap[1])
        _set_error(queue, pair, 0.0, brain.threshold)
        source, choice = divmod(pair, q.shape[1])
        if q[source, choice] > -np.inf:
            q[source, choice] = _expected(brain, table.discount, pair)
            brain.updates[0] += 1
            _tell_predecessors(brain, table, source)
    return False


@bare_kernel
def _run(brain: _Brain, table: Table, world: World, rng: Rng, clocks: Records, episodes: Records) -> bool:
    return run_steps(_learn, brain, table, world, rng, clocks, episodes)


class PrioritizedSweeping(Planner):
    """After each real step, up to `planning_steps` updates, of the values that they would change the most.

    An update is the mean over all of a pair's counted outcomes, so it is right in stochastic worlds and needs
    no step size. A value within `threshold` (theta) of that mean is left alone.
    """

    _learn, _run = staticmethod(_learn), staticmethod(_run)

    def __init__(
        self,
        env: Any,
        *,
        discount: float,
        planning_steps: int = 50,
        threshold: float = 0.0,
        exploration: float = 0.1,
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        super().__init__(
            env, discount=discount, exploration=exploration, seed=seed, episode_steps=episode_steps
        )
        check_whole("planning_steps", planning_steps)
        self.options |= {"planning_steps": planning_steps, "threshold": threshold, "exploration": exploration}
        states, pairs = len(self.table.q), self.table.q.size
        self.brain = _Brain(
            Experience.empty(),
            Counts.empty(pairs),
            _Queue(np.zeros(pairs), np.zeros(pairs, np.int32), np.zeros(pairs + 1, np.int32)),
            np.zeros(states),
            np.full(states, -1, np.int32),
            np.zeros(0, np.int32),
            np.zeros(1, np.int64),
            int(planning_steps),
            check_number("threshold", threshold),
        )

    def _reserve(self, steps: int) -> None:
        counts = self.brain.counts.with_room(steps)
        self.brain = self.brain._replace(
            experience=self.brain.experience.with_room(steps),
            counts=counts,
            older_into=with_room(self.brain.older_into, len(counts.outcomes)),
        )
