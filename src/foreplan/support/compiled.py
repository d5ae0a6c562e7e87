"""The one module that talks to Numba."""

import hashlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import caching, cgutils
from numba.core.errors import NumbaError
from numba.core.runtime import rtsys
from numba.core.typing import templates
from numba.extending import intrinsic, lower_builtin, overload, register_jitable

from foreplan.support.first_run import FIRST_RUN

Function = TypeVar("Function", bound=Callable[..., Any])

literal_unroll = numba.literal_unroll  # to loop over a tuple of mixed types
CompileError: type[Exception] = NumbaError
THREADS: int = numba.config.NUMBA_NUM_THREADS  # the usable cores, unless the user set fewer

types: Any = numba.types
_INLINED = {"no_cfunc_wrapper": True, "forceinline": True, "error_model": "numpy", "_nrt": False}
_USERS = {
    "no_cfunc_wrapper": True,
    "forceinline": False,
    "error_model": "python",
    "boundscheck": True,
    "_nrt": True,
}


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


def inlined_kernel(function: Function) -> Function:
    """A bare kernel that Python calls too, and that is compiled into the kernels that call it."""
    return _cached(function, _nrt=False, forceinline=True)


def users_kernel(function: Function) -> Function:
    """A user's function. It checks its indices, and is not kept on disk, as what it reads may change."""
    return cast(Function, numba.njit(**_USERS)(function))


def _cached(function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    # Numba raises when no folder is writable; each process then compiles for itself.
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):
            compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compiled into the kernels that call it. When Python calls it, it is plain Python, for any objects."""
    register_jitable(**_INLINED)(function)
    return function


def called(function: Function) -> Function:
    """As `inlined`, for one that is large and used in many places: its callers compile much sooner."""
    register_jitable(**(_INLINED | {"forceinline": False}))(function)
    return function


def spliced(function: Function) -> Function:
    """A loop that takes a kernel as an argument. Only when spliced into its caller can that be cached."""
    return cast(Function, numba.njit(inline="always")(function))


def entry_to(function: Callable[..., Any]) -> Any:
    """A kernel that calls an `inlined` function, which returns no array, with a tuple of its arguments.

    Only this shell counts references, as it must to let go of a NumPy generator.
    """

    def entry(arguments: Any) -> Any:
        return function(*arguments)

    entry.__module__, entry.__name__ = function.__module__, function.__name__
    return kernel(entry)


def by_kind(function: Function, *, splice: bool = False, **versions: Callable[..., Any]) -> Function:
    """In a kernel, `function` stands for the version that suits its first argument.

    The kinds are `array`, `tuple`, `float` and `other`. Only with `splice` may a version return an array.
    """
    kinds = {"array": types.Array, "tuple": types.BaseTuple, "float": types.Float, "other": types.Type}

    @wraps(function)
    def choose(*arguments: Any) -> Any:
        suited = (name for name in kinds if name in versions and isinstance(arguments[0], kinds[name]))
        return versions[next(suited)]

    overload(function, jit_options=_INLINED, strict=False, inline="always" if splice else "never")(choose)
    return function


_METHODS: dict[str, dict[type, Any]] = {}


def add_method(owner: type, name: str, method: Callable[..., Any]) -> None:
    """Let kernels call a kernel as a method of a named tuple."""
    if name not in _METHODS:
        _METHODS[name] = {}
        _declare_method(name, _METHODS[name])
    _METHODS[name][owner] = method


def _declare_method(name: str, owners: dict[type, Any]) -> None:
    """Numba's `overload_method` would give it to all named tuples, and hide their fields of that name."""

    class Call(templates.AbstractTemplate):  # type: ignore[misc]
        key = types.BaseNamedTuple, name

        def generic(self, arguments: Any, keywords: Any) -> Any:
            method: Any = types.Dispatcher(owners[self.this.instance_class])
            return method.get_call_type(self.context, (self.this, *arguments), keywords).as_method()

    class Attribute(templates.AttributeTemplate):  # type: ignore[misc]
        key = types.BaseNamedTuple

        def generic_resolve(self, kind: Any, attribute: str) -> Any:
            return (
                types.BoundFunction(Call, kind)
                if attribute == name and kind.instance_class in owners
                else None
            )

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        method = types.Dispatcher(owners[signature.args[0].instance_class])
        if len(arguments) < len(signature.args):  # Numba leaves out a `self` without fields, as it is false
            arguments = [context.get_constant_undef(signature.args[0]), *arguments]
        call = context.get_function(method, signature)
        context.add_linking_libs(getattr(call, "libs", ()))
        return call(builder, arguments)

    templates.infer_getattr(Attribute)
    lower_builtin(Call.key, types.BaseNamedTuple, types.VarArg(types.Any))(lower)


def with_methods(owner: Any) -> Any:
    """Compile the public methods of one of our named tuples, for Python and for kernels."""
    for name, method in list(vars(owner).items()):
        if inspect.isfunction(method) and not name.startswith("_"):
            setattr(owner, name, inlined_kernel(method))
            add_method(owner, name, getattr(owner, name))
    return owner


def compile_fault(error: Exception) -> str:
    """The innermost cause in Numba's long message, and the line of the user's code that it points to."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    cause = [part for part in re.split(r"Failed in nopython mode pipeline \(.*\)\s*", text) if part][-1]
    place = re.search(r'File "(?!.*(?:foreplan|numba)[/\\]\w+[/\\]\w+\.py)(.*)", line (\d+)', cause)
    what = " ".join(cause.split("\n\nFile")[0].split("There are ")[0].split("During:")[0].split())
    return what.rstrip(".")[:300] + (f" ({Path(place[1]).name}, line {place[2]})" if place else "")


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


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


class _Entry(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Named by fingerprint, because Numba itself misses a change to a callee in another file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.stem = f"{function.__module__}.{function.__name__}-{sys.implementation.cache_tag}-"
        self._filename_base = self.stem + _fingerprint(function.__module__)


def _homes(kinds: Any) -> Iterator[str]:
    """The modules of the named tuples in a signature, whose methods may be compiled into the kernel."""
    for kind in kinds:
        if isinstance(kind, types.BaseNamedTuple):
            yield kind.instance_class.__module__
        if isinstance(kind, types.BaseTuple):
            yield from _homes(kind)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """Each signature has files of its own, so that processes that compile at once cannot mix them up."""

    _impl_class = _Entry

    def _open(self, signature: Any) -> str | None:
        """The start of the signature's file names, unless it holds a user's class."""
        homes = sorted(set(_homes(signature)))
        if not all(home.startswith("foreplan.") for home in homes):
            return None
        start = f"{self._impl.filename_base}-{_digest(str(signature))}-"
        self._name = start + _digest(str([_fingerprint(home) for home in homes]))
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, self._name, stamp)
        return start

    def load_overload(self, signature: Any, context: Any) -> Any:
        """As Numba's own, which first spends most of a second importing what only compiling needs."""
        if self._open(signature) is None:
            return None
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            if (loaded := self._load_overload(signature, context)) is not None:
                return loaded
        return FIRST_RUN.note_compiling()

    def save_overload(self, signature: Any, data: Any) -> None:
        if (start := self._open(signature)) is None:
            return
        with suppress(OSError):  # on a full disk, the next run compiles again
            for file in Path(self.cache_path).glob(self._impl.stem + "*"):
                current = self._name if file.name.startswith(start) else self._impl.filename_base
                if not file.name.startswith(current):
                    file.unlink(missing_ok=True)
            super().save_overload(signature, data)
