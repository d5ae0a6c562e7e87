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

_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, LookupError, TypeError, AttributeError)


def is_archive(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".npz"


def save_archive(
    path: str | os.PathLike[str], kind: str, version: int, header: dict[str, Any], arrays: dict[str, Any]
) -> None:
    """An older file is replaced whole or not at all."""
    if not is_archive(path):
        raise InputError(f"{path}: a {kind} is kept as arrays; end the name in .npz")
    text = json.dumps({"format": f"foreplan {kind}", "version": version, **header})
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, header=np.array(text), **arrays)


def archive_kind(path: str | os.PathLike[str]) -> str:
    """What the file says that it holds, or nothing if it is no such archive."""
    try:
        with Path(path).expanduser().open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return str(json.loads(str(arrays["header"]))["format"]).removeprefix("foreplan ")
    except (*_UNREADABLE, OSError):
        return ""


@contextmanager
def open_archive(path: str | os.PathLike[str], kind: str, version: int) -> Iterator[tuple[Any, Any]]:
    """The header and the arrays. Other and newer files are refused, and an error in the block is damage."""
    if not Path(path).expanduser().is_file():
        raise InputError(f"{path}: no such file")
    if (found := archive_kind(path)) != kind:
        raise InputError(f"{path}: this is {f'a saved {found}, and ' * bool(found)}not a whole saved {kind}")
    try:
        with np.load(Path(path).expanduser(), allow_pickle=False) as arrays:
            header = json.loads(str(arrays["header"]))
            if header["version"] <= version:
                yield header, arrays
                return
    except _UNREADABLE:
        raise InputError(f"{path}: this {kind} is damaged; use a copy, or save it again") from None
    raise InputError(
        f"{path}: this {kind} has the newer format version {header['version']}; upgrade foreplan"
    )
