"""The public functions that serve more than one kind of argument."""

from typing import TYPE_CHECKING, Any, overload

from foreplan.core.mdp import MDP
from foreplan.solvers import solve
from foreplan.solvers.solution import Solution
from foreplan.support.errors import InputError

if TYPE_CHECKING:
    from foreplan.advice.estimate import Estimate
    from foreplan.advice.measured import MeasuredEstimate
    from foreplan.models.counts import CountModel
    from foreplan.models.measured import MeasuredModel


@overload
def evaluate(model: MDP, policy: Any, **options: Any) -> Solution: ...
@overload
def evaluate(model: "CountModel", policy: Any, **options: Any) -> "Estimate": ...
@overload
def evaluate(model: "MeasuredModel", policy: Any, **options: Any) -> "MeasuredEstimate": ...
def evaluate(model: Any, policy: Any, **options: Any) -> Any:
    """What a given policy earns: exactly in an `MDP`, or as an interval in a model learned from a log.

    `policy` is a `Policy`, "uniform", {state: action}, {state: {action: probability}}, a table or its
    path, a function of the state, an action for each state, or a states x actions array of probabilities.

    An `MDP` takes the options of `solve` and returns a `Solution`. A learned model takes `discount`,
    `confidence=0.9`, `seed=0` and `progress`, and returns an `Estimate`, which is honest only if the policy
    was not chosen from the same log. Among measurements, the policy is a function of the state or a
    `FeaturePolicy`.
    """
    if not (hasattr(model, "tally") or hasattr(model, "measures")):
        return solve.evaluate(model, policy, **options)
    from foreplan.advice.estimate import estimate

    defaults: dict[str, Any] = {"discount": None, "confidence": 0.9, "seed": 0, "progress": None}
    if unknown := sorted(options.keys() - defaults.keys()):
        raise InputError(
            f"a learned model is evaluated with a discount, and takes no {unknown[0]}; "
            "for the exact values of its counts, give model.mdp"
        )
    if hasattr(model, "measures"):
        from foreplan.advice.measured import estimate_measured

        return estimate_measured(model, policy, **(defaults | options))
    return estimate(model, policy, **(defaults | options))
