"""How well a model of measurements predicts steps that it was not fitted to."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from foreplan.core.transitions import Transitions
from foreplan.models.ending_rule import surprises
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_FOLDS = 5


@dataclass(frozen=True, eq=False, repr=False)
class HeldOut:
    """Lower is better. Each baseline knows nothing of the state or the action.

    It predicts the mean reward and rate of endings, and for each measurement its mean or its mean change,
    whichever does better. Log losses are in nats a step.
    """

    steps: int
    names: tuple[str, ...]  # the measurements, and then "reward"
    squared_error: Floats
    baseline_squared_error: Floats
    ending_log_loss: float
    baseline_ending_log_loss: float
    log_loss: float | None = None  # of the next state, in a model that can be sampled
    baseline_log_loss: float | None = None
    coverage: float | None = None  # the share of next states inside the 90% region

    def _rows(self) -> list[tuple[str, float, float]]:
        errors = zip(self.names, self.squared_error, self.baseline_squared_error, strict=True)
        rows = [(f"squared error of {name}", error, naive) for name, error, naive in errors]
        rows.append(("log loss of endings", self.ending_log_loss, self.baseline_ending_log_loss))
        if self.log_loss is not None and self.baseline_log_loss is not None:
            rows.append(("log loss of next states", self.log_loss, self.baseline_log_loss))
        return rows

    def to_frame(self) -> "pd.DataFrame":
        from foreplan.support.output import to_frame

        columns = map(np.array, zip(*self._rows(), strict=True))
        return to_frame(dict(zip(("score", "model", "baseline"), columns, strict=True)))

    def __repr__(self) -> str:
        width = max(len(row[0]) for row in self._rows())
        lines = [f"{f'{self.steps:,} held-out steps':{width}} {'model':>10} {'baseline':>10}"]
        lines += [f"{name:{width}} {loss:10.3g} {naive:10.3g}" for name, loss, naive in self._rows()]
        if self.coverage is not None:
            lines.append(f"The 90% regions hold {self.coverage:.0%} of the next states.")
        return "\n".join(lines)


def held_out_steps(steps: Transitions) -> tuple[Transitions, Transitions]:
    """The rest, and every fifth episode; with fewer than five, the last fifth of the steps."""
    episodes = np.unique(steps.episodes, return_inverse=True)[1]
    out = episodes % _FOLDS == _FOLDS - 1
    if not out.any() or out.mean() > 0.5:
        out = np.arange(len(steps)) >= len(steps) * (1 - 1 / _FOLDS)
    out &= np.isin(steps.choices, steps.choices[~out])
    if not all(len(_moves(steps.take(part))) for part in (out, ~out)):
        raise InputError(f"{len(steps):,} steps are too few to hold some out; collect more")
    return steps.take(~out), steps.take(out)


def _moves(steps: Transitions) -> Transitions:
    return steps if steps.next_known is None else steps.take(steps.next_known)


def scored(
    rest: Transitions, out: Transitions, next_states: Floats, rewards: Floats, endings: Floats
) -> HeldOut:
    """From the predictions for `out`."""
    before, after = _moves(rest), _moves(out)
    next_states = next_states if out.next_known is None else next_states[out.next_known]
    guesses = (
        before.next_states.mean(axis=0),
        after.states + (before.next_states - before.states).mean(axis=0),
    )
    errors, *naive = (((after.next_states - each) ** 2).mean(axis=0) for each in (next_states, *guesses))
    return HeldOut(
        len(out),
        (*out.names, "cost" if out.minimise else "reward"),
        np.append(errors, np.mean((out.rewards - rewards) ** 2)),
        np.append(np.minimum(*naive), np.mean((out.rewards - rest.rewards.mean()) ** 2)),
        float(surprises(endings, out.terminated, len(rest)).mean()),
        float(surprises(np.full(len(out), rest.terminated.mean()), out.terminated, len(rest)).mean()),
    )
