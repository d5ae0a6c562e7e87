"""Read a policy that may depend on the step, and fit it to a model."""

import os
from typing import Any

from foreplan.core.mdp import MDP
from foreplan.core.policy import Policy
from foreplan.core.policy_input import fit_choices, is_table, pair_weights
from foreplan.core.policy_steps import StepPolicy
from foreplan.support.errors import InputError


def fit_steps(mdp: MDP, policy: Any, horizon: int) -> Policy:
    """The policy in the model's labels: a `StepPolicy` of exactly `horizon` steps, or a plain one."""
    name = f"{policy}, " if isinstance(policy, str | os.PathLike) else ""
    if is_table(policy):
        from foreplan.core.policy_table import open_policy

        with open_policy(policy) as given:
            if given.steps is None:
                return Policy.from_pair_weights(mdp, fit_choices(mdp, given.choices))
            policy = given.checked()
    if not isinstance(policy, StepPolicy):
        return Policy.from_pair_weights(mdp, pair_weights(mdp, policy))

    def fitted(steps: range) -> tuple[range, Policy]:
        try:
            return steps, Policy.from_pair_weights(mdp, pair_weights(mdp, policy.at(steps.start)))
        except InputError as error:
            raise InputError(f"{name}step {steps.start}: {error}") from None

    return StepPolicy.from_stages(map(fitted, policy.stages(horizon)))
