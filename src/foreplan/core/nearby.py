"""Features that say which of some logged states lie nearest."""

from typing import Any

import numpy as np

from foreplan.core.bases import Basis
from foreplan.support.arrays import Floats, Ints


class Nearby(Basis):
    """Weights on the nearest `anchors`, the nearest first. They sum to 1, so values never diverge."""

    encoder = None

    def __init__(self, anchors: Floats, scale: Floats) -> None:
        """`scale` turns each measurement into the unit of distance."""
        from scipy.spatial import KDTree

        super().__init__(None, None)
        self.anchors, self.scale, self._tree = anchors, scale, KDTree(anchors * scale)
        self._cover(anchors.min(axis=0), anchors.max(axis=0))

    def _build(self, low: Floats, scale: Floats) -> None:
        self.size = len(self.anchors)
        self.most_active = min(self.size, 4)

    def nearest(self, states: Any, count: int = 1) -> tuple[Floats, Ints]:
        """Distances and anchors, each as states x `count`."""
        scaled = np.clip(self.checked(states) * self.scale, -1e150, 1e150)
        return self._tree.query(scaled, range(1, count + 1))  # type: ignore[no-any-return]

    def encode(self, states: Any) -> tuple[Ints, Floats]:
        distances, rows = self.nearest(states, self.most_active)
        amounts = ((distances[:, :1] + 1e-9) / (distances + 1e-9)) ** 2
        return rows, amounts / amounts.sum(axis=1, keepdims=True)

    def __repr__(self) -> str:
        return f"Nearby({len(self.anchors):,} logged states)"
