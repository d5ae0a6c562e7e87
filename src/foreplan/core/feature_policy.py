"""What to do in any state that is a vector of measurements."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from foreplan.core.bases import Basis
from foreplan.core.labels import Labels
from foreplan.core.measures import Measures
from foreplan.core.nearby import Nearby
from foreplan.support.arrays import Flags, Floats, Ints
from foreplan.support.shown import Shown

if TYPE_CHECKING:
    from foreplan.core.applying import Applied

_ROWS_AT_ONCE = 2**20  # of active features


class Support(NamedTuple):
    """What a log shows around each anchor of a `Nearby` basis."""

    shown: Flags  # anchors x actions
    reach: Floats  # a state farther than this from its nearest anchor is far from the log


@dataclass(frozen=True, eq=False, repr=False)
class FeaturePolicy(Shown):
    """Takes the action with the highest score, which is linear in the features."""

    names: tuple[str, ...]  # of the measurements
    actions: Labels
    basis: Basis
    weights: Floats  # features x actions
    measures: Measures | None = None  # the table's columns, if they are not simply `names`
    support: Support | None = None  # if it was chosen from a log

    def scores(self, states: Any) -> Floats:
        """As states x actions; minus infinity for an action that the log does not show near the state."""
        states = self.basis.checked(states)
        scores = np.empty((len(states), len(self.actions)))
        span = max(_ROWS_AT_ONCE // self.basis.most_active, 1)
        for first in range(0, len(states), span):
            rows, amounts = self.basis.encode(states[first : first + span])
            scores[first : first + span] = np.einsum("sf,sfa->sa", amounts, self.weights[rows])
            if self.support is not None:
                scores[first : first + span][~self.support.shown[rows[:, 0]]] = -np.inf
        return scores

    def far(self, states: Any) -> Flags:
        """For each state, whether it lies far from the log that the policy was chosen from, if any."""
        if self.support is None or not isinstance(self.basis, Nearby):
            return np.zeros(len(states), np.bool_)
        distances, anchors = self.basis.nearest(states)
        return np.asarray(distances > self.support.reach[anchors])[:, 0]

    def choices(self, states: Any) -> Ints:
        """For each state, a position in `actions`."""
        return self.scores(states).argmax(axis=1)  # type: ignore[no-any-return]

    def action(self, state: Any) -> Any:
        """`state` is its measurements in order, or by name."""
        vector = (self.measures or Measures.plain(self.names)).vector(state)
        return self.actions[int(self.choices([vector])[0])]

    def apply(
        self,
        table: Any,
        *,
        state: str | Sequence[str] | None = None,
        encoding: str | None = None,
        sheet: str | int | None = None,
    ) -> "Applied":
        """Each row of a table with its action. A row that is `far` or not filled in is marked unseen."""
        from foreplan.core.feature_files import apply_features

        return apply_features(self, table, state, encoding, sheet)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.npz` file for `read_policy`. An older file is replaced whole or not at all."""
        from foreplan.core.feature_files import save_policy

        save_policy(self, path)

    def probabilities(self, state: Any) -> dict[Any, float]:
        return {self.action(state): 1.0}

    def __call__(self, state: Any, rng: Any = None) -> Any:
        """So that a searcher takes it as its default policy."""
        return self.action(state)

    def __repr__(self) -> str:
        return f"FeaturePolicy({self.basis!r} over {len(self.names)} measurements, actions {self.actions!r})"
