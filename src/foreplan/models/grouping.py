"""The pass over a log's rows in DuckDB, which groups them by their raw cells and finds the episodes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from foreplan.core.steps import StepColumns, read_steps
from foreplan.models.record import EARLY_NAMES, Ends, Groups, Kept, Record, compact, take
from foreplan.models.sampling import Sample
from foreplan.support.arrays import Columns, Ints
from foreplan.support.cells import flag_sql
from foreplan.support.errors import InputError
from foreplan.support.tables import Column, Table

_LARGEST = 1e140  # reward whose square can still be summed
_GLANCE = 2_000  # first rows that are looked at to choose what the pass keeps


def record_table(
    table: Table, log: StepColumns, episode: Column | None, *, with_heads: bool
) -> tuple[Record, Ends] | None:
    """The record of a table in one pass, and if asked the first row of each episode name.

    It is None if the raw cells do not show the episodes, as when they are interleaved. A bad cell is refused.
    """
    name = episode.sql if episode else "''"
    glance = table.query(
        f"SELECT {_breaks_sql(table, log, episode)} AS breaks, {_rises_sql(name)} AS rises, "
        f"coalesce(trim({name}::VARCHAR), '') AS name, {_pointed_sql(log)} AS pointed "
        f"FROM filled LIMIT {_GLANCE}"
    )
    if not len(glance["name"]):
        raise InputError(f"{table.name}: there is a header but no rows")
    early = list(dict.fromkeys(glance["name"].tolist()))
    if len(early) < glance["breaks"].sum() if episode else glance["pointed"].all():
        return None
    rising = bool(episode) and np.array_equal(glance["breaks"], glance["rises"])
    episode_length = 1 / glance["breaks"].mean()

    def run(sample: Sample) -> int:
        sql = partial(_piece_sql, table, log, episode, sample, with_heads=with_heads)
        if not _gather(
            table, table.try_pieces(sql(hopeful=True, rising=rising), number=log.reward, flag=log.done)
        ):
            while not _gather(table, table.query_pieces(sql(hopeful=False, rising=False))):
                _settle_rewards(table, log.reward)
        return int(_single(table, "SELECT sum(n)::BIGINT FROM pieces"))

    sample = Sample.of(table.rough_length(), episode_length)
    length = run(sample)
    if episode and _episodes_return(table):
        return None
    if not sample.suits(length):
        run(sample := Sample.of(length, episode_length))
    return _collect(table, log, sample, early[:EARLY_NAMES], named=bool(episode))


def _collect(
    table: Table, log: StepColumns, sample: Sample, early: list[str], *, named: bool
) -> tuple[Record, Ends]:
    table.query(f"CREATE TABLE grouped AS SELECT {_keys(log)}, above + first AS id FROM pieces ORDER BY id")
    steps = read_steps(table, log, within="grouped")
    found = table.query(
        "SELECT above + first AS id, n, total, deviations, opened, above + last AS last FROM pieces"
    )
    order = np.argsort(found["id"])
    found = {name: column[order] for name, column in found.items()}
    length, last = int(found["n"].sum()), int(found["last"].argmax())

    def singles(columns: str, condition: str) -> tuple[Columns, Ints, Ints]:
        """Some of the listed rows, in order, with their groups and positions."""
        listed = "SELECT above, above + first AS id, unnest(singles, recursive := true) FROM pieces"
        rows = table.query(f"SELECT above, id, position, {columns} FROM ({listed}) WHERE {condition}")
        groups, positions = np.searchsorted(found["id"], rows["id"]), rows["above"] + rows["position"]
        order = np.argsort(positions)
        return {name: cells[order] for name, cells in rows.items()}, groups[order], positions[order]

    def ends(names: Any, groups: Ints, positions: Ints) -> Ends:
        states, done = steps.sources[groups], steps.done[groups]
        return Ends(np.asarray(names, object), groups, states, done, positions, np.zeros(len(groups)))

    rows, groups, positions = singles("reward, opens", sample.sql)
    begins = rows["opens"] | (np.diff(positions, prepend=-2) != 1)
    runs = positions[begins][begins.cumsum() - 1]
    kept = Kept(groups, rows["reward"], positions, runs, rows["opens"], np.zeros(len(runs)))
    if named:
        name = "coalesce(trim(name::VARCHAR), '') AS text"
        marks, groups, positions = singles(f"{name}, head, tail", "head OR tail")
        both = ends(marks["text"], groups, positions)
        # The last row of a piece looks like a tail; the first row of the next is in every sample.
        goes_on = np.isin(positions + 1, kept.positions[~kept.starts & (rows["position"] == 0)])
        heads, tails = take(both, marks["head"]), take(both, marks["tail"] & ~goes_on)
    else:
        heads = ends([""], np.array([0]), np.array([0]))
        tails = take(ends([""], np.array([last]), np.array([length - 1])), ~steps.done[[last]])
    starts = np.bincount(steps.sources, found["opened"], len(steps.states)).astype(np.int64)
    sums = found["n"], found["total"], found["deviations"]
    record = Record(
        steps.states,
        steps.actions,
        Groups(steps.sources, steps.choices, steps.successors, steps.done, *sums),
        starts,
        sample.tidy(kept, rows["position"], length / starts.sum()),
        tails,
        early,
        last,
        length,
    )
    return compact(record, heads)


def _keys(log: StepColumns) -> str:
    return ", ".join(column.sql for column in (log.state, log.action, log.next_state, log.done) if column)


def _piece_sql(
    table: Table,
    log: StepColumns,
    episode: Column | None,
    sample: Sample,
    *,
    with_heads: bool,
    hopeful: bool,
    rising: bool,
) -> Callable[[int, str], str]:
    """SQL that groups one piece of the rows, and marks a group with a bad reward as faulty.

    If `hopeful`, it does less for each row, and may fail or mark a group on a log that is merely unusual.
    """
    keys, breaks = _keys(log), _breaks_sql(table, log, episode)
    name = episode.sql if episode else "NULL"
    done = flag_sql(log.done.sql) if log.done else "false"
    ended = f"lag({done}, 1, false) OVER ()" if log.done else "false"
    head = "breaks" if episode and with_heads else "false"
    tail = f"NOT {done} AND {_differ_sql(table, episode, episode, 'lead')}" if episode else "false"
    episodes = "list(hash(episode)) FILTER (breaks)" if episode and not rising else "[]::UBIGINT[]"
    if rising:  # while the names rise, no episode can come back
        same, rises = f"{name} = lag({name}) OVER ()", _rises_sql(name)
        breaks = f"CASE WHEN {same} THEN false WHEN {rises} THEN true ELSE error('out of order') END"
    # One list serves the sample and the ends of episodes, because each list slows every row down.
    single = (
        f"{{position: position, reward: reward, opens: breaks OR ended, head: {head}, tail: tail, "
        "name: episode}"
    )
    reward = table.number_sql(log.reward)
    if hopeful:
        reward, faulty = f"coalesce({reward}, 'nan')", f"NOT abs(total) + sqrt(deviations) < {_LARGEST / 2}"
    else:
        reward, faulty = f"CASE WHEN abs({reward}) < {_LARGEST} THEN {reward} END", "count(reward) < n"

    # A window over the rows as they come keeps them on one thread, and so fixes the order of each sum.
    # The row shared with the piece before is dropped as a group, which is faster than a filter.
    return lambda piece, rows: (
        f"""
        CREATE OR REPLACE TABLE piece{piece} AS
        SELECT {keys}, count(*) AS n, fsum(reward) AS total, var_pop(reward) * n AS deviations,
            {faulty} AS faulty, min(position) AS first, max(position) AS last,
            sum((breaks OR ended)::INTEGER)::BIGINT AS opened, {episodes} AS episodes,
            list({single}) FILTER ({sample.sql} OR {head} OR tail) AS singles
        FROM (
            SELECT {keys}, {reward} AS reward, {breaks} AS breaks, {ended} AS ended, {tail} AS tail,
                {name} AS episode, row_number() OVER () - {2 if piece else 1} AS position
            FROM {rows}
        ) GROUP BY {keys}{", position < 0" if piece else ""} HAVING first >= 0"""
    )


def _breaks_sql(table: Table, log: StepColumns, episode: Column | None) -> str:
    """SQL for whether a row has another episode name than the last, or else does not follow on from it."""
    return _differ_sql(table, episode or log.state, episode or log.next_state, "lag")


def _differ_sql(table: Table, own: Column, other: Column, neighbour: str) -> str:
    types = table.query(f"DESCRIBE SELECT {own.sql}, {other.sql} FROM filled")["column_type"].tolist()
    cell, beside = own.sql, f"{neighbour}({other.sql}) OVER ()"
    if not any(kind == "VARCHAR" or kind.startswith("ENUM") for kind in types):
        return f"coalesce({cell} <> {beside}, true)"
    cell, beside = f"{cell}::VARCHAR", f"({beside})::VARCHAR"
    # Trimming is slow, so it is kept for the rows that may need it.
    padded = f"contains({cell}, ' ') OR contains({beside}, ' ')"
    differ = f"trim({cell}) <> trim({beside})"
    return f"coalesce(CASE WHEN {cell} = {beside} THEN false WHEN {padded} THEN {differ} END, true)"


def _pointed_sql(log: StepColumns) -> str:
    """SQL for whether a row fits a log that writes one label as 2 in one column and 2.0 in the other."""
    now, after = (
        f"(typeof({column.sql}) = 'VARCHAR' AND suffix(rtrim({column.sql}::VARCHAR), '.0'))"
        for column in (log.state, log.next_state)
    )
    return f"coalesce({now} <> {after}, true)"


def _rises_sql(name: str) -> str:
    """SQL for whether an episode's name is unpadded and comes after the last row's: 9, 10 or a9, a10."""
    now, before = f"{name}::VARCHAR", f"coalesce((lag({name}) OVER ())::VARCHAR, '')"
    later = f"strlen({now}) > strlen({before}) OR (strlen({now}) = strlen({before}) AND {now} > {before})"
    return f"coalesce(({later}) AND NOT prefix({now}, ' ') AND NOT suffix({now}, ' '), false)"


def _gather(table: Table, n_pieces: int) -> bool:
    """Make the view `pieces`, and say whether there are any and none is faulty."""
    parts, above = [], 0
    for piece in range(n_pieces):
        parts.append(f"SELECT *, {above} AS above FROM piece{piece}")
        above += _single(table, f"SELECT coalesce(sum(n), 0)::BIGINT FROM piece{piece}")
    if parts:
        table.query(f"CREATE OR REPLACE VIEW pieces AS {' UNION ALL '.join(parts)}")
    return bool(parts) and not _single(table, "SELECT count(*) FROM pieces WHERE faulty")


def _settle_rewards(table: Table, column: Column) -> None:
    """Find another way to read the rewards, or refuse."""
    tried = table.number_sql(column)
    table.settle_numbers(column)
    if table.number_sql(column) == tried:
        table.refuse(column, f"abs({tried}) >= {_LARGEST}", "that is too large; use another unit")


def _episodes_return(table: Table) -> bool:
    """Whether some episode starts twice, as when the rows of several are interleaved."""
    episodes = table.query("SELECT unnest(episodes) AS episode FROM pieces")["episode"]
    episodes.sort()
    return bool((episodes[1:] == episodes[:-1]).any())


def _single(table: Table, sql: str) -> Any:
    return next(iter(table.query(sql).values())).item()
