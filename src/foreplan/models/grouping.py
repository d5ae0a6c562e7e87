"""The pass over a log's rows in DuckDB, which groups them by their raw cells and finds the episodes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from foreplan.core.steps import StepColumns
from foreplan.support.cells import flag_sql
from foreplan.support.errors import InputError
from foreplan.support.tables import Column, Table

_LARGEST = 1e140  # reward whose square can still be summed
_GLANCE = 2_000  # first rows that are looked at to choose what the pass keeps


def group_log(table: Table, log: StepColumns, episode: Column | None) -> None:
    """Make the table `grouped`, in order of first appearance. A bad reward is refused.

    Beside the raw cells it has n, total and deviations (of the rewards), opened (how many of the rows
    start an episode) and last (the position of the last row, in a log without done).
    """
    quick = _piece_sql(table, log, episode, "filled", hopeful=True)
    if not _gather(table, table.try_pieces(quick, number=log.reward, flag=log.done)):
        while not _gather(table, table.query_pieces(_piece_sql(table, log, episode, "filled"))):
            _settle_rewards(table, log.reward)
    if episode and _episodes_return(table):
        numbered = "(SELECT *, row_number() OVER () AS line FROM filled)"
        by_episode = f"ORDER BY min(line) OVER (PARTITION BY trim({episode.sql}::VARCHAR)), line"
        table.query(f"CREATE TABLE sorted AS SELECT * EXCLUDE (line) FROM {numbered} {by_episode}")
        table.query(_piece_sql(table, log, episode, "sorted")(0, "sorted"))
        _gather(table, 1)
    table.query(
        f"CREATE TABLE grouped AS SELECT {_keys(log)}, n, total, deviations, opened, above + last AS last, above, trail "
        "FROM pieces ORDER BY above + first"
    )
    if not _single(table, "SELECT count(*) FROM grouped"):
        raise InputError(f"{table.name}: there is a header but no rows")


def fixed_length(table: Table, n_rows: int) -> int:
    """After `group_log`: the length of every episode, if that hints at a time limit; else 0."""
    openings = table.query("SELECT above + unnest(openings) AS position FROM pieces")["position"]
    lengths = np.diff(np.sort(openings), append=n_rows)
    return int(lengths[0]) if len(lengths) > 1 and lengths.min() == lengths.max() else 0


def _keys(log: StepColumns) -> str:
    return ", ".join(column.sql for column in (log.state, log.action, log.next_state, log.done) if column)


def _piece_sql(
    table: Table, log: StepColumns, episode: Column | None, whole: str, *, hopeful: bool = False
) -> Callable[[int, str], str]:
    """SQL that groups one piece of the rows `whole`, and marks a group with a bad reward as faulty.

    If `hopeful`, it does less for each row, and may fail or mark a group on a log that is merely unusual.
    """
    keys, opens = _keys(log), _opens_sql(table, log, episode)
    name, rises = (episode.sql, _rises_sql(episode)) if episode else ("NULL", "false")
    glance = table.query(f"SELECT {opens} AS opens, {rises} AS rises FROM {whole} LIMIT {_GLANCE}")
    # Lists grow with the episodes, so they are kept only where they are needed.
    lengths = np.diff(np.flatnonzero(glance["opens"]))
    regular = not log.done and ((lengths == lengths[:1]) & (lengths > 1)).all()
    openings = "list(position) FILTER (opens)" if regular else "[]::BIGINT[]"
    episodes = "list(hash(episode)) FILTER (opens)" if episode else "[]::UBIGINT[]"
    if episode and hopeful and np.array_equal(glance["opens"], glance["rises"]):
        # While the names rise, no episode can come back.
        same = f"{name} = lag({name}) OVER ()"
        opens = f"CASE WHEN {same} THEN false WHEN {rises} THEN true ELSE error('out of order') END"
        episodes = "[]::UBIGINT[]"
    reward = table.number_sql(log.reward)
    if hopeful:
        reward, faulty = f"coalesce({reward}, 'nan')", f"NOT abs(total) + sqrt(deviations) < {_LARGEST / 2}"
    else:
        reward, faulty = f"CASE WHEN abs({reward}) < {_LARGEST} THEN {reward} END", "count(reward) < n"
    last = "0" if log.done else "max(position)"

    # A window over the rows as they come keeps them on one thread, and so fixes the order of each sum.
    # The row shared with the piece before is dropped as a group, which is faster than a filter.
    return lambda piece, rows: (
        f"""
        CREATE OR REPLACE TABLE piece{piece} AS
        SELECT {keys}, count(*) AS n, fsum(reward) AS total, var_pop(reward) * n AS deviations,
            {faulty} AS faulty, min(position) AS first, {last} AS last,
            sum(opens::INTEGER)::BIGINT AS opened, {openings} AS openings, {episodes} AS episodes,
            list({{position: position, reward: reward, opens: opens}}) FILTER (position < 300000) AS trail
        FROM (
            SELECT {keys}, {reward} AS reward, {opens} AS opens, {name} AS episode,
                row_number() OVER () - {2 if piece else 1} AS position
            FROM {rows}
        ) GROUP BY {keys}{", position < 0" if piece else ""} HAVING first >= 0"""
    )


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


def _rises_sql(episode: Column) -> str:
    """SQL for whether an episode's name is unpadded and comes after the last row's: 9, 10 or a9, a10."""
    now, before = f"{episode.sql}::VARCHAR", f"coalesce((lag({episode.sql}) OVER ())::VARCHAR, '')"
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
