"""A private DuckDB database, to which a `Source` shows a table as the view `cells`: c0, c1, ..."""

import errno
import os
import re
import tempfile
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from foreplan.support.errors import InputError
from foreplan.support.textfiles import label_text

Database = duckdb.DuckDBPyConnection
Piece = AbstractContextManager[tuple[Database, str]]  # a connection and a relation
JSON_LINES = (".jsonl", ".ndjson")
PARQUET = (".parquet", ".pq")
MOST_COLUMNS = 16_384  # as in a spreadsheet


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
def scratch_database(name: object) -> Iterator[tuple[Database, Path]]:
    """A database and its temporary folder, for reading what messages call `name`."""
    try:
        with tempfile.TemporaryDirectory(prefix="foreplan-") as scratch, connect(Path(scratch)) as database:
            yield database, Path(scratch)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise InputError(
            f"{name}: reading it needs room in {tempfile.gettempdir()} ({error.strerror}); "
            "free some, or name another folder in TMPDIR"
        ) from None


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

    def doubts_points(self, column: str) -> bool:
        """Whether 1.234 in the column of this name may well be a thousand and more."""
        return self.delimiter == ";"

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

    def _check_width(self, count: int) -> None:
        if count > MOST_COLUMNS:
            raise InputError(
                f"{self.name}: there are {count:,} columns, and a table may have {MOST_COLUMNS:,}; "
                "leave out those that are not needed"
            )

    def _show(self, relation: str) -> list[str]:
        names = [row[0] for row in self.database.execute(f"DESCRIBE FROM {relation}").fetchall()]
        self._check_width(len(names))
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
