"""Tell the states in which episodes really end from those in which the log merely stops."""

from dataclasses import dataclass

import numpy as np

from foreplan.core.build import some_states
from foreplan.models.tally import Tally
from foreplan.support.arrays import Flags, Ints
from foreplan.support.tables import option

_TOO_UNLIKELY = 1e-3  # that every visit to a state fell on a cut by chance


@dataclass(frozen=True, eq=False)
class Endings:
    unknown: Flags  # for each state: the log does not show what follows it
    usable: Flags  # for each entry of the tally: it counts towards the transition probabilities
    assumptions: tuple[str, ...]


def find_endings(tally: Tally, *, has_done: bool, has_episode: bool, terminal: Flags | None) -> Endings:
    """Decide what the states that were reached but never acted from are."""
    arrivals = _per_state(tally, tally.successors, ~tally.done)
    never_acted = (_per_state(tally, tally.sources) == 0) & (arrivals > 0)
    assumptions = []
    if terminal is not None:
        cut = never_acted & ~terminal
    elif has_done:
        cut = never_acted
    else:
        cut = _cut_short(tally, never_acted, arrivals, has_episode=has_episode)
    unknown, usable = _spread(tally, cut)
    if 2 * tally.counts[unknown[tally.sources]].sum() > tally.counts.sum():
        # Most of the log leads nowhere else, so without these states nothing would be left to plan in.
        cut = unknown = np.zeros_like(cut)
        usable = np.ones_like(usable)
    if (ends := never_acted & ~cut & (True if terminal is None else ~terminal)).any():
        assumptions.append(
            f"Taken as terminal, because the log never acts there: {some_states(tally.states, ends)}. "
            f"If that is wrong, mark the true endings with {option('done')} or {option('terminal')}."
        )
    if cut.any():
        assumptions.append(
            f"Taken as cut short, not as an ending: {some_states(tally.states, cut)}. What follows is "
            f"unknown, so the rows that lead there ({tally.counts[~usable].sum():,}) do not count towards "
            f"the transition probabilities. If episodes do end there, say so with {option('terminal')}."
        )
    return Endings(unknown, usable, tuple(assumptions))


def _per_state(tally: Tally, states: Ints, among: Flags | slice = slice(None)) -> Ints:
    return np.bincount(states[among], tally.counts[among], len(tally.states)).astype(np.int64)


def _cut_short(tally: Tally, never_acted: Flags, arrivals: Ints, *, has_episode: bool) -> Flags:
    """Which of the states never acted from may be cuts, in a log that does not mark its endings."""
    if not has_episode and 2 * tally.starts.sum() > tally.counts.sum():
        return np.zeros_like(never_acted)  # the rows are in no order, so a break between them shows nothing
    continued = _per_state(tally, tally.sources) - tally.starts
    stops = np.maximum(arrivals - continued, 0)[~never_acted].sum()
    file_stops_midway = not never_acted[tally.last_state]
    if stops > file_stops_midway or tally.fixed_length > 1:
        # A state that ends the episode on every one of many visits is no accident of cutting.
        cut_rate = (stops + 1) / (arrivals[~never_acted].sum() + 1)
        return np.asarray(never_acted & (cut_rate ** np.maximum(arrivals - 1, 0) > _TOO_UNLIKELY))
    return np.asarray(never_acted & (arrivals == 1) & (np.arange(len(arrivals)) == tally.last_state))


def _spread(tally: Tally, cut: Flags) -> tuple[Flags, Flags]:
    """A state whose every row leads to an unknown one is unknown too. No known state may lead to either."""
    unknown = cut.copy()
    if cut.any():
        open_ended = np.flatnonzero(~tally.done)
        by_successor = open_ended[np.argsort(tally.successors[open_ended])]
        first = np.searchsorted(tally.successors[by_successor], np.arange(len(cut) + 1))
        ways_out = np.bincount(tally.sources, minlength=len(cut))
        waiting = np.flatnonzero(cut).tolist()
        for state in waiting:
            for source in tally.sources[by_successor[first[state] : first[state + 1]]].tolist():
                ways_out[source] -= 1
                if not ways_out[source]:
                    unknown[source] = True
                    waiting.append(source)
    return unknown, tally.done | ~unknown[tally.successors] | unknown[tally.sources]
