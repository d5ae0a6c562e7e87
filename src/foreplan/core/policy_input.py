"""Fit a policy, in any of the forms that users give, to a model."""

import os
from typing import Any

import numpy as np

from foreplan.core.build import numbers, pair_keys, some_states
from foreplan.core.choices import Choices
from foreplan.core.labels import Labels, quoted
from foreplan.core.mdp import MDP
from foreplan.core.policy import EVERY_STATE, Policy
from foreplan.core.policy_steps import StepPolicy
from foreplan.support.arrays import Floats, Ints
from foreplan.support.errors import InputError

_NEEDS_HORIZON = "the policy depends on the step; give a horizon, or keep the rule of one step"


def pair_weights(mdp: MDP, policy: Any) -> Floats:
    """The probability of each of the model's pairs. Those of a state sum to 1.

    `policy` is a `Policy`, "uniform", {state: action}, {state: {action: probability}}, a table or its
    path, a function of the state, an action for each state, or a states x actions array. Entries for
    terminal states are ignored.
    Unknown or missing states, actions that a state does not allow, and wrong sums are refused.
    """
    if isinstance(policy, str) and policy == "uniform":
        counts = np.diff(mdp.first_pair[:-1])
        return np.repeat(1 / np.maximum(counts, 1), counts)
    if is_table(policy):
        from foreplan.core.policy_table import open_policy

        with open_policy(policy) as given:
            if given.steps is not None and given.steps.any():
                raise InputError(given.choices.origin.say(_NEEDS_HORIZON))
            return fit_choices(mdp, given.choices)
    if isinstance(policy, StepPolicy):
        raise InputError(_NEEDS_HORIZON)
    return fit_choices(mdp, choices_of(mdp, policy))


def is_table(policy: Any) -> bool:
    if isinstance(policy, str):
        return policy != "uniform"
    if isinstance(policy, dict):  # of columns, which no rule for a state can be
        return isinstance(policy.get("state"), list | np.ndarray)
    is_frame = hasattr(policy, "columns") and not isinstance(policy, Policy)
    return is_frame or isinstance(policy, os.PathLike)


def fit_choices(mdp: MDP, given: Choices) -> Floats:
    if given.states == EVERY_STATE:
        given = spread_rule(mdp, given)
    fitted = _in_model(mdp, given).checked()
    missing = (np.diff(fitted.first_choice) == 0) & ~mdp.terminal
    if missing.any():
        message = f"the policy has no action for {some_states(mdp.states, missing)}; each state needs one"
        raise InputError(given.origin.say(f"{message} unless it is terminal"))
    weights = np.zeros(mdp.n_pairs)
    weights[fitted.choices] = fitted.weights
    return weights


def choices_of(mdp: MDP, policy: Any) -> Choices:
    if isinstance(policy, Policy):
        return Choices.from_policy(policy)
    if isinstance(policy, list | tuple | range | np.ndarray):
        return _from_array(mdp, policy)
    if hasattr(policy, "items"):
        rules = dict(policy.items())
        return Choices.from_rules(Labels(list(rules), "state"), rules.values())
    if callable(policy):
        acting = [state for state, ends in zip(mdp.states, mdp.terminal, strict=True) if not ends]
        return Choices.from_rules(Labels(acting, "state"), [policy(state) for state in acting])
    raise InputError(
        'a policy is a Policy, a table, "uniform", {state: action}, {state: {action: probability}}, '
        f"a function of the state or an array, not a {type(policy).__name__}"
    )


def _from_array(mdp: MDP, policy: Any) -> Choices:
    shape = (mdp.n_states, len(mdp.actions))
    if not isinstance(policy, np.ndarray) and not any(isinstance(row, list | np.ndarray) for row in policy):
        whole = all(isinstance(action, int | np.integer) for action in policy)
        policy = np.fromiter(policy, np.int64 if whole else object, len(policy))
    elif not isinstance(policy, np.ndarray) or policy.ndim == 2:
        policy = numbers(policy, "policy's probabilities")
    if policy.shape == shape:
        sources, choices = np.nonzero(policy)
        return Choices(mdp.states, mdp.actions, sources, choices, policy[sources, choices])
    if policy.shape != shape[:1]:
        raise InputError(
            f"the policy has shape {policy.shape}; it must be {shape[:1]} for an action in each state, "
            f"or {shape} for probabilities"
        )
    if policy.dtype.kind not in "iuf":
        return Choices.from_rules(mdp.states, policy.tolist())
    distinct, choices = np.unique(policy, return_inverse=True)
    actions = [int(action) if float(action).is_integer() else action for action in distinct.tolist()]
    # A number is a position only where it cannot be mistaken for a label.
    if not any(text.lstrip("-").replace(".", "").isdigit() for text in mdp.actions.texts):
        actions = [mdp.actions[action] if action in range(shape[1]) else action for action in actions]
    return Choices(mdp.states, Labels(actions, "action"), np.arange(shape[0]), choices, np.ones(shape[0]))


def spread_rule(mdp: MDP, rule: Choices) -> Choices:
    """The same rule in each of the model's states."""
    entries = np.tile(np.arange(len(rule.choices)), mdp.n_states)
    sources = np.repeat(np.arange(mdp.n_states), len(rule.choices))
    columns = sources, rule.choices[entries], rule.weights[entries]
    return Choices(mdp.states, rule.actions, *columns, rule.origin.select(entries))


def _in_model(mdp: MDP, given: Choices) -> Choices:
    """The entries that count, with the model's states, and its pairs in the place of actions."""
    origin = given.origin
    sources = mdp.states.find_all(given.states)[given.sources]
    if (sources < 0).any():
        entry = int(np.argmin(sources))
        state = quoted(given.states[int(given.sources[entry])])
        message = f"the policy names the unknown state {state}{origin.at(entry)}"
        raise InputError(origin.say(f"{message}; the model's states are {mdp.states!r}"))
    kept = np.flatnonzero(~mdp.terminal[sources] & (given.weights != 0))
    sources, choices, origin = sources[kept], given.choices[kept], origin.select(kept)
    pairs = find_pairs(mdp, sources, mdp.actions.find_all(given.actions)[choices])
    if (pairs < 0).any():
        entry = int(np.argmin(pairs))
        state, action = mdp.states[int(sources[entry])], given.actions[int(choices[entry])]
        message = (
            f"the policy takes action {quoted(action)} in state {quoted(state)}{origin.at(entry)}, "
            f"which allows only {Labels(mdp.actions_in(state), 'action')!r}"
        )
        raise InputError(origin.say(message))
    return Choices(
        mdp.states, Labels(range(mdp.n_pairs), "pair"), sources, pairs, given.weights[kept], origin
    )


def find_pairs(mdp: MDP, sources: Ints, actions: Ints) -> Ints:
    """The pair of each state and action, or -1."""
    known = pair_keys(mdp.pair_states, mdp.pair_actions, len(mdp.actions))
    wanted = pair_keys(sources, actions, len(mdp.actions))
    pairs = np.minimum(np.searchsorted(known, wanted), mdp.n_pairs - 1)
    return np.where((known[pairs] == wanted) & (actions >= 0), pairs, -1)
