"""Read a log whose states are measurements, which hardly ever repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foreplan.core.coding import column_names
from foreplan.core.labels import Labels, label_text, quoted
from foreplan.core.measures import Measures
from foreplan.core.transitions import Transitions
from foreplan.models.batches import by_time, expected_names, first_notes, named_sources, tell_assumptions
from foreplan.models.layout import LogColumns, Options, Shape, find_log_columns
from foreplan.models.measured_episodes import join_measured, link_measured
from foreplan.models.misreadings import misreadings
from foreplan.models.rows import Cells, Rows, read_cells
from foreplan.support.arrays import Floats
from foreplan.support.cells import some_number_sql
from foreplan.support.errors import InputError
from foreplan.support.tables import Column, Table, open_table, option
from foreplan.support.textfiles import plain_name
from foreplan.support.times import settle_times

MOST_LABELS = 64  # in one column of the state
_GLANCE = 5_000  # first rows that are looked at to tell what a column holds
_FEWEST_VALUES = 50  # that a column must show before it is taken for a measurement
_MOST_UNIQUE = 10_000  # rows of a log of labels in which no state comes twice
_MOST_AMOUNTS = 30  # fractional actions; more are a continuous one


@dataclass(frozen=True, eq=False, repr=False)
class MeasuredLog:
    """A log so far: how it is read, and its rows, whose states are positions in `points`."""

    options: Options
    shape: Shape
    measures: Measures
    points: Floats
    rows: Rows
    time_formats: list[str]
    notes: list[str]

    def transitions(self) -> tuple[Transitions, list[str]]:
        """The steps, and all that was assumed."""
        steps, notes = link_measured(self.rows, self.points, self.measures.names, self.shape, self.options)
        return steps, [*self.notes, *notes]


def read_transitions(
    source: Any,
    *,
    state: str | Sequence[str] | None = None,
    action: str | None = None,
    reward: str | None = None,
    next_state: str | Sequence[str] | None = None,
    episode: str | None = None,
    done: str | None = None,
    cost: str | None = None,
    time: str | None = None,
    last_row: str | None = None,
    carry_on: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Transitions:
    """The steps of a log, with the options of `learn`. What had to be assumed is told as a `Notice`.

    A last row that was cut short before its next state is left out. Continuous actions are refused.
    """
    named = {"action": action, "episode": episode, "reward": reward, "cost": cost, "done": done}
    columns = column_names(state), column_names(next_state), time
    options = Options(named, *columns, None, last_row, carry_on, encoding, sheet)
    steps, notes = read_measured(source, options).transitions()
    tell_assumptions(notes)
    return steps


class MeasurementsFound(Exception):
    """The log is not one to count."""


def expect_labels(table: Table, log: LogColumns, *, alone: bool) -> None:
    """Raise if the states are measurements or, in a table that is the whole log, never repeat."""
    if any(_holds_fractions(table, column) for column in log.state):
        rows, states = _count_states(table, log)
        if 3 * states > rows:
            raise MeasurementsFound
    if alone and table.rough_length() > _MOST_UNIQUE and len(set(_count_states(table, log, _GLANCE))) == 1:
        rows, states = _count_states(table, log)
        if states == rows > _MOST_UNIQUE:
            raise InputError(
                f"{table.name}: each of the {rows:,} rows has a state of its own in "
                f"{', '.join(quoted(column.name) for column in log.state)}, so counts show nothing. "
                f"Leave ids and times out with {option('state')}; for amounts, give {option('bins')} or "
                f"{option('continuous')}; or count it anyway with --no-continuous (continuous=False)"
            )


def _count_states(table: Table, log: LogColumns, first: int | None = None) -> tuple[int, int]:
    """The rows, or the `first` so many, and their distinct states."""
    cells, limit = ", ".join(column.sql for column in log.state), f"LIMIT {first}" if first else ""
    found = table.query(
        f"SELECT count(*) AS n, count(DISTINCT hash({cells})) AS m FROM (FROM filled {limit})"
    )
    return int(found["n"][0]), int(found["m"][0])


def _holds_fractions(table: Table, column: Column) -> bool:
    """Whether it holds many different numbers, not all of them whole."""
    survey = table.query(
        "SELECT count(DISTINCT number) AS n, count(DISTINCT trim(cell::VARCHAR)) FILTER (number IS NOT NULL) "
        "AS spellings, count(number) > 0.9 * count(*) AND count(*) FILTER (number % 1 <> 0) > 0 AS fractions "
        f"FROM (SELECT cell, {some_number_sql('cell')} AS number "
        f"FROM (SELECT {column.sql} AS cell FROM filled LIMIT {_GLANCE}))"
    )
    # Labels such as 1.1 and 1.10 spell one number in two ways.
    return bool(
        survey["fractions"][0] and max(_FEWEST_VALUES, 0.99 * survey["spellings"][0]) <= survey["n"][0]
    )


def read_measured(
    source: Any,
    options: Options,
    *,
    numbers: Sequence[str] | None = None,
    earlier: MeasuredLog | None = None,
    paid: bool = True,
) -> MeasuredLog:
    """`numbers` names the state's measurements; else they are its numeric columns. Others hold labels.

    Unless `paid`, the log needs no rewards. `earlier` is left as it is.
    """
    from foreplan.adapters.minari_log import as_log, measured_columns

    source = as_log(source)
    options = replace(options, state=options.state or measured_columns(source))
    if options.terminal is not None:
        raise InputError(
            f"{option('terminal')} lists labels, and these states are measurements; "
            f"mark the endings with {option('done')}"
        )
    shape, measures = (earlier.shape, earlier.measures) if earlier else (None, None)
    notes, tables = list(earlier.notes) if earlier else [], []
    for name, one in named_sources(source):
        expected = expected_names(options)
        with open_table(one, expected=expected, encoding=options.encoding, sheet=options.sheet) as table:
            table.name = name or table.name
            log = find_log_columns(table, options, paid=paid)
            if shape is None or measures is None:
                shape, measures = log.shape, _kinds(table, log, numbers)
                notes += first_notes(table, log, options) + misreadings(table, log)
            shape.check(log.shape, table.name)
            tables.append(read_cells(table, log, [own is None for own in measures.labels]))
            _refuse_amounts(table, log.action, tables[-1].actions)
            measures = _with_labels(measures, tables[-1], table.name)
    assert shape is not None and measures is not None
    formats = earlier.time_formats if earlier else []
    times: Sequence[Floats | None] = [None] * len(tables)
    if options.time is not None:
        times, formats = settle_times(options.time, [cells.readings for cells in tables], formats)
    blocks = [_widened(earlier, measures)] if earlier else []
    pieces = []
    for cells, when in zip(tables, times, strict=True):
        first = sum(map(len, blocks))
        blocks.append(measures.vectors(cells.parts))
        pieces.append(_rows(cells, blocks[-1], first, when))
    points = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
    if np.nanmax(np.abs(points)) >= 1e140:
        raise InputError("a measurement in the log is too large; use another unit")
    if options.time is not None:
        pieces = by_time(sorted(pieces, key=lambda rows: np.min(rows.times)), options, notes)  # type: ignore[arg-type]
    rows, *later = [earlier.rows, *pieces] if earlier else pieces
    for piece in later:
        rows = join_measured(rows, piece, points, options.carry_on, notes)
    kept = earlier.options if earlier else options
    return MeasuredLog(kept, shape, measures, points, rows, formats, [*dict.fromkeys(notes)])


def _rows(cells: Cells, points: Floats, first: int, times: Floats | None) -> Rows:
    sources, after = first + np.arange(len(points)), None
    if len(points) > len(cells.choices):
        missing = np.isnan(points[1::2]).any(axis=1)
        sources, after = sources[::2], sources[1::2] - missing
    episodes = np.zeros(len(sources), np.int64) if cells.episodes is None else cells.episodes
    labels = Labels(range(0), "state"), cells.actions, cells.names
    return Rows(*labels, sources, cells.choices, after, cells.rewards, cells.done, episodes, times)


def _kinds(table: Table, log: LogColumns, numbers: Sequence[str] | None) -> Measures:
    """With no labels yet. A mostly numeric column counts as numeric, so that a typo in it is refused."""
    names = tuple(column.name for column in log.state)
    if numbers is not None:
        if strays := [name for name in numbers if plain_name(name) not in map(plain_name, names)]:
            raise InputError(
                f'--measured (continuous= in Python) names "{strays[0]}", but the state is in {list(names)}; '
                f"add it with {option('state')}"
            )
        numeric = [plain_name(name) in map(plain_name, numbers) for name in names]
    else:
        cells = (column.sql for column in log.state)
        tests = (f"2 * count({some_number_sql(cell)}) >= count({cell}) AS {cell}" for cell in cells)
        found = table.query(f"SELECT {', '.join(tests)} FROM (FROM filled LIMIT {_GLANCE})")
        numeric = [bool(answer[0]) for answer in found.values()]
    if not any(numeric):
        raise InputError(f"{table.name}: no column of the state {list(names)} holds numbers to measure by")
    return Measures(names, tuple(None if is_number else () for is_number in numeric))


def _with_labels(measures: Measures, cells: Cells, name: str) -> Measures:
    labels = tuple(
        None if own is None else tuple(dict.fromkeys([*own, *map(label_text, part.labels or ())]))
        for own, part in zip(measures.labels, cells.parts, strict=True)
    )
    for column, own in zip(measures.columns, labels, strict=True):
        if own and len(own) > MOST_LABELS:
            raise InputError(
                f'{name}: column "{column}" has {len(own):,} labels, and beside measurements there may be '
                f"{MOST_LABELS}; group them, or leave the column out of the state"
            )
    return replace(measures, labels=labels)


def _widened(earlier: MeasuredLog, measures: Measures) -> Floats:
    """The earlier points, with a 0 for each label that is new."""
    points = np.zeros((len(earlier.points), len(measures.names)))
    points[:, [measures.names.index(name) for name in earlier.measures.names]] = earlier.points
    return points


def _refuse_amounts(table: Table, column: Column, actions: Labels) -> None:
    if len(actions) <= _MOST_AMOUNTS:
        return
    try:
        amounts = np.array([label_text(action).replace(",", ".") for action in actions], float)
    except ValueError:
        return
    if (amounts % 1 != 0).any() or len(actions) > max(len(table) / 10, 200):
        raise InputError(
            f'{table.name}: column "{column.name}" holds {len(actions):,} different amounts, such as '
            f"{quoted(actions[0])}, and continuous actions are not supported. Discretise them: round each to "
            f"the nearest of a few levels from {amounts.min():.4g} to {amounts.max():.4g}, or use pandas.cut"
        )
