"""Data frames and dicts of columns as a `Source`."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.support.errors import InputError
from foreplan.support.sources import Database, Source, register_arrays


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
