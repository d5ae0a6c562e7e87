"""Cheaper calls of a kernel from a loop in Python."""

from typing import Any


def pinned(kernel: Any, *arguments: Any) -> Any:
    """The kernel's machine code for arguments of these types. It checks none, so pass it no others.

    An ordinary call works out the type of every array in a tuple again, which takes microseconds.
    """
    if not hasattr(kernel, "compile"):  # NUMBA_DISABLE_JIT leaves plain functions
        return kernel
    return kernel.compile(tuple(map(kernel.typeof_pyval, arguments)))
