"""Names for the kinds of array that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.int64]
# Unsigned, because Numba then skips its check for negative indices in the inner loops.
Indices = NDArray[np.uint32]
# A table in memory: column name -> one value for each row.
Columns = dict[str, NDArray[Any]]


def ranks(keys: Ints) -> Ints:
    """For each key, which must not be negative, its position among the distinct ones in rising order."""
    top = int(keys.max(initial=0))
    if top > 4 * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    seen = np.zeros(top + 1, np.bool_)  # several times faster than sorting
    seen[keys] = True
    return np.asarray((seen.cumsum() - 1)[keys])
