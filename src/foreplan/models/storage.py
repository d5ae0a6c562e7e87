"""A log's record as a Parquet file.

The column `part` says what a row is. The first, "about", holds JSON: the format, its version, the options
and the labels. The others are the rows of the record's sheets, each in the columns of its own fields.
"""

import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from foreplan.core.coding import Coding
from foreplan.core.labels import Labels, label_from_json, label_to_json
from foreplan.models.batches import Log
from foreplan.models.layout import Options, Shape
from foreplan.models.record import Ends, Groups, Kept, Record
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


def load_log(path: str | os.PathLike[str]) -> Log:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load_model takes the path of a saved model, not {type(path).__name__}")
    if not Path(path).expanduser().is_file():
        raise InputError(f"{path}: no such file")
    with scratch_database() as database:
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
            return _log(about, *(_sheet(database, rows, name) for name in _SHEETS))
        except (duckdb.Error, ValueError, LookupError, TypeError, ArithmeticError):
            raise InputError(f"{path}: this model is damaged; use a copy, or learn it again") from None


def is_saved_model(path: str | os.PathLike[str]) -> bool:
    """Whether `save_log` wrote the file, in any version."""
    if Path(path).suffix.lower() not in PARQUET or not Path(path).expanduser().is_file():
        return False
    with scratch_database() as database:
        return _about(database, _rows(database, path))[0] > 0


def _rows(database: duckdb.DuckDBPyConnection, path: str | os.PathLike[str]) -> str:
    return f"read_parquet({bind_path(database, Path(path).expanduser())}, hive_partitioning=false)"


def _about(database: duckdb.DuckDBPyConnection, rows: str) -> tuple[int, dict[str, Any]]:
    """The format version, which is 0 for any other file, and the JSON."""
    try:
        ((text,),) = database.execute(f"SELECT about FROM {rows} WHERE part = 'about'").fetchall()
        about = json.loads(text)
        return int(about["version"]) if about["format"] == FORMAT else 0, about
    except (duckdb.Error, ValueError, LookupError, TypeError):
        return 0, {}


def _sheet(database: duckdb.DuckDBPyConnection, rows: str, name: str) -> Any:
    fields = _SHEETS[name]._fields
    found = database.execute(f"SELECT {', '.join(fields)} FROM {rows} WHERE part = '{name}'").fetchnumpy()
    if any(map(np.ma.is_masked, found.values())):
        raise ValueError("an empty cell")
    return _SHEETS[name](*(np.asarray(found[field], _TYPES.get(field, np.int64)) for field in fields))


def _log(about: dict[str, Any], groups: Groups, kept: Kept, tails: Ends) -> Log:
    options = Options(**about["options"])
    record = Record(
        Labels(list(map(label_from_json, about["states"])), "state"),
        Labels(list(map(label_from_json, about["actions"])), "action"),
        groups,
        np.array(about["starts"], np.int64),
        kept,
        tails,
        about["early"],
        int(about["last"]),
        int(about["length"]),
    )
    n_states = len(record.states)
    limits = [(groups.sources, n_states), (groups.successors + 1, n_states + 1), (tails.states, n_states)]
    limits += [(groups.choices, len(record.actions)), (groups.counts - 1, record.length)]
    limits += [
        (places, len(groups.counts)) for places in (kept.groups, tails.groups, np.array([record.last]))
    ]
    if len(record.starts) != n_states or any(((at < 0) | (at >= limit)).any() for at, limit in limits):
        raise ValueError("a position out of range")
    return Log(
        replace(options, terminal=options.terminal and list(map(label_from_json, options.terminal))),
        Shape(**about["shape"]),
        Coding.from_text(about["coding"]),
        record,
        about["time_formats"],
        about["notes"],
    )
