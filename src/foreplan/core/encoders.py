"""The bases in kernels.

`encode(state, rows, amounts)` writes the active features, and returns their number.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import bare_kernel, inlined, with_methods
from foreplan.support.hashing import mix


@inlined
def _share(encoder: Any, state: Floats, at: int) -> float:
    """Where a measurement lies between its bounds, from 0 to 1."""
    return min(max((state[at] - encoder.low[at]) * encoder.scale[at], 0.0), 1.0)


@with_methods
class Cells(NamedTuple):
    low: Floats
    scale: Floats
    counts: Ints

    def encode(self, state: Floats, rows: Ints, amounts: Floats) -> int:
        cell = 0
        for at in range(len(self.low)):
            place = min(max((state[at] - self.low[at]) * self.scale[at], 0.0), self.counts[at] - 1)
            cell = cell * self.counts[at] + int(place)
        rows[0], amounts[0] = cell, 1.0
        return 1


@with_methods
class Tiles(NamedTuple):
    low: Floats
    scale: Floats
    columns: Ints  # for each tiling, the measurements that it cuts
    shifts: Floats  # the same shape, in tiles
    tiles: int
    room: int  # features for each tiling

    def encode(self, state: Floats, rows: Ints, amounts: Floats) -> int:
        tilings, joint = self.columns.shape
        hashed = float(self.tiles + 1) ** joint > self.room
        for tiling in range(tilings):
            tile = 0
            for at in range(joint):
                place = _share(self, state, self.columns[tiling, at]) * self.tiles + self.shifts[tiling, at]
                tile = tile * (self.tiles + 1) + int(place)
            tile = mix(tile, tiling) % self.room if hashed else tile
            rows[tiling], amounts[tiling] = tiling * self.room + tile, 1.0
        return tilings  # type: ignore[no-any-return]


@with_methods
class Waves(NamedTuple):
    low: Floats
    scale: Floats
    frequencies: Floats  # features x measurements

    def encode(self, state: Floats, rows: Ints, amounts: Floats) -> int:
        """Each is shrunk by its frequency, which has the effect of Konidaris's step sizes."""
        for row in range(len(self.frequencies)):
            angle = length = 0.0
            for at in range(len(self.low)):
                angle += self.frequencies[row, at] * _share(self, state, at)
                length += (self.frequencies[row, at] / math.pi) ** 2
            rows[row], amounts[row] = row, math.cos(angle) / math.sqrt(math.sqrt(max(length, 1.0)))
        return len(self.frequencies)


@with_methods
class Bumps(NamedTuple):
    low: Floats
    scale: Floats
    centres: Floats  # features x measurements
    sharpness: float

    def encode(self, state: Floats, rows: Ints, amounts: Floats) -> int:
        total = 0.0
        for row in range(len(self.centres)):
            distance = 0.0
            for at in range(len(self.low)):
                distance += (_share(self, state, at) - self.centres[row, at]) ** 2
            rows[row], amounts[row] = row, math.exp(-self.sharpness * distance)
            total += amounts[row]
        for row in range(len(self.centres)):
            amounts[row] /= total
        return len(self.centres)


@bare_kernel
def encode_all(encoder: Any, states: Floats, rows: Ints, amounts: Floats) -> None:
    for at in range(len(states)):
        encoder.encode(states[np.uint64(at)], rows[at], amounts[at])
