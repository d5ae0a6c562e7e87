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
from llvmlite import ir
from numba.core import caching, cgutils
from numba.core.runtime import rtsys
from numba.extending import intrinsic, overload

Function = TypeVar("Function", bound=Callable[..., Any])

THREADS: int = numba.config.NUMBA_NUM_THREADS  # the usable cores, unless the user set fewer


def kernel(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and release the GIL while running.

    Arithmetic follows IEEE 754, which the solver's proofs rely on: dividing by zero gives
    infinity or NaN and does not raise.
    """
    return _cached(function, _nrt=True)


def bare_kernel(function: Function) -> Function:
    """A kernel that makes and returns no arrays, and so counts no references to them.

    Numba's counting is atomic, and in a loop over a tuple of arrays it can take most of the time.
    """
    return _cached(function, _nrt=False)


def _cached(function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # Numba raises when no folder is writable; each process then compiles for itself.
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):
            compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A small step of a kernel's inner loop, compiled into its callers."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", _nrt=False)(function))


def spliced(function: Function) -> Function:
    """A loop that takes a kernel as an argument. Only when spliced into its caller can that be cached."""
    return cast(Function, numba.njit(inline="always")(function))


def prefetch(array: Any, index: Any) -> None:
    """In a kernel, start loading an element into the cache. An index out of range is harmless."""


@intrinsic  # type: ignore[untyped-decorator]
def _llvm_prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.gep(data, [context.cast(builder, arguments[1], index, numba.intp)])
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        # The flags say: to read, to keep close, as data.
        builder.call(hint, [builder.bitcast(address, cgutils.voidptr_t), flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return numba.void(array, index), generate


@overload(prefetch, jit_options={"forceinline": True, "_nrt": False})  # type: ignore[untyped-decorator]
def _compiled_prefetch(array: Any, index: Any) -> Any:
    def hint(array: Any, index: Any) -> None:
        _llvm_prefetch(array, index)

    return hint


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

    def load_overload(self, signature: Any, context: Any) -> Any:
        """As Numba's own, which first spends most of a second importing what only compiling needs."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, data: Any) -> None:
        for file in Path(self.cache_path).glob(self._impl.stem + "*"):
            if not file.name.startswith(self._impl.filename_base):
                file.unlink(missing_ok=True)
        super().save_overload(signature, data)
