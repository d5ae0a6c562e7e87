"""Boil a log down to its distinct transitions, in one pass and the same way on every run."""

from dataclasses import dataclass

import numpy as np

from foreplan.core.build import pair_keys
from foreplan.core.labels import Labels
from foreplan.core.steps import StepColumns, read_steps
from foreplan.models.grouping import fixed_length, group_log
from foreplan.models.trail import Trail
from foreplan.support.arrays import Flags, Floats, Ints
from foreplan.support.tables import Column, Table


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
    last_state: int  # where the last row leads, if there is no done column; else -1
    fixed_length: int  # of every episode, if there is no done column and that hints at a time limit; else 0

    def __repr__(self) -> str:
        return f"Tally({self.counts.sum():,} rows, {len(self.counts):,} distinct transitions)"


def tally_log(table: Table, log: StepColumns, episode: Column | None) -> tuple[Tally, Trail]:
    group_log(table, log, episode)
    steps = read_steps(table, log, within="grouped")
    sources, choices, successors, done = steps.sources, steps.choices, steps.successors, steps.done
    found = table.query("SELECT n, total, deviations, opened, last FROM grouped")

    # Pieces, padding and spellings of `done` can each split one transition over several groups.
    keys = pair_keys(sources, choices, len(steps.actions)), 2 * successors + done
    order = np.lexsort(keys[::-1])
    differs = np.ones(len(order), np.bool_)
    differs[1:] = np.any([np.diff(key[order]) != 0 for key in keys], axis=0)
    entry = np.empty(len(order), np.int64)
    entry[order] = differs.cumsum() - 1
    leaders = order[differs]
    counts, sums = (np.bincount(entry, found[name]) for name in ("n", "total"))
    between = found["n"] * (found["total"] / found["n"] - (sums / counts)[entry]) ** 2
    rows = table.query(
        "SELECT * FROM (SELECT rowid AS g, above, unnest(trail, recursive := true) FROM grouped) "
        "ORDER BY above + position"
    )
    places = rows["above"] + rows["position"]
    opens = rows["opens"] | (np.diff(places, prepend=-2) != 1)
    trail = Trail(entry[rows["g"]], rows["reward"], opens, rows["opens"], places / max(counts.sum() - 1, 1))
    return Tally(
        steps.states,
        steps.actions,
        sources[leaders],
        choices[leaders],
        successors[leaders],
        done[leaders],
        counts.astype(np.int64),
        sums.astype(np.float64, copy=False),
        np.bincount(entry, found["deviations"] + between).astype(np.float64, copy=False),
        np.bincount(sources, found["opened"], len(steps.states)).astype(np.int64),
        -1 if log.done else int(successors[found["last"].argmax()]),
        fixed_length(table, int(counts.sum())),
    ), trail
