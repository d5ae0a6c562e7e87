"""The names that users give to states and actions."""

import os
import re
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from foreplan.support.arrays import Columns, Ints
from foreplan.support.errors import InputError
from foreplan.support.textfiles import label_text as label_text
from foreplan.support.words import counted, shortened

Label = Hashable
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_KINDS: dict[str, Any] = {"datetime": datetime, "date": date, "decimal": Decimal}  # the narrowest first


def quoted(label: Label) -> str:
    """A label as an error message shows it: on one line, with control characters spelled out."""
    return '"' + _CONTROL.sub(lambda found: repr(found[0])[1:-1], shortened(label_text(label))) + '"'


class Labels(Sequence[Any]):
    """Distinct labels in a fixed order.

    A label is also found by its text, so that a policy read from a file fits a model whose
    labels are integers or tuples, and the other way round.
    """

    def __init__(self, labels: Sequence[Label], kind: str) -> None:
        """`kind` is "state" or "action". Pass a `range` for numbered labels: it takes no memory."""
        self._labels = labels
        self.kind = kind

    def __len__(self) -> int:
        return len(self._labels)

    @overload
    def __getitem__(self, position: int) -> Any: ...
    @overload
    def __getitem__(self, position: slice) -> Sequence[Any]: ...
    def __getitem__(self, position: int | slice) -> Any:
        return self._labels[position]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels)

    def __contains__(self, label: object) -> bool:
        return self.find(label) >= 0

    def __eq__(self, other: object) -> bool:
        return other is self or (
            isinstance(other, Sequence) and len(self) == len(other) and list(self) == list(other)
        )

    def __repr__(self) -> str:
        more = f", ... {len(self):,} in all" if len(self) > 8 else ""
        return f"[{', '.join(map(repr, self[:8]))}{more}]"

    def find(self, label: Any) -> int:
        """The position of a label, or -1."""
        if isinstance(self._labels, range) and isinstance(label, int | np.integer):
            return self._labels.index(int(label)) if int(label) in self._labels else -1
        if isinstance(label, list | np.ndarray):
            label = tuple(label)
        position = self._by_label.get(label)
        return self._by_text.get(label_text(label), -1) if position is None else position

    def index(self, label: Any, start: int = 0, stop: int | None = None) -> int:
        """The position of a label; an unknown one is an `InputError`."""
        position = self.find(label)
        if position not in range(len(self))[start:stop]:
            raise InputError(f"unknown {self.kind} {quoted(label)}; the known ones are {self!r}")
        return position

    def find_all(self, labels: Sequence[Any]) -> Ints:
        """The position of each label, or -1."""
        if labels is self or (isinstance(labels, Labels) and labels._labels == self._labels):
            return np.arange(len(self))
        return np.fromiter(map(self.find, labels), np.int64, len(labels))

    @cached_property
    def texts(self) -> list[str]:
        """Each label as text. Refused if two would read the same, as 1 and "1" do."""
        texts = list(map(label_text, self._labels))
        if len(set(texts)) < len(texts):
            twin = next(text for position, text in enumerate(texts) if self._by_text[text] != position)
            raise InputError(f"two {self.kind}s are both written {quoted(twin)}; give them different labels")
        return texts

    @cached_property
    def array(self) -> NDArray[Any]:
        """The labels as a column: integers if they all are, otherwise objects."""
        if isinstance(self._labels, range):
            return np.arange(self._labels.start, self._labels.stop, self._labels.step)
        whole = all(type(label) is int and abs(label) < 2**63 for label in self._labels)
        return np.fromiter(self._labels, np.int64 if whole else object, len(self))

    @cached_property
    def _by_label(self) -> dict[Label, int]:
        return {label: position for position, label in enumerate(self._labels)}

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {label_text(label): position for position, label in enumerate(self._labels)}


def united(kinds: Sequence[Labels]) -> tuple[Labels, list[Ints]]:
    """The labels of all, in order of first appearance, and the new positions of each one's."""
    whole, places = kinds[0], [np.arange(len(kinds[0]))]
    for labels in kinds[1:]:
        places.append(whole.find_all(labels))
        new = np.flatnonzero(places[-1] < 0)
        places[-1][new] = len(whole) + np.arange(len(new))
        whole = Labels([*whole, *(labels[at] for at in new.tolist())], whole.kind)
    return whole, places


def _twins_among(texts: list[str]) -> Iterator[tuple[str, str]]:
    folded = [unicodedata.normalize("NFKC", text).casefold() for text in texts]
    firsts: dict[str, int] = {}
    for at, text in enumerate(folded):
        first = firsts.setdefault(text.strip(" \t\0").removesuffix("."), at)
        # Boards of one size differ in where their spaces or dots are.
        if first != at and (folded[first] == text or len(folded[first]) != len(text)):
            yield texts[first], texts[at]


def look_alikes(*kinds: Labels) -> list[str]:
    """For each kind of label, a word on the first two that may be one, typed in two ways."""
    words = []
    for labels in kinds:
        if isinstance(labels._labels, range):
            continue
        plain = [label for label in labels if isinstance(label, str)]
        tuples = [label for label in labels if isinstance(label, tuple)] if len(plain) < len(labels) else []
        parts = (
            [part for part in dict.fromkeys(place) if isinstance(part, str)] for place in zip_longest(*tuples)
        )
        if twins := [*chain.from_iterable(map(_twins_among, chain([plain], parts)))]:
            both, more = " and ".join(map(quoted, twins[0])), len(twins) - 1
            words.append(
                f"{both} are taken as two {labels.kind}s; if they are one, spell it one way."
                + f" The same goes for {counted(more, 'more pair')}." * bool(more)
            )
    return words


def save_table(columns: Columns, path: str | os.PathLike[str], *labels: Labels) -> None:
    """Write a table, unless two of the labels in it would read back as one."""
    from foreplan.support.output import write_table

    for names in labels:
        if names.array.dtype == object:
            _ = names.texts
    write_table(columns, path)


def label_to_json(label: Any) -> Any:
    """A label of any other type is kept as its text, by which it is still found."""
    if isinstance(label, tuple):
        return list(map(label_to_json, label))
    if isinstance(label, date | Decimal):
        kind = next(name for name, kind in _KINDS.items() if isinstance(label, kind))
        return {kind: str(label)}
    return label if label is None or isinstance(label, str | int | float) else label_text(label)


def label_from_json(label: Any) -> Any:
    if isinstance(label, dict):
        ((kind, text),) = label.items()
        return Decimal(text) if kind == "decimal" else _KINDS[kind].fromisoformat(text)
    return tuple(map(label_from_json, label)) if isinstance(label, list) else label


def labels_from_json(given: Any, kind: str) -> Labels:
    """Anything but a list of one or more distinct labels is a `ValueError`."""
    labels = list(map(label_from_json, given)) if isinstance(given, list) else []
    if not 0 < len(labels) == len(set(labels)):
        raise ValueError(f"these are not distinct {kind}s")
    return Labels(labels, kind)
