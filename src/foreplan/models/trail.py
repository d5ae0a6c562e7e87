"""A log's rows in sequence, for the checks that need their order."""

from dataclasses import dataclass

import numpy as np

from foreplan.models.record import Record
from foreplan.models.tally import Tally
from foreplan.support.arrays import Flags, Floats, Ints

TRAIL_ROWS = 300_000


@dataclass(frozen=True, eq=False, repr=False)
class Trail:
    """Each episode's rows, together and in order.

    It holds every row of a log of up to 300,000. Of a longer one it holds about that many, as whole
    episodes or long stretches of an endless one, chosen by their place and never by their outcome.
    """

    entries: Ints  # positions in the tally
    rewards: Floats  # in the user's units: costs, if the log has costs
    opens: Flags  # the row does not follow on from the one before it here
    starts: Flags  # the row starts an episode; such a row also opens
    when: Floats  # from 0 to 1: the row's place in time, or else in the file

    def __len__(self) -> int:
        return len(self.entries)

    def __repr__(self) -> str:
        return f"Trail({len(self):,} rows in {self.opens.sum():,} stretches)"


def make_trail(record: Record, tally: Tally, entry_of_group: Ints) -> Trail:
    kept = record.kept
    entries = entry_of_group[kept.groups]
    opens = np.diff(kept.runs, prepend=-1) != 0
    opens[1:] |= (tally.sources[entries[1:]] != tally.successors[entries[:-1]]) | tally.blind[entries[:-1]]
    when = kept.positions / max(record.length - 1, 1)
    if kept.times.any():
        # By rank, so that one stray date does not squeeze all the others together.
        when = np.searchsorted(np.sort(kept.times), kept.times) / max(len(entries) - 1, 1)
    return Trail(entries, kept.rewards, opens, kept.starts, when)
