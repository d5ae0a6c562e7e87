"""What a policy will really earn, going by a log."""

import os
from copy import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.advice.candidate import partial_weights
from foreplan.advice.evidence import Evidence
from foreplan.advice.improve import Beliefs, believe
from foreplan.advice.model_free import model_free_estimates
from foreplan.advice.uncertainty import Outlook, outlook, unsupported_steps
from foreplan.advice.wording import ENDLESS, listed, named, number_form, of_gain, of_unproven_changes
from foreplan.core.build import some_states
from foreplan.core.labels import quoted, save_table
from foreplan.core.policy import Policy
from foreplan.models.checks import ModelCheck, check_model
from foreplan.models.counts import CountModel
from foreplan.solvers.iteration import Job
from foreplan.solvers.system import restricted, system_of
from foreplan.solvers.total import solve_total
from foreplan.support.arrays import Columns, Floats
from foreplan.support.errors import InputError, ToleranceError
from foreplan.support.intervals import Interval
from foreplan.support.options import check_confidence, check_seed, check_share, need_discount
from foreplan.support.output import to_frame
from foreplan.support.shown import Explained
from foreplan.support.watch import Watch

if TYPE_CHECKING:
    import pandas as pd

CAVEAT = (
    "No log can show whether the state holds everything that drove the choice of action. "
    "If something unrecorded did, these figures can be wrong. "
    "Nor can they allow for a failure that the log never shows."
)
_MODEL_FREE = (
    "The model failed its check, so the intervals come from whole episodes instead, and are wider. "
    "Anything said of a single state still rests on the failed model."
)
_DRIFT = "All figures are averages over the log's period, and no forecast. Try learning from recent rows."
_WELL_SEEN = 20  # rows of a pair


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Explained):
    """What a policy earns from the log's episode starts. Costs stay costs, and a gain is then a saving."""

    policy: Policy
    model: CountModel
    discount: float
    confidence: float
    value: Interval
    logged_value: Interval  # of the habit in the log
    gain: Interval  # of the policy over the habit
    check: ModelCheck
    notes: tuple[str, ...]
    # For `why`: each pair's weight, each state's value and each pair's, with costs negated.
    _believed: tuple[Floats, Floats, Floats] = field(kw_only=True)

    @property
    def model_free(self) -> bool:
        """Whether the intervals do without the model, because it failed its check."""
        return not self.check.passed

    @property
    def verdict(self) -> str:
        """What the log shows of the gain and, if it shows none, what to do about any changes."""
        form, minimise = number_form(self._intervals.values()), self.model.mdp.minimise
        text = of_gain(self.gain, form, self.confidence, minimise=minimise, drifts=self.check.drifts)
        if self.gain.low > 0 or "changed" not in (table := self.columns()):
            return text
        changed, forced = table["changed"], table["forced"]
        return text + of_unproven_changes(chosen=bool((changed & ~forced).any()), forced=bool(forced.any()))

    @property
    def _intervals(self) -> dict[str, Interval]:
        return named(self.value, self.logged_value, self.gain, minimise=self.model.mdp.minimise)

    def columns(self) -> Columns:
        return self.policy.columns()

    def to_frame(self) -> "pd.DataFrame":
        return to_frame(self.columns())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `columns()`, which reads back as a policy."""
        save_table(self.columns(), path, self.policy.states, self.policy.actions)

    def __repr__(self) -> str:
        table = self.columns()
        lines = [
            *self.check.findings,
            f"{type(self).__name__} at discount {self.discount:.15g}",
            self.verdict,
            *listed(self._intervals, self.confidence),
        ]
        if "changed" in table and table["changed"].any():
            states = self.policy.states
            changed = np.isin(
                np.arange(len(states)), states.find_all(table["state"][table["changed"]].tolist())
            )
            lines.append(f"It departs from the habit in {some_states(states, changed)}; see to_frame().")
        return "\n".join([*lines, *self.notes])


def estimate(
    model: CountModel, policy: Any, *, discount: float, confidence: float, seed: int, progress: bool | None
) -> Estimate:
    """For a policy that was not chosen by looking at this log's outcomes."""
    check_options(discount, confidence, seed)
    model = copy(model)  # `update` changes the user's in place
    with Watch("evaluating", progress=progress) as watch:
        evidence, habit = study(model, discount, watch)
        weights, silent, given = partial_weights(model.mdp, policy)
        weights = np.where(silent[evidence.states], evidence.habit, weights)
        found = believe(evidence, weights, watch, habit, refit=False).forecast
        check, untried = check_model(model), unsupported_steps(found)
        notes = []
        if silent.any():
            notes.append(
                f"The habit stands in where the policy is silent: {some_states(model.mdp.states, silent)}."
            )
        if untried.any():
            notes.append(
                "The policy takes actions that the log never shows in "
                f"{some_states(model.mdp.states, untried > 0)}. "
                "The interval lets those be as bad or as good as any step in the log; they could be worse."
            )
        if check.passed:
            intervals = in_users_units(model, outlook(found, habit.forecast, confidence))
        else:
            intervals = Outlook(
                *model_free_estimates(model, weights, discount=discount, confidence=confidence, seed=seed)
            )
    return Estimate(
        given,
        model,
        float(discount),
        confidence,
        *intervals,
        check,
        closing_notes(check, notes),
        _believed=(found.weights, found.values, found.q),
    )


def check_options(discount: float, confidence: float, seed: int) -> None:
    need_discount(discount)
    check_share("the discount", discount)
    check_confidence(confidence)
    check_seed(seed)


def study(model: CountModel, discount: float, watch: Watch) -> tuple[Evidence, Beliefs]:
    """The evidence, and what it says of the habit."""
    evidence = Evidence.of(model, float(discount))
    if discount == 1:
        _refuse_endless(evidence, watch)
    return evidence, believe(evidence, evidence.habit, watch)


def _refuse_endless(evidence: Evidence, watch: Watch) -> None:
    """A loop among rarely seen pairs is an accident of the counts. One among well-seen pairs is real."""
    mdp = evidence.mdp
    if not np.append(mdp.terminal, True)[evidence.successors].any():
        raise InputError(f"{ENDLESS} or terminal")
    well_seen = restricted(
        system_of(mdp, 1.0), np.flatnonzero(evidence.tries >= _WELL_SEEN).astype(np.uint32)
    )
    try:
        solve_total(well_seen, Job(None, "auto", watch), lambda state: f"state {quoted(mdp.states[state])}")
    except ToleranceError:
        return


def in_users_units(model: CountModel, intervals: Outlook) -> Outlook:
    if not model.mdp.minimise:
        return intervals
    return Outlook(intervals.value.negated(), intervals.logged_value.negated(), intervals.gain)


def closing_notes(check: ModelCheck, notes: list[str]) -> tuple[str, ...]:
    return (*[_MODEL_FREE] * (not check.passed), *[_DRIFT] * check.drifts, *notes, CAVEAT)
