"""Models that grow step by step inside a kernel: every step as it happened, and counts of outcomes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.core.labels import Labels
from foreplan.core.steps import Steps
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import inlined
from foreplan.support.errors import InputError
from foreplan.support.random import Rng, uniform

MOST_STEPS = 100_000_000
_STEP = np.dtype(
    [
        ("reward", "f8"),
        ("state", "i4"),
        ("action", "i4"),
        ("after", "i4"),
        ("terminated", "?"),
        ("truncated", "?"),
    ],
    align=True,
)
_OUTCOME = np.dtype(
    [
        ("reward_sum", "f8"),
        ("reward_squares", "f8"),
        ("count", "f8"),
        ("pair", "i4"),
        ("after", "i4"),
        ("older", "i4"),
    ],
    align=True,
)
ENDED = -1  # an outcome's `after` where the episode terminated


def with_room(array: NDArray[Any], needed: int) -> NDArray[Any]:
    if needed <= len(array):
        return array
    larger = np.zeros(max(needed, 2 * len(array)), array.dtype)
    larger[: len(array)] = array
    return larger


class Experience(NamedTuple):
    """Every real step, in order."""

    steps: NDArray[Any]
    size: Ints  # one number

    @classmethod
    def empty(cls) -> "Experience":
        return cls(np.zeros(0, _STEP), np.zeros(1, np.int64))

    def with_room(self, more: int) -> "Experience":
        if self.size[0] + more > MOST_STEPS:
            raise InputError(f"an agent with a model remembers at most {MOST_STEPS:,} real steps")
        return self._replace(steps=with_room(self.steps, self.size[0] + more))

    def counted(self, states: Labels, actions: Labels, minimise: bool) -> Any:
        """The `CountModel` that `learn` gives for a log of these steps."""
        from foreplan.models.counts import CountModel

        steps = self.steps[: self.size[0]]
        if len(steps) == 0:
            raise InputError("the agent has not taken a step yet, so it has no model")
        seen, places = np.unique(np.concatenate([steps["state"], steps["after"]]), return_inverse=True)
        sources, successors = places.reshape(2, -1)
        labels = Labels([states[state] for state in seen.tolist()], "state")
        coded = Steps(
            labels, actions, sources, steps["action"].astype(np.int64), successors, steps["terminated"].copy()
        )
        starts = np.append(
            True, (steps["terminated"] | steps["truncated"])[:-1] | (sources[1:] != successors[:-1])
        )
        return CountModel.from_steps(
            coded, (-1.0 if minimise else 1.0) * steps["reward"], starts, minimise=minimise
        )


@inlined
def remember(
    experience: Experience,
    state: int,
    action: int,
    reward: float,
    after: int,
    terminated: bool,
    truncated: bool,
) -> None:
    step = experience.steps[experience.size[0]]
    step["state"], step["action"], step["reward"], step["after"] = state, action, reward, after
    step["terminated"], step["truncated"] = terminated, truncated
    experience.size[0] += 1


class Counts(NamedTuple):
    """For each pair, a linked list of its distinct outcomes. A pair is state * actions + action."""

    tries: Floats  # for each pair
    newest: NDArray[np.int32]  # for each pair, its first outcome in the list, or -1
    outcomes: NDArray[Any]
    size: Ints  # one number

    @classmethod
    def empty(cls, pairs: int) -> "Counts":
        return cls(
            np.zeros(pairs), np.full(pairs, -1, np.int32), np.zeros(0, _OUTCOME), np.zeros(1, np.int64)
        )

    def with_room(self, more: int) -> "Counts":
        return self._replace(outcomes=with_room(self.outcomes, self.size[0] + more))


@inlined
def count(counts: Counts, pair: int, reward: float, after: int, terminated: bool) -> bool:
    """Add a step, and return whether its outcome is new to the pair."""
    position, target = np.int64(counts.newest[pair]), ENDED if terminated else after
    while position >= 0 and counts.outcomes[position]["after"] != target:
        position = np.int64(counts.outcomes[position]["older"])
    new = position < 0
    if new:
        position = counts.size[0]
        fresh = counts.outcomes[position]
        fresh["pair"], fresh["after"], fresh["older"] = pair, target, counts.newest[pair]
        counts.newest[pair] = position
        counts.size[0] += 1
    outcome = counts.outcomes[position]
    outcome["count"] += 1
    outcome["reward_sum"] += reward
    outcome["reward_squares"] += reward * reward
    counts.tries[pair] += 1
    return new  # type: ignore[return-value]


@inlined
def draw_outcome(counts: Counts, pair: int, rng: Rng) -> tuple[float, int]:
    """The mean reward and the `after` of an outcome of a tried pair, drawn in proportion to its count."""
    outcome = counts.outcomes[counts.newest[pair]]
    left = uniform(rng) * counts.tries[pair] - outcome["count"]
    while left >= 0 and outcome["older"] >= 0:
        outcome = counts.outcomes[outcome["older"]]
        left -= outcome["count"]
    return outcome["reward_sum"] / outcome["count"], np.int64(outcome["after"])  # type: ignore[return-value]


@inlined
def fade(counts: Counts, pair: int, kept: float) -> None:
    """Keep a share of the weight of a pair's earlier steps."""
    position = np.int64(counts.newest[pair])
    while position >= 0:
        outcome = counts.outcomes[position]
        if outcome["count"] > 1e-30:  # never down to 0, where the mean reward would be NaN
            outcome["count"] *= kept
            outcome["reward_sum"] *= kept
            outcome["reward_squares"] *= kept
        position = np.int64(outcome["older"])
    counts.tries[pair] *= kept
