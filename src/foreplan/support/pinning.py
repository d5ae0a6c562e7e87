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
    """A copy of a Python function, in which each of these kernels is pinned to the arguments given for it."""
    pins = {kernel.__name__: pinned(kernel, *arguments) for kernel, arguments in calls.items()}
    return FunctionType(function.__code__, function.__globals__ | pins)
