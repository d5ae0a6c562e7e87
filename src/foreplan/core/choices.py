"""A policy as the user gave it, before any check."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.core.build import numbers, pair_keys
from foreplan.core.labels import Label, Labels, quoted
from foreplan.core.normalise import NOWHERE, Origin, group, normalise
from foreplan.core.policy import Policy
from foreplan.support.errors import InputError


@dataclass(frozen=True)
class Choices:
    """One entry for each state and action, in any order."""

    states: Labels
    actions: Labels
    sources: NDArray[Any]  # positions in `states`
    choices: NDArray[Any]  # positions in `actions`
    weights: NDArray[Any]
    origin: Origin = NOWHERE

    @classmethod
    def from_policy(cls, policy: Policy) -> "Choices":
        sources = np.repeat(np.arange(len(policy.states)), np.diff(policy.first_choice))
        return cls(policy.states, policy.actions, sources, policy.choices, policy.weights)

    @classmethod
    def from_rules(cls, states: Labels, rules: Iterable[Any]) -> "Choices":
        """Each state's rule is an action, {action: probability}, or None."""
        codes: dict[Label, int] = {}
        sources, choices, weights = [], [], []
        for position, rule in enumerate(rules):
            if isinstance(rule, list | set | np.ndarray):
                state = quoted(states[position])
                raise InputError(f"state {state} needs an action or {{action: probability}}, not {rule!r}")
            for action, weight in rule.items() if hasattr(rule, "items") else [(rule, 1.0)]:
                if rule is not None:
                    sources.append(position)
                    choices.append(codes.setdefault(action, len(codes)))
                    weights.append(weight)
        columns = np.array(sources, np.int64), np.array(choices, np.int64), numbers(weights, "probabilities")
        return cls(states, Labels(list(codes), "action"), *columns)

    def checked(self) -> Policy:
        """The policy, with repeated entries added up. Refused unless each state's entries sum to 1."""
        order, first = group(self.sources)
        acting = self.sources[first[:-1] if order is None else order[first[:-1]]]
        clean = normalise(
            first,
            self.choices,
            self.weights,
            describe=lambda index: f"the actions in state {quoted(self.states[int(acting[index])])}",
            order=order,
            origin=self.origin,
        )
        sources = np.repeat(acting, np.diff(clean.first))
        choices, weights = clean.targets, clean.probabilities
        keys = pair_keys(sources, choices, len(self.actions))
        if (keys[1:] <= keys[:-1]).any():
            _, leaders, merged = np.unique(keys, return_index=True, return_inverse=True)
            sources, choices = sources[leaders], choices[leaders]
            weights = np.bincount(merged, weights).astype(np.float64, copy=False)
        first_choice = np.zeros(len(self.states) + 1, np.uint32)
        first_choice[1:] = np.bincount(sources, minlength=len(self.states)).cumsum()
        return Policy(self.states, self.actions, first_choice, choices, weights)
