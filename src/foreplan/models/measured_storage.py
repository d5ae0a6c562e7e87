"""A log of measurements as a `.npz` file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from foreplan.core.labels import Labels, label_to_json, labels_from_json
from foreplan.core.measures import Measures
from foreplan.models.layout import Options, Shape
from foreplan.models.measured_log import MeasuredLog
from foreplan.models.rows import Rows
from foreplan.support import stored
from foreplan.support.archives import open_archive, save_archive

KIND, _VERSION = "measured model", 1
_ARRAYS = ("sources", "choices", "successors", "rewards", "done", "episodes", "times")


def save_measured(log: MeasuredLog, recipe: dict[str, Any], path: str | os.PathLike[str]) -> None:
    header = {
        "options": asdict(log.options),
        "shape": asdict(log.shape),
        "measures": log.measures.to_json(),
        "actions": list(map(label_to_json, log.rows.actions)),
        "episodes": list(log.rows.names),
        "time_formats": log.time_formats,
        "notes": log.notes,
        "recipe": recipe,
    }
    arrays = {name: column for name in _ARRAYS if (column := getattr(log.rows, name)) is not None}
    save_archive(path, KIND, _VERSION, header, arrays | {"points": log.points})


@contextmanager
def open_measured(path: str | os.PathLike[str]) -> Iterator[tuple[MeasuredLog, dict[str, Any]]]:
    """The log and its recipe. An error in the block is damage."""
    with open_archive(path, KIND, _VERSION) as (header, arrays):
        options, shape = Options.from_json(header["options"]), Shape.from_json(header["shape"])
        measures, points = Measures.from_json(header["measures"]), arrays["points"]
        rows = _rows(header, arrays, len(points))
        used = np.append(rows.sources, rows.sources[:0] if rows.successors is None else rows.successors)
        stored.numbers(points[used], len(used), len(measures.names))  # the others stand for empty cells
        if shape.has_next_state != (rows.successors is not None) or bool(options.time) != ("times" in arrays):
            raise ValueError("the rows do not fit the options")
        told = stored.texts(header["time_formats"]), stored.texts(header["notes"])
        yield MeasuredLog(options, shape, measures, points.astype(np.float64), rows, *told), header["recipe"]


def _rows(header: dict[str, Any], arrays: dict[str, Any], n_points: int) -> Rows:
    actions, names = labels_from_json(header["actions"], "action"), stored.texts(header["episodes"])
    count = len(arrays["choices"])
    choices = stored.positions(arrays["choices"], count, range(-1, len(actions)))
    stored.numbers(arrays["rewards"][choices >= 0], int((choices >= 0).sum()))
    after, times = arrays.get("successors"), arrays.get("times")
    return Rows(
        Labels(range(0), "state"),
        actions,
        Labels(names, "episode"),
        stored.positions(arrays["sources"], count, range(n_points)),
        choices,
        None if after is None else stored.positions(after, count, range(n_points)),
        arrays["rewards"].astype(np.float64),
        stored.flags(arrays["done"], count),
        stored.positions(arrays["episodes"], count, range(len(names))),
        None if times is None else stored.numbers(times, count),
    )
