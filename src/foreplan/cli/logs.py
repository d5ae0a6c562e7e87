"""Turn the LOG arguments into a learned model, and `--forbid` into rules for it."""

import csv
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import foreplan as fp
from foreplan.cli.groups import given, refuse
from foreplan.cli.options import LogReading, Reading
from foreplan.support.errors import InputError

if TYPE_CHECKING:
    from foreplan.core.coding import Coding


def load_log(
    names: list[str], reading: Reading, log_reading: LogReading, coding: "Coding | None" = None
) -> Any:
    """The model of the logs; or, if the first is a saved model, that one updated with the rest.

    A policy's `coding` gives the columns and bins that the user did not, so that the states agree.
    """
    options = given(**vars(reading), **vars(log_reading))
    for role in {"state", "next_state"} & options.keys():
        options[role] = column_names(options[role])
    if "measured" in options:
        if log_reading.continuous is False:
            raise InputError("--measured and --no-continuous disagree; give one")
        options["continuous"] = column_names(options.pop("measured"))
    if log_reading.bins:
        options["bins"] = _bins(log_reading.bins)
    first, *rest = names
    for name in filter(is_saved_model, rest):
        raise InputError(f"{name} is a saved model; give only one, before the new logs")
    if not is_saved_model(first):
        if coding is not None:
            state = options.setdefault("state", list(coding.columns))
            columns = [state] if isinstance(state, str) else state
            cuts = {
                name: edges for name, edges in zip(columns, coding.edges, strict=False) if edges is not None
            }
            options.setdefault("bins", cuts)
        return fp.learn(names if rest else first, **options)
    files = {
        name: options.pop(name) for name in ("encoding", "sheet", "carry_on") if rest and name in options
    }
    refuse(options, f"cannot be changed: the saved model {first} is read as it was learned")
    model = fp.load_model(first)
    if not hasattr(model, "assumptions"):
        raise InputError(f"{first} is a {type(model).__name__}, which is for search; give the log itself")
    return model.update(rest, **files) if rest else model


def as_policy_reads(
    policy: "fp.FeaturePolicy", reading: Reading, log_reading: LogReading
) -> tuple[Reading, LogReading]:
    """The options with the policy's columns and measurements, where the user named none."""
    labels = policy.measures.to_json() if policy.measures else dict.fromkeys(policy.names)
    cells = {name: '"' + name.replace('"', '""') + '"' for name in labels}
    if reading.state is None:
        reading = replace(reading, state=list(cells.values()))
        log_reading = replace(log_reading, measured=[cells[name] for name in labels if not labels[name]])
    return reading, replace(log_reading, continuous=True)


def is_saved_model(name: str) -> bool:
    from foreplan.models.storage import is_saved_model
    from foreplan.support.archives import is_archive

    return is_archive(name) or is_saved_model(name)


def column_names(repeated: list[str]) -> str | list[str]:
    """Each text is a row of CSV, so a name that holds a comma goes in double quotes."""
    names = [name for text in repeated for name in next(csv.reader([text], skipinitialspace=True), [])]
    return names[0] if len(names) == 1 else names


def _bins(settings: list[str]) -> dict[str, int | list[float]]:
    bins: dict[str, int | list[float]] = {}
    for setting in settings:
        column, _, text = setting.rpartition("=")
        try:
            cuts = [float(edge) for edge in text.removesuffix(",").split(",")] if "," in text else int(text)
        except ValueError:
            column = ""
        if not column:
            raise InputError(
                f'--bins "{setting}" must name a column and a number of bins, as in age=10, or edges, as in '
                '"age=30,50" or "age=65,"'
            )
        if bins.setdefault(column, cuts) != cuts:
            raise InputError(f'--bins names the column "{column}" twice; keep one')
    return bins


def forbidden(mdp: "fp.MDP", rules: list[str] | None) -> dict[Any, list[Any]] | None:
    """All that the rules forbid, as {state: actions}. A rule is ACTION, STATE=ACTION or a table."""
    if not rules:
        return None
    import numpy as np

    from foreplan.advice.forbidding import allowed_pairs

    allowed = np.all([allowed_pairs(mdp, _rule(mdp, rule)) for rule in rules], axis=0)
    found: dict[Any, list[Any]] = {}
    for state, action in zip(mdp.pair_states[~allowed], mdp.pair_actions[~allowed], strict=True):
        found.setdefault(mdp.states[int(state)], []).append(mdp.actions[int(action)])
    return found


def _rule(mdp: "fp.MDP", text: str) -> Any:
    if "=" not in text or text in mdp.actions or Path(text).expanduser().is_file():
        return text
    # A label may hold an equals sign of its own.
    splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
    state, action = max(splits, key=lambda split: (split[0] in mdp.states) + (split[1] in mdp.actions))
    return {state: action}
