"""Delimited text: where the header is, which line a row is on, and keeping formulas out of cells."""

import csv
import gzip
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from foreplan.support.errors import InputError

_HEAD_ROWS = 100  # how far down a header may be
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|inf)"
_HARMLESS = re.compile(rf"{_NUMBER}(?:,{_NUMBER})*|[+-]+")


def plain_name(name: str) -> str:
    """A column's name without its case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\ufeff]", "", name).casefold()


def label_text(label: object) -> str:
    """How a label is written in a file or in JSON. A tuple's parts are joined by commas, as in CSV."""
    if not isinstance(label, tuple):
        return str(label)
    parts = map(label_text, label)
    return ",".join(
        '"' + part.replace('"', '""') + '"' if "," in part or '"' in part else part for part in parts
    )


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def unprotect(text: str) -> str:
    """The inverse of `protect`."""
    return text[1:] if text.startswith("'") and protect(text[1:]) == text else text


def is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip()


@dataclass(frozen=True)
class TextFile:
    """A delimited file and its layout. `name` is what messages call it."""

    path: Path
    name: str
    encoding: str = "utf-8-sig"
    delimiter: str = ","
    header: tuple[str, ...] = ()
    header_line: int = 0

    @property
    def gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def lines(self) -> Iterator[str]:
        opener = gzip.open if self.gzipped else open
        try:
            with opener(self.path, "rt", encoding=self.encoding, newline="") as file:
                yield from file
        except UnicodeError:
            raise InputError(
                f"{self.name}: this is not {self.encoding.removesuffix('-sig')} text; name its encoding "
                "with --encoding (encoding= in Python), such as cp1252 or utf-16"
            ) from None
        except LookupError:
            raise InputError(f'unknown encoding "{self.encoding}"; try utf-8, cp1252 or utf-16') from None
        except (OSError, EOFError) as error:
            raise InputError(f"{self.name}: cannot be read: {error}") from None

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Every record, blank ones too, with the line that it starts on."""
        reader = csv.reader(self.lines(), delimiter=self.delimiter, skipinitialspace=True)
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.name}, line {line}: {error}; is a quote left open?") from None

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows of data and their lines. A row of the wrong length is refused."""
        width = len(self.header)
        named = max(position for position, name in enumerate(self.header) if name.strip()) + 1
        for line, cells in self.records():
            if line <= self.header_line or is_blank(cells):
                continue
            if len(cells) < named or not is_blank(cells[width:]):
                raise InputError(
                    f"{self.name}, line {line}: this row has {len(cells)} cell{'s' * (len(cells) > 1)} and "
                    f"the header has {named}; complete or remove the row, and put quotes around a cell "
                    f"that holds {self.delimiter!r}"
                )
            yield line, (cells + [""] * width)[:width]

    def with_header(self, expected: Sequence[str]) -> "TextFile":
        """Find the delimiter and the header: the first row with the most expected names, else the fullest."""
        wanted = set(map(plain_name, expected))
        best, best_score = self, (0, 0)
        head = list(islice(self.lines(), _HEAD_ROWS))
        for delimiter in ",;\t|":
            for line, text in enumerate(head, 1):
                cells = next(csv.reader([text[:100_000]], delimiter=delimiter, skipinitialspace=True), [])
                names = [plain_name(cell) for cell in cells if cell.strip()]
                # A header names its columns in words, which tells it from a fuller row of data.
                score = (len(wanted.intersection(names)), sum(name[:1].isalpha() for name in names))
                rival = best.header_line and delimiter == best.delimiter and best_score[1] > 1
                if names and (not best.header or (score[0] > best_score[0] if rival else score > best_score)):
                    best = replace(self, delimiter=delimiter, header=tuple(cells), header_line=line)
                    best_score = score
        if not best.header:
            raise InputError(f"{self.name}: the file is empty; it needs a header and at least one row")
        return best

    def write_tidy(self, path: Path) -> None:
        """Copy the rows as regular UTF-8 CSV, without the header."""
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(cells for _, cells in self.rows())
