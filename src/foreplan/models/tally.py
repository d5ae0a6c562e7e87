"""Boil a log down to its distinct transitions, in one pass and the same way on every run."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foreplan.core.labels import Labels
from foreplan.core.steps import StepColumns, read_steps
from foreplan.support.arrays import Flags, Floats, Ints
from foreplan.support.cells import flag_sql
from foreplan.support.errors import InputError
from foreplan.support.tables import Column, Table

_LARGEST = 1e140  # reward whose square can still be summed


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
    last_state: int  # where the last row leads
    fixed_length: int  # the length of every episode, if there are several and they agree; else 0

    def __repr__(self) -> str:
        return f"Tally({self.counts.sum():,} rows, {len(self.counts):,} distinct transitions)"


def tally_log(table: Table, log: StepColumns, episode: Column | None) -> Tally:
    openings = _group(table, log, episode, interleaved=False)
    if episode and _episodes_return(table):
        openings = _group(table, log, episode, interleaved=True)
    steps = read_steps(table, log, within="grouped")
    sources, choices, successors, done = steps.sources, steps.choices, steps.successors, steps.done
    found = table.query("SELECT n, total, deviations, opened, last FROM grouped")

    # Pieces, padding and spellings of `done` can each split one transition over several groups.
    order = np.lexsort((done, successors, choices, sources))
    differs = np.ones(len(order), np.bool_)
    differs[1:] = np.any([np.diff(key[order]) != 0 for key in (sources, choices, successors, done)], axis=0)
    entry = np.empty(len(order), np.int64)
    entry[order] = differs.cumsum() - 1
    leaders = order[differs]
    counts, sums = (np.bincount(entry, found[name]) for name in ("n", "total"))
    between = found["n"] * (found["total"] / found["n"] - (sums / counts)[entry]) ** 2
    lengths = np.diff(openings, append=found["n"].sum())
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
        int(successors[found["last"].argmax()]),
        int(lengths[0]) if len(lengths) > 1 and lengths.min() == lengths.max() else 0,
    )


def _group(
    table: Table, log: StepColumns, episode: Column | None, *, interleaved: bool, skip_blank: bool = False
) -> Ints:
    """Make the table `grouped`, in order of first appearance, and return the rows that start an episode."""
    keys = ", ".join(column.sql for column in (log.state, log.action, log.next_state, log.done) if column)
    name = episode.sql if episode else "NULL"
    reward, opens = table.number_sql(log.reward), _opens_sql(table, log, episode)

    def sql(piece: int, rows: str) -> str:
        # A window over the rows as they come keeps them on one thread, and so fixes the order of each sum.
        # The row shared with the piece before is dropped as a group, which is faster than a filter.
        return f"""
            CREATE OR REPLACE TABLE piece{piece} AS
            SELECT {keys}, count(*) AS n, fsum(sane) AS total, var_pop(sane) * n AS deviations,
                count(sane) < n AS faulty, min(position) AS first, max(position) AS last,
                list((position, hash(episode))) FILTER (opens) AS openings
            FROM (
                SELECT {keys}, {reward} AS reward, CASE WHEN abs(reward) < {_LARGEST} THEN reward END AS sane,
                    {opens} AS opens, {name} AS episode,
                    row_number() OVER () - {2 if piece else 1} AS position
                FROM {rows}
            ) GROUP BY {keys}, position < 0 HAVING first >= 0"""

    if interleaved:
        numbered = "(SELECT *, row_number() OVER () AS line FROM filled)"
        by_episode = f"ORDER BY min(line) OVER (PARTITION BY trim({name}::VARCHAR)), line"
        table.query(f"CREATE OR REPLACE TABLE sorted AS FROM {numbered} {by_episode}")
        table.query(sql(0, "sorted"))
    pieces = range(1 if interleaved else table.query_pieces(sql, skip_blank=skip_blank))
    sizes = [_single(table, f"SELECT coalesce(sum(n), 0)::BIGINT FROM piece{piece}") for piece in pieces]
    offsets = np.cumsum([0, *sizes])
    everything = " UNION ALL ".join(
        f"SELECT *, {offsets[piece]} AS above FROM piece{piece}" for piece in pieces
    )
    if _single(table, f"SELECT count(*) FROM ({everything}) WHERE faulty"):
        if not skip_blank:
            return _group(table, log, episode, interleaved=interleaved, skip_blank=True)
        table.settle_numbers(log.reward)
        if table.number_sql(log.reward) == reward:
            table.refuse(log.reward, f"abs({reward}) >= {_LARGEST}", "that is too large; use another unit")
        return _group(table, log, episode, interleaved=interleaved, skip_blank=True)
    if not offsets[-1]:
        raise InputError(f"{table.name}: there is a header but no rows")
    table.query(
        f"CREATE OR REPLACE TABLE grouped AS SELECT {keys}, n, total, deviations, above + last AS last, "
        f"coalesce(len(openings), 0) AS opened FROM ({everything}) ORDER BY above + first"
    )
    table.query(
        "CREATE OR REPLACE VIEW openings AS SELECT above + opening[1] AS position, opening[2] AS episode "
        f"FROM (SELECT above, unnest(openings) AS opening FROM ({everything}))"
    )
    return np.sort(table.query("SELECT position FROM openings")["position"])


def _opens_sql(table: Table, log: StepColumns, episode: Column | None) -> str:
    """SQL for whether a row starts an episode."""
    now, before = (episode, episode) if episode else (log.state, log.next_state)
    types = table.query(f"DESCRIBE SELECT {now.sql}, {before.sql} FROM filled")["column_type"].tolist()
    cell, previous = now.sql, f"lag({before.sql}) OVER ()"
    if any(kind == "VARCHAR" or kind.startswith("ENUM") for kind in types):
        cell, previous = f"{cell}::VARCHAR", f"({previous})::VARCHAR"
        # Trimming is slow, so it is kept for the rows that may need it.
        padded = f"contains({cell}, ' ') OR contains({previous}, ' ')"
        differ = f"trim({cell}) <> trim({previous})"
        breaks = f"CASE WHEN {cell} = {previous} THEN false WHEN {padded} THEN {differ} END"
    else:
        breaks = f"{cell} <> {previous}"
    ended = f" OR lag({flag_sql(log.done.sql)}, 1, false) OVER ()" if log.done and not episode else ""
    return f"(coalesce({breaks}, true){ended})"


def _episodes_return(table: Table) -> bool:
    """Whether some episode starts twice, as when the rows of several are interleaved."""
    episodes = table.query("SELECT episode FROM openings")["episode"]
    episodes.sort()
    return bool((episodes[1:] == episodes[:-1]).any())


def _single(table: Table, sql: str) -> Any:
    return next(iter(table.query(sql).values())).item()
