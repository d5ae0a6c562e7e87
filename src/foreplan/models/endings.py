"""Tell the states in which episodes really end from those in which the log merely stops."""

from dataclasses import dataclass, replace

import numpy as np

from foreplan.core.build import pair_keys, pair_name, some_states
from foreplan.models.layout import Shape
from foreplan.models.tally import Tally
from foreplan.support.arrays import Flags, Ints, ranks
from foreplan.support.errors import InputError
from foreplan.support.tables import option

_TOO_UNLIKELY = 1e-3  # that every visit to a state fell on a cut by chance


@dataclass(frozen=True, eq=False)
class Endings:
    tally: Tally  # with the last rows that are taken as endings marked done
    unknown: Flags  # for each state: the log does not show what follows it
    usable: Flags  # for each entry of the tally: it counts towards the transition probabilities
    assumptions: tuple[str, ...]


def find_endings(tally: Tally, shape: Shape, *, terminal: Flags | None, last_row: str | None) -> Endings:
    """Decide about the states that were never acted from, and about last rows without a next state.

    `last_row` is never overruled: if its cuts leave nothing to plan in, the log is refused.
    """
    arrivals = _per_state(tally, tally.successors, ~tally.done & ~tally.blind)
    acted = _per_state(tally, tally.sources) > 0
    never_acted = ~acted & (arrivals > 0)
    marked = terminal is not None or shape.has_done or last_row == "cut"
    if terminal is not None:
        never_acted &= ~terminal
    if last_row == "ending":
        cut, ends = never_acted & marked, tally.blind
    elif marked:
        cut, ends = never_acted, np.zeros_like(tally.blind)
    else:
        cut = _cut_states(tally, never_acted, arrivals, has_episode=shape.has_episode)
        ends = tally.blind & ~_cut_steps(tally)
    unknown, usable = _spread(_ended(tally, ends), cut)
    mostly = 2 * tally.counts[unknown[tally.sources]].sum() > tally.counts.sum()
    if last_row == "cut" and unknown[acted].all():
        raise InputError(
            f'with {option("last_row")} set to "cut", every step of the log leads only to a cut, so '
            f"nothing is left to plan in. Mark the episodes that do end with {option('done')} or "
            f'{option("terminal")}, or set it to "ending" if they all do'
        )
    if unknown[acted].all() or (mostly and not marked and tally.fixed_length > 1):
        # No way leads anywhere else, as when the state counts the steps, so nothing would be left to plan in.
        cut = unknown = np.zeros_like(cut)
        ends, usable = tally.blind, np.ones_like(usable)
    assumptions = []
    if (taken := never_acted & ~cut).any() and last_row != "ending":
        assumptions.append(
            f"Taken as terminal, because the log never acts there: {some_states(tally.states, taken)}. "
            f"If that is wrong, mark the true endings with {option('done')} or {option('terminal')}."
        )
    if cut.any():
        assumptions.append(
            f"Taken as cut short, not as an ending: {some_states(tally.states, cut)}. What follows is "
            f"unknown, so the rows that lead there ({tally.counts[~usable & ~tally.blind].sum():,}) do not "
            f"count towards the transition probabilities. If episodes do end there, say so with "
            f"{option('terminal')}."
        )
    if ends.any() and last_row != "ending":
        first = ends.argmax()
        assumptions.append(
            f"Taken as endings, because the log never goes on from such a step: "
            f"{_last_rows(tally, ends)}, as in "
            f"{pair_name(tally.states, tally.actions, tally.sources[first], tally.choices[first])}. If that "
            f'is wrong, mark the true endings with {option("done")}, or set {option("last_row")} to "cut".'
        )
    if (stopped := tally.blind & ~ends).any() and last_row != "cut":
        assumptions.append(
            f"Taken as cut short, not as endings: {_last_rows(tally, stopped)}. "
            "The rewards count, but what follows is unknown. If episodes do end there, mark them with "
            f'{option("done")}, or set {option("last_row")} to "ending".'
        )
    return Endings(_ended(tally, ends), unknown, usable, tuple(assumptions))


def _last_rows(tally: Tally, entries: Flags) -> str:
    count = tally.counts[entries].sum()
    return "the last row of 1 episode" if count == 1 else f"the last rows of {count:,} episodes"


def _ended(tally: Tally, ends: Flags) -> Tally:
    return replace(tally, done=tally.done | ends, blind=tally.blind & ~ends)


def _per_state(tally: Tally, states: Ints, among: Flags | slice = slice(None)) -> Ints:
    return np.bincount(states[among], tally.counts[among], len(tally.states)).astype(np.int64)


def _cut_states(tally: Tally, never_acted: Flags, arrivals: Ints, *, has_episode: bool) -> Flags:
    """Which of the states never acted from may be cuts, in a log that does not mark its endings."""
    if not has_episode and 2 * tally.starts.sum() > tally.counts.sum():
        return np.zeros_like(never_acted)  # the rows are in no order, so a break between them shows nothing
    continued = _per_state(tally, tally.sources) - tally.starts
    stops = np.maximum(arrivals - continued, 0)[~never_acted].sum() + tally.counts[tally.blind].sum()
    return _cut_short(tally, never_acted, arrivals, stops, tally.successors[tally.last_entry])


def _cut_steps(tally: Tally) -> Flags:
    """The same rule for the entries without a next state: their pair stands in for the state it leads to."""
    pairs = ranks(pair_keys(tally.sources, tally.choices, len(tally.actions)))
    visits = np.bincount(pairs, tally.counts).astype(np.int64)
    followed = np.bincount(pairs, ~tally.blind) > 0
    stops = tally.counts[tally.blind & followed[pairs]].sum()
    return np.asarray(
        (followed | _cut_short(tally, ~followed, visits, stops, pairs[tally.last_entry]))[pairs]
    )


def _cut_short(tally: Tally, dead_ends: Flags, arrivals: Ints, stops: int, last: int) -> Flags:
    """`stops` counts the episodes that stop where others go on, and `last` is where the file stops."""
    if stops > (not dead_ends[last]) or tally.fixed_length > 1:
        # A place that ends the episode on every one of many visits is no accident of cutting.
        cut_rate = (stops + 1) / (arrivals[~dead_ends].sum() + 1)
        return np.asarray(dead_ends & (cut_rate ** np.maximum(arrivals - 1, 0) > _TOO_UNLIKELY))
    return np.asarray(dead_ends & (arrivals == 1) & (np.arange(len(arrivals)) == last))


def _spread(tally: Tally, cut: Flags) -> tuple[Flags, Flags]:
    """A state whose every row leads to an unknown one is unknown too. No known state may lead to either."""
    ways_out = np.bincount(tally.sources[~tally.blind], minlength=len(cut))
    unknown = cut | ((ways_out == 0) & (_per_state(tally, tally.sources) > 0))
    if unknown.any():
        open_ended = np.flatnonzero(~tally.done & ~tally.blind)
        by_successor = open_ended[np.argsort(tally.successors[open_ended])]
        first = np.searchsorted(tally.successors[by_successor], np.arange(len(cut) + 1))
        waiting = np.flatnonzero(unknown).tolist()
        for state in waiting:
            for source in tally.sources[by_successor[first[state] : first[state + 1]]].tolist():
                ways_out[source] -= 1
                if not ways_out[source]:
                    unknown[source] = True
                    waiting.append(source)
    return unknown, ~tally.blind & (tally.done | ~unknown[tally.successors] | unknown[tally.sources])
