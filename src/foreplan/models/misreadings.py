"""Signs that a log means something other than what its options say."""

import re
from typing import NamedTuple

import numpy as np

from foreplan.core.steps import cost_as_reward, name_words
from foreplan.models.layout import LogColumns
from foreplan.support.arrays import Floats
from foreplan.support.cells import flag_sql
from foreplan.support.errors import InputError
from foreplan.support.tables import Column, Table, option
from foreplan.support.times import time_sql

_SAMPLE = "(FROM filled LIMIT 20000)"
_CYCLIC_WORDS = frozenset(("hour", "day", "week", "month"))
_TIME_WORDS = _CYCLIC_WORDS | {"t", "time", "timestamp", "date", "datetime", "step", "timestep", "year"}
_DATE = re.compile(r"\s*(\d{4}-\d\d|\d+([-/.])\d+\2\d+|\d+[ -][A-Za-z]{3,9}[ -]\d+)")
_FEWEST_FALLS = 5
# Of the steps in time, the share that may fall. A few dates are mistyped; a number may be an hour of the day.
_DATES_FALL, _NUMBERS_FALL, _BACKWARDS = 0.02, 0.4, 0.75
_FEWEST_UNITS = 4  # at one time; fewer rows a day may be the shifts of one unit


class _Clock(NamedTuple):
    """A spare column that looks like a time."""

    column: Column
    dated: bool
    named: bool  # its name too says so, and not just "repair_time"
    falling: float  # the share of its steps that go back

    @property
    def is_in_order(self) -> bool:
        if self.dated:
            return self.falling <= _DATES_FALL
        cyclic = _CYCLIC_WORDS.intersection(name_words(self.column.name))
        return self.falling <= (_BACKWARDS if cyclic else _NUMBERS_FALL)


def misreadings(table: Table, log: LogColumns) -> list[str]:
    """Notes. Where the order of the rows gives the next states, an order that is in doubt is refused."""
    notes, clocks = cost_as_reward(log.reward, minimise=log.minimise), [] if log.time else _clocks(table, log)
    if not log.next_state:
        dates = [clock.column for clock in clocks if clock.dated and not log.done]
        if not log.episode and (time := log.time or next(iter(dates), None)):
            _refuse_mixed_units(table, time)
        _refuse_disorder(table, clocks)
    backwards = [
        f'Column "{clock.column.name}" looks like a time that runs backwards, but the rows are taken in '
        f"the order of the table. If the newest come first, name that column with {option('time')}."
        for clock in clocks
        if clock.falling >= _BACKWARDS
    ]
    return notes + backwards[:1]


def _refuse_disorder(table: Table, clocks: list[_Clock]) -> None:
    if any(clock.dated and clock.is_in_order for clock in clocks):
        return  # the rows follow that one, and any other is such as a date that is due
    for clock in clocks:
        if clock.named and not clock.is_in_order:
            raise InputError(
                f'{table.name}: the rows are not in the order of column "{clock.column.name}", and without '
                f"next_state their order says what led to what. Name that column with {option('time')}; "
                "if it is not the time of the step, remove it"
            )


def _refuse_mixed_units(table: Table, time: Column) -> None:
    """Many rows share each time, and a spare column with about that many labels tells them apart."""
    for column in table.spare:
        if _TIME_WORDS.intersection(name_words(column.name)):
            continue
        counts = table.query(
            f"SELECT count(*) AS rows, count(DISTINCT {time.sql}) AS times, "
            f"count(DISTINCT {column.sql}) AS units, "
            f"count(DISTINCT ({time.sql}, {column.sql})) AS pairs FROM {_SAMPLE}"
        )
        rows, times, units, pairs = (int(count[0]) for count in counts.values())
        if pairs == rows and _FEWEST_UNITS * max(times, units) <= rows and times * units <= 3 * rows:
            raise InputError(
                f'{table.name}: each "{time.name}" has a row for several values of "{column.name}", so the '
                f"next row is not what followed. Name that column with {option('episode')}; "
                "if the rows really are one run, remove it"
            )


def _clocks(table: Table, log: LogColumns) -> list[_Clock]:
    if not (spare := table.spare):
        return []
    cells = ", ".join(f"{column.sql}::VARCHAR AS {column.sql}" for column in spare)
    top, clocks = table.query(f"SELECT {cells} FROM filled LIMIT 1"), []
    for column in spare:
        dated, words = any(_DATE.match(str(cell)) for cell in top[column.sql]), name_words(column.name)
        timely = bool(_TIME_WORDS.intersection(words if dated else words[-1:]))
        if dated or timely:
            named = timely and (dated or len(words) == 1)
            clocks.append(_Clock(column, dated, named, _falling(table, log, column, dated)))
    return clocks


def _falling(table: Table, log: LogColumns, column: Column, dated: bool) -> float:
    """Within episodes or, if each has one row, down the table."""
    ways = time_sql(column.sql, dated=dated)
    cells = ", ".join(f"coalesce({sql}, 'nan'::DOUBLE) AS way{at}" for at, sql in enumerate(ways))
    episode = f"hash({log.episode.sql})" if log.episode else "0"
    done = f"coalesce({flag_sql(log.done.sql)}, false)" if log.done else "false"
    sample = table.query(f"SELECT {episode} AS episode, {done} AS done, {cells} FROM {_SAMPLE}")
    episodes, ends = sample.pop("episode"), sample.pop("done")
    order = np.argsort(episodes, kind="stable")
    within = (episodes[order][1:] == episodes[order][:-1]) & ~ends[order][:-1]
    if not (within.any() or log.next_state):
        return 0.0  # no row leads to another

    def share(times: Floats) -> float:
        steps = np.diff(times[order])[within] if within.any() else np.diff(times)
        falls = int((steps < 0).sum())
        return falls / (falls + int((steps > 0).sum())) if falls >= _FEWEST_FALLS else 0.0

    # Of the ways to read a date, only those that fit the most cells count.
    fits = {way: np.isfinite(times).sum() for way, times in sample.items()}
    return min(share(sample[way]) for way in fits if fits[way] == max(fits.values()))
