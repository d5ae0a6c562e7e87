"""Write a table as an Excel workbook, in which text stays text."""

import math
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from foreplan.support.errors import InputError, Notice
from foreplan.support.textfiles import protect

SHEET_ROWS = 1_048_576  # with the header
_SHEET_COLUMNS = 16_384
_CELL_LENGTH = 32_767  # in UTF-16 units
_LARGEST_WHOLE = 10**15 - 1  # Excel keeps 15 digits
_WAY_OUT = "write .csv or .parquet instead"


class _AllDigits(float):
    """XlsxWriter formats a number with 16 digits, and a float may need 17."""

    def __format__(self, spec: str) -> str:
        return float.__repr__(self).upper()


def cell_text(text: str, name: Path) -> str:
    """What a cell holds for this text. Refuses one that Excel would cut short."""
    # A text cell never runs. But the reader takes the apostrophe off '=1+1, so that needs a second.
    text = protect(text) if text.startswith("'") else text
    if len(text) > _CELL_LENGTH // 2 and len(text.encode("utf-16-le")) > 2 * _CELL_LENGTH:
        raise InputError(
            f'{name}: "{text[:20]}..." is longer than the {_CELL_LENGTH:,} characters of a cell; {_WAY_OUT}'
        )
    return text


def write_workbook(header: Sequence[str], rows: Iterable[Sequence[Any]], draft: Path, name: Path) -> None:
    """Rows that do not fit on a sheet go on in the next. Messages call the file `name`."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if len(header) > _SHEET_COLUMNS:
        raise InputError(f"{name}: a sheet holds at most {_SHEET_COLUMNS:,} columns; {_WAY_OUT}")
    titles = [cell_text(title, name) for title in header]
    options = {"constant_memory": True, "tmpdir": str(draft.parent), "use_zip64": True}
    try:
        with Workbook(str(draft), options) as book:
            sheet, at = _new_sheet(book, titles), 0
            for row in rows:
                at += 1
                if at == SHEET_ROWS:
                    sheet, at = _new_sheet(book, titles), 1
                for column, cell in enumerate(row):
                    _write_cell(sheet, at, column, cell, name)
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError behind it
    if (sheets := len(book.worksheets())) > 1:
        message = f"{name}: a sheet holds {SHEET_ROWS:,} rows, so the table runs over {sheets} sheets."
        warnings.warn(f"{message} To read it back whole, {_WAY_OUT}.", Notice, stacklevel=2)


def _new_sheet(book: Any, titles: Sequence[str]) -> Any:
    sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(titles) - 1, 14)
    for column, title in enumerate(titles):
        sheet.write_string(0, column, title, bold)
    return sheet


def _write_cell(sheet: Any, row: int, column: int, cell: Any, name: Path) -> None:
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, float) and math.isfinite(cell):
        sheet.write_number(row, column, _AllDigits(cell))
    elif isinstance(cell, int) and abs(cell) <= _LARGEST_WHOLE:
        sheet.write_number(row, column, cell)
    elif cell is not None:
        sheet.write_string(row, column, cell_text(str(cell), name))
