"""Store a model of measurements as its steps and its settings, from which the same fit follows."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from foreplan.core.labels import Labels
from foreplan.core.transitions import Transitions
from foreplan.models.expectation import LinearModel
from foreplan.models.fitted import FittedModel, next_known
from foreplan.models.gaussian import GaussianModel
from foreplan.support.errors import InputError
from foreplan.support.output import atomic_write

_FORMAT, _VERSION = "foreplan model of measurements", 1
_KINDS: dict[str, Any] = {"linear": LinearModel, "gaussian": GaussianModel}
_ARRAYS = ("states", "choices", "rewards", "next_states", "terminated", "episodes")


def save_measured(model: FittedModel[Any], path: str | os.PathLike[str]) -> None:
    if model.kind not in _KINDS:
        raise InputError("your own regressor cannot be stored without pickle; keep the log, and fit again")
    if Path(path).suffix.lower() != ".npz":
        raise InputError(f"{path}: end the name in .npz")
    steps = model.transitions
    options = {"features": model.features and model.features.described()}
    header = {
        "format": _FORMAT,
        "version": _VERSION,
        "kind": model.kind,
        "options": options | ({"reach": model.reach} if isinstance(model, GaussianModel) else {}),
        "names": steps.names,
        "actions": list(steps.actions),
        "minimise": bool(steps.minimise),
        "numbered": model.numbered,
        "time_limit": model.time_limit,
        "columns": model._columns,
        "open": model._open,
    }
    try:
        text = json.dumps(header, default=np.generic.item)
    except TypeError:
        raise InputError(
            "only actions and options that are numbers, text or lists of those can be stored"
        ) from None
    arrays = {name: getattr(steps, name) for name in _ARRAYS}
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez(file, header=text, bounds=np.array(model.bounds), next_known=next_known(steps), **arrays)


def load_measured(path: str | os.PathLike[str]) -> LinearModel | GaussianModel:
    """Any other file, and a newer format, is refused."""
    try:
        with Path(path).expanduser().open("rb") as file, np.load(file, allow_pickle=False) as stored:
            header = json.loads(str(stored["header"]))
            if header["format"] != _FORMAT:
                raise KeyError
            if header["version"] > _VERSION:
                raise InputError(f"{path}: it has format version {header['version']}; upgrade foreplan")
            return _restored(header, dict(stored))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except (KeyError, IndexError, TypeError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path}: this is not a model that foreplan saved, or it is damaged") from None


def _restored(header: dict[str, Any], stored: dict[str, Any]) -> LinearModel | GaussianModel:
    model: LinearModel | GaussianModel = _KINDS[header["kind"]](**header["options"])
    actions = Labels(
        [tuple(each) if isinstance(each, list) else each for each in header["actions"]], "action"
    )
    steps = Transitions(
        tuple(header["names"]),
        actions,
        **{name: stored[name] for name in _ARRAYS},
        minimise=header["minimise"],
        next_known=None if stored["next_known"].all() else stored["next_known"],
    )
    if not 0 <= steps.choices.min() <= steps.choices.max() < len(actions):
        raise ValueError
    model.bounds, model.numbered = tuple(stored["bounds"]), header["numbered"]
    model.update(steps)
    model.time_limit, model._columns, model._open = header["time_limit"], header["columns"], header["open"]
    return model
