"""A log's record as a Parquet file.

The column `part` says what a row is. The first, "about", holds JSON: the format, its version, the options
and the labels. The others are the rows of the record's sheets, each in the columns of its own fields.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from foreplan.core.coding import Coding
from foreplan.core.labels import label_to_json, labels_from_json
from foreplan.models.batches import Log
from foreplan.models.layout import Options, Shape
from foreplan.models.record import Ends, Groups, Kept, Record
from foreplan.support import stored
from foreplan.support.errors import InputError
from foreplan.support.output import atomic_write
from foreplan.support.sources import PARQUET, bind_path, connect, path_text, scratch_database

FORMAT, VERSION = "foreplan model", 1
_SHEETS: dict[str, Any] = {"groups": Groups, "kept": Kept, "tails": Ends}
_TYPES: dict[str, Any] = {"done": np.bool_, "starts": np.bool_, "names": object}
_TYPES |= dict.fromkeys(["sums", "deviations", "rewards", "times"], np.float64)


def save_log(log: Log, path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in PARQUET:
        raise InputError(f"{path}: a learned model is kept as Parquet; end the name in .parquet")
    record, terminal = log.record, log.options.terminal
    about = {
        "format": FORMAT,
        "version": VERSION,
        "options": asdict(replace(log.options, terminal=terminal and list(map(label_to_json, terminal)))),
        "shape": asdict(log.shape),
        "coding": log.coding.to_text(),
        "time_formats": log.time_formats,
        "notes": log.notes,
        "states": list(map(label_to_json, record.states)),
        "actions": list(map(label_to_json, record.actions)),
        "starts": record.starts.tolist(),
        "early": record.early,
        "last": record.last,
        "length": record.length,
    }
    about["checksum"] = _checksum(about, [getattr(record, name) for name in _SHEETS])
    with atomic_write(path) as draft, connect(draft.parent) as database:
        database.execute("CREATE TABLE head AS SELECT 'about' AS part, ? AS about", [json.dumps(about)])
        parts = ["FROM head"]
        for name in _SHEETS:
            sheet = getattr(record, name)._asdict()
            database.register(name, {field: np.ascontiguousarray(cells) for field, cells in sheet.items()})
            cells = (f"{field}::VARCHAR AS {field}" if field == "names" else field for field in sheet)
            parts.append(f"SELECT '{name}' AS part, {', '.join(cells)} FROM \"{name}\"")
        whole = database.sql(" UNION ALL BY NAME ".join(parts))
        whole.write_parquet(path_text(draft), compression="zstd")


def _checksum(about: dict[str, Any], sheets: list[Any]) -> int:
    """Parquet has none of its own, and a changed bit in a sum would pass for another sum."""
    found = stored.checksum_of_fields(about)
    for sheet in sheets:
        for field, cells in sheet._asdict().items():
            found = stored.checksum(np.asarray(cells, _TYPES.get(field, np.int64)), found)
    return found


@contextmanager
def open_log(path: str | os.PathLike[str]) -> Iterator[Log]:
    """Other and newer files are refused, and an error in the block is damage."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load_model takes the path of a saved model, not {type(path).__name__}")
    if not Path(path).expanduser().is_file():
        raise InputError(f"{path}: no such file")
    with scratch_database(path) as (database, _):
        rows = _rows(database, path)
        version, about = _about(database, rows)
        if version < 1:
            raise InputError(
                f"{path}: this is not a whole file from model.save(). Read a log with learn, and a table of "
                "probabilities with read_mdp"
            )
        if version > VERSION:
            raise InputError(
                f"{path}: this model has format version {version}, and this foreplan reads up to {VERSION}; "
                "upgrade foreplan"
            )
        try:
            sheets = [_sheet(database, rows, name) for name in _SHEETS]
            if about.pop("checksum", None) not in (None, _checksum(about, sheets)):
                raise ValueError("the checksum")
            yield _log(about, *sheets)
        except (duckdb.Error, *stored.MALFORMED):
            raise InputError(f"{path}: this model is damaged; use a copy, or learn it again") from None


def is_saved_model(path: str | os.PathLike[str]) -> bool:
    """Whether `save_log` wrote the file, in any version."""
    if Path(path).suffix.lower() not in PARQUET or not Path(path).expanduser().is_file():
        return False
    with scratch_database(path) as (database, _):
        return _about(database, _rows(database, path))[0] > 0


def _rows(database: duckdb.DuckDBPyConnection, path: str | os.PathLike[str]) -> str:
    return f"read_parquet({bind_path(database, Path(path).expanduser())}, hive_partitioning=false)"


def _about(database: duckdb.DuckDBPyConnection, rows: str) -> tuple[int, dict[str, Any]]:
    """The format version, which is 0 for any other file, and the JSON."""
    try:
        ((text,),) = database.execute(f"SELECT about FROM {rows} WHERE part = 'about'").fetchall()
        about = json.loads(text)
        return int(about["version"]) if about["format"] == FORMAT else 0, about
    except (duckdb.Error, *stored.MALFORMED):
        return 0, {}


def _sheet(database: duckdb.DuckDBPyConnection, rows: str, name: str) -> Any:
    fields = _SHEETS[name]._fields
    found = database.execute(f"SELECT {', '.join(fields)} FROM {rows} WHERE part = '{name}'").fetchnumpy()
    if any(map(np.ma.is_masked, found.values())):
        raise ValueError("an empty cell")
    return _SHEETS[name](*(np.asarray(found[field], _TYPES.get(field, np.int64)) for field in fields))


def _log(about: dict[str, Any], groups: Groups, kept: Kept, tails: Ends) -> Log:
    states, actions = labels_from_json(about["states"], "state"), labels_from_json(about["actions"], "action")
    length, last = stored.typed(about["length"], int), stored.typed(about["last"], int)
    starts = stored.positions(np.array(about["starts"]), len(states), range(length + 1))
    for allowed, columns in (
        (range(len(states)), [groups.sources, tails.states]),
        (range(-1, len(states)), [groups.successors]),
        (range(len(actions)), [groups.choices]),
        (range(1, length + 1), [groups.counts]),
        (range(len(groups.counts)), [kept.groups, tails.groups, np.array([last])]),
        (range(length), [kept.positions, kept.runs, tails.positions]),
    ):
        for column in columns:
            stored.positions(column, len(column), allowed)
    for column in (groups.sums, groups.deviations, kept.rewards, kept.times, tails.times):
        stored.numbers(column, len(column))
    stored.texts(tails.names.tolist())
    if not starts.any() or length >= 2**62:
        raise ValueError("the counts do not fit a log")
    return Log(
        Options.from_json(about["options"]),
        Shape.from_json(about["shape"]),
        Coding.from_text(about["coding"]),
        Record(states, actions, groups, starts, kept, tails, stored.texts(about["early"]), last, length),
        stored.texts(about["time_formats"]),
        stored.texts(about["notes"]),
    )
