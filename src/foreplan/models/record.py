"""All that is kept of a log: enough to build the model, and to go on with another batch."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from foreplan.core.build import pair_keys
from foreplan.core.labels import Labels
from foreplan.support.arrays import Flags, Floats, Ints, ranks

EARLY_NAMES = 200
_STRETCH = 5_000  # rows of a long episode that are kept or dropped together
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and fall in with no period of the log


class Groups(NamedTuple):
    """Rows that share a transition."""

    sources: Ints
    choices: Ints
    successors: Ints  # -1 if the log does not show it
    done: Flags
    counts: Ints
    sums: Floats
    deviations: Floats


class Kept(NamedTuple):
    """Single rows, from which the trail is made. Those of one run are in order."""

    groups: Ints
    rewards: Floats
    positions: Ints  # in the whole log
    runs: Ints  # the position at which the row's episode, or its kept stretch, begins
    starts: Flags
    times: Floats  # 0 in a log without them


class Ends(NamedTuple):
    """The first rows of episodes, or their last."""

    names: NDArray[Any]  # text; "" in a log that does not name its episodes
    groups: Ints  # -1 for a first row that holds only a final state
    states: Ints  # the row's own
    done: Flags
    positions: Ints
    times: Floats


Sheet = TypeVar("Sheet", Groups, Kept, Ends)


def take(sheet: Sheet, rows: NDArray[Any] | slice) -> Sheet:
    columns: list[Any] = [column[rows] for column in sheet]
    return type(sheet)(*columns)


def stack(one: Sheet, other: Sheet) -> Sheet:
    columns: list[Any] = [np.concatenate(both) for both in zip(one, other, strict=True)]
    return type(one)(*columns)


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    states: Labels
    actions: Labels
    groups: Groups
    starts: Ints  # for each state, the episodes that start in it
    kept: Kept
    tails: Ends  # of the episodes that another batch may continue
    early: list[str]  # the first names in the latest batch, which show whether the next one uses them again
    last: int  # the group of the last row
    length: int  # in rows, those with only a final state included


def merge_groups(groups: Groups, apart: Ints | None = None) -> tuple[Groups, Ints]:
    """One group for each transition, sorted, and where each went. Those in `apart` stay single."""
    pairs = ranks(pair_keys(groups.sources, groups.choices, int(groups.choices.max(initial=0)) + 1))
    outcomes = 2 * (groups.successors + 1) + groups.done
    keys = pair_keys(pairs, outcomes, int(outcomes.max(initial=0)) + 1)
    del pairs, outcomes
    if apart is not None:
        keys[apart] = keys.max(initial=0) + 1 + np.arange(len(apart))
    places = ranks(keys)
    leaders = np.empty(places.max(initial=-1) + 1, np.int64)
    leaders[places] = np.arange(len(places))
    counts, sums = np.bincount(places, groups.counts), np.bincount(places, groups.sums)
    between = groups.counts * (groups.sums / groups.counts - (sums / counts)[places]) ** 2
    merged = take(groups, leaders)._replace(
        counts=counts.astype(np.int64),
        sums=sums.astype(np.float64, copy=False),
        deviations=np.bincount(places, groups.deviations + between).astype(np.float64, copy=False),
    )
    return merged, places


def compact(record: Record, heads: Ends) -> tuple[Record, Ends]:
    """Merge the groups, except for the last rows whose next state a later batch may show."""
    tails, kept = record.tails, record.kept
    groups, places = merge_groups(record.groups, tails.groups[record.groups.successors[tails.groups] < 0])
    places = np.append(places, -1)
    record = replace(
        record,
        groups=groups,
        kept=kept._replace(groups=places[kept.groups]),
        tails=tails._replace(groups=places[tails.groups]),
        last=int(places[record.last]),
    )
    return record, heads._replace(groups=places[heads.groups])


def thin(runs: Ints, share: float) -> Flags:
    """Choose about that share of the rows, evenly, as whole runs or as long stretches of them."""
    if share >= 1 or not len(runs):
        return np.ones(len(runs), np.bool_)
    lengths = np.diff(np.flatnonzero(runs[1:] != runs[:-1]), prepend=-1, append=len(runs) - 1)
    n_stretches = -(-lengths // _STRETCH)
    stretches = np.full(n_stretches.sum(), _STRETCH)
    stretches[n_stretches.cumsum() - 1] = lengths - (n_stretches - 1) * _STRETCH
    return np.repeat(np.arange(len(stretches)) * _GOLDEN % 1 < share, stretches)


def keep(kept: Kept, chosen: Flags) -> Kept:
    """The chosen rows. What follows a gap is a run of its own."""
    rows = np.flatnonzero(chosen)
    kept = take(kept, rows)
    begins = (np.diff(rows, prepend=-2) != 1) | (np.diff(kept.runs, prepend=-1) != 0)
    return kept._replace(runs=kept.positions[begins][begins.cumsum() - 1])
