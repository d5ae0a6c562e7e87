"""An MDP as a problem. It runs compiled, and so does a policy or a table of values for it."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from foreplan.core.engines import EngineProblem, engine
from foreplan.core.mdp import MDP
from foreplan.core.policy_input import pair_weights
from foreplan.core.simulator import Kit, Problem, finite
from foreplan.core.world import World, draw_start, draw_step, take_outcome, world_of
from foreplan.support.arrays import Floats, Indices, Ints
from foreplan.support.errors import InputError
from foreplan.support.random import Rng, below, uniform

_NEW_ACTIONS = 64  # room for those that a learned model may gain


@engine
class ModelEngine(NamedTuple):
    world: World
    pair_actions: Indices
    policy: Floats  # for each pair; these three are empty if there is none
    priors: Floats  # for each pair
    values: Floats  # for each state

    def state_key(self, state: int) -> int:
        return state

    def fill_actions(self, state: int, out: Ints) -> int:
        first, last = np.int64(self.world.first_pair[state]), np.int64(self.world.first_pair[state + 1])
        for pair in range(first, last):
            out[pair - first] = self.pair_actions[pair]
        return last - first  # type: ignore[return-value]

    def advance(self, state: int, action: int, dice: Rng) -> tuple[int, float, bool]:
        return draw_step(self.world, state, action, dice)

    def draw_action(self, state: int, kit: Kit) -> int:
        pair, last = np.int64(self.world.first_pair[state]), np.int64(self.world.first_pair[state + 1])
        if pair == last:
            return -1
        if len(self.policy) == 0:
            return np.int64(self.pair_actions[pair + below(kit.rng, int(last - pair))])  # type: ignore[return-value]
        left, chosen = uniform(kit.rng), pair
        while left >= 0 and pair < last:
            if self.policy[pair] > 0:
                chosen, left = pair, left - self.policy[pair]
            pair += 1
        return np.int64(self.pair_actions[chosen])  # type: ignore[return-value]

    def fill_prior(self, state: int, actions: Ints, count: int, out: Floats) -> None:
        for at in range(count):
            out[at] = self.priors[self.world.pairs[state, actions[at]]]

    def leaf_value(self, state: int) -> float:
        return self.values[state] if len(self.values) else 0.0

    def count_outcomes(self, state: int, action: int) -> int:
        pair = self.world.pairs[state, action]
        return np.int64(self.world.first_outcome[pair + 1] - self.world.first_outcome[pair])  # type: ignore[return-value]

    def outcome(self, state: int, action: int, which: int, dice: Rng) -> tuple[float, int, float, bool]:
        world = self.world
        at = np.int64(world.first_outcome[world.pairs[state, action]]) + which
        after, reward, done = take_outcome(world, state, at)
        return world.probabilities[at], after, reward, done


class ModelProblem(EngineProblem):
    """`current` gives the model as it is now: a learned one may have been updated."""

    lists_outcomes = True

    def __init__(self, current: Callable[[], MDP]) -> None:
        self._current, self._guides, self._changed = current, (None, None, None), False
        self.n_actions = len(current().actions) + _NEW_ACTIONS
        self._use(current())

    def _use(self, mdp: MDP) -> None:
        if len(mdp.actions) > self.n_actions:
            raise InputError("the model has gained many actions since the searcher was made; make a new one")
        self.mdp, self.sign = mdp, mdp.sign
        self.deterministic = len(mdp.successors) == mdp.n_pairs
        self.endless = not (mdp.terminal.any() or mdp.successors.max() == mdp.n_states)
        self.longest = max(Problem.longest, min(10 * mdp.n_states, 100_000))
        policy, prior, evaluator = self._guides
        self.has_prior, self.has_value = prior is not None, evaluator is not None
        self._world = world_of(mdp)
        shares, priors = (
            np.zeros(0) if table is None else pair_weights(mdp, table) for table in (policy, prior)
        )
        self.engine = ModelEngine(self._world, mdp.pair_actions, shares, priors, self._values(evaluator))

    def _values(self, table: Any) -> Floats:
        mdp = self.mdp
        if table is None:
            return np.zeros(0)
        if hasattr(table, "value"):
            table = {state: table.value(state) for state in mdp.states}
        if isinstance(table, Mapping):
            given, table = table, np.where(mdp.terminal, 0.0, np.nan)
            for state, value in given.items():
                table[mdp.states.index(state)] = finite(value, f"the evaluator's value of {state!r}")
        if np.shape(table) != (mdp.n_states,) or not np.isfinite(np.asarray(table, float)).all():
            raise InputError(
                f"the evaluator must have a finite value for each of the {mdp.n_states:,} states"
            )
        return np.asarray(np.multiply(table, mdp.sign), float)

    def guided(self, policy: Any = None, prior: Any = None, evaluator: Any = None) -> Problem:
        given, tabled = (policy, prior, evaluator), copy(self)
        tabled._guides = tuple(None if callable(guide) else guide for guide in given)  # type: ignore[assignment]
        if any(guide is not None for guide in tabled._guides):
            tabled._use(self.mdp)
        return Problem.guided(tabled, *(guide if callable(guide) else None for guide in given))

    def start(self, kit: Kit) -> int:
        return draw_start(self._world, kit.dice)

    def root(self, state: Any, kit: Kit) -> int:
        if (mdp := self._current()) is not self.mdp:
            self._changed = True
            self._use(mdp)
        if state is not None:
            return mdp.states.index(state)
        starts = np.flatnonzero(np.diff(self._world.starts, prepend=0))
        if len(starts) > 1:
            raise InputError(
                "the model has no single start; give the state to search from, "
                f"such as {mdp.states[starts[0]]!r}"
            )
        return int(starts[0])

    def has_changed(self) -> bool:
        changed, self._changed = self._changed, False
        return changed

    def shown(self, state: int) -> Any:
        return self.mdp.states[state]

    def label(self, action: int) -> Any:
        return self.mdp.actions[action]

    def number(self, label: Any) -> int:
        return self.mdp.actions.find(label)
