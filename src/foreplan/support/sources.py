"""Present each kind of file or frame to DuckDB as the view `cells`, with columns c0, c1, ..."""

import csv
import os
import re
import sys
import tempfile
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from foreplan.support.errors import InputError
from foreplan.support.textfiles import (
    HEAD_ROWS,
    TextFile,
    label_text,
    plain_name,
    spaces_may_count,
    typed_labels,
)

Database = duckdb.DuckDBPyConnection
Piece = AbstractContextManager[tuple[Database, str]]  # a connection and a relation
JSON_LINES = (".jsonl", ".ndjson")
PARQUET = (".parquet", ".pq")


def connect(scratch: Path) -> Database:
    """A private database that makes no network call and spills only into `scratch`."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": path_text(scratch / "spill"),
        }
    )
    database.execute("SET enable_progress_bar = false")
    return database


@contextmanager
def scratch_database() -> Iterator[Database]:
    with tempfile.TemporaryDirectory(prefix="foreplan-") as scratch, connect(Path(scratch)) as database:
        yield database


def format_of(path: Path) -> str:
    """The extension that says what a file holds, looking through .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def register_arrays(database: Database, name: str, arrays: Sequence[NDArray[Any]]) -> None:
    """Show arrays of numbers, or of `str` objects, as columns c0, c1, ... of a view."""
    database.register(name, {f"c{position}": array for position, array in enumerate(arrays)})


def blank_sql(width: int) -> str:
    """SQL for whether a row of `cells` holds nothing."""
    # The first test is cheap and rules out nearly every row.
    empty = (f"coalesce(trim(c{position}::VARCHAR, ' \t\xa0'), '') = ''" for position in range(width))
    return f"CASE WHEN c0::VARCHAR BETWEEN '!' AND '~' THEN false ELSE {' AND '.join(empty)} END"


class Source:
    """What a `Table` needs to know about where its cells come from."""

    unit = "row"  # what messages call a row's place
    keeps_types = False  # labels are then not turned into text
    delimiter = ""
    has_parts = False

    def __init__(self, database: Database, name: str) -> None:
        self.database = database
        self.name = name
        self.columns: list[str] = []
        self.objects: dict[str, Any] = {}  # labels that SQL cannot hold, by the text that stands for them

    def labels(self, columns: Sequence[Sequence[Any]]) -> list[list[Any]]:
        """The label for each distinct cell of some columns that share their labels; "" for an empty one."""

        def label(cell: Any) -> Any:
            plain = _plain(self.objects.get(cell, cell) if type(cell) is str else cell)
            return plain if self.keeps_types else unicodedata.normalize("NFC", label_text(plain))

        return [list(map(label, cells)) for cells in columns]

    def places(self) -> Iterator[int]:
        """The line or row number of each row that is not blank."""
        blank = self.database.execute(f"SELECT {blank_sql(len(self.columns))} AS blank FROM cells")
        return iter((np.flatnonzero(np.logical_not(blank.fetchnumpy()["blank"])) + 1).tolist())

    def rough_length(self) -> int:
        """About how many rows there are, without reading them all."""
        return int(self.database.execute("SELECT count(*) FROM cells").fetchall()[0][0])

    def pieces(self, types: Mapping[str, str]) -> Iterator[Piece]:
        """The cells in runs that threads can read at once. Delimited text is parsed as `types` says."""
        yield nullcontext((self.database, "cells"))

    def parts(self, n_rows: int) -> Iterator[Piece]:
        """If it `has_parts`: the cells in runs of about `n_rows`, which overlap as the pieces do."""
        raise NotImplementedError

    def labels_alone(self, columns: Sequence[Sequence[Any]]) -> bool:
        """Whether `labels` gives these cells the same labels whatever other rows hold."""
        return True

    def recover(self) -> bool:
        """After DuckDB failed to read the cells: mend the view and return True, or explain, or give up."""
        return False

    def _show(self, relation: str) -> list[str]:
        names = [row[0] for row in self.database.execute(f"DESCRIBE FROM {relation}").fetchall()]
        aliases = ", ".join(f"c{position}" for position in range(len(names)))
        self.database.execute(f"CREATE OR REPLACE VIEW cells AS FROM {relation} AS source({aliases})")
        return names


def _plain(cell: Any) -> Any:
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, list | tuple | dict):
        return tuple(map(_plain, cell.values() if isinstance(cell, dict) else cell))
    # One gap is enough to make pandas hold a column of integers as floats.
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def path_text(path: Path) -> str:
    """A path for libraries that turn text into UTF-8 bytes, whatever the locale."""
    try:
        return os.fsencode(path.absolute()).decode()
    except UnicodeError:
        raise InputError(f"{path}: this path is not UTF-8 text; rename the file or folder") from None


def bind_path(database: Database, path: Path) -> str:
    """SQL for a path, which DuckDB would otherwise take for a glob or a URL."""
    pattern = re.sub(r"[*?\[]", r"[\g<0>]", path_text(path))
    database.execute("SET VARIABLE path = ?", [pattern])
    return "getvariable('path')"


class Delimited(Source):
    unit = "line"
    has_parts = True

    def __init__(self, database: Database, file: TextFile, scratch: Path) -> None:
        super().__init__(database, file.name)
        self.file, self.columns, self.delimiter = file, list(file.header), file.delimiter
        self._tidy = scratch / "tidy.csv"
        # A quote in a title would make DuckDB and Python count the lines above the header differently.
        above = zip(range(file.header_line - 1), file.lines(), strict=False)
        if file.encoding == "utf-8-sig" and not any('"' in text for _, text in above):
            self._read(file)
        else:
            self.recover()

    def labels(self, columns: Sequence[Sequence[Any]]) -> list[list[Any]]:
        return typed_labels(columns)

    def labels_alone(self, columns: Sequence[Sequence[Any]]) -> bool:
        return not spaces_may_count(columns)

    def rough_length(self) -> int:
        return self._shown.rough_length()

    def places(self) -> Iterator[int]:
        return (line for line, _ in self.file.rows())

    def recover(self) -> bool:
        # DuckDB refuses harmless things (a line of spaces, mixed line ends) along with ragged rows.
        if self._tidy.exists():
            return False
        self._read(self.file.write_tidy(self._tidy))
        return True

    def pieces(self, types: Mapping[str, str]) -> Iterator[Piece]:
        return (self._open_piece(piece, types) for piece in self._shown.pieces(self._tidy.parent))

    def parts(self, n_rows: int) -> Iterator[Piece]:
        return (self._open_piece(piece, {}) for piece in self._shown.pieces(self._tidy.parent, n_rows))

    @contextmanager
    def _open_piece(self, piece: TextFile, types: Mapping[str, str]) -> Iterator[tuple[Database, str]]:
        with self.database.cursor() as cursor:
            yield cursor, self._reader(cursor, piece, types)
        if piece is not self._shown:
            piece.path.unlink()

    def _read(self, file: TextFile) -> None:
        self._shown = file
        self._show(self._reader(self.database, file, {}))

    def _reader(self, database: Database, file: TextFile, types: Mapping[str, str]) -> str:
        names = (f"c{position}" for position in range(len(self.columns)))
        columns = ", ".join(f"{name}: '{types.get(name, 'VARCHAR')}'" for name in names)
        return (
            f"read_csv({bind_path(database, file.path)}, columns={{{columns}}}, auto_detect=false, "
            f"header=false, skip={file.header_line}, delim='{file.delimiter}', quote='\"', escape='\"', "
            f"comment='', buffer_size={8 << 20}, strict_mode=true, hive_partitioning=false, "
            f"compression='{'gzip' if file.gzipped else 'none'}')"
        )


class Sheet(Delimited):
    unit = "row"

    def __init__(
        self,
        database: Database,
        path: Path,
        sheet: str | int | None,
        expected: Sequence[str],
        scratch: Path,
    ) -> None:
        copy = scratch / "sheet.csv"
        with copy.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(_sheet_rows(database, path, sheet, expected))
        super().__init__(database, TextFile(copy, str(path)).with_header(expected), scratch)

    def places(self) -> Iterator[int]:
        rows = {line: row for row, (line, _) in zip(count(1), self.file.records())}
        return (rows[line] for line in super().places())


def _sheet_rows(
    database: Database, path: Path, sheet: str | int | None, expected: Sequence[str]
) -> Iterator[list[str | None]]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path_text(path))
        names = book.sheet_names
        if sheet is None:
            heads = {
                name: database.from_arrow(head).fetchall()
                for name in names
                if (head := book.load_sheet(name, header_row=None, n_rows=HEAD_ROWS, dtypes="string")).width
            }
            # A sheet of notes has no row that names two of the columns.
            wanted = set(map(plain_name, expected))
            filled = [
                name
                for name, rows in heads.items()
                if any(len(wanted & {plain_name(cell or "") for cell in row}) > 1 for row in rows)
            ] or list(heads)
            if len(filled) > 1:
                raise InputError(f"{path}: choose one of the sheets {filled} with --sheet (sheet= in Python)")
            sheet = (filled or names)[0]
        elif str(sheet) not in names:
            raise InputError(f'{path}: there is no sheet "{sheet}"; the sheets are {names}')
        texts = book.load_sheet(str(sheet), header_row=None, skip_rows=0, dtypes="string")
        numbers = book.load_sheet(str(sheet), header_row=None, skip_rows=0, dtypes="float")
    except fastexcel.FastExcelError as error:
        raise InputError(f"{path}: cannot be read as a workbook: {str(error).splitlines()[0]}") from None
    if not texts.width:
        return
    both = [database.from_arrow(part).fetchall() for part in (texts, numbers)]
    for text_row, number_row in zip(*both, strict=True):
        # fastexcel rounds a number to nine decimals when it writes it as text.
        yield [
            repr(number) if number and re.fullmatch(r"-?[\d.]+", text) and float(text) != number else text
            for text, number in zip(text_row, number_row, strict=True)
        ]


class Parquet(Source):
    has_parts = True

    def __init__(self, database: Database, path: Path) -> None:
        super().__init__(database, str(path))
        self.columns = self._show(f"read_parquet({bind_path(database, path)}, hive_partitioning=false)")

    def parts(self, n_rows: int) -> Iterator[Piece]:
        first, length, blank = 0, self.rough_length(), blank_sql(len(self.columns))
        for end in range(n_rows, length + n_rows, n_rows):
            rows = f"(FROM cells LIMIT {end - first} OFFSET {first})"
            yield nullcontext((self.database, rows))
            numbered = f"(SELECT *, row_number() OVER () - 1 AS place FROM {rows})"
            last = self.database.execute(f"SELECT max(place) FROM {numbered} WHERE NOT ({blank})")
            first += last.fetchall()[0][0] or 0


class JsonLines(Source):
    def __init__(self, database: Database, file: TextFile, scratch: Path) -> None:
        super().__init__(database, file.name)
        self.file, self.unit = file, "line"
        copy = scratch / "copy.jsonl"
        with copy.open("w", encoding="utf-8", newline="") as output:
            output.writelines(text.strip() + "\n" for text in file.lines())
        reader = f"read_json({bind_path(database, copy)}, format='newline_delimited', records=true"
        try:
            survey = f"{reader}, sample_size=-1, maximum_depth=1, map_inference_threshold=-1)"
            self.columns = self._show(survey)
        except duckdb.Error:
            self.recover()
            raise
        # As text, so that a label that looks like a date or a number stays as it was written.
        database.execute("SET VARIABLE keys = ?", [dict.fromkeys(self.columns, "VARCHAR")])
        self._show(f"{reader}, columns=getvariable('keys'))")

    def recover(self) -> bool:
        self.file.check_json_lines()
        return False

    def places(self) -> Iterator[int]:
        blank = self.database.execute(f"SELECT {blank_sql(len(self.columns))} FROM cells").fetchall()
        lines = (line for line, text in enumerate(self.file.lines(), 1) if text.strip())
        return (line for line, (skipped,) in zip(lines, blank, strict=True) if not skipped)


class Frame(Source):
    """A pandas or Polars frame, an Arrow table, or a mapping of names to columns."""

    keeps_types = True

    def __init__(self, database: Database, frame: Any) -> None:
        super().__init__(database, "the table")
        pandas = sys.modules.get("pandas")
        if pandas and isinstance(frame, pandas.DataFrame):
            frame = frame.reset_index() if set(frame.index.names) - {None, *frame.columns} else frame
            self.columns = list(map(str, frame.columns))
            columns = [
                self._array(cells.astype(object).where(cells.notna(), None))
                if cells.dtype in (object, "category")
                else cells.array
                for _, cells in frame.items()
            ]
            self._check_shape(columns)
            database.register("frame", pandas.DataFrame(dict(enumerate(columns)), copy=False))
        elif isinstance(frame, Mapping):
            self.columns = list(map(str, frame))
            columns = [self._array(cells) for cells in frame.values()]
            self._check_shape(columns)
            register_arrays(database, "frame", columns)
        elif hasattr(frame, "__arrow_c_stream__"):
            database.from_arrow(frame.__arrow_c_stream__()).create("frame")
        else:
            raise InputError(
                f"a table is a path, a data frame or a dict of columns, and not {type(frame).__name__}"
            )
        names = self._show("frame")
        self.columns = self.columns or names

    def _check_shape(self, columns: Sequence[Any]) -> None:
        if len(set(map(len, columns))) != 1:
            lengths = dict(zip(self.columns, map(len, columns), strict=True))
            raise InputError(f"the table needs columns of one length, and has {lengths}")

    def _array(self, cells: Any) -> NDArray[Any]:
        if isinstance(cells, np.ndarray) and cells.ndim == 1 and cells.dtype.kind in "biuf":
            return np.ascontiguousarray(cells)
        if isinstance(cells, str) or not hasattr(cells, "__len__"):
            raise InputError(f"each column of the table must be a list or an array, and not {cells!r}")
        return np.fromiter(map(self._text, cells), object, len(cells))

    def _text(self, cell: Any) -> str:
        if isinstance(cell, np.generic | np.ndarray):
            cell = cell.tolist()
        if isinstance(cell, str):
            return cell
        if cell is None or cell != cell:
            return ""
        cell = tuple(cell) if isinstance(cell, list) else cell
        self.objects[str(cell)] = cell
        return str(cell)


def open_source(
    database: Database,
    source: Any,
    scratch: Path,
    *,
    expected: Sequence[str],
    encoding: str | None,
    sheet: str | int | None,
) -> Source:
    if not isinstance(source, str) and not hasattr(source, "__fspath__"):
        return Frame(database, source)
    path = Path(source).expanduser()
    if not path.is_file():
        problem = "this is a folder or a stream; name a file" if path.exists() else "no such file"
        raise InputError(f"{path}: {problem}")
    kind = format_of(path)
    if kind in (".xlsx", ".xlsm", ".xls", ".ods"):
        return Sheet(database, path, sheet, expected, scratch)
    if sheet is not None:
        raise InputError(f"{path}: only a workbook has sheets; leave out --sheet (sheet= in Python)")
    if kind in PARQUET:
        return Parquet(database, path)
    file = TextFile(path, str(path))
    if encoding and encoding.lower() not in ("utf-8", "utf8"):
        file = replace(file, encoding=encoding)
    if kind in JSON_LINES:
        return JsonLines(database, file, scratch)
    return Delimited(database, file.with_header(expected), scratch)
