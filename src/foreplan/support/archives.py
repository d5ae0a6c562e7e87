"""Arrays and one JSON header in a `.npz` file, with a format version and no pickle."""

import io
import json
import lzma
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.support.errors import InputError
from foreplan.support.output import atomic_write
from foreplan.support.stored import MALFORMED, checksum

# What the zip and NumPy readers also raise for bytes that they cannot make sense of.
_UNREADABLE = (
    *MALFORMED,
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, tokenize.TokenError),
    *(EOFError, OSError, RuntimeError, SyntaxError),
)


def is_archive(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".npz"


def save_archive(
    path: str | os.PathLike[str],
    kind: str,
    version: int,
    header: dict[str, Any],
    arrays: dict[str, Any],
    *,
    any_name: bool = False,
) -> None:
    """An older file is replaced whole or not at all. `any_name` is for kinds never mistaken for a table."""
    if not (any_name or is_archive(path)):
        raise InputError(f"{path}: a {kind} is kept as arrays; end the name in .npz")
    sums = {name: checksum(np.asarray(array)) for name, array in arrays.items()}
    header = {"format": f"foreplan {kind}", "version": version, **header, "checksums": sums}
    text = json.dumps(header, default=_plain)
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=np.array(text), **arrays)


def _plain(number: Any) -> Any:
    return number.item() if isinstance(number, np.generic) else float(number)


def archive_kind(path: str | os.PathLike[str]) -> str:
    """What the file says that it holds, or nothing if it is no such archive."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            return str(json.loads(str(_array(archive, "header.npy")))["format"]).removeprefix("foreplan ")
    except _UNREADABLE:
        return ""


@contextmanager
def open_archive(path: str | os.PathLike[str], kind: str, version: int) -> Iterator[tuple[Any, Any]]:
    """The header and the arrays. Other and newer files are refused, and an error in the block is damage."""
    try:
        file = Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    with file:
        if (found := archive_kind(path)) != kind:
            what = f"a saved {found}, not a saved {kind}"
            what = what if found else f"not a saved {kind}, or it is damaged"
            raise InputError(f"{path}: this is {what}; give a file that its save method wrote")
        with _damage(path, kind), zipfile.ZipFile(file) as archive:
            arrays = {name.removesuffix(".npy"): _array(archive, name) for name in archive.namelist()}
            header = json.loads(str(arrays.pop("header")))
            newer = header["version"] > version
            sums = {} if newer else header.get("checksums", {})
            changed = [name for name in sums if name not in arrays or checksum(arrays[name]) != sums[name]]
    if changed:  # kernels trust the positions that they are given
        raise InputError(f"{path}: this {kind} is damaged at {changed[0]!r}; use a copy, or save it again")
    if newer:
        raise InputError(
            f"{path}: this {kind} has the newer format version {header['version']}, and this foreplan reads "
            f"up to {version}; upgrade foreplan"
        )
    with _damage(path, kind):
        yield header, arrays


def _array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """Zip checks an entry only at its end, so it is read whole before its own header is believed."""
    entry = io.BytesIO(content := archive.read(name))
    short = np.lib.format.read_magic(entry) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if short else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(entry)
    if math.prod(shape) * max(dtype.itemsize, 1) != len(content) - entry.tell():
        raise ValueError("the shape does not fit the contents")
    entry.seek(0)
    return np.lib.format.read_array(entry, allow_pickle=False)


@contextmanager
def _damage(path: str | os.PathLike[str], kind: str) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE:
        raise InputError(f"{path}: this {kind} is damaged; use a copy, or save it again") from None
