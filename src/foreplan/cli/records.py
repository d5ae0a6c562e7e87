"""Results as strict JSON, for `--json`."""

import json
import math
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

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
    return dict(zip(mdp.states.texts, map(_number, numbers.tolist()), strict=True))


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
    cells = [[_cell(name, cell) for cell in column.tolist()] for name, column in columns.items()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def _cell(name: str, cell: Any) -> Any:
    is_label = name.removeprefix("policy_") in ("state", "action") or not isinstance(cell, int | float)
    return label_text(cell) if is_label and cell is not None else strict(cell)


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
    actions = map(policy.actions.texts.__getitem__, policy.choices.tolist())
    choices = list(zip(actions, policy.weights.tolist(), strict=True))
    spans = zip(policy.states.texts, pairwise(policy.first_choice.tolist()), strict=True)
    return {state: dict(choices[first:last]) for state, (first, last) in spans if first < last}
