"""`solve` and `evaluate`: check what was asked, and hand it to the right criterion."""

import math
from numbers import Real
from typing import Any

import numpy as np

from foreplan.core.labels import quoted
from foreplan.core.mdp import MDP
from foreplan.core.policy import Policy
from foreplan.solvers.answer import Answer
from foreplan.solvers.discounted import solve_discounted
from foreplan.solvers.iteration import METHODS, Job
from foreplan.solvers.solution import Solution
from foreplan.solvers.system import System, mixture, system_of
from foreplan.solvers.total import solve_total
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError
from foreplan.support.watch import Watch


def solve(
    mdp: MDP,
    *,
    discount: float,
    tol: float | None = None,
    method: str = "auto",
    warm_start: Any = None,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> Solution:
    """The optimal values and a policy, both within `error_bound` of the optimum.

    A given `tol` is absolute, and raises `ToleranceError` if it cannot be proven. The default is about
    a billionth of the span of the rewards, or as near as rounding allows. `warm_start` is an earlier
    solution or an array of values. After `time_limit` seconds it raises `TimeLimitError`.
    """
    _check(mdp, discount, tol, method)
    with Watch("solving", time_limit=time_limit, progress=progress) as watch:
        answer = _answer(mdp, system_of(mdp, discount), Job(tol, method, watch), warm_start)
    return _solution(mdp, answer, Policy.from_chosen_pairs(mdp, answer.chosen), discount)


def evaluate(
    mdp: MDP,
    policy: Any,
    *,
    discount: float,
    tol: float | None = None,
    warm_start: Any = None,
    time_limit: float | None = None,
    progress: bool | None = None,
) -> Solution:
    """The values of a given policy, within `error_bound`. The options are those of `solve`.

    `policy` is a `Policy`, "uniform", {state: action}, {state: {action: probability}}, a table or its
    path, an action for each state, or a states x actions array of probabilities.
    """
    from foreplan.core.policy_input import pair_weights

    _check(mdp, discount, tol, "auto")
    weights = pair_weights(mdp, policy)
    with Watch("evaluating", time_limit=time_limit, progress=progress) as watch:
        answer = _answer(mdp, mixture(system_of(mdp, discount), weights), Job(tol, "auto", watch), warm_start)
    return _solution(mdp, answer, Policy.from_pair_weights(mdp, weights), discount)


def _check(mdp: MDP, discount: float, tol: float | None, method: str) -> None:
    if not isinstance(mdp, MDP):
        hint = "use its .mdp" if hasattr(mdp, "mdp") else "build one with read_mdp or an MDP.from_ method"
        raise InputError(f"expected an MDP, not a {type(mdp).__name__}; {hint}")
    if not (isinstance(discount, Real) and 0 <= discount <= 1):
        raise InputError(f"the discount must be a number from 0 to 1, not {discount!r}")
    if tol is not None and not (isinstance(tol, Real) and 0 < tol < math.inf):
        raise InputError(f"the tolerance tol must be a positive number, not {tol!r}")
    if method not in METHODS:
        raise InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")


def _answer(mdp: MDP, system: System, job: Job, warm_start: Any) -> Answer:
    start = None if warm_start is None else _start_values(mdp, warm_start)
    if system.discount < 1:
        return solve_discounted(system, job, start)
    return solve_total(system, job, lambda state: f"state {quoted(mdp.states[state])}", start)


def _start_values(mdp: MDP, earlier: Any) -> Floats:
    """An earlier solution is matched by label, so that the model may have gained or lost states."""
    values = np.zeros(mdp.n_states + 1)
    if isinstance(earlier, Solution):
        same = earlier.mdp.states is mdp.states
        places = np.arange(mdp.n_states) if same else earlier.mdp.states.find_all(mdp.states)
        values[:-1] = np.where(places >= 0, earlier.mdp.sign * earlier.values[places], 0.0)
    elif np.shape(earlier) == (mdp.n_states,) and np.asarray(earlier).dtype.kind in "iuf":
        values[:-1] = mdp.sign * np.asarray(earlier)
    else:
        raise InputError(f"warm_start must be an earlier solution, or {mdp.n_states:,} numbers, one a state")
    values[:-1][mdp.terminal | ~np.isfinite(values[:-1])] = 0.0
    return values


def _solution(mdp: MDP, answer: Answer, policy: Policy, discount: float) -> Solution:
    values = 0.0 - answer.values[:-1] if mdp.minimise else answer.values[:-1]
    return Solution(mdp, values, policy, answer.bound, answer.method, float(discount))
