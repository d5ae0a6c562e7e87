"""Results as strict JSON, for `--json`."""

import json
import math
from itertools import pairwise
from typing import Any

import foreplan as fp
from foreplan.support.arrays import Floats


def of_solution(solution: "fp.Solution") -> str:
    mdp, start_value = solution.mdp, solution.start_value
    record: dict[str, Any] = {
        "values": _by_state(mdp, solution.values),
        "policy": _policy(solution.policy),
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


def of_advice(advice: "fp.Advice") -> str:
    record = {"policy": _policy(advice.policy), "assumptions": list(advice.model.assumptions)}
    return _dump(record, advice.model.mdp, advice.discount)


def _dump(record: dict[str, Any], mdp: "fp.MDP", discount: float | None) -> str:
    terminal = [mdp.states.texts[state] for state in mdp.terminal.nonzero()[0]]
    problem = {"discount": discount, "minimise": mdp.minimise, "terminal": terminal}
    return json.dumps(record | problem, allow_nan=False)


def _number(value: float) -> float | str:
    """JSON has no infinity, so it is written as "inf" or "-inf"."""
    return str(float(value)) if math.isinf(value) else float(value) + 0.0


def _policy(policy: "fp.Policy") -> dict[str, dict[str, float]]:
    actions = map(policy.actions.texts.__getitem__, policy.choices.tolist())
    choices = list(zip(actions, policy.weights.tolist(), strict=True))
    spans = zip(policy.states.texts, pairwise(policy.first_choice.tolist()), strict=True)
    return {state: dict(choices[first:last]) for state, (first, last) in spans if first < last}
