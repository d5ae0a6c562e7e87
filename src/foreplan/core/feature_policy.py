"""What to do in any state that is a vector of measurements."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foreplan.core.bases import Basis
from foreplan.core.labels import Labels
from foreplan.support.arrays import Floats, Ints

_ROWS_AT_ONCE = 2**20  # of active features


@dataclass(frozen=True, eq=False, repr=False)
class FeaturePolicy:
    """Takes the action with the highest score, which is linear in the features."""

    names: tuple[str, ...]  # of the measurements
    actions: Labels
    basis: Basis
    weights: Floats  # features x actions

    def scores(self, states: Any) -> Floats:
        """As states x actions."""
        states = self.basis.checked(states)
        scores, span = (
            np.empty((len(states), len(self.actions))),
            max(_ROWS_AT_ONCE // self.basis.most_active, 1),
        )
        for first in range(0, len(states), span):
            rows, amounts = self.basis.encode(states[first : first + span])
            scores[first : first + span] = np.einsum("sf,sfa->sa", amounts, self.weights[rows])
        return scores

    def choices(self, states: Any) -> Ints:
        """For each state, a position in `actions`."""
        return self.scores(states).argmax(axis=1)  # type: ignore[no-any-return]

    def action(self, state: Any) -> Any:
        return self.actions[int(self.choices([state])[0])]

    def probabilities(self, state: Any) -> dict[Any, float]:
        return {self.action(state): 1.0}

    def __call__(self, state: Any, rng: Any = None) -> Any:
        """So that a searcher takes it as its default policy."""
        return self.action(state)

    def __repr__(self) -> str:
        return f"FeaturePolicy({self.basis!r} over {len(self.names)} measurements, actions {self.actions!r})"
