"""What the agents share that follow a given policy and learn its state values."""

from dataclasses import replace
from typing import Any

import numpy as np

from foreplan.agents.agent import Agent
from foreplan.agents.places import Place
from foreplan.core.build import from_outcomes
from foreplan.core.labels import quoted
from foreplan.core.mdp import MDP
from foreplan.core.policy import EVERY_STATE, Policy
from foreplan.core.policy_input import choices_of, is_table, pair_weights
from foreplan.core.reading import read_policy
from foreplan.learning.table import Table
from foreplan.support.arrays import Columns, Floats, Ints
from foreplan.support.compiled import inlined
from foreplan.support.errors import InputError


@inlined
def strays(stray: Ints, table: Table, state: int, action: int) -> bool:
    """Whether the policy cannot have taken this step, which is then noted in `stray`."""
    if len(table.behaviour) == 0 or (table.behaviour[state, action] > 0 and table.q[state, action] > -np.inf):
        return False
    stray[0], stray[1] = state, action
    return True


class Evaluator(Agent):
    """`policy` has any form that `evaluate` takes; "uniform" heeds action masks.

    Steps from `observe` and `learn_from` are taken as the policy's own, without reweighting. A step that a
    given policy never takes is refused, and so is a state that it has no action for, once it is reached.
    """

    def __init__(
        self, env: Any, policy: Any, *, discount: float, seed: int, episode_steps: int | None
    ) -> None:
        super().__init__(env, discount=discount, exploration=1.0, seed=seed, episode_steps=episode_steps)
        if not (isinstance(policy, str) and policy == "uniform"):
            self.table = self.table._replace(behaviour=_behaviour(self.place, policy))

    def _estimates(self) -> tuple[Floats, Floats]:
        """The values and their visits, each as states x 1."""
        raise NotImplementedError

    @property
    def values(self) -> Floats:
        """A copy of each state's value. It is 0 where `visits` is."""
        return self._estimates()[0][:, 0] * self.place.sign + 0.0

    @property
    def visits(self) -> Ints:
        """For each state, how many updates its value rests on."""
        return self._estimates()[1][:, 0].astype(np.int64)

    def value(self, state: Any) -> float:
        value = float(self._estimates()[0][self.place.state(state), 0])
        return value * self.place.sign + 0.0

    @property
    def q(self) -> Floats:
        raise AttributeError(f"{type(self).__name__} learns no action values; read .values or .value(state)")

    @property
    def policy(self) -> Policy:
        """The policy that is evaluated."""
        weights = self.table.behaviour if len(self.table.behaviour) else 1.0 * (self.table.q > -np.inf)
        sources, choices = np.nonzero(weights)
        first = np.searchsorted(sources, np.arange(len(weights) + 1)).astype(np.uint32)
        shares = weights[sources, choices] / weights.sum(axis=1)[sources]
        return Policy(self.place.states, self.place.actions, first, choices.astype(np.uint32), shares)

    def _table(self) -> Columns:
        policy = self.policy
        states = np.repeat(np.arange(len(policy.states)), np.diff(policy.first_choice))
        worth = "cost" if self.place.minimise else "value"
        return policy.columns() | {worth: self.values[states], "visits": self.visits[states]}

    @staticmethod
    def _no_stray() -> Ints:
        return np.full(2, -1)

    def _attend(self) -> None:
        state, choice = self.brain.stray.tolist()
        where = f"in state {quoted(self.place.states[state])}"
        action = f"action {quoted(self.place.actions[choice])}"
        if not self.table.behaviour[state].any():
            raise InputError(f"the policy has no action {where}; each state needs one unless it is terminal")
        if self.table.behaviour[state, choice] > 0:
            raise InputError(f"the policy takes {action} {where}, which the action mask forbids")
        raise InputError(
            f"the policy never takes {action} {where}; give it only steps of its own to learn from"
        )


def _behaviour(place: Place, policy: Any) -> Floats:
    if is_table(policy):
        policy = read_policy(policy)
    mdp = place.mdp
    if mdp is None:
        # Which states are terminal is not known, so the policy may leave out any.
        everywhere = np.arange(len(place.states))
        given = choices_of(_stand_in(place, everywhere), policy)
        named = np.intersect1d(place.states.find_all(given.states)[given.sources], everywhere)
        mdp = _stand_in(place, everywhere if given.states == EVERY_STATE or not len(named) else named)
    elif not _speaks_of(mdp, place, policy):
        mdp = replace(mdp, states=place.states, actions=place.actions)
    behaviour = np.zeros((len(place.states), len(place.actions)))
    behaviour[mdp.pair_states, mdp.pair_actions] = pair_weights(mdp, policy)
    return behaviour


def _speaks_of(mdp: MDP, place: Place, policy: Any) -> bool:
    """Whether a policy uses the labels of a built-in world's model, and not its numbered observations."""
    given = choices_of(mdp, policy)
    return bool(
        (place.states.find_all(given.states) < 0).any() or (place.actions.find_all(given.actions) < 0).any()
    )


def _stand_in(place: Place, acting: Ints) -> MDP:
    """A model in which these states allow every action, to fit a policy to."""
    sources = np.repeat(acting, len(place.actions))
    choices, ones = np.tile(np.arange(len(place.actions)), len(acting)), np.ones(len(sources))
    return from_outcomes(place.states, place.actions, sources, choices, sources, ones, ones)
