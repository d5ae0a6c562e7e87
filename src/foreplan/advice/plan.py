"""What to do in each state, going by a log."""

from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from foreplan.advice.estimate import Estimate, check_options, closing_notes, in_users_units, study
from foreplan.advice.evidence import Evidence
from foreplan.advice.forbidding import allowed_pairs
from foreplan.advice.forecast import Forecast
from foreplan.advice.habit import leads_over_favourite
from foreplan.advice.improve import Beliefs, believe, counted_weights, improve, risks, sureness
from foreplan.advice.model_free import model_free_estimates
from foreplan.advice.try_next import Trials, worth_of_trying
from foreplan.advice.uncertainty import Outlook, cross_fit, outlook
from foreplan.core.build import some_states
from foreplan.core.policy import Policy
from foreplan.models.checks import check_model
from foreplan.models.counts import CountModel
from foreplan.support.arrays import Columns, Flags, Floats
from foreplan.support.errors import InputError
from foreplan.support.options import check_whole
from foreplan.support.watch import Watch
from foreplan.support.workers import check_workers, mapper

if TYPE_CHECKING:
    from foreplan.advice.measured import MeasuredAdvice
    from foreplan.models.measured import MeasuredModel

METHODS = ("cautious", "bayesian", "counted")


@dataclass(frozen=True, eq=False, repr=False)
class Advice(Estimate):
    """A policy chosen from a log. Its intervals allow for that choice."""

    habit: Policy
    method: str
    _reasons: Columns  # a row for each action of the policy
    _trials: Columns  # a row for each pair worth trying, best first

    def columns(self) -> Columns:
        """The policy, with the habit, the counts behind each action, and how sure each change is."""
        return self.policy.columns() | self._reasons

    def try_next(self, count: int = 10) -> Trials:
        """The states and actions where more data would most improve the advice, best first."""
        check_whole("the count", count, 0)
        return Trials({name: column[:count] for name, column in self._trials.items()})


@overload
def plan(model: CountModel, *, discount: float, **options: Any) -> Advice: ...
@overload
def plan(model: "MeasuredModel", *, discount: float, **options: Any) -> "MeasuredAdvice": ...
def plan(  # type: ignore[misc]
    model: Any,
    *,
    discount: Any = None,
    method: str = "cautious",
    confidence: float = 0.9,
    seed: int = 0,
    forbid: Any = None,
    workers: int = 1,
    executor: Any = None,
    progress: bool | None = None,
) -> Any:
    """A policy among the actions that the log shows in each state, with intervals for what it will earn.

    "cautious" leaves the habit only as far as the evidence carries. "bayesian" is best in the posterior
    mean of the model, whatever the habit. "counted" takes the frequencies as exact, and chases noise.
    `forbid` is an action, several, {state: actions}, a table, or a function of state and action.
    The four fits that check the advice run on `workers` or an `executor`, if given; the first fit does not.

    Among measurements, it takes only actions that the log shows near each state. The intervals are None
    where the log cannot support them, and `refusal` says why. Under "cautious", a plan that does no better
    than the habit, or cannot be checked, gives way to an imitation of the log, and `kept_habit` says why.
    """
    if not (isinstance(model, CountModel) or hasattr(model, "measures")):
        raise InputError(
            f"plan takes what learn(log) returns, not {type(model).__name__}; for a known model, use solve"
            + '; to plan in a fitted one, give learn model="gaussian" or "linear"'
            * hasattr(model, "transitions")
        )
    if method not in METHODS:
        raise InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    check_workers(workers, executor)
    if not isinstance(model, CountModel):
        from foreplan.advice.measured import plan_measured

        return plan_measured(
            model,
            discount=discount,
            cautious=method == "cautious",
            confidence=confidence,
            seed=seed,
            forbid=forbid,
            workers=workers,
            executor=executor,
            progress=progress,
        )
    check_options(discount, confidence, seed)
    model = copy(model)  # `update` changes the user's in place
    mdp, allowed = model.mdp, allowed_pairs(model.mdp, forbid)
    if not allowed.any():
        raise InputError("every action that the log shows is forbidden, so there is nothing to advise")
    with Watch("planning", progress=progress) as watch:
        evidence, habit = study(model, discount, watch)

        def choose(rows: Evidence, start: Beliefs) -> Beliefs:
            if method == "counted":
                return believe(rows, counted_weights(rows, allowed), watch, start, refit=False)
            return improve(rows, allowed, start, watch, cautious=method == "cautious", refit=rows is evidence)

        chosen = choose(evidence, habit)
        watch.job, check = "checking the advice", check_model(model)
        # Other fits take over the few numbers of the prior, but not the values, which know the policy.
        afresh = replace(chosen, forecast=habit.forecast)

        def from_trail(rows: Flags) -> Floats:
            return choose(Evidence.of(model, float(discount), rows), afresh).forecast.weights

        each = mapper(workers, executor, watch.tick)
        if check.passed:
            crossed = cross_fit(evidence, lambda rows: choose(rows, afresh).forecast, seed, each)
            intervals = in_users_units(model, outlook(chosen.forecast, habit.forecast, confidence, crossed))
        else:
            intervals = Outlook(
                *model_free_estimates(
                    model, from_trail, discount=discount, confidence=confidence, seed=seed, each=each
                )
            )
        reasons, trials = _explain(chosen, habit, allowed)
    notes = []
    if (stuck := ~mdp.terminal & (evidence.by_state(allowed) == 0)).any():
        notes.append(
            f"There is no advice for {some_states(mdp.states, stuck)}: every action that the log shows "
            "there is forbidden. The advice treats getting there as the worst that the log shows."
            + " The intervals suppose that the habit goes on there."
            * (not check.passed)
        )
    policy, logged = (
        replace(Policy.from_pair_weights(mdp, found.forecast.weights), coding=model.coding)
        for found in (chosen, habit)
    )
    return Advice(
        policy,
        model,
        float(discount),
        confidence,
        *intervals,
        check,
        closing_notes(check, notes),
        logged,
        method,
        reasons,
        trials,
        _believed=(chosen.forecast.weights, chosen.forecast.values, chosen.forecast.q),
    )


def _explain(chosen: Beliefs, habit: Beliefs, allowed: Flags) -> tuple[Columns, Columns]:
    found, logged = chosen.forecast, habit.forecast
    evidence, leads = found.fit.evidence, found.q
    mdp, states = evidence.mdp, evidence.states
    if chosen.skills is not None:
        leads = leads_over_favourite(found.fit, leads, chosen.skills)[0] - risks(evidence, found.targets)
    taken = np.flatnonzero(found.weights)
    favourites = evidence.best_pairs(evidence.habitual)
    favourite = favourites[taken]
    kept = (evidence.by_state(np.abs(found.weights - evidence.habit)) < 1e-9)[states]
    reasons = {
        "habit": mdp.actions.array[mdp.pair_actions[favourite]],
        "habit_share": evidence.habit[favourite],
        "count": evidence.tries[taken].round().astype(np.int64),
        "state_count": evidence.visits[states[taken]].round().astype(np.int64),
        "changed": ~kept[taken],
        "forced": ~allowed[favourite],
        "sureness": np.where(
            kept, 0.5, sureness(found.fit, leads, evidence.shares(evidence.habit * allowed))
        )[taken],
        "gain": _parts_of_gain(found, logged, kept, ~allowed[favourites])[taken],
    }
    # The advice may come to visit what only the habit visits now.
    worth = worth_of_trying(
        found, np.where(allowed, leads, -np.inf), 0.8 * found.visits + 0.2 * logged.visits
    )
    ranked = np.flatnonzero(allowed)
    ranked = ranked[np.lexsort((evidence.tries[ranked], -worth[ranked]))]
    trials = {
        "state": mdp.states.array[states[ranked]],
        "action": mdp.actions.array[mdp.pair_actions[ranked]],
        "count": evidence.tries[ranked].round().astype(np.int64),
        "worth": worth[ranked],
    }
    return reasons, trials


def _parts_of_gain(found: Forecast, logged: Forecast, kept: Flags, forced: Flags) -> Floats:
    """For each pair. The free changes share their gain by what it would cost to leave each one out."""
    evidence = found.fit.evidence

    def over_habit(q: Floats) -> Floats:
        return np.where(kept, 0.0, found.tries * (q - evidence.by_state(evidence.habit * q)[evidence.states]))

    # By the habit's values the parts add up to the gain, but a change that pays only with another looks bad.
    parts = over_habit(logged.q)
    stakes = np.maximum(evidence.by_state(over_habit(found.q)), 0)[evidence.states] * found.weights * ~forced
    if (free := parts[~forced].sum()) > 0 and stakes.any():
        return np.where(forced, parts, free * stakes / stakes.sum())
    return parts
