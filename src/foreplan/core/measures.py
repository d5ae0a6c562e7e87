"""How the columns of a table make a vector of measurements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foreplan.core.coding import Part
from foreplan.core.labels import Labels, label_text, quoted
from foreplan.support import stored
from foreplan.support.arrays import Flags, Floats
from foreplan.support.errors import InputError


@dataclass(frozen=True)
class Measures:
    """A column of numbers is one measurement. A column of labels is a 0 or 1 for each of its labels."""

    columns: tuple[str, ...]
    labels: tuple[tuple[str, ...] | None, ...]  # for each column; None if it holds numbers

    @classmethod
    def plain(cls, names: Sequence[str]) -> "Measures":
        return cls(tuple(names), (None,) * len(names))

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> "Measures":
        labels = (None if own is None else tuple(stored.texts(own)) for own in given.values())
        measures = cls(tuple(given), tuple(labels))
        if () in measures.labels:
            raise ValueError("a column of labels has none")
        return measures

    def to_json(self) -> dict[str, Any]:
        return dict(zip(self.columns, self.labels, strict=True))

    @property
    def names(self) -> tuple[str, ...]:
        """Of the measurements, such as "age" and "site=north"."""
        each = ([f"{name}={one}" for one in own] if own else [name] for name, own in self.to_json().items())
        return tuple(name for names in each for name in names)

    @property
    def is_label(self) -> Flags:
        """For each measurement."""
        return np.repeat([bool(own) for own in self.labels], [len(own or "-") for own in self.labels])

    def vectors(self, parts: Sequence[Part]) -> Floats:
        """A row for each cell, with NaN for an empty cell and for an unknown label."""
        blocks = []
        for part, own in zip(parts, self.labels, strict=True):
            if own is None:
                blocks.append(part.cells)
            else:
                codes = np.append(Labels(own, "label").find_all(part.labels or ()), -1)[part.cells, None]
                blocks.append(np.where(codes < 0, np.nan, codes == np.arange(len(own))))
        return np.column_stack(blocks)

    def vector(self, state: Any) -> Any:
        """From a cell for each column, in order or by name. Anything else is returned as it is."""
        if hasattr(state, "keys") and all(name in state for name in self.columns):
            state = [state[name] for name in self.columns]
        if not any(self.labels) or not hasattr(state, "__len__") or len(state) != len(self.columns):
            return state
        vector: list[Any] = []
        for cell, name, own in zip(state, self.columns, self.labels, strict=True):
            if own and label_text(cell) not in own:
                raise InputError(f'the log never shows {quoted(cell)} in column "{name}"; it has {list(own)}')
            vector += [label_text(cell) == label for label in own] if own else [cell]
        return vector

    def cells(self, states: Floats) -> list[Any]:
        """The inverse of `vectors`: an array for each column."""
        blocks = np.split(states, np.cumsum([len(own or "-") for own in self.labels])[:-1], axis=1)
        return [
            np.array(own, object)[block.argmax(axis=1)] if own else block[:, 0]
            for block, own in zip(blocks, self.labels, strict=True)
        ]

    def shown(self, states: Floats) -> list[Any]:
        """As a user's function gets them: arrays, or tuples if some cells are labels."""
        if any(self.labels):
            return list(zip(*(column.tolist() for column in self.cells(states)), strict=True))
        return list(states.copy())
