"""Checks on what a stored file holds. Each raises `ValueError`, which the file's reader takes for damage."""

import json
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

# What Python and NumPy raise for fields that are missing, of the wrong type or out of range.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


def checksum(array: NDArray[Any], before: int = 0) -> int:
    """Of the contents, and never of the padding between fields, which a copy need not keep."""
    if array.dtype.names is not None:
        for name in array.dtype.names:
            before = checksum(array[name], before)
        return before
    if array.dtype.hasobject:
        return zlib.crc32(ascii(array.tolist()).encode(), before)
    return zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, before)


def checksum_of_fields(fields: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(fields).encode())


def typed(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise ValueError("a field of the wrong type")
    return value


def texts(values: Any) -> list[str]:
    return [typed(value, str) for value in typed(values, list)]


def flags(array: NDArray[Any], *shape: int) -> NDArray[np.bool_]:
    return _shaped(array, "b", shape)


def numbers(array: NDArray[Any], *shape: int) -> NDArray[np.float64]:
    """All finite."""
    return np.asarray_chkfinite(_shaped(array, "fiu", shape), np.float64)


def positions(array: NDArray[Any], length: int, allowed: range) -> NDArray[np.int64]:
    array = _shaped(array, "iu", (length,))
    if length and not (int(array.min()) in allowed and int(array.max()) in allowed):
        raise ValueError("a position out of range")
    return array.astype(np.int64, copy=False)


def _shaped(array: NDArray[Any], kinds: str, shape: tuple[int, ...]) -> NDArray[Any]:
    if array.dtype.kind not in kinds or array.shape != shape:
        raise ValueError("an array of the wrong type or shape")
    return array
