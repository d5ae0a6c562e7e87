"""What to do in each state."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.core.coding import CODING_COLUMN, PLAIN, Coding
from foreplan.core.labels import Label, Labels, quoted, save_table
from foreplan.core.mdp import MDP
from foreplan.support.arrays import Columns, Floats, Indices
from foreplan.support.errors import InputError
from foreplan.support.shown import Shown

if TYPE_CHECKING:
    import pandas as pd

    from foreplan.core.applying import Applied


class _EveryState(Labels):
    """One label that stands for any state."""

    def find(self, label: Any) -> int:
        return 0


EVERY_STATE = _EveryState(["*"], "state")


@dataclass(frozen=True, eq=False, repr=False)
class Policy(Shown):
    """For each state, the actions to take and their probabilities."""

    states: Labels
    actions: Labels
    first_choice: Indices  # state s owns choices first_choice[s]:first_choice[s + 1]; none if terminal
    choices: Indices  # positions in `actions`
    weights: Floats  # positive, and summing to 1 within a state
    coding: Coding | None = field(default=None, kw_only=True)  # how a row of a table gives its state

    @classmethod
    def from_pair_weights(cls, mdp: MDP, weights: Floats) -> "Policy":
        """The policy that takes each of the model's pairs with the given probability."""
        pairs = np.flatnonzero(weights)
        first_choice = np.searchsorted(pairs, mdp.first_pair[:-1]).astype(np.uint32)
        return cls(mdp.states, mdp.actions, first_choice, mdp.pair_actions[pairs], weights[pairs])

    @classmethod
    def from_chosen_pairs(cls, mdp: MDP, pairs: Indices) -> "Policy":
        """The policy that takes pair `pairs[s]` in state s. Entries for terminal states are ignored."""
        acting = (mdp.first_pair[1:] != mdp.first_pair[:-1]).nonzero()[0]
        if len(acting) == mdp.n_states:
            first_choice = np.arange(len(acting) + 1, dtype=np.uint32)
        else:
            first_choice = np.zeros(mdp.n_states + 1, np.uint32)
            np.cumsum(~mdp.terminal, out=first_choice[1:])
        choices = mdp.pair_actions.take(pairs.take(acting))
        return cls(mdp.states, mdp.actions, first_choice, choices, np.ones(len(choices)))

    @staticmethod
    def everywhere(rule: Any) -> "Policy":
        """The same action, or {action: probability}, in every state. Its table names the state `*`."""
        from foreplan.core.choices import Choices

        policy = Choices.from_rules(EVERY_STATE, [rule]).checked()
        if not len(policy.choices):
            raise InputError(f"the rule must be an action or {{action: probability}}, not {rule!r}")
        return policy

    def at(self, step: int) -> "Policy":
        """The rule at one step, counted from 0. Only a `StepPolicy` has more than one."""
        return self

    def stages(self, horizon: int) -> list[range]:
        """The first `horizon` steps, in runs over which the rule stays the same."""
        return [range(horizon)]

    def probabilities(self, state: Label, step: int = 0) -> dict[Any, float]:
        """{action: probability} for the actions that may be taken in a state."""
        position = self.states.index(state)
        span = slice(self.first_choice[position], self.first_choice[position + 1])
        return self._rule(state, self.choices[span], self.weights[span])

    def _rule(self, state: Label, choices: Indices, weights: Floats) -> dict[Any, float]:
        if not len(choices):
            raise InputError(f"state {quoted(state)} is terminal: there is no action to take")
        return dict(zip(map(self.actions.__getitem__, choices.tolist()), weights.tolist(), strict=True))

    def action(self, state: Label, step: int = 0) -> Any:
        """The likeliest action in a state; the first of them on a tie."""
        probabilities = self.probabilities(state, step)
        return max(probabilities, key=probabilities.__getitem__)

    def to_dict(self) -> dict[Any, dict[Any, float]]:
        """{state: {action: probability}}, without the terminal states."""
        rules: dict[Any, dict[Any, float]] = {}
        table = self.columns()
        for state, action, weight in zip(
            *(table[name].tolist() for name in ("state", "action", "probability")), strict=True
        ):
            rules.setdefault(state, {})[action] = weight
        return rules

    def columns(self) -> Columns:
        """The table that `read_policy` reads: state, action, probability. Terminal states have no row.

        Unless the state is simply a column "state", each row also holds the coding, in `state_columns`.
        """
        table: Columns = {
            "state": np.repeat(self.states.array, np.diff(self.first_choice)),
            "action": self.actions.array[self.choices],
            "probability": self.weights.copy(),
        }
        if self.coding is not None and self.coding != PLAIN:
            table[CODING_COLUMN] = np.full(len(self.choices), self.coding.to_text(), object)
        return table

    def apply(
        self,
        table: Any,
        *,
        state: str | Sequence[str] | None = None,
        encoding: str | None = None,
        sheet: str | int | None = None,
    ) -> "Applied":
        """Each row of a file or a data frame, with the likeliest action in its state added.

        The state is read with the columns and bins that the policy was learned with; `state` names the
        columns if they are called something else here. A row whose state is new, terminal or not filled
        in gets no action, and is marked `unseen`.
        """
        from foreplan.core.applying import apply_policy

        return apply_policy(self, table, state, encoding, sheet)

    def to_frame(self) -> "pd.DataFrame":
        from foreplan.support.output import to_frame

        return to_frame(self.columns())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `columns()` as CSV, TSV, JSON Lines, Parquet or xlsx, by the extension."""
        save_table(self.columns(), path, self.states, self.actions)

    def __repr__(self) -> str:
        if self.states is EVERY_STATE:
            return f"Policy.everywhere({self.probabilities('*')})"
        acting = np.flatnonzero(np.diff(self.first_choice))
        rules = []
        for state in (self.states[position] for position in acting[:6].tolist()):
            rule = self.probabilities(state)
            shown = self.action(state) if len(rule) == 1 else {key: round(rule[key], 4) for key in rule}
            rules.append(f"{state!r}: {shown!r}")
        more = f", ... {len(acting):,} states in all" if len(acting) > 6 else ""
        return f"Policy({{{', '.join(rules)}{more}}})"
