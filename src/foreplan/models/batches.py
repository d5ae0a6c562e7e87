"""Read one or several tables of a log, and add them to what is known."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from foreplan.core.coding import Coding, Edges, fit_edges
from foreplan.core.steps import header_names
from foreplan.models.grouping import record_table
from foreplan.models.joining import join
from foreplan.models.layout import LogColumns, Options, Shape, find_log_columns, match_bins
from foreplan.models.misreadings import misreadings
from foreplan.models.parts import record_parts
from foreplan.models.record import Ends, Record
from foreplan.models.rows import Cells, Rows, pool, read_cells, record_rows
from foreplan.support.errors import InputError, Notice
from foreplan.support.tables import Table, open_table, option
from foreplan.support.times import settle_times

Batch = tuple[Record, Ends]


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """A log so far: how it is read, and what it showed."""

    options: Options
    shape: Shape
    coding: Coding
    record: Record
    time_formats: list[str] = field(default_factory=list)  # the ways of reading that fit all its times
    notes: list[str] = field(default_factory=list)  # what was assumed in reading it


def read_log(
    source: Any,
    options: Options,
    *,
    bins: Any = None,
    earlier: Log | None = None,
    vet: Callable[[Table, LogColumns], None] | None = None,
) -> Log:
    """`earlier` is left as it is, and decides the bins. `vet` sees the first table, and may raise."""
    expected = expected_names(options)
    shape = earlier.shape if earlier else None
    notes = list(earlier.notes) if earlier else []
    names: list[str] = []
    tables: list[Batch | Cells] = []
    formats = earlier.time_formats if earlier else []
    sources = named_sources(source)
    for name, one in sources:
        with open_table(one, expected=expected, encoding=options.encoding, sheet=options.sheet) as table:
            table.name = name or table.name
            log = find_log_columns(table, options)
            if not tables:
                if vet is not None:
                    vet(table, log)
                columns = tuple(column.name for column in log.state)
                cuts = list(earlier.coding.edges) if earlier else match_bins(bins, log.state)
            if shape is None:
                shape = log.shape
                notes += first_notes(table, log, options) + misreadings(table, log)
            shape.check(log.shape, table.name)
            steps = None if any(cuts) else log.as_steps()
            with_heads = bool(earlier or tables)
            batch = steps and record_table(table, steps, log.episode, with_heads=with_heads)
            # The order in time, and the edges for a count of bins, depend on all the tables at once.
            apart = len(sources) == 1 or not (log.time or any(isinstance(cut, int) for cut in cuts))
            if not batch and apart:
                terminal = options.terminal or ()
                if counted := record_parts(table, log, cuts, terminal, formats, with_heads=with_heads):
                    batch = counted.record, counted.heads
                    cuts, formats = list(counted.edges), counted.time_formats
            tables.append(batch or read_cells(table, log, [cut is not None for cut in cuts]))
            names.append(table.name)
    assert shape is not None
    unread = [cells for cells in tables if isinstance(cells, Cells)]
    coding = earlier.coding if earlier else Coding(columns, tuple(_edges(cuts, unread)))
    pieces: list[Batch | Rows]
    if options.time is None or not unread:
        pieces = [cells.rows(coding, None) if isinstance(cells, Cells) else cells for cells in tables]
    else:
        times, formats = settle_times(options.time, [cells.readings for cells in unread], formats)
        order = np.argsort([column.min() for column in times], kind="stable").tolist()
        names = [names[at] for at in order]
        pieces = [*by_time([unread[at].rows(coding, times[at]) for at in order], options, notes)]
    del tables, unread
    record = earlier.record if earlier else None
    for name, piece in zip(names, pieces, strict=False):
        batch = record_rows(piece, options.terminal or ()) if isinstance(piece, Rows) else piece
        record, told = join(record, *batch, name, options.carry_on) if record else (batch[0], [])
        notes += told
    assert record is not None
    return Log(
        earlier.options if earlier else options, shape, coding, record, formats, [*dict.fromkeys(notes)]
    )


def tell_assumptions(assumptions: Sequence[str], known: Sequence[str] = ()) -> None:
    """Tell those that are new, as from the line that called the caller."""
    for assumption in assumptions:
        if assumption not in known:
            warnings.warn(assumption, Notice, stacklevel=3)


def expected_names(options: Options) -> list[str]:
    usual = header_names(options.named | {"state": None, "next_state": None})
    return [*usual, *options.state, *options.next_state, *filter(None, [options.time])]


def named_sources(source: Any) -> list[tuple[str, Any]]:
    """Each table, and a name for it if it has none of its own."""
    if not isinstance(source, list | tuple | Iterator):
        return [("", source)]
    named, seen = [], set()
    for number, one in enumerate(source, 1):
        if not isinstance(one, str | os.PathLike):
            named.append((f"table {number}", one))
            continue
        if (path := Path(one).expanduser().resolve()) in seen:
            raise InputError(f"{one}: this file is named twice, so its rows would count twice; name it once")
        seen.add(path)
        named.append(("", one))
    if not named:
        raise InputError("the list of logs is empty; name at least one file or table")
    return named


def first_notes(table: Table, log: LogColumns, options: Options) -> list[str]:
    if log.next_state and options.last_row:
        raise InputError(
            f"{table.name}: {option('last_row')} is for logs without next states; "
            f"list the states that end an episode with {option('terminal')}"
        )
    notes = []
    if not log.next_state:
        order = (
            f'by "{log.time.name}"'
            if log.time
            else f"in the order of the table unless {option('time')} is given"
        )
        notes.append(
            f"There is no next_state column: each row leads to the state in its episode's next row, {order}."
            + f" If a column holds the next state, name it with {option('next_state')}." * bool(table.unused)
        )
    if not log.episode and log.next_state:
        notes.append(
            "There is no episode column: an episode starts where a row's state is not the last row's next "
            f"state{', or after a row marked done' * bool(log.done)}."
        )
    elif not log.episode:
        notes.append(
            "There is no episode column: all rows are taken as one run"
            f"{', broken only by done' * bool(log.done)}. If they come from several machines, people or "
            f"games, name their column with {option('episode')}."
        )
    return notes


def _edges(cuts: list[Any], tables: list[Cells]) -> Iterator[Edges | None]:
    for at, cut in enumerate(cuts):
        if isinstance(cut, int):
            yield fit_edges(np.concatenate([cells.parts[at].cells for cells in tables]), cut)
        else:
            yield cut


def by_time(tables: list[Rows], options: Options, notes: list[str]) -> list[Rows]:
    """Tables that cover the same period are one log, unless an episode would be in two places at once."""
    spans = [(rows.times.min(), rows.times.max()) for rows in tables if rows.times is not None]
    if options.carry_on is False or all(one[1] <= other[0] for one, other in pairwise(spans)):
        return tables
    rows = pool(tables)
    if options.carry_on is None:
        owners = np.repeat(np.arange(len(tables)), [len(table.sources) for table in tables])
        keys = [key for key in (rows.times, rows.episodes) if key is not None]
        order = np.lexsort(keys)
        crossing = np.diff(owners[order]) != 0
        same = [np.diff(key[order]) == 0 for key in keys]
        if np.all([crossing, *same], axis=0).any():
            return tables
        if np.all([crossing, *same[1:]], axis=0).any():
            notes.append(
                "The tables overlap in time, and are taken as one log in which an episode may run through "
                f"several of them. If that is wrong, say so with {option('carry_on')}."
            )
    return [rows]
