"""Results as strict JSON, for `--json`."""

import json
import math
from types import NoneType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import foreplan as fp
from foreplan.core.labels import label_text
from foreplan.support.arrays import Columns, Flags, Floats

if TYPE_CHECKING:
    from foreplan.core.applying import Applied


def of_solution(solution: "fp.Solution") -> str:
    mdp, start_value = solution.mdp, solution.start_value
    record: dict[str, Any] = {
        "values": _by_state(mdp, solution.values),
        "policy": policy_record(solution.policy),
        "error_bound": _number(solution.error_bound),
        "start_value": None if start_value is None else _number(start_value),
        "method": solution.method,
    }
    if isinstance(solution, fp.HorizonSolution):
        record["horizon"] = solution.horizon
    if isinstance(solution, fp.AverageSolution):
        record |= {name: _by_state(mdp, column) for name, column in solution.gain_and_bias.items()}
        return _dump(record, mdp, None)
    return _dump(record, mdp, solution.discount)


def _by_state(mdp: "fp.MDP", numbers: Floats) -> dict[str, float | str]:
    return dict(zip(mdp.states.texts, _numbers(numbers), strict=True))


def _numbers(numbers: Floats) -> list[Any]:
    cells: list[Any] = (numbers + 0.0).tolist()
    for at in np.flatnonzero(~np.isfinite(numbers)).tolist():
        cells[at] = strict(cells[at])
    return cells


def of_advice(advice: "fp.Advice", try_next: Columns) -> str:
    return _of_forecast(advice, {"method": advice.method, "try_next": _rows(try_next)})


def of_estimate(estimate: "fp.Estimate") -> str:
    return _of_forecast(estimate, {})


def _of_forecast(result: "fp.Advice | fp.Estimate", more: dict[str, Any]) -> str:
    record = {
        "policy": policy_record(result.policy),
        **{name: strict(getattr(result, name)._asdict()) for name in ("value", "logged_value", "gain")},
        "confidence": result.confidence,
        "verdict": result.verdict,
        "model_free": bool(result.model_free),
        "check": strict(result.check.to_dict()),
        **more,
        "notes": list(result.notes),
        "assumptions": list(result.model.assumptions),
    }
    return _dump(record, result.model.mdp, result.discount, result.model.unknown)


def of_cases(applied: "Applied") -> str:
    return json.dumps({"rows": _rows(applied.columns())}, allow_nan=False)


def _rows(columns: Columns) -> list[dict[str, Any]]:
    """A table as one object for each row. States and actions are text, as they are in `policy`."""
    names, cells = list(columns), [_cells(name, column) for name, column in columns.items()]
    return [dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)]


def _cells(name: str, column: NDArray[Any]) -> list[Any]:
    are_labels = name.removeprefix("policy_") in ("state", "action")
    if not are_labels and column.dtype.kind in "biuf":
        return _numbers(column) if column.dtype.kind == "f" else column.tolist()
    kept = (str, NoneType) if are_labels else (str, NoneType, int, float)
    cells = (cell if isinstance(cell, kept) else label_text(cell) for cell in column.tolist())
    return [strict(cell) if isinstance(cell, float) else cell for cell in cells]


def strict(value: Any) -> Any:
    """With null for what is not a number."""
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(strict, value))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return None if math.isnan(value) else _number(value)
    return value


def _dump(record: dict[str, Any], mdp: "fp.MDP", discount: float | None, unknown: Flags | None = None) -> str:
    kinds = {"terminal": mdp.terminal}
    if unknown is not None:
        kinds = {"terminal": mdp.terminal & ~unknown, "unknown": unknown}
    states = {kind: [mdp.states.texts[at] for at in flags.nonzero()[0]] for kind, flags in kinds.items()}
    problem = {"discount": discount, "minimise": mdp.minimise, **states}
    return json.dumps(record | problem, allow_nan=False)


def _number(value: float) -> float | str:
    """JSON has no infinity, so it is written as "inf" or "-inf"."""
    return str(float(value)) if math.isinf(value) else float(value) + 0.0


def policy_record(policy: "fp.Policy") -> dict[str, dict[str, float]]:
    states, actions = (np.array(labels.texts, object) for labels in (policy.states, policy.actions))
    owners, choices = states.repeat(np.diff(policy.first_choice)), actions[policy.choices]
    record: dict[str, dict[str, float]] = {}
    for state, action, weight in zip(owners.tolist(), choices.tolist(), policy.weights.tolist(), strict=True):
        record.setdefault(state, {})[action] = weight
    return record
