"""What a page is made of. All text is plain: only the template knows HTML."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from foreplan.support.intervals import Interval
from foreplan.support.words import counted


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[str]]  # the header first
    sides: str  # "<" (left) or ">" (right) for each column


@dataclass(frozen=True)
class Points:
    items: Sequence[str]


@dataclass(frozen=True)
class Aside:
    """Small print that explains the part above it."""

    text: str


@dataclass(frozen=True)
class Picture:
    """Drawn only if matplotlib is installed."""

    subject: Any
    kind: str | None
    caption: str
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Ranges:
    """Intervals as bars on one scale, which need no plotting library."""

    intervals: Mapping[str, Interval]
    form: str
    mark: float | None = None  # a line to compare with
    mark_name: str = ""

    def place(self, value: float) -> float:
        """In percent of the width. An infinite end runs to the edge."""
        ends = [end for interval in self.intervals.values() for end in interval]
        finite = [end for end in (*ends, self.mark) if end is not None and math.isfinite(end)] or [0.0]
        low, high = min(finite), max(finite)
        share = (value - low) / (high - low) if high > low and not math.isnan(value) else 0.5
        return round(min(max(12 + 76 * share, 0), 100), 2)


Part = str | Table | Points | Aside | Picture | Ranges
Tone = Literal["good", "doubtful", "plain"]


@dataclass(frozen=True)
class Page:
    title: str
    source: str
    headline: str
    verdict: Sequence[str]
    sections: Mapping[str, Sequence[Part]]  # an empty one is left out
    tone: Tone = "plain"
    alert: Sequence[str] = ()  # what must be read before anything else


def left_out(count: int, noun: str, rest: str = "") -> list[Part]:
    """A word on the rows that a table does not show, if there are any."""
    return [f"Left out here: {counted(count, noun)}{rest}. --output FILE writes them all."] * (count > 0)
