"""The one reader of tables: models, logs and policies.

    with open_table(source, expected=[state, reward], encoding=None, sheet=None) as table:
        state = table.require("state", state)          # a Column; `state` is the user's name for it, or None
        cost = table.find("cost", cost)                # None if it is absent and the user did not name it
        (sources, successors), states = table.labels(state, next_state)
        rewards = table.numbers(reward)
        raise InputError(f"{table.name}: ... ({table.place([2, 3])}) ...")    # "lines 4-5"

Rows count from 0 and leave out blank ones. For work in SQL, `query` reads the view `filled`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import duckdb
import numpy as np
from numpy.typing import NDArray

from foreplan.support import cells
from foreplan.support.arrays import Columns, Flags, Floats, Ints
from foreplan.support.errors import InputError
from foreplan.support.formats import open_source
from foreplan.support.given import given_columns
from foreplan.support.header import Column as Column
from foreplan.support.header import Header
from foreplan.support.header import option as option
from foreplan.support.scanning import PIECE_ERRORS, ReadAgain, ReadWhole, Scanner, unreadable
from foreplan.support.sources import Source, scratch_database
from foreplan.support.textfiles import without_points
from foreplan.support.words import shortened

_USUAL_NAMES = ("state", "action", "next_state", "reward", "cost", "probability")


@contextmanager
def open_table(
    source: Any,
    *,
    expected: Iterable[str | None] = (),
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Iterator["Table"]:
    """Open a file (CSV, TSV, gzip, Parquet, xlsx, JSON Lines), a data frame or a dict of columns.

    `expected` lists the column names that the user gave, to tell the header from a title above it.
    """
    names = [*_USUAL_NAMES, *(str(name) for name in expected if name is not None)]
    name = source if isinstance(source, str | Path) else "the table"
    with scratch_database(name) as (database, scratch):
        try:
            opened = open_source(database, source, scratch, expected=names, encoding=encoding, sheet=sheet)
        except duckdb.Error as error:
            raise unreadable(name, error) from None
        try:
            yield Table(opened)
        except duckdb.Error as error:
            if type(error) is not duckdb.Error:  # only a damaged page of Parquet raises the plain one
                raise
            raise unreadable(name, error) from None


class Table(Header, Scanner):
    """An open table. Whatever is wrong with it raises an `InputError` that names the place."""

    def __init__(self, source: Source) -> None:
        Header.__init__(self, source.name, source.columns)
        Scanner.__init__(self, source)
        self._number_sql: dict[Column, str] = {}
        self._loaded = self.is_part = False

    def try_pieces(self, sql: Callable[[int, str], str], *, number: Column, flag: Column | None) -> int:
        """A faster `query_pieces` for a tidy table, which returns 0 if reading or the SQL fails.

        Blank rows stay in, and the two columns may come as DOUBLE and BOOLEAN in place of text.
        """
        types = {flag.sql: "BOOLEAN"} if flag else {}
        if number not in self._number_sql:
            types[number.sql] = "DOUBLE"
        try:
            return self._run_pieces(sql, types)
        except (*PIECE_ERRORS, duckdb.OutOfRangeException):
            return 0

    def comes_in_parts(self, n_rows: int) -> bool:
        return self._source.has_parts and self.rough_length() > 2 * n_rows

    def parts(self, n_rows: int) -> Iterator["Table"]:
        """Tables of about `n_rows`, each good until the next, and beginning with the last row before it.

        Their messages may name the wrong line. `ReadAgain` and `ReadWhole` may be raised.
        """
        part, settled = copy(self), None
        part._loaded = part.is_part = True
        for setting in ("allocator_flush_threshold", "allocator_bulk_deallocation_flush_threshold"):
            self.query(f"SET {setting} = '8MB'")  # or DuckDB keeps the memory of the parts that are done
        try:
            for piece in self._source.parts(n_rows):
                with piece as (database, rows):
                    database.execute("DROP TABLE IF EXISTS loaded")  # replacing it would hold two at once
                    database.execute(f"CREATE TABLE loaded AS FROM {rows} WHERE NOT ({self._blank})")
                yield part
                if settled not in (None, self._number_sql):
                    raise ReadAgain
                settled = dict(self._number_sql)
        except PIECE_ERRORS:
            raise (ReadAgain if self._source.recover() else ReadWhole) from None

    def __len__(self) -> int:
        return int(self.query(f"SELECT count(*) AS n FROM {self._load()}")["n"][0])

    def _load(self) -> str:
        if not self._loaded:
            self.query("CREATE OR REPLACE TABLE loaded AS FROM filled")
            self._loaded = True
        return "loaded"

    def labels(
        self, *columns: Column, within: str | None = None, optional: Column | None = None
    ) -> tuple[list[Ints], list[Any]]:
        """For each column the code of each row, and the labels that the columns share.

        Labels come in order of first appearance, row by row. They are text, except that a frame's
        keep their type. An empty table is refused, and so is an empty cell, except that in the column
        `optional` it has the code -1. `within` names a table made by `query`, with the same raw
        columns, to read instead.
        """
        rows = within or self._load()
        raw: list[Sequence[Any]] = []
        codes, firsts = [], []
        for position, column in enumerate(columns):
            self.query(
                f"CREATE OR REPLACE TABLE seen AS SELECT {column.sql} AS cell, min(rowid) AS first "
                f"FROM {rows} GROUP BY cell"
            )
            distinct_cells, first = zip(*self._distinct(), strict=True)
            joined = self.query(
                f"SELECT {rows}.rowid AS at, seen.rowid AS code FROM {rows} "
                f"JOIN seen ON {column.sql} IS NOT DISTINCT FROM cell"
            )
            codes.append(np.empty(len(joined["at"]), np.int64))
            codes[-1][joined["at"]] = joined["code"] + sum(map(len, raw))
            raw.append(distinct_cells)
            firsts.append(np.array(first) * len(columns) + position)
        if self.is_part and not self._source.labels_alone(raw):
            raise ReadWhole
        found: list[Any] = []
        for column, labels in zip(columns, without_points(self._source.labels(raw)), strict=True):
            if column != optional and "" in labels:
                self.refuse(column, cells.empty_sql(column.sql), "fill it in or remove the row")
            found += labels
        if len(set(map(type, found))) > 1:  # as when one word makes a frame's next states text
            numbers = {str(label): label for label in found if type(label) is int}
            found = [numbers.get(label, label) for label in found]
        in_order = dict.fromkeys(found[at] for at in np.argsort(np.concatenate(firsts)).tolist())
        distinct = [label for label in in_order if label != ""]
        positions = {label: position for position, label in enumerate(distinct)} | {"": -1}
        merged = np.fromiter(map(positions.__getitem__, found), np.int64, len(found))
        return [merged[code] for code in codes], distinct

    def _distinct(self) -> list[tuple[Any, ...]]:
        distinct = self.database.execute("FROM seen").fetchall()
        if not distinct:
            raise InputError(f"{self.name}: there is a header but no rows")
        return distinct

    def flags(self, column: Column, *, within: str | None = None) -> Flags:
        """A column of yes and no, where an empty cell is no. `within` is as in `labels`."""
        flag = cells.flag_sql(column.sql)
        flags = self.query(f"SELECT {flag} AS flag FROM {within or self._load()}")["flag"]
        if np.ma.is_masked(flags):
            self.refuse(column, f"({flag}) IS NULL", "write true or false, 1 or 0, yes or no")
        return np.asarray(flags)

    def numbers(self, column: Column, *, optional: bool = False) -> Floats:
        """A column of finite numbers. Anything else is refused, except that empty is NaN if `optional`."""
        empty = cells.empty_sql(column.sql)
        filled = Column(column.name, f"(CASE WHEN {empty} THEN '0' ELSE {column.sql} END)")
        if optional and ((gaps := self.select(empty)).any() or self.is_part):  # all parts must read alike
            return np.where(gaps, np.nan, self.numbers(filled))
        while True:
            values: Floats = np.ma.filled(self.select(self.number_sql(column)), np.nan)
            if np.isfinite(values).all():
                return values
            self.settle_numbers(column)

    def select(self, sql: str) -> NDArray[Any]:
        """The value of an SQL expression in each row."""
        return self.query(f"SELECT {sql} AS x FROM {self._load()}")["x"]

    def rough_length(self) -> int:
        return self._source.rough_length()

    def as_given(self) -> tuple[Columns, Flags]:
        """All the columns, and which of their rows are not blank. A text file's blank lines are left out."""
        return given_columns(self._source, self._blank)

    def number_sql(self, column: Column) -> str:
        """SQL for a column's numbers. If it gives NULL, NaN or infinity, call `settle_numbers`."""
        if column not in self._number_sql and self._source.doubts_points(column.name):
            self.settle_numbers(column)
        return self._number_sql.get(column, f"try_cast({column.sql} AS DOUBLE)")

    def settle_numbers(self, column: Column) -> None:
        """Work out from all its cells how a column writes numbers, or refuse the first bad cell."""
        point, comma, found = self._survey(column.sql)
        if found["neither"]:
            point, comma, found = self._survey(cells.amount_sql(column.sql))
            sign = cells.currency_sql(column.sql)
            usual = f"(SELECT mode({sign}) FROM filled)"
            if self.query(f"SELECT count(DISTINCT {sign}) AS n FROM filled")["n"][0] > 1:
                self.refuse(column, f"{sign} <> {usual}", "other rows use another currency; convert to one")
        if found["neither"]:
            bad = f"isfinite(coalesce({point}, {comma})) IS NOT true"
            self.refuse(column, bad, "it must be a finite number")
        chosen = comma if found["comma"] > found["point"] else point
        if found["point"] and found["comma"]:
            self.refuse(
                column, f"{chosen} IS NULL", "other rows use another decimal mark; use one throughout"
            )
        if found["either"] and not found["point"] and not found["comma"]:
            if self._source.delimiter != ";" or found["dotted"]:
                advice = "its mark may set off thousands or decimals; write it as in 1234 or 1.2340"
                self.refuse(column, f"{point} <> {comma}", advice)
            chosen = comma
        self._number_sql[column] = chosen

    def _survey(self, cell: str) -> tuple[str, str, dict[str, int]]:
        """SQL for a cell's number under each decimal mark, and how many cells fit which."""
        point, comma = (cells.written_with_sql(cell, mark) for mark in ".,")
        survey = self.query(
            "SELECT count(point) FILTER (comma IS NULL) AS point, "
            "count(comma) FILTER (point IS NULL) AS comma, "
            "count(*) FILTER (abs(point) < abs(comma)) AS dotted, "
            "count(*) FILTER (point <> comma) AS either, "
            "count(*) FILTER (isfinite(coalesce(point, comma)) IS NOT true) AS neither "
            f"FROM (SELECT {point} AS point, {comma} AS comma FROM filled)"
        )
        return point, comma, {kind: int(counts[0]) for kind, counts in survey.items()}

    def refuse_rows(self, column: Column, bad: Flags, advice: str) -> None:
        """Raise for the first of the flagged rows, if there is any."""
        if bad.any():
            self.refuse(column, f"position = {bad.argmax()}", advice)

    def refuse(self, column: Column, condition: str, advice: str) -> NoReturn:
        """Raise for the first row that meets an SQL condition, naming its line, state and action."""
        named = {role: self._roles[role] for role in ("state", "action") if role in self._roles}
        shown = [f"coalesce({part.sql}::VARCHAR, '') AS {role}" for role, part in named.items()]
        shown.append(f"coalesce({column.sql}::VARCHAR, '') AS cell")
        found = self.query(
            f"SELECT position, {', '.join(shown)} FROM (SELECT row_number() OVER () - 1 AS position, * "
            f"FROM filled) WHERE {condition} ORDER BY position LIMIT 1"
        )
        row = {name: shortened(str(values[0]).strip()) for name, values in found.items()}
        about = ", ".join(f'{role} "{row[role]}"' for role in named if row[role])
        empty = "is empty or NaN" if self._source.keeps_types else "is empty"
        content = f'holds "{row["cell"]}"' if row["cell"] else empty
        raise InputError(
            f"{self.name}, {self.place([int(row['position'])])}{f' ({about})' if about else ''}: "
            f'column "{column.name}" {content}; {advice}'
        )

    def place(self, rows: Iterable[int]) -> str:
        """Where rows are, as in "line 4" or "lines 4-5, 9". This reads the file again: use it for errors."""
        wanted = set(map(int, rows))
        places = enumerate(islice(self._source.places(), max(wanted) + 1))
        runs: list[list[int]] = []
        for line in (line for row, line in places if row in wanted):
            if runs and runs[-1][1] == line - 1:
                runs[-1][1] = line
            else:
                runs.append([line, line])
        spans = [str(first) if first == last else f"{first}-{last}" for first, last in runs[:6]]
        return f"{self._source.unit}{'s' * (len(wanted) > 1)} {', '.join(spans + ['...'] * (len(runs) > 6))}"
