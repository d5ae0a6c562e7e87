"""A log of measurements as a `.npz` file."""

import os
from dataclasses import asdict
from typing import Any

from foreplan.core.labels import Labels, label_from_json, label_to_json
from foreplan.core.measures import Measures
from foreplan.models.layout import Options, Shape
from foreplan.models.measured_log import MeasuredLog
from foreplan.models.rows import Rows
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


def load_measured(path: str | os.PathLike[str]) -> tuple[MeasuredLog, dict[str, Any]]:
    with open_archive(path, KIND, _VERSION) as (header, arrays):
        actions = Labels(list(map(label_from_json, header["actions"])), "action")
        labels = Labels(range(0), "state"), actions, Labels(header["episodes"], "episode")
        rows = Rows(*labels, *(arrays.get(name) for name in _ARRAYS))
        read = Options(**header["options"]), Shape(**header["shape"]), Measures.from_json(header["measures"])
        points = arrays["points"]
        if rows.sources.max() >= len(points) or points.shape[1] != len(read[2].names):
            raise ValueError("the rows do not fit the measurements")
        return MeasuredLog(*read, points, rows, header["time_formats"], header["notes"]), header["recipe"]
