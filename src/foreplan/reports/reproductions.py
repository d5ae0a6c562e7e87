"""The figure of a reproduced result."""

import os
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from foreplan.reports.canvas import BLUE, COLOURS, INK, Picture, drawing, legend
from foreplan.reports.pictures import plot
from foreplan.support.arrays import Columns
from foreplan.support.output import atomic_write


def save_figure(title: str, table: Columns, chart: Any, path: str | os.PathLike[str]) -> None:
    """`chart` names the table's columns, or is {title: result} for pictures side by side."""
    if isinstance(chart, dict):
        figure = Picture(dpi=110, layout="constrained")
        for place, (name, result) in enumerate(chart.items(), 1):
            plot(result, ax=figure.add_subplot(1, len(chart), place), title=f"{title}: {name}")
        figure.set_size_inches(5 * len(chart), 4.6)  # each picture has set it to suit itself
    else:
        with drawing(None) as (_, ax):
            (_lines if chart.series else _bars)(ax, table, chart)
            ax.set_title(title)
        figure = ax.figure  # type: ignore[assignment]
    with atomic_write(path) as draft:
        figure.savefig(draft, format="png")


def _lines(ax: Axes, table: Columns, chart: Any) -> None:
    names, lines = list(dict.fromkeys(table[chart.series])), []
    for name, colour in zip(names, COLOURS, strict=False):
        x, y, low, high = (
            table[column][table[chart.series] == name] for column in (chart.x, chart.y, "low", "high")
        )
        lines += ax.plot(x, y, color=colour)
        ax.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
    ax.set(xlabel=chart.x, ylabel=chart.y, **{f"{axis}scale": "log" for axis in chart.logarithmic})
    if "x" in chart.logarithmic:
        ticks = np.unique(table[chart.x])
        ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        ax.set_xticks([], minor=True)
    legend(ax, lines, names)


def _bars(ax: Axes, table: Columns, chart: Any) -> None:
    lengths = table[chart.y]
    margins = np.abs([table["low"], table["high"]] - lengths) if "low" in table else None
    bars = ax.barh(table[chart.x].tolist(), lengths, 0.6, xerr=margins, color=BLUE, ecolor=INK, capsize=3)
    ax.bar_label(bars, fmt="%.3g", padding=4)  # or a value of 0 would look missing
    ax.margins(x=0.1)
    ax.set_xlabel(chart.y)
    ax.invert_yaxis()
