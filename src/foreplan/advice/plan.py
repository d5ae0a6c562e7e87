"""What to do in each state, going by a log."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from foreplan.core.build import pair_keys
from foreplan.core.policy import Policy
from foreplan.models.counts import CountModel
from foreplan.solvers.solve import solve
from foreplan.support.arrays import Columns
from foreplan.support.errors import InputError
from foreplan.support.output import to_frame

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """A policy, with the model that it was planned in."""

    policy: Policy
    model: CountModel
    discount: float

    def columns(self) -> Columns:
        """The policy as a table. `count` is how often the log took that action in that state."""
        policy, tally = self.policy, self.model.tally
        states = np.repeat(np.arange(len(policy.states)), np.diff(policy.first_choice))
        logged = pair_keys(tally.sources, tally.choices, len(tally.actions))
        advised = pair_keys(states, policy.choices, len(tally.actions))
        rows_before = np.concatenate([[0], tally.counts.cumsum()])
        first, last = np.searchsorted(logged, [advised, advised + 1])
        return {
            "state": policy.states.array[states],
            "action": policy.actions.array[policy.choices],
            "probability": policy.weights,
            "count": rows_before[last] - rows_before[first],
        }

    def to_frame(self) -> "pd.DataFrame":
        return to_frame(self.columns())

    def __repr__(self) -> str:
        states = np.count_nonzero(np.diff(self.policy.first_choice))
        return f"Advice(for {states:,} states, from {self.model.n_rows:,} rows, discount {self.discount:g})"


def plan(model: CountModel, *, discount: float) -> Advice:
    """The best policy of the counted model, among the actions that the log shows in each state.

    No value comes with it, because the counted model overrates the policy that was chosen in it.
    """
    if not isinstance(model, CountModel):
        raise InputError(
            f"plan takes what learn(log) returns, not {type(model).__name__}; for a known model, use solve"
        )
    return Advice(solve(model.mdp, discount=discount).policy, model, discount)
