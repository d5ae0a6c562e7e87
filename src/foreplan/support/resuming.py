"""Keep the result of each job in a folder as it arrives, so that a run can be resumed or extended."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any, Generic, TypeVar

import numpy as np

from foreplan.support.errors import InputError, WorkerError
from foreplan.support.output import atomic_write
from foreplan.support.stored import MALFORMED, checksum_of_fields
from foreplan.support.workers import Pulse, spread

Item = TypeVar("Item")
Result = TypeVar("Result")

_VERSION = 1
_MANIFEST = "run.json"
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_DEEPEST = 6


class Store(Generic[Result]):
    """A folder with a JSON file for each key. It belongs to the one run that `identity` describes.

    A folder of another run, or with other files, is refused. Nothing is claimed until the first result.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        identity: Mapping[str, Any],
        *,
        encode: Callable[[Result], dict[str, Any]],
        decode: Callable[[dict[str, Any]], Result],
    ) -> None:
        self.folder, self._encode, self._decode = Path(folder).expanduser(), encode, decode
        self._identity = {"format": _VERSION} | {name: describe(value) for name, value in identity.items()}
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._is_claimed()
        except OSError as error:
            raise InputError(f"{folder}: cannot be used as a folder for results: {error}") from None
        if not os.access(self.folder, os.W_OK):
            raise InputError(f"{folder}: no permission to write there; choose another place")

    def get(self, key: str) -> Result | None:
        path = self.folder / f"{key}.json"
        return _read(path, lambda fields: self._decode(_verified(fields))) if path.exists() else None

    def put(self, key: str, result: Result, beside: Mapping[str, bytes]) -> None:
        """`beside` holds more files, by their suffix. They are written first: a kept result has them all."""
        if not self._is_claimed():
            self._write(_MANIFEST, json.dumps(self._identity, indent=1).encode())
        for suffix, content in beside.items():
            self._write(key + suffix, content)
        fields = self._encode(result)
        self._write(f"{key}.json", json.dumps(fields | {"checksum": checksum_of_fields(fields)}).encode())

    def _write(self, name: str, content: bytes) -> None:
        with atomic_write(self.folder / name) as draft:
            draft.write_bytes(content)

    def _is_claimed(self) -> bool:
        if not (manifest := self.folder / _MANIFEST).exists():
            if any(not path.name.startswith(".") for path in self.folder.iterdir()):
                raise InputError(f"{self.folder} holds other files; name a new or an empty folder")
            return False
        theirs = _read(manifest, dict)
        for name in self._identity | theirs:
            if theirs.get(name) != self._identity.get(name):
                raise InputError(
                    f"{self.folder} holds a different run: its {name} is {theirs.get(name)}, "
                    f"not {self._identity.get(name)}; repeat that run, or name another folder"
                )
        return True


def _verified(fields: dict[str, Any]) -> dict[str, Any]:
    """A changed digit would otherwise pass for another result."""
    if fields.pop("checksum", None) not in (None, checksum_of_fields(fields)):
        raise ValueError("it has changed since it was written")
    return fields


def _read(path: Path, decode: Callable[[Any], Result]) -> Result:
    try:
        return decode(json.loads(path.read_bytes()))
    except (OSError, *MALFORMED) as error:
        raise InputError(f"{path} is damaged ({error}); delete it, or name another folder") from None


def resume(
    job: Callable[[Item, Pulse], Result],
    items: Mapping[str, Item],
    store: Store[Any],
    *,
    workers: int,
    executor: Any = None,
    show: Callable[[int], None],
    is_finished: Callable[[Result], bool],
    beside: Callable[[Any], Mapping[str, bytes]] = lambda result: {},
    work_of: Callable[[Result], int] = lambda result: 1,
) -> tuple[list[Result], bool]:
    """As `spread`, but an item whose key is in the store is not run again, and counts as `work_of` it.

    Only this process writes, so workers need not see the folder. An unfinished result is returned, not kept.
    """
    results = {key: kept for key in items if (kept := store.get(key)) is not None}
    missing, before = [key for key in items if key not in results], sum(map(work_of, results.values()))

    def keep(at: int, result: Result) -> None:
        results[missing[at]] = result
        if is_finished(result):
            store.put(missing[at], result, beside(result))

    waiting = [items[key] for key in missing]
    try:
        _, interrupted = spread(
            job, waiting, workers=workers, executor=executor, show=lambda n: show(before + n), arrived=keep
        )
    except WorkerError as error:
        again = WorkerError(f"{error} (what is finished is in {store.folder}; run the same again to go on)")
        again.finished = [results[key] for key in items if key in results]
        raise again from None
    return [results[key] for key in items if key in results], interrupted


def describe(value: Any, depth: int = 0) -> str:
    """A text that is the same in every process, and differs where settings differ.

    An object is known by its own repr, or else by its class and attributes; a function by its name and code.
    """
    if depth > _DEEPEST:
        return type(value).__name__
    inner = partial(describe, depth=depth + 1)
    if isinstance(value, str):
        return repr(value) if depth else value
    if isinstance(value, np.ndarray):
        return _digest(inner(value.tolist()).encode() if value.dtype.hasobject else value.tobytes())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(inner, value))}]"
    if isinstance(value, set | frozenset):
        return inner(sorted(map(inner, value)))
    if isinstance(value, dict):
        return f"({', '.join(sorted(f'{inner(key)}: {inner(part)}' for key, part in value.items()))})"
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    if isinstance(value, MethodType):
        return inner([value.__self__, value.__name__])
    if isinstance(value, FunctionType):
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, held]
        return f"{value.__qualname__} {_digest(inner(parts).encode())}"
    if isinstance(value, CodeType):
        return inner([value.co_code, value.co_consts, value.co_names])
    if (shown := repr(value)) == object.__repr__(value):
        return type(value).__qualname__ + inner(getattr(value, "__dict__", {}))
    return _ADDRESS.sub("", shown)


def _digest(content: bytes) -> str:
    return "#" + hashlib.sha256(content).hexdigest()[:12]
