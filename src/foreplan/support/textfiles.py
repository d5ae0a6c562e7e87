"""Delimited text: where the header is, which line a row is on, and keeping formulas out of cells."""

import csv
import gzip
import json
import math
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

from foreplan.support.errors import InputError

HEAD_ROWS = 100  # how far down a header may be
PIECE_BYTES = 64 << 20  # at most; no cut depends on the number of cores, so no sum does
_LONGEST_HEADER = 100_000  # characters
_BLOCKS = 256  # to a piece, so that one fits in the cache while it is copied
_END = "\0end"  # fed in after the last line, where only an open quote would swallow it
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_NESTED_OR_QUOTED = re.compile(r'[("\r\n]')
_WHOLE, _POINTED = re.compile(r"(-?\d+)?"), re.compile(r"(-?\d+\.0)?")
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
    joined = ",".join(map(str, label))
    if joined.count(",") < len(label) and not _NESTED_OR_QUOTED.search(joined):
        return joined
    return ",".join(
        '"' + part.replace('"', '""') + '"' if _NEEDS_QUOTES.search(part) else part
        for part in map(label_text, label)
    )


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return "'" + text if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text


def unprotect(text: str) -> str:
    """The inverse of `protect`."""
    return text[1:] if text.startswith("'") and protect(text[1:]) == text else text


def typed_labels(columns: Sequence[Sequence[str | None]]) -> list[list[str]]:
    """The labels in the distinct cells of some columns, without padding and protecting apostrophes."""
    # é can be typed in two ways.
    texts = [[unicodedata.normalize("NFC", cell or "") for cell in cells] for cells in columns]
    # Cells of one width that differ only in where their spaces are, such as boards, are not padded.
    exact_widths = set()
    for column in texts:
        widths = set(map(len, column)) - {0}
        if len(widths) == 1 and len({text.strip() for text in column if text}) < len(set(column) - {""}):
            exact_widths |= widths
    bare = ([text if len(text) in exact_widths else text.strip() for text in column] for column in texts)
    return [[unprotect(text) if "'" in text else text for text in column] for column in bare]


def without_points(columns: list[list[Any]]) -> list[list[Any]]:
    """The labels of columns that share them, where 2.0 is 2 if one column has only such and another 2.

    One gap is enough to make pandas write a column of whole numbers that way.
    """

    def all_match(pattern: re.Pattern[str], labels: list[Any]) -> bool:
        return any(labels) and all(isinstance(label, str) and pattern.fullmatch(label) for label in labels)

    pointed = [all_match(_POINTED, labels) for labels in columns]
    if not (any(pointed) and any(all_match(_WHOLE, labels) for labels in columns)):
        return columns
    return [[label.removesuffix(".0") for label in labels] for labels in columns]


def spaces_may_count(columns: Sequence[Sequence[str | None]]) -> bool:
    """Whether more cells could change what `typed_labels` makes of the spaces around these."""
    padded = [cell for cells in columns for cell in cells if cell and cell != cell.strip()]
    return bool(padded) and any(
        len({len(unicodedata.normalize("NFC", cell)) for cell in cells if cell}) <= 1 for cells in columns
    )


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
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.name}: cannot be read: {error}") from None

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Every record, blank ones too, with the line that it starts on."""
        reader = csv.reader(
            chain(self.lines(), ["\n", _END]), delimiter=self.delimiter, skipinitialspace=True
        )
        line = 1
        try:
            for cells in reader:
                if cells == [_END]:
                    return
                if cells and cells[-1].endswith(_END):
                    raise InputError(f"{self.name}, line {line}: a quote never closes; close or remove it")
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
        head = [text[: _LONGEST_HEADER + 1] for text in islice(self.lines(), HEAD_ROWS)]
        for delimiter in ",;\t|":
            for line, text in enumerate(head, 1):
                cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
                names = [plain_name(cell) for cell in cells if cell.strip()]
                # A header names its columns in words, which tells it from a fuller row of data.
                score = (len(wanted.intersection(names)), sum(name[:1].isalpha() for name in names))
                rival = best.header_line and delimiter == best.delimiter and best_score[1] > 1
                if names and (not best.header or (score[0] > best_score[0] if rival else score > best_score)):
                    best = replace(self, delimiter=delimiter, header=tuple(cells), header_line=line)
                    best_score = score
        if not best.header:
            raise InputError(f"{self.name}: the file is empty; it needs a header and at least one row")
        if len(head[best.header_line - 1]) > _LONGEST_HEADER:
            raise InputError(
                f"{self.name}, line {best.header_line}: a header may have {_LONGEST_HEADER:,} characters; "
                "leave out the columns that are not needed"
            )
        return best

    def check_json_lines(self) -> None:
        """Refuse the first line that is not a JSON object, or a file without any."""
        line = 0
        for line, text in ((line, text) for line, text in enumerate(self.lines(), 1) if text.strip()):
            try:
                problem = "" if isinstance(json.loads(text), dict) else "this is not a JSON object"
            except json.JSONDecodeError as error:
                problem = f"this is not a whole JSON object ({error.msg}: character {error.pos + 1})"
            except (ValueError, RecursionError):
                problem = "this is nested too deeply, or holds too long a number"
            if problem:
                raise InputError(
                    f'{self.name}, line {line}: {problem}; write one {{"state": ...}} on each line'
                )
        if not line:
            raise InputError(f"{self.name}: the file is empty; it needs one JSON object on each line")

    def rough_length(self) -> int:
        """About how many lines there are, going by the first megabyte."""
        with self.path.open("rb") as file:
            head = file.read(1 << 20)
        text = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head) if self.gzipped else head
        return text.count(b"\n") * self.path.stat().st_size // max(len(head), 1)

    def write_tidy(self, path: Path) -> "TextFile":
        """Copy the rows as regular UTF-8 CSV."""
        with path.open("w", encoding="utf-8", newline="") as file:
            file.write("header\r\n")
            csv.writer(file).writerows(cells for _, cells in self.rows())
        return TextFile(path, self.name, header_line=1)

    def pieces(self, folder: Path, n_rows: int | None = None) -> Iterator["TextFile"]:
        """Cut a large file between rows. Each piece but the first begins with the last row before it.

        With `n_rows`, a piece holds about that many at most.
        """
        size, most = self.path.stat().st_size, PIECE_BYTES
        if n_rows:
            head = list(map(len, islice(self.lines(), self.header_line, self.header_line + 10_000)))
            most = min(most, n_rows * sum(head) // max(len(head), 1) + 1)
        if not self.gzipped and size <= most // 8:
            yield self
            return
        # Equal pieces, in fours, let two or four threads finish together.
        n_pieces = 4 * math.ceil(size / (4 * most))
        block_bytes = math.ceil((most / 2 if self.gzipped else size / n_pieces) / _BLOCKS)
        padding = f'{self.delimiter}" \t\r\n\xa0'.encode()
        with (gzip.open if self.gzipped else open)(self.path, "rb") as file:
            # DuckDB takes the first line end that it sees for the file's, even one inside quotes.
            top, shared = file.readline(), b""
            for number in count():
                path = folder / f"piece{number}.csv"
                with path.open("wb") as piece:
                    piece.write(top + shared)
                    quotes = 0
                    for _ in range(_BLOCKS):
                        piece.write(block := file.read(block_bytes))
                        quotes += block.count(b'"') if b'"' in block else 0
                    piece.write(_rest_of_row(file, quotes))
                    while (shared := _rest_of_row(file, 0)) and not shared.strip(padding):
                        piece.write(shared)
                    piece.write(shared)
                yield replace(self, path=path, header_line=1 if number else self.header_line)
                if not shared:
                    return


def _rest_of_row(lines: Iterable[bytes], quotes: int) -> bytes:
    """Read on to the first line end outside quotes, given how many have been passed."""
    taken = []
    for line in lines:
        taken.append(line)
        quotes += line.count(b'"')
        if quotes % 2 == 0:
            break
    return b"".join(taken)
