"""Store a fitted model as its steps and its settings, from which the same fit follows."""

import os
from typing import Any

import numpy as np

from foreplan.core.labels import Labels, label_from_json, label_to_json
from foreplan.core.transitions import Transitions
from foreplan.models.expectation import LinearModel
from foreplan.models.fitted import FittedModel, next_known
from foreplan.models.gaussian import GaussianModel
from foreplan.support.archives import open_archive, save_archive
from foreplan.support.errors import InputError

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
    with open_archive(path, KIND, _VERSION) as (header, stored):
        model: LinearModel | GaussianModel = _KINDS[header["kind"]](**header["options"])
        steps = Transitions(
            tuple(header["names"]),
            Labels(list(map(label_from_json, header["actions"])), "action"),
            **{name: stored[name] for name in _ARRAYS},
            minimise=header["minimise"],
            next_known=None if stored["next_known"].all() else stored["next_known"],
        )
        if not 0 <= steps.choices.min() <= steps.choices.max() < len(steps.actions):
            raise ValueError("the steps do not fit the actions")
        model.bounds, model.numbered = tuple(stored["bounds"]), header["numbered"]
        model._add(steps, continues=False)
        model.time_limit, model._columns, model._open = (
            header["time_limit"],
            header["columns"],
            header["open"],
        )
    return model
