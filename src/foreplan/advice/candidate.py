"""Fit a user's own policy to a log, which may not show all of its states and actions."""

from typing import Any

import numpy as np

from foreplan.core.build import some_states
from foreplan.core.choices import Choices
from foreplan.core.labels import quoted
from foreplan.core.mdp import MDP
from foreplan.core.policy import EVERY_STATE, Policy
from foreplan.core.policy_input import choices_of, find_pairs, is_table, pair_weights, spread_rule
from foreplan.core.reading import read_policy
from foreplan.support.arrays import Flags, Floats
from foreplan.support.errors import InputError


def partial_weights(mdp: MDP, policy: Any) -> tuple[Floats, Flags, Policy]:
    """The weight of each seen pair, the acting states that the policy leaves out, and the policy itself.

    States that the log does not show are passed over. An action that it shows nowhere is refused.
    """
    if isinstance(policy, str) and policy == "uniform":
        weights = pair_weights(mdp, policy)
        return weights, np.zeros(mdp.n_states, np.bool_), Policy.from_pair_weights(mdp, weights)
    policy = getattr(policy, "policy", policy)
    given = choices_of(mdp, read_policy(policy) if is_table(policy) else policy)
    whole = (spread_rule(mdp, given) if given.states == EVERY_STATE else given).checked()
    given = Choices.from_policy(whole)
    sources = mdp.states.find_all(given.states)[given.sources]
    counted = (sources >= 0) & ~mdp.terminal[sources]
    if not counted.any():
        raise InputError(
            f"the policy names no state that the log acts in; "
            f"it acts in {some_states(mdp.states, ~mdp.terminal)}"
        )
    sources, choices = sources[counted], given.choices[counted]
    actions = mdp.actions.find_all(given.actions)[choices]
    if (actions < 0).any():
        action = quoted(given.actions[int(choices[np.argmin(actions)])])
        raise InputError(
            f"the policy takes action {action}, which the log never shows; it has {mdp.actions!r}"
        )
    pairs, weights = find_pairs(mdp, sources, actions), np.zeros(mdp.n_pairs)
    weights[pairs[pairs >= 0]] = given.weights[counted][pairs >= 0]
    return weights, (np.bincount(sources, minlength=mdp.n_states) == 0) & ~mdp.terminal, whole
