"""How the columns of a table make a state: which they are, and where numbers are cut into bins."""

import csv
import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.core.labels import Label, Labels
from foreplan.support.arrays import Floats, Ints, ranks
from foreplan.support.errors import InputError

CODING_COLUMN = "state_columns"  # where a policy's table keeps its coding
Edges = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Part:
    """The cells of one of the state's columns."""

    cells: NDArray[Any]  # positions in `labels` and -1 if empty; or numbers, and NaN if empty
    labels: Sequence[Label] | None = None


@dataclass(frozen=True)
class Coding:
    """A state is the label in one column, or the tuple of those in several."""

    columns: tuple[str, ...]
    edges: tuple[Edges | None, ...]  # for each column, None unless it is cut; an edge begins a bin

    def states(self, parts: Sequence[Part]) -> tuple[Ints, Labels]:
        """The state of each row, or -1 if a part is empty; and the states, in order of first appearance."""
        coded = [
            part if edges is None else _binned(part, edges)
            for part, edges in zip(parts, self.edges, strict=True)
        ]
        names = [part.labels or () for part in coded]
        if len(coded) == 1 and self.edges[0] is None:
            return coded[0].cells, Labels(names[0], "state")
        rows = np.flatnonzero(np.all([part.cells >= 0 for part in coded], axis=0))
        keys = np.zeros(len(rows), np.int64)
        for part, labels in zip(coded, names, strict=True):
            keys = ranks(keys * len(labels) + part.cells[rows])
        firsts = np.full(keys.max(initial=-1) + 1, len(coded[0].cells))
        np.minimum.at(firsts, keys, rows)
        order = np.argsort(firsts)
        codes = np.full(len(coded[0].cells), -1)
        codes[rows] = np.argsort(order)[keys]
        columns = [
            [labels[code] for code in part.cells[firsts[order]].tolist()]
            for part, labels in zip(coded, names, strict=True)
        ]
        return codes, Labels(list(zip(*columns, strict=True)) if len(columns) > 1 else columns[0], "state")

    def parse(self, label: Label) -> Label:
        """A state from the text that a table holds for it."""
        if len(self.columns) == 1 or not isinstance(label, str):
            return label
        try:
            return tuple(next(csv.reader([label])))
        except csv.Error:  # it is no state of these columns, and will be unknown
            return label

    def to_text(self) -> str:
        """JSON, such as {"age": [10, 20], "wear": null}."""
        edges = (cuts and [_short(edge) for edge in cuts] for cuts in self.edges)
        return json.dumps(dict(zip(self.columns, edges, strict=True)), ensure_ascii=False)

    @classmethod
    def from_text(cls, text: str) -> "Coding":
        """The inverse of `to_text`. Anything else is a `ValueError`."""
        given = json.loads(text)
        if not isinstance(given, dict) or not given:
            raise ValueError("no columns are named")
        edges = (None if cuts is None else checked_edges(name, cuts) for name, cuts in given.items())
        return cls(tuple(given), tuple(edges))


PLAIN = Coding(("state",), (None,))


def column_names(given: Any) -> list[str]:
    """The names in an option that takes one or several."""
    if given is None:
        return []
    return [str(given)] if isinstance(given, str) or not hasattr(given, "__iter__") else list(map(str, given))


def checked_bins(column: str, bins: Any) -> int | Edges:
    """A count of bins or their edges, as the user gave them."""
    if isinstance(bins, Integral) and int(bins) >= 2:
        return int(bins)
    return checked_edges(column, bins)


def checked_edges(column: str, given: Any) -> Edges:
    try:
        edges = np.asarray(given, np.float64)
    except (TypeError, ValueError, OverflowError):
        edges = np.empty(0)
    # The outer bins are open anyway, so infinite edges say nothing.
    if edges.ndim != 1 or not (edges[1:] > edges[:-1]).all() or not np.isfinite(edges).any():
        raise InputError(
            f'the bins of "{column}" must be a count of 2 or more, or a list of rising edges, not {given!r}'
        )
    return tuple(edges[np.isfinite(edges)].tolist())


def fit_edges(values: Floats, count: int) -> Edges:
    """Round edges for at most `count` bins that hold about equally many of the values."""
    distinct, often = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) <= count:
        return tuple(distinct[1:].tolist() or distinct.tolist())
    below = np.append(0, often.cumsum())  # how many values lie below each distinct one
    edges: list[float] = []
    first = 0
    for left in range(count, 1, -1):
        # Sharing out what is left keeps one very common value from using up several bins.
        share = (below[-1] - below[first]) / left
        first = int(
            np.clip(np.searchsorted(below, below[first] + share), first + 1, len(distinct) - left + 1)
        )
        low, high = np.searchsorted(below, below[first] + np.array([-share, share]) / 50)
        high = min(max(first, high - 1), len(distinct) - left + 1)
        floor = max([distinct[min(low, first) - 1], *edges[-1:]])
        edges.append(_roundest(float(distinct[first]), float(floor), float(distinct[high])))
        first = int(np.searchsorted(distinct, edges[-1]))
    return tuple(edges)


def _roundest(value: float, above: float, at_most: float) -> float:
    rounded = (float(f"{value:.{digits}e}") for digits in range(17))
    return next((edge for edge in rounded if above < edge <= at_most), value)


def _short(edge: float) -> float:
    return int(edge) if edge.is_integer() and abs(edge) < 1e15 else edge


def bin_names(edges: Edges) -> list[str]:
    shown = [_short(edge) for edge in edges]
    return [f"<{shown[0]}", *(f"{low} to <{high}" for low, high in pairwise(shown)), f">={shown[-1]}"]


def _binned(part: Part, edges: Edges) -> Part:
    names = bin_names(edges)
    return Part(np.where(np.isnan(part.cells), -1, np.searchsorted(edges, part.cells, "right")), names)
