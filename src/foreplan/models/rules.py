"""What a user knows of a problem without the log: its rewards, and the effects of some actions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foreplan.core.labels import Labels, quoted
from foreplan.core.measures import Measures
from foreplan.core.vectors import as_states
from foreplan.models.neighbours import Outcomes
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError


@dataclass(frozen=True)
class Rules:
    payment: Callable[[Any, Any], float] | None = None  # of a state and an action
    minimise: bool = False
    effects: Mapping[Any, Any] = field(default_factory=dict)  # action: next state, or a function for it

    def __bool__(self) -> bool:
        return bool(self.payment or self.effects)

    def known(self, actions: Labels) -> dict[int, Any]:
        """The effects, by the position of their action."""
        return {actions.index(action): effect for action, effect in self.effects.items()}

    def rewards(self, measures: Measures, states: Floats, action: Any) -> Floats:
        """Costs are negated."""
        assert self.payment is not None
        distinct, places = np.unique(states, axis=0, return_inverse=True)
        rewards = np.empty(len(distinct))
        for at, state in enumerate(measures.shown(distinct)):
            paid = np.ravel(self.payment(state, action))
            if paid.shape != (1,) or paid.dtype.kind not in "biuf" or not abs(paid[0]) < 1e140:
                raise InputError(
                    f"your function gives {paid.tolist()} for state {distinct[at].tolist()} and action "
                    f"{quoted(action)}; it must give one finite number"
                )
            rewards[at] = paid[0]
        return (-rewards if self.minimise else rewards)[places.ravel()]

    def amend(
        self, measures: Measures, actions: Labels, states: Floats, choice: int, found: Outcomes
    ) -> Outcomes:
        """The outcomes of one action, with what is known in place of what was learned."""
        if self.payment is not None:
            found = found._replace(rewards=self.rewards(measures, states, actions[choice]))
        if (effect := self.known(actions).get(choice)) is not None:
            after = map(effect, measures.shown(states)) if callable(effect) else [effect] * len(states)
            vectors = as_states([measures.vector(state) for state in after], states.shape[1])
            never = np.zeros(len(states), np.bool_)
            found = Outcomes(found.rewards, vectors, never, never if self.payment else found.far)
        return found
