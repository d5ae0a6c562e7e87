"""A log's rows as the steps of an agent."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from foreplan.agents.places import Place
from foreplan.core.labels import Labels, quoted
from foreplan.models.counts import CountModel, learn
from foreplan.support.arrays import Flags, Floats, Ints
from foreplan.support.errors import InputError

Step = tuple[int, int, float, int, bool, bool]
_ROUND = 200_000  # rows held as Python objects at a time


def steps_of(log: Any, place: Place) -> Iterator[Step]:
    """(state, action, reward, next state, terminated, truncated), as positions, with costs negated.

    `log` is a `CountModel` or what `learn` takes. Each episode comes in order, and a step that the next
    does not follow on from is truncated. Of a log longer than its trail, the other rows come last: singly,
    shuffled, and each with their transition's mean reward. Rows that do not show their next state are left
    out. States and actions that `place` lacks are refused before the first step.
    """
    model = (
        log if isinstance(log, CountModel) or hasattr(log, "transitions") else learn(log, continuous=False)
    )
    if not isinstance(model, CountModel):
        raise InputError(
            "this agent keeps a table, and the log's states are measurements; "
            "learn the log with continuous=False, or give the agent features"
        )
    tally, trail = model.tally, model.trail
    kept, states, choices, afters, ends = _fitted(model, place)

    def steps(entries: Ints, rewards: Floats, last: Flags) -> Iterator[Step]:
        columns = states[entries], choices[entries], model.mdp.sign * rewards, afters[entries], ends[entries]
        return zip(*(column.tolist() for column in (*columns, last & ~ends[entries])), strict=True)

    shown = kept[trail.entries]
    last = np.append(trail.opens[1:] | ~shown[1:], True)[: len(trail)]
    yield from steps(trail.entries[shown], trail.rewards[shown], last[shown])

    rest = (tally.counts - np.bincount(trail.entries, minlength=len(kept))) * kept
    means = (tally.reward_sums - np.bincount(trail.entries, trail.rewards, len(kept))) / np.maximum(rest, 1)
    # In the tally's order, a learner with a constant step size would remember only each pair's last outcome.
    rounds, rng = -(-int(rest.sum()) // _ROUND), np.random.default_rng(0)
    offsets = rng.integers(max(rounds, 1), size=len(rest))
    for turn in range(rounds):
        entries = rng.permutation(
            np.repeat(np.arange(len(rest)), (rest + (offsets + turn) % rounds) // rounds)
        )
        yield from steps(entries, means[entries], np.ones(len(entries), np.bool_))


def _fitted(model: CountModel, place: Place) -> tuple[Flags, Ints, Ints, Ints, Flags]:
    """For each entry of the tally: whether it is a step, its three positions, and whether it terminates."""
    tally, terminal = model.tally, model.mdp.terminal & ~model.unknown
    kept = model.usable if place.mdp is model.mdp else ~tally.blind & ~terminal[tally.sources]
    ends = tally.done | terminal[tally.successors]
    states = _positions(tally.states, place.states, tally.sources, kept)
    choices = _positions(tally.actions, place.actions, tally.choices, kept)
    afters = _positions(tally.states, place.states, tally.successors, kept & ~ends)
    afters = np.where(afters < 0, states, afters)  # a log may have its own word for the end
    if place.mdp is not None:
        ends |= place.mdp.terminal[afters]
        if (barred := kept & (place.world()[0].pairs[states, choices] < 0)).any():
            action, state = place.actions[choices[barred][0]], place.states[states[barred][0]]
            raise InputError(
                f"the log takes action {quoted(action)} in state {quoted(state)}, which the agent's world "
                "does not allow; leave those rows out"
            )
    return kept, states, choices, afters, ends


def _positions(logged: Labels, known: Labels, codes: Ints, needed: Flags) -> Ints:
    positions = known.find_all(logged)[codes]
    if (unknown := needed & (positions < 0)).any():
        raise InputError(
            f"the log has the unknown {known.kind} {quoted(logged[int(codes[unknown][0])])}; "
            f"the agent's {known.kind}s are {known!r}"
        )
    return positions
