"""The one module that talks to Numba."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and release the GIL while running.

    Arithmetic follows IEEE 754, which the solver's proofs rely on: dividing by zero gives
    infinity or NaN and does not raise.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    # Numba raises when no folder is writable; each process then compiles for itself.
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):
            compiled._cache = _Cache(function)
    return cast(Function, compiled)


@cache
def _fingerprint(module_name: str) -> str:
    """A hash of a module's source and that of the foreplan modules that it imports from."""
    module = sys.modules[module_name]
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    origins = {str(getattr(value, "__module__", "")) for value in vars(module).values()}
    for origin in sorted(origins - {module_name}):
        if origin.startswith("foreplan."):
            digest.update(_fingerprint(origin).encode())
    return digest.hexdigest()[:12]


class _Entry(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Named by fingerprint, because Numba itself misses a change to a callee in another file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.stem = f"{function.__module__}.{function.__name__}-{sys.implementation.cache_tag}-"
        self._filename_base = self.stem + _fingerprint(function.__module__)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Entry

    def save_overload(self, signature: Any, data: Any) -> None:
        for file in Path(self.cache_path).glob(self._impl.stem + "*"):
            if not file.name.startswith(self._impl.filename_base):
                file.unlink(missing_ok=True)
        super().save_overload(signature, data)
