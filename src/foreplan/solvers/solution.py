"""The result of `solve` and `evaluate`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from foreplan.core.labels import Label
from foreplan.core.mdp import MDP
from foreplan.core.policy import Policy
from foreplan.solvers.backup import q_values
from foreplan.solvers.system import system_of
from foreplan.support.arrays import Columns, Floats

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Solution:
    """A policy and its values, which are costs if the model minimises.

    No value is further than `error_bound` from the true one. After `solve`, the policy also loses at
    most that much against the optimum, from any state.
    """

    mdp: MDP
    values: Floats  # in the order of `mdp.states`
    policy: Policy
    error_bound: float
    method: str  # the one that finished the job
    discount: float

    def value(self, state: Label) -> float:
        return float(self.values[self.mdp.states.index(state)])

    @property
    def start_value(self) -> float | None:
        """The mean value over the model's start distribution, if it has one."""
        if self.mdp.start is None:
            return None
        possible = self.mdp.start > 0
        return float(self.mdp.start[possible] @ self.values[possible])

    @cached_property
    def pair_values(self) -> Floats:
        """Q for each of the model's pairs: take that action once, and then follow the policy."""
        values = np.append(self.mdp.sign * self.values, 0.0)
        return self.mdp.sign * q_values(system_of(self.mdp, self.discount), values) + 0.0

    @cached_property
    def q(self) -> Floats:
        """Q as a states x actions array. An action that a state does not allow has the worst infinity."""
        q = np.full((self.mdp.n_states, len(self.mdp.actions)), -self.mdp.sign * np.inf)
        q[self.mdp.pair_states, self.mdp.pair_actions] = self.pair_values
        return q

    def action_values(self, state: Label) -> dict[Label, float]:
        """{action: Q} for the actions that a state allows."""
        pairs = self.mdp.pairs_of(state)
        return dict(zip(self.mdp.actions_in(state), self.pair_values[pairs].tolist(), strict=True))

    def columns(self) -> Columns:
        """A row for each state and action of the policy, and one without an action for a terminal state."""
        policy = self.policy
        counts = np.diff(policy.first_choice)
        states = np.repeat(np.arange(len(counts)), np.maximum(counts, 1))
        acting = counts[states] > 0
        actions, weights = policy.actions.array[policy.choices], policy.weights
        if not acting.all():
            actions, weights = np.full(len(states), None), np.zeros(len(states))
            actions[acting], weights[acting] = policy.actions.array[policy.choices], policy.weights
        shares = {"probability": weights} if counts.max() > 1 else {}
        worth = "cost" if self.mdp.minimise else "value"
        return {
            "state": self.mdp.states.array[states],
            "action": actions,
            **shares,
            worth: self.values[states],
        }

    def to_frame(self) -> "pd.DataFrame":
        from foreplan.support.output import to_frame

        return to_frame(self.columns())

    def __repr__(self) -> str:
        start = "" if self.start_value is None else f", start value {self.start_value:.6g}"
        return (
            f"{type(self).__name__}({self.mdp.n_states:,} states{start}, error bound {self.error_bound:.2g})"
        )
