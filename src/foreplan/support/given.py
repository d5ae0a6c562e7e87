"""A table's columns as the user gave them, to be handed back with more beside them."""

from typing import Any

import numpy as np

from foreplan.support.arrays import Columns, Flags
from foreplan.support.formats import Delimited
from foreplan.support.sources import Source
from foreplan.support.textfiles import unprotect

_NUMBERS = ("BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE")


def given_columns(source: Source, blank: str) -> tuple[Columns, Flags]:
    """The columns, with None for an empty cell, and which rows do not meet the SQL condition `blank`."""
    database, is_text = source.database, isinstance(source, Delimited)
    rows = f"cells WHERE NOT ({blank})" if is_text else "cells"
    kinds = [row[1] for row in database.execute("DESCRIBE cells").fetchall()]
    # Python needs another package for times with a zone.
    cells = [f"c{at}::VARCHAR" if "TIME ZONE" in kind else f"c{at}" for at, kind in enumerate(kinds)]
    *found, empty = zip(
        *database.execute(f"SELECT {', '.join(cells)}, {blank} FROM {rows}").fetchall(), strict=True
    )
    columns: Columns = {}
    for name, kind, column in zip(source.columns, kinds, found, strict=True):
        values: Any = column
        if is_text:  # writing puts the apostrophe back
            name, values = unprotect(name), [cell and unprotect(cell) for cell in column]
        elif source.keeps_types:
            values = [
                source.objects.get(cell, cell or None) if type(cell) is str else cell for cell in column
            ]
        if not name.strip() and not any(values):
            continue
        free, copies = name or "column", 1
        while free in columns:
            copies += 1
            free = f"{name or 'column'}_{copies}"
        plain = kind in _NUMBERS and None not in values
        columns[free] = np.array(values) if plain else np.fromiter(values, object, len(values))
    return columns, np.logical_not(empty)
