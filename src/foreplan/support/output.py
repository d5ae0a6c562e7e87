"""Write tables and other files whole or not at all."""

import csv
import gzip
import json
import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import duckdb
import numpy as np
from numpy.typing import NDArray

from foreplan.support.arrays import Columns
from foreplan.support.errors import InputError
from foreplan.support.extras import missing_extra
from foreplan.support.sources import JSON_LINES, PARQUET, connect, format_of, path_text, register_arrays
from foreplan.support.textfiles import label_text, protect
from foreplan.support.workbooks import cell_text, write_workbook

if TYPE_CHECKING:
    import pandas as pd

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_PARQUET_TYPES = {float: "DOUBLE", bool: "BOOLEAN", date: "DATE"}
_WORKBOOK = ".xlsx"
_BATCH = 65_536  # rows held as Python objects at a time


def check_output(path: str | os.PathLike[str], *, table: bool = True) -> Path:
    """Refuse, before any long work, a path that could not be written. A table needs a known extension."""
    path = Path(path).expanduser()
    is_text = format_of(path) in (*_DELIMITERS, *JSON_LINES)
    if table and not is_text and path.suffix.lower() not in (*PARQUET, _WORKBOOK):
        raise InputError(
            f"{path}: end the name in .csv, .tsv or .jsonl (.gz may follow), or in .parquet or .xlsx"
        )
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: this is a folder or a device; name a file")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist; create it first")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"{path}: no permission to write there; choose another place")
    return path


def check_page(path: str | os.PathLike[str]) -> Path:
    """Refuse, before any long work, a page that could not be written."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: end the name of a report in .html")
    return check_output(path, table=False)


def check_labels(path: Path | None, *labels: NDArray[Any]) -> None:
    """Refuse, before any long work, a label that is too long for the file's format."""
    if path is not None and path.suffix.lower() == _WORKBOOK:
        for column in labels:
            for label in column.tolist():
                cell_text(label_text(label), path)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a scratch path to write to. It takes the place of `path` only if the block ends normally."""
    target = check_output(path, table=False).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".foreplan-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            yield draft
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except (OSError, duckdb.IOException) as error:
        raise InputError(f"{path}: cannot be written: {_cause(error)}; nothing there was changed") from None


def _cause(error: Exception) -> str:
    """Without the draft's name. DuckDB gives the system's own words after that, at times within JSON."""
    said = getattr(error, "strerror", None) or str(error).splitlines()[0]
    return said.rpartition('": ')[2].partition('"')[0]


def write_table(columns: Columns, path: str | os.PathLike[str]) -> None:
    """Write CSV, TSV, JSON Lines (each also gzipped), Parquet or xlsx, by the extension.

    Floats read back exactly. In CSV and TSV, text that a spreadsheet would run as a formula gets
    an apostrophe in front, which the reader takes off. None is an empty cell.
    """
    path = check_output(path)
    kind = format_of(path)
    with atomic_write(path) as draft:
        if kind in PARQUET:
            _write_parquet(columns, draft)
            return
        if kind == _WORKBOOK:
            write_workbook(list(columns), _rows(columns, as_csv=False), draft, path)
            return
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(draft, "wt", encoding="utf-8", newline="") as file:
            if kind in JSON_LINES:
                _write_json_lines(columns, file)
            else:
                writer = csv.writer(file, delimiter=_DELIMITERS[kind], lineterminator="\n")
                writer.writerow(map(protect, columns))
                writer.writerows(_rows(columns, as_csv=True))


def to_frame(columns: Columns) -> "pd.DataFrame":
    try:
        import pandas as pd
    except ImportError:
        raise missing_extra("frames", "a data frame") from None
    return pd.DataFrame(columns)


def _cell(cell: Any, *, protected: bool) -> Any:
    if cell is None or isinstance(cell, int | float):
        return cell
    return protect(label_text(cell)) if protected else label_text(cell)


def _each_once(column: NDArray[Any], convert: Callable[[Any], Any]) -> NDArray[Any]:
    """A label fills many rows. It is known by its identity, because (1,) equals (True,)."""
    column = column.astype(object, copy=False)
    identities = np.fromiter(map(id, column), np.uintp, len(column))
    _, firsts, places = np.unique(identities, return_index=True, return_inverse=True)
    return np.fromiter(map(convert, column[firsts]), object, len(firsts))[places]


def _spelled(column: NDArray[Any]) -> NDArray[Any]:
    """Floats as text if they repeat, as a model's probabilities do: spelling them is most of the work."""
    if column.dtype != np.float64 or len(np.unique(column[:_BATCH])) > _BATCH / 8:
        return column
    bits, places = np.unique(column.view(np.int64), return_inverse=True)  # which keeps -0.0 apart
    return np.fromiter(map(repr, bits.view(np.float64).tolist()), object, len(bits))[places]


def _cells(column: NDArray[Any], *, as_csv: bool) -> NDArray[Any]:
    if column.dtype.kind not in "biuf":
        return _each_once(column, partial(_cell, protected=as_csv))
    return _spelled(column) if as_csv else column


def _rows(columns: Columns, *, as_csv: bool) -> Iterator[tuple[Any, ...]]:
    cells = [_cells(column, as_csv=as_csv) for column in columns.values()]
    for first in range(0, max(map(len, cells)), _BATCH):
        yield from zip(*(column[first : first + _BATCH].tolist() for column in cells), strict=True)


def _write_json_lines(columns: Columns, file: TextIO) -> None:
    for row in _rows(columns, as_csv=False):
        # JSON has no infinity.
        cells = (str(cell) if isinstance(cell, float) and not math.isfinite(cell) else cell for cell in row)
        file.write(json.dumps(dict(zip(columns, cells, strict=True)), ensure_ascii=False) + "\n")


def _parquet_type(column: NDArray[Any]) -> str:
    """The type for a column of objects: their own if they share one that Parquet has, else text."""
    cells = [cell for cell in column.tolist() if cell is not None]
    kinds = set(map(type, cells))
    if kinds == {int}:
        return "BIGINT" if max(map(abs, cells)) < 2**63 else "VARCHAR"
    if kinds == {datetime}:
        return "VARCHAR" if any(cell.tzinfo for cell in cells) else "TIMESTAMP"
    return _PARQUET_TYPES.get(kinds.pop(), "VARCHAR") if len(kinds) == 1 else "VARCHAR"


def _write_parquet(columns: Columns, path: Path) -> None:
    arrays, selected = [], []
    for position, (name, column) in enumerate(columns.items()):
        cell = f"c{position}"
        if column.dtype.kind not in "biuf":
            texts = _each_once(column, lambda cell: "" if cell is None else label_text(cell))
            column, kind = texts, _parquet_type(column)
            cell = f"nullif({cell}::VARCHAR, '')::{kind}"
        arrays.append(np.ascontiguousarray(column))
        selected.append(f'{cell} AS "{name.replace(chr(34), chr(34) * 2)}"')
    with connect(path.parent) as database:
        register_arrays(database, "result", arrays)
        database.sql(f"SELECT {', '.join(selected)} FROM result").write_parquet(path_text(path))
