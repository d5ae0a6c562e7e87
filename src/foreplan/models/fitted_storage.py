"""Store a fitted model as its steps and its settings, from which the same fit follows."""

import os
from typing import Any

import numpy as np

from foreplan.core.labels import label_to_json, labels_from_json
from foreplan.core.transitions import Transitions
from foreplan.models.expectation import LinearModel
from foreplan.models.fitted import FittedModel, next_known
from foreplan.models.gaussian import GaussianModel
from foreplan.support import stored
from foreplan.support.archives import open_archive, save_archive
from foreplan.support.errors import InputError
from foreplan.support.options import check_whole

KIND, _VERSION = "fitted model", 1
_KINDS: dict[str, Any] = {"linear": LinearModel, "gaussian": GaussianModel}
_ARRAYS = ("states", "choices", "rewards", "next_states", "terminated", "episodes")


def save_fitted(model: FittedModel[Any], path: str | os.PathLike[str]) -> None:
    if model.kind not in _KINDS:
        raise InputError("your own regressor cannot be stored without pickle; keep the log, and fit again")
    steps = model.transitions
    options = {"features": model.features and model.features.described()}
    header = {
        "kind": model.kind,
        "options": options | ({"reach": model.reach} if isinstance(model, GaussianModel) else {}),
        "names": steps.names,
        "actions": list(map(label_to_json, steps.actions)),
        "minimise": bool(steps.minimise),
        "numbered": model.numbered,
        "time_limit": model.time_limit and int(model.time_limit),
        "columns": model._columns,
        "open": model._open,
    }
    arrays = {name: getattr(steps, name) for name in _ARRAYS}
    arrays |= {"bounds": np.array(model.bounds), "next_known": next_known(steps)}
    save_archive(path, KIND, _VERSION, header, arrays)


def load_fitted(path: str | os.PathLike[str]) -> LinearModel | GaussianModel:
    with open_archive(path, KIND, _VERSION) as (header, arrays):
        model: LinearModel | GaussianModel = _KINDS[header["kind"]](**header["options"])
        model._add(steps := _steps(header, arrays), continues=False)
        low, high = np.asarray(arrays["bounds"], np.float64)
        if np.shape(low) not in ((), (len(steps.names),)) or not np.all(low <= high):
            raise ValueError("the bounds do not fit the measurements")
        model.bounds, model.numbered = (low, high), stored.typed(header["numbered"], bool)
        if (limit := header["time_limit"]) is not None:
            check_whole("the time limit", limit)
        model.time_limit, model._open = limit, stored.typed(header["open"], bool)
        model._columns = stored.typed(header["columns"], dict)
        if model.features is not None:
            model._basis_for(steps, model.features)  # refuses bounds for other measurements
    return model


def _steps(header: dict[str, Any], arrays: dict[str, Any]) -> Transitions:
    names, actions = tuple(stored.texts(header["names"])), labels_from_json(header["actions"], "action")
    count = len(arrays["choices"])
    known = stored.flags(arrays["next_known"], count)
    return Transitions(
        names,
        actions,
        stored.numbers(arrays["states"], count, len(names)),
        stored.positions(arrays["choices"], count, range(len(actions))),
        stored.numbers(arrays["rewards"], count),
        stored.numbers(arrays["next_states"], count, len(names)),
        stored.flags(arrays["terminated"], count),
        stored.positions(arrays["episodes"], count, range(2**62)),
        stored.typed(header["minimise"], bool),
        None if known.all() else known,
    )
