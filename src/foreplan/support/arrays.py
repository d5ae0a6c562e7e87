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
