"""`solve` and `evaluate`: check what was asked, and hand it to the right criterion."""

import math
from typing import Any

from foreplan.core.labels import quoted
from foreplan.core.mdp import MDP
from foreplan.core.policy import Policy
from foreplan.core.policy_input import pair_weights
from foreplan.core.policy_steps_input import fit_steps
from foreplan.solvers import given_values
from foreplan.solvers.average import solve_average
from foreplan.solvers.discounted import solve_discounted
from foreplan.solvers.horizon import Horizon
from foreplan.solvers.iteration import METHODS, Job
from foreplan.solvers.solution import AverageSolution, HorizonSolution, Solution, users_units
from foreplan.solvers.system import mixture, system_of
from foreplan.solvers.total import solve_total
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError
from foreplan.support.options import NUMBER, check_share, check_whole
from foreplan.support.watch import Watch


def solve(
    mdp: MDP,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    final_values: Any = None,
    tol: float | None = None,
    method: str = "auto",
    warm_start: Any = None,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> Solution:
    """The optimal values and a policy, both within `error_bound` of the optimum.

    Give one criterion: a `discount`; a `horizon`, which may have a discount and `final_values`, and
    returns a `HorizonSolution`; or `average=True`, which returns an `AverageSolution`.

    A given `tol` is absolute, and raises `ToleranceError` if it cannot be proven. The default is about
    a billionth of the span of the rewards, or as near as rounding allows. `warm_start` and
    `final_values` are an earlier solution, {state: value}, an array or a table. After `time_limit`
    seconds it raises `TimeLimitError`.
    """
    _check(mdp, tol)
    discount = check_criterion(discount, horizon, average, final_values, warm_start, method)
    with Watch("solving", time_limit=time_limit, progress=progress) as watch:
        job = Job(tol, method, watch)
        if horizon is not None:
            final = given_values.final_values(mdp, final_values)
            return _within(Horizon(mdp, int(horizon), discount, final), job)
        return _for_ever(mdp, None, discount, average, job, warm_start)


def evaluate(
    mdp: MDP,
    policy: Any,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
    final_values: Any = None,
    tol: float | None = None,
    warm_start: Any = None,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> Solution:
    """The values of a given policy, within `error_bound`. The options are those of `solve`.

    `policy` is a `Policy`, "uniform", {state: action}, {state: {action: probability}}, a table or its
    path, an action for each state, or a states x actions array of probabilities. A `StepPolicy`, or a
    table with a column `step`, needs a horizon that it covers, and is followed from its step 0.
    """
    _check(mdp, tol)
    policy = policy.policy if isinstance(policy, Solution) else policy
    discount = check_criterion(discount, horizon, average, final_values, warm_start)
    with Watch("evaluating", time_limit=time_limit, progress=progress) as watch:
        job = Job(tol, "auto", watch)
        if horizon is not None:
            final, steps = given_values.final_values(mdp, final_values), int(horizon)
            return _within(Horizon(mdp, steps, discount, final, fit_steps(mdp, policy, steps)), job)
        return _for_ever(mdp, pair_weights(mdp, policy), discount, average, job, warm_start)


def _check(mdp: MDP, tol: float | None) -> None:
    if not isinstance(mdp, MDP):
        hint = "use its .mdp" if hasattr(mdp, "mdp") else "build one with read_mdp or an MDP.from_ method"
        if hasattr(mdp, "step") and hasattr(mdp, "actions") and not hasattr(mdp, "mdp"):
            hint = "search a simulator with MCTS, or list its outcomes with MDP.from_function"
        raise InputError(f"expected an MDP, not a {type(mdp).__name__}; {hint}")
    if tol is not None and not (isinstance(tol, NUMBER) and 0 < tol < math.inf):
        raise InputError(f"the tolerance tol must be a positive number, not {tol!r}")


def check_criterion(
    discount: float | None,
    horizon: int | None,
    average: bool,
    final_values: Any = None,
    warm_start: Any = None,
    method: str = "auto",
) -> float:
    """Refuse options that do not fit together, and return the discount."""
    if average not in (True, False):
        raise InputError(f"average must be True or False, not {average!r}")
    if discount is None and horizon is None and not average:
        raise InputError(
            "say what to optimise: --discount G, --horizon N or --average "
            "(discount=, horizon= or average=True in Python)"
        )
    if average and not (discount is None and horizon is None):
        other = "discount" if horizon is None else "horizon"
        raise InputError(f"the average reward takes no {other}; give one criterion or the other")
    if discount is not None:
        check_share("the discount", discount)
    if method not in METHODS:
        raise InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    if method != "auto" and (average or horizon is not None):
        raise InputError(
            f"{'the average reward' if average else 'a horizon'} has one method; leave it at auto"
        )
    if horizon is None and final_values is not None:
        raise InputError("final values need a horizon; give one, or leave them out")
    if horizon is not None:
        check_whole("the horizon", horizon)
        if warm_start is not None:
            raise InputError(
                "a horizon takes no warm start; to go on from earlier values, give them as final values"
            )
    return 1.0 if discount is None else float(discount)


def _within(problem: Horizon, job: Job) -> Solution:
    values, policy, bound = problem.solve(job.tol, job.watch)
    values = users_units(problem.mdp, values)
    return HorizonSolution(
        problem.mdp, values, policy, bound, "backward_induction", problem.discount, problem
    )


def _for_ever(
    mdp: MDP, weights: Floats | None, discount: float, average: bool, job: Job, warm_start: Any
) -> Solution:
    """Under the policy that takes each pair with the given weight, or else the best one."""
    system, start = system_of(mdp, discount), given_values.warm_values(mdp, warm_start)
    if start is not None and abs(start).max() > 1e8 * abs(system.rewards).max():
        start = None  # so far off that it would only bring rounding
    if weights is not None:
        system = mixture(system, weights)
    if average:
        answer = solve_average(system, job, start)
    elif discount < 1:
        answer = solve_discounted(system, job, start)
    else:
        answer = solve_total(system, job, lambda state: f"state {quoted(mdp.states[state])}", start)
    if weights is None:
        policy = Policy.from_chosen_pairs(mdp, answer.chosen)
    else:
        policy = Policy.from_pair_weights(mdp, weights)
    kind = AverageSolution if average else Solution
    return kind(mdp, users_units(mdp, answer.values), policy, answer.bound, answer.method, discount)
