"""A policy over measurements, as a file and beside a table."""

import os
import warnings
from typing import Any

import numpy as np

from foreplan.core.applying import Applied, beside, read_parts, renamed
from foreplan.core.bases import Basis, basis_of
from foreplan.core.coding import Coding, column_names
from foreplan.core.feature_policy import FeaturePolicy, Support
from foreplan.core.labels import label_to_json, labels_from_json
from foreplan.core.measures import Measures
from foreplan.core.nearby import Nearby
from foreplan.support import stored
from foreplan.support.archives import open_archive, save_archive
from foreplan.support.errors import Notice
from foreplan.support.tables import open_table

KIND, _VERSION = "feature policy", 1


def save_policy(policy: FeaturePolicy, path: str | os.PathLike[str]) -> None:
    basis, arrays = policy.basis, {"weights": policy.weights}
    if isinstance(basis, Nearby):
        arrays |= {"anchors": basis.anchors, "scale": basis.scale}
    header = {
        "names": policy.names,
        "actions": list(map(label_to_json, policy.actions)),
        "basis": None if isinstance(basis, Nearby) else basis.described(),
        "measures": policy.measures and policy.measures.to_json(),
    }
    save_archive(path, KIND, _VERSION, header, arrays | (policy.support._asdict() if policy.support else {}))


def load_policy(path: str | os.PathLike[str]) -> FeaturePolicy:
    with open_archive(path, KIND, _VERSION) as (header, arrays):
        names, actions = tuple(stored.texts(header["names"])), labels_from_json(header["actions"], "action")
        support = None
        if header["basis"] is None:
            count = len(arrays["anchors"])
            anchors = stored.numbers(arrays["anchors"], count, len(names))
            basis: Basis = Nearby(anchors, stored.numbers(arrays["scale"], len(names)))
            if "shown" in arrays:
                shown = stored.flags(arrays["shown"], count, len(actions))
                support = Support(shown, stored.numbers(arrays["reach"], count))
        else:
            basis = basis_of(stored.typed(header["basis"], dict))
        measures = None if header["measures"] is None else Measures.from_json(header["measures"])
        if not 0 < len(basis.low) == len(names) or (measures and measures.names != names):
            raise ValueError("the features do not fit the measurements")
        weights = stored.numbers(arrays["weights"], basis.size, len(actions))
        return FeaturePolicy(names, actions, basis, weights, measures, support)


def apply_features(
    policy: FeaturePolicy, source: Any, state: Any, encoding: str | None, sheet: str | int | None
) -> Applied:
    measures = policy.measures or Measures.plain(policy.names)
    numeric = tuple(None if own else () for own in measures.labels)
    coding = renamed(Coding(measures.columns, numeric), column_names(state))
    with open_table(source, expected=coding.columns, encoding=encoding, sheet=sheet) as table:
        states = measures.vectors(read_parts(table, coding))
        rows = np.flatnonzero(~np.isnan(states).any(axis=1))
        rows = rows[~policy.far(states[rows])]
        choices = np.full(len(states), -1)
        choices[rows] = policy.choices(states[rows])
        if (unseen := choices < 0).any():
            warnings.warn(
                f"{table.name}: {unseen.sum():,} of {len(unseen):,} rows get no action and are marked "
                "unseen, because they lie far from the log or have an empty cell or a new label. "
                f"The first is {table.place([int(unseen.argmax())])}.",
                Notice,
                stacklevel=3,
            )
        return beside(table, source, policy.actions, choices)
