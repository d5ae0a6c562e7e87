"""Signs that a log means something other than what its options say."""

import re

import numpy as np

from foreplan.core.steps import cost_as_reward, name_words
from foreplan.models.layout import LogColumns
from foreplan.support.arrays import Floats, Ints
from foreplan.support.tables import Column, Table, option
from foreplan.support.times import time_sql

_SAMPLE = 20_000  # rows from the top of the table
_TIME_WORDS = frozenset(
    ("t", "time", "timestamp", "date", "datetime", "step", "timestep", "hour", "day", "week", "month", "year")
)
_DATE = re.compile(r"\s*(\d{4}-\d\d|\d+([-/.])\d+\2\d+|\d+[ -][A-Za-z]{3,9}[ -]\d+)")
_FEWEST_FALLS = 5


def misreadings(table: Table, log: LogColumns) -> list[str]:
    return cost_as_reward(log.reward, minimise=log.minimise) + ([] if log.time else _newest_first(table, log))


def _newest_first(table: Table, log: LogColumns) -> list[str]:
    """A note on the first spare column that looks like a time, by name or content, and runs backwards."""
    spare = table.spare
    if not spare:
        return []
    cells = ", ".join(f"{column.sql}::VARCHAR AS {column.sql}" for column in spare)
    top = table.query(f"SELECT {cells} FROM filled LIMIT 1")
    for column in spare:
        dated = any(_DATE.match(str(cell)) for cell in top[column.sql])
        named = _TIME_WORDS.intersection(name_words(column.name)[-1:])
        if (dated or named) and _falls(table, log, column, dated):
            return [
                f'Column "{column.name}" looks like a time that runs backwards, but the rows are taken in '
                f"the order of the table. If the newest come first, name that column with {option('time')}."
            ]
    return []


def _falls(table: Table, log: LogColumns, column: Column, dated: bool) -> bool:
    ways = time_sql(column.sql, dated=dated)
    cells = ", ".join(f"coalesce({sql}, 'nan'::DOUBLE) AS way{at}" for at, sql in enumerate(ways))
    episode = f"hash({log.episode.sql})" if log.episode else "0"
    sample = table.query(f"SELECT {episode} AS episode, {cells} FROM (FROM filled LIMIT {_SAMPLE})")
    episodes = sample.pop("episode")
    # Of the ways to read a date, only those that fit the most cells count.
    fits = {way: np.isfinite(times).sum() for way, times in sample.items()}
    return all(_mostly_falls(sample[way], episodes) for way in fits if fits[way] == max(fits.values()))


def _mostly_falls(times: Floats, episodes: Ints) -> bool:
    """Within episodes or, if each has one row, down the table."""
    known = np.isfinite(times)
    times, episodes = times[known], episodes[known]
    order = np.argsort(episodes, kind="stable")
    within = episodes[order][1:] == episodes[order][:-1]
    steps = np.diff(times[order])[within] if within.any() else np.diff(times)
    return bool((steps < 0).sum() >= max(_FEWEST_FALLS, 3 * (steps > 0).sum()))
