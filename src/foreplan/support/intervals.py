"""An estimate with the range that should hold the truth."""

from typing import NamedTuple


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    def negated(self) -> "Interval":
        return Interval(-self.estimate, -self.high, -self.low)

    def __repr__(self) -> str:
        return f"Interval(estimate={self.estimate:.4g}, low={self.low:.4g}, high={self.high:.4g})"
