"""Read a column of times: numbers, or dates as people type them."""

from typing import Any

import numpy as np

from foreplan.support.arrays import Floats
from foreplan.support.cells import some_number_sql, tidied_sql
from foreplan.support.errors import InputError
from foreplan.support.tables import Column, Table

NUMBERS, DAY_FIRST, MONTH_FIRST = "numbers", "dates with the day first", "dates with the month first"
Readings = dict[str, Floats]  # the times under each way of reading that fits every cell

_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p", "%I %p")
# %Y would take 24 for the year 24, so %y comes first.
_WORDED = (
    *(f"%d{gap}{month}{gap}{year}" for year in ("%y", "%Y") for gap in " -" for month in ("%b", "%B")),
    *("%b %d %Y", "%B %d %Y"),
)
_DAY_FIRST = tuple(f"%d{gap}%m{gap}{year}" for year in ("%y", "%Y") for gap in "/-.")
_MONTH_FIRST = tuple(f"%m{gap}%d{gap}{year}" for year in ("%y", "%Y") for gap in "/-")


def read_times(table: Table, column: Column) -> Readings:
    """Numbers as they are, and dates as seconds. A cell that is neither is refused."""
    first = table.query(f"SELECT {some_number_sql(column.sql)} IS NOT NULL AS yes FROM filled LIMIT 1")["yes"]
    if first.all():
        return {NUMBERS: table.numbers(column)}
    table.query("SET TimeZone = 'UTC'")
    cells = {DAY_FIRST: _seconds(column.sql, _DAY_FIRST), MONTH_FIRST: _seconds(column.sql, _MONTH_FIRST)}
    found: dict[str, Any] = {way: table.select(sql) for way, sql in cells.items()}
    readings = {way: np.asarray(times) for way, times in found.items() if not np.ma.is_masked(times)}
    if readings:
        return readings
    neither = " AND ".join(f"{sql} IS NULL" for sql in cells.values())
    if (np.ma.getmaskarray(found[DAY_FIRST]) & np.ma.getmaskarray(found[MONTH_FIRST])).any():
        table.refuse(column, neither, "write all times as numbers, or all as dates such as 2024-03-31 14:05")
    usual = max(found, key=lambda way: np.ma.count(found[way]))
    table.refuse(column, f"{cells[usual]} IS NULL", f"other rows hold {usual}; use one order throughout")


def settle_times(name: str, tables: list[Readings], earlier: list[str]) -> tuple[list[Floats], list[str]]:
    """The times of each table, and the ways of reading that are still possible after them."""
    ways = [way for way in earlier or tables[0] if all(way in readings for readings in tables)]
    if not ways:
        held = sorted({" or ".join(ways) for ways in (earlier, *tables) if ways})
        raise InputError(f'column "{name}" holds {", and elsewhere ".join(held)}; write all times one way')
    if any(not np.array_equal(readings[ways[0]], readings[ways[-1]]) for readings in tables):
        raise InputError(
            f'column "{name}": the dates could have the day first or the month first, as no day is over 12. '
            "Write them with the year first, as in 2024-03-31"
        )
    return [readings[ways[0]] for readings in tables], ways


def time_sql(cell: str, *, dated: bool) -> list[str]:
    """SQL for each way to read a cell as a date, or else as a number. It gives NULL where that fails."""
    if dated:
        return [_seconds(cell, dates) for dates in (_DAY_FIRST, _MONTH_FIRST)]
    return [f"try_cast({cell}::VARCHAR AS DOUBLE)"]


def _seconds(cell: str, dates: tuple[str, ...]) -> str:
    formats = [f"{date} {clock}".strip() for date in (*dates, *_WORDED, "") for clock in ("", *_CLOCKS)]
    formats.remove("")
    raw, text = f"{cell}::VARCHAR", tidied_sql(cell)
    # A cast would also read 01-02-03 as the year 1.
    year_first = rf"regexp_matches({raw}, '^\s*\d{{4}}\D')"
    iso = rf"regexp_replace(regexp_replace({text}, '^(\d+)\.(\d+)\.', '\1-\2-'), '^\d+-\d+$', '\0-01')"
    stamp = f"coalesce(try_cast({raw} AS TIMESTAMPTZ), try_cast({iso} AS TIMESTAMPTZ))"
    typed = f"try_strptime(replace({text}, ', ', ' '), {formats})"
    unclear = rf"regexp_matches({raw}, '^\s*\d\d-\d\d-\d\d\b')"  # the year may be at either end
    return f"(CASE WHEN {year_first} THEN epoch({stamp}) WHEN NOT {unclear} THEN epoch({typed}) END)"
