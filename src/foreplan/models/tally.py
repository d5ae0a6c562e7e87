"""A log's distinct transitions."""

from dataclasses import dataclass

import numpy as np

from foreplan.core.labels import Labels
from foreplan.models.record import Record, merge_groups
from foreplan.support.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False, repr=False)
class Tally:
    """One entry for each distinct state, action, next state and done flag, sorted in that order."""

    states: Labels
    actions: Labels
    sources: Ints
    choices: Ints
    successors: Ints
    done: Flags
    counts: Ints
    reward_sums: Floats  # in the user's units: costs, if the log has costs
    reward_deviations: Floats  # the sum of squared deviations from the entry's own mean
    starts: Ints  # for each state, the episodes that start in it
    blind: Flags  # the log stops before the next state; the entry repeats its own, and is first in its pair
    last_entry: int  # that of the last row
    fixed_length: int  # of every episode, if there are several and they have the same; else 0

    def __repr__(self) -> str:
        return f"Tally({self.counts.sum():,} rows, {len(self.counts):,} distinct transitions)"


def make_tally(record: Record) -> tuple[Tally, Ints]:
    """The tally, and the entry of each of the record's groups."""
    groups, entries = merge_groups(record.groups)
    blind = groups.successors < 0
    # No episode is longer than the longest, so only equal lengths add up to this.
    longest = int(np.unique(record.kept.runs, return_counts=True)[1].max(initial=0))
    n_episodes = record.starts.sum()
    fixed = n_episodes > 1 and n_episodes * longest == groups.counts.sum()
    tally = Tally(
        record.states,
        record.actions,
        *groups._replace(successors=np.where(blind, groups.sources, groups.successors)),
        record.starts,
        blind,
        int(entries[record.last]),
        longest if fixed else 0,
    )
    return tally, entries
