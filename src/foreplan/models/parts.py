"""Count a long table a part at a time, as if each part were a batch that carries on from the last."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from foreplan.core.coding import Coding, Edges, fit_edges
from foreplan.models.joining import join
from foreplan.models.layout import LogColumns
from foreplan.models.record import EARLY_NAMES, Ends, Record, stack, take
from foreplan.models.rows import Rows, read_cells, record_rows
from foreplan.support.arrays import Flags, Floats
from foreplan.support.errors import InputError
from foreplan.support.scanning import ReadAgain, ReadWhole
from foreplan.support.tables import Table
from foreplan.support.times import settle_times

PART_ROWS = 400_000


@dataclass(frozen=True, eq=False)
class Counted:
    record: Record
    heads: Ends  # empty unless they were asked for
    edges: tuple[Edges | None, ...]
    time_formats: list[str]


def record_parts(
    table: Table,
    log: LogColumns,
    cuts: Sequence[int | Edges | None],
    terminal: Sequence[Any],
    formats: list[str],
    *,
    with_heads: bool,
) -> Counted | None:
    """What `record_rows` gives for the whole table, without holding all its rows.

    It is None if the table must be read whole: it is short, an episode goes back in time from one part
    to a later one, or something is wrong that only the whole table can place or settle.
    """
    while table.comes_in_parts(PART_ROWS):
        try:
            edges = tuple(
                fit_edges(_values(table, log, at), cut) if isinstance(cut, int) else cut
                for at, cut in enumerate(cuts)
            )
            ways = list(formats)
            parts = _without_overlap(_read(table, log, edges, ways))
            return Counted(*_count(parts, terminal, with_heads=with_heads), edges, ways)
        except ReadAgain:
            continue
        except (ReadWhole, InputError):
            break
    return None


def _values(table: Table, log: LogColumns, at: int) -> Floats:
    """All the numbers in one of the state's columns, and in that of the next state."""
    columns = [log.state[at], *log.next_state[at : at + 1]]
    return np.concatenate(
        [
            part.numbers(column, optional=column in log.next_state)[bool(number) :]
            for number, part in enumerate(table.parts(PART_ROWS))
            for column in columns
        ]
    )


def _read(table: Table, log: LogColumns, edges: tuple[Edges | None, ...], ways: list[str]) -> Iterator[Rows]:
    """The rows of each part. `ways` is narrowed to the ways of reading that fit all the times."""
    coding = Coding(tuple(column.name for column in log.state), edges)
    for part in table.parts(PART_ROWS):
        cells, times = read_cells(part, log, [cut is not None for cut in edges]), None
        if log.time:
            (times,), ways[:] = settle_times(log.time.name, [cells.readings], ways)
        yield cells.rows(coding, times)


def _without_overlap(parts: Iterator[Rows]) -> Iterator[Rows]:
    """Give the row that two parts share to the second, but leave a final state with the step before it."""
    rows, first = next(parts), 0
    for following in parts:
        acts = rows.choices[-1] >= 0
        yield rows.take(slice(first, -1 if acts else None))
        rows, first = following, 0 if acts else 1
    yield rows.take(slice(first, None))


def _count(parts: Iterator[Rows], terminal: Sequence[Any], *, with_heads: bool) -> tuple[Record, Ends]:
    record, all_heads, seen = None, [], _Seen()
    early: dict[str, None] = {}
    for rows in parts:
        if not (rows.choices >= 0).any():
            raise ReadWhole
        part, heads = record_rows(rows, terminal, among=record.length if record else 0)
        fresh, is_latest = seen.add(rows, heads)
        early |= dict.fromkeys(part.early if len(early) < EARLY_NAMES else [])
        if record is None:
            record = part
        else:
            # Without names, it is for the states to show whether the rows follow on.
            carry_on = None if rows.episodes is None else True
            record, _ = join(record, part, heads, "", carry_on, is_latest=is_latest)
        heads = take(heads, fresh & with_heads)
        all_heads.append(
            heads._replace(
                groups=np.minimum(heads.groups, 0),  # joining asks only whether a first row has an action
                states=record.states.find_all(part.states)[heads.states],
                positions=heads.positions + record.length - part.length,
            )
        )
    assert record is not None
    return replace(record, early=list(early)[:EARLY_NAMES]), reduce(stack, all_heads)


class _Seen:
    """The episodes of the parts so far, and how far in time each has come."""

    def __init__(self) -> None:
        self._names: list[tuple[Any, Floats]] = []
        self._latest = -np.inf

    def add(self, rows: Rows, heads: Ends) -> tuple[Flags, bool]:
        """Which heads have new names, and whether the part holds the latest step so far."""
        times = np.zeros(len(rows.sources)) if rows.times is None else rows.times
        reached = np.full(len(rows.names), -np.inf)
        np.maximum.at(reached, np.zeros(len(times), int) if rows.episodes is None else rows.episodes, times)
        hashes = np.fromiter(map(hash, heads.names), np.int64, len(heads.names))
        order = np.argsort(hashes)
        hashes, fresh = hashes[order], np.ones(len(hashes), np.bool_)
        for names, until in self._names:
            places = np.minimum(np.searchsorted(hashes, names), len(hashes) - 1)
            again = hashes[places] == names
            back = order[places[again]]
            # A final state would be cut off from its step, if that is marked done.
            if (heads.times[back] < until[again]).any() or (heads.groups[back] < 0).any():
                raise ReadWhole
            fresh[back] = False
        self._names.append((hashes, reached[reached > -np.inf][order]))
        before, latest = self._latest, times[rows.choices >= 0].max()
        self._latest = max(before, latest)
        return fresh, bool(latest >= before)
