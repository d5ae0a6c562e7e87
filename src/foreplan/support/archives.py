"""Arrays and one JSON header in a `.npz` file, with a format version and no pickle."""

import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from foreplan.support.errors import InputError
from foreplan.support.output import atomic_write

# What the zip and NumPy readers raise for bytes that they cannot make sense of, and ours for a wrong header.
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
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
    text = json.dumps({"format": f"foreplan {kind}", "version": version, **header}, default=_plain)
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=np.array(text), **arrays)


def _plain(number: Any) -> Any:
    return number.item() if isinstance(number, np.generic) else float(number)


def archive_kind(path: str | os.PathLike[str]) -> str:
    """What the file says that it holds, or nothing if it is no such archive."""
    try:
        with Path(path).expanduser().open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return str(json.loads(str(arrays["header"]))["format"]).removeprefix("foreplan ")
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
            what = (
                f"a saved {found}, not a saved {kind}" if found else f"not a saved {kind}, or it is damaged"
            )
            raise InputError(f"{path}: this is {what}; give a file that its save method wrote")
        with _damage(path, kind), np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if archive.zip is None or archive.zip.testzip() is not None:
                raise zipfile.BadZipFile
            header, arrays = json.loads(str(archive["header"])), dict(archive)
            newer = header["version"] > version
    if newer:
        raise InputError(
            f"{path}: this {kind} has the newer format version {header['version']}, and this foreplan reads "
            f"up to {version}; upgrade foreplan"
        )
    with _damage(path, kind):
        yield header, arrays


@contextmanager
def _damage(path: str | os.PathLike[str], kind: str) -> Iterator[None]:
    try:
        yield
    except _UNREADABLE:
        raise InputError(f"{path}: this {kind} is damaged; use a copy, or save it again") from None
