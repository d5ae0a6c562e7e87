"""A result of ours, beside the published one."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from foreplan.support.arrays import Columns


class Claim(NamedTuple):
    what: str
    ours: str
    published: str


class Chart(NamedTuple):
    """Which columns to draw. A line for each `series`, or without one, bars."""

    x: str
    y: str
    series: str | None = None
    logarithmic: str = ""  # the axes that are, as in "xy"


@dataclass(frozen=True, eq=False)
class Reproduction:
    """The table's columns `low` and `high`, if it has them, are a 90% interval."""

    title: str
    source: str
    claims: list[Claim]
    table: Columns
    chart: Chart | dict[str, Any]  # or results to plot side by side, by title


def table_of(names: tuple[str, ...], rows: list[tuple[Any, ...]]) -> Columns:
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return {name: np.array(cells, object if isinstance(cells[0], str) else None) for name, cells in columns}


def mean_and_range(samples: Any) -> tuple[float, float, float]:
    """The mean of many independent runs, and the ends of its 90% interval."""
    mean, margin = float(np.mean(samples)), 1.645 * float(np.std(samples, ddof=1)) / len(samples) ** 0.5
    return mean, mean - margin, mean + margin
