"""Each kind of file as a `Source`, and the choice among them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import duckdb

from foreplan.support.errors import InputError
from foreplan.support.frames import Frame
from foreplan.support.sources import (
    JSON_LINES,
    PARQUET,
    Database,
    Piece,
    Source,
    bind_path,
    blank_sql,
    format_of,
    path_text,
)
from foreplan.support.textfiles import HEAD_ROWS, TextFile, plain_name, spaces_may_count, typed_labels

_DOTTED = re.compile(r"\s*[+-]?[1-9]\d{0,2}\.\d{3}\s*")


class Delimited(Source):
    unit = "line"
    has_parts = True

    def __init__(self, database: Database, file: TextFile, scratch: Path) -> None:
        super().__init__(database, file.name)
        self.file, self.columns, self.delimiter = file, list(file.header), file.delimiter
        self._check_width(len(self.columns))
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
        import fastexcel

        copy, self._doubted = scratch / "sheet.csv", set[int]()
        try:
            book = fastexcel.read_excel(path_text(path))
            name = _choose_sheet(database, book, path, sheet, expected)
            with copy.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(self._rows(database, book, name))
        except fastexcel.FastExcelError as error:
            raise InputError(f"{path}: cannot be read as a workbook: {str(error).splitlines()[0]}") from None
        super().__init__(database, TextFile(copy, str(path)).with_header(expected), scratch)

    def _rows(self, database: Database, book: Any, name: str) -> Iterator[list[str | None]]:
        def load(kind: str) -> list[tuple[Any, ...]]:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)
            return database.from_arrow(sheet).fetchall() if sheet.width else []

        texts = load("string")
        for text_row, number_row in zip(texts, load("float"), strict=True):
            # fastexcel rounds a number to nine decimals when it writes it as text.
            yield [
                repr(number) if number and re.fullmatch(r"-?[\d.]+", text) and float(text) != number else text
                for text, number in zip(text_row, number_row, strict=True)
            ]
        dotted = [
            (row, at)
            for row, cells in enumerate(texts)
            for at, text in enumerate(cells)
            if text and "." in text and _DOTTED.fullmatch(text)
        ]
        if dotted:
            truths = load("boolean")  # a number has one, and a text has none
            self._doubted = {at for row, at in dotted if truths[row][at] is None}

    def doubts_points(self, column: str) -> bool:
        """A number cell is beyond doubt, but a text cell may come from any country."""
        return any(name.strip() == column for at, name in enumerate(self.columns) if at in self._doubted)

    def places(self) -> Iterator[int]:
        rows = {line: row for row, (line, _) in zip(count(1), self.file.records())}
        return (rows[line] for line in super().places())


def _choose_sheet(
    database: Database, book: Any, path: Path, sheet: str | int | None, expected: Sequence[str]
) -> str:
    names: list[str] = book.sheet_names
    if sheet is not None:
        if str(sheet) not in names:
            raise InputError(f'{path}: there is no sheet "{sheet}"; the sheets are {names}')
        return str(sheet)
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
    ]
    way_out = "" if filled else ", or name the columns, as none has the usual ones"
    if len(filled := filled or list(heads)) > 1:
        raise InputError(
            f"{path}: choose one of the sheets {filled} with --sheet (sheet= in Python){way_out}"
        )
    if not names:
        raise InputError(f"{path}: this workbook has no sheets")
    return (filled or names)[0]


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
