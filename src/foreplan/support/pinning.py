"""Cheaper calls of a kernel from a loop in Python."""

from collections.abc import Callable
from types import FunctionType
from typing import Any


def pinned(kernel: Any, *arguments: Any) -> Any:
    """The kernel's machine code for arguments of these types. It checks none, so pass it no others.

    An ordinary call works out the type of every array in a tuple again, which takes microseconds.
    """
    if not hasattr(kernel, "compile"):  # NUMBA_DISABLE_JIT leaves plain functions
        return kernel
    return kernel.compile(tuple(map(kernel.typeof_pyval, arguments)))


def with_pinned(function: Callable[..., Any], calls: dict[Any, tuple[Any, ...]]) -> Callable[..., Any]:
    """A Python function in a copy of its module, where each of these kernels is pinned to its arguments."""
    module = function.__globals__
    names = module | {kernel.__name__: pinned(kernel, *arguments) for kernel, arguments in calls.items()}
    for name, value in module.items():
        if isinstance(value, FunctionType) and value.__globals__ is module:
            names[name] = FunctionType(value.__code__, names)
    return names[function.__name__]  # type: ignore[no-any-return]
