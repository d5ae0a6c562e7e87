"""What the agents share whose values are linear in features of the observation."""

from typing import Any, NamedTuple, Self

import numpy as np

from foreplan.agents.agent import Agent
from foreplan.agents.feature_places import FeaturePlace
from foreplan.agents.places import no_action_at
from foreplan.core.bases import Basis, OwnBasis, basis_of
from foreplan.core.feature_policy import FeaturePolicy
from foreplan.core.simulator import weights_of
from foreplan.learning.remembered import Coded, Remembered, action_values, resized
from foreplan.support.arrays import Columns, Floats, Ints
from foreplan.support.errors import DivergenceError, InputError

_FIRST_LOOK = 500  # steps: where a space has no bounds, they are random, and show the range
_MOST_REMEMBERED = 2**24  # steps times active features: 400 MB
_ASIDE = 2  # the row of the table for an observation that is only asked about
_BEYOND_REASON = 1e4  # times the largest value that the rewards allow


class Brain(NamedTuple):
    steps: Remembered  # a ring of the latest ones
    taken: Ints  # one number: all steps so far
    at_hand: Floats  # the two latest observations of an episode, and one aside
    bounds: Floats  # of the features; empty until they are known
    rewards: Floats  # the least and the greatest so far, and 0
    learner: Any


class FeatureAgent(Agent):
    """The table's rows stand for the observations at hand, and hold their action values.

    A subclass supplies `_new_learner`, which has `weights`, and `_digest`. What can be worked out again is
    not in `brain`.
    """

    place: FeaturePlace
    brain: Brain
    _capacity = 2**12  # steps in the ring
    _behaviour: Any = None  # the policy to follow, if the agent only evaluates

    def __init__(
        self,
        env: Any,
        *,
        discount: float,
        features: Any,
        exploration: float,
        seed: int,
        episode_steps: int | None,
    ) -> None:
        super().__init__(
            FeaturePlace(env),
            discount=discount,
            exploration=exploration,
            seed=seed,
            episode_steps=episode_steps,
        )
        self._given, place = basis_of(features), self.place
        self.options |= {"features": self._given}
        self.table = self.table._replace(q=np.zeros((3, len(place.actions))))
        steps, none = Remembered.empty(0, len(place.low), len(place.actions)), np.zeros((0, 0))
        at_hand = np.zeros((3, len(place.low)))
        self.brain = Brain(steps, np.zeros(1, np.int64), at_hand, none, np.zeros(2), self._new_learner(0, 0))
        self._basis: Basis | None = None
        self._coded = Coded.empty(0)
        self._rows, self._amounts = np.zeros((3, 0), np.int64), np.zeros((3, 0))
        self._widest()  # to refuse too many features now

    def _new_learner(self, features: int, most_active: int) -> Any:
        """Arrays and numbers, in tuples. With no features, the arrays that depend on them are empty."""
        raise NotImplementedError

    def _digest(self, first: int, last: int) -> None:
        """Learn from these steps of the ring, which have just been added."""
        raise NotImplementedError

    def _weights(self) -> Floats:
        """Features x actions, to act by."""
        return self.brain.learner.weights  # type: ignore[no-any-return]

    def _settled(self) -> Floats:
        """The weights of the policy."""
        return self._weights()

    def _follow(self, policy: Any) -> None:
        if not (callable(policy) or (isinstance(policy, str) and policy == "uniform")):
            raise InputError(f'the policy must be "uniform" or a function of the observation, not {policy!r}')
        self.options["policy"], self._behaviour = policy, policy if callable(policy) else None
        rows = 3 * callable(policy)
        self.table = self.table._replace(exploration=1.0, behaviour=np.zeros((rows, len(self.place.actions))))

    @property
    def features(self) -> Basis:
        """With their bounds."""
        if not self._prepare(True):
            raise InputError(
                "the observation space has no bounds, and the agent has seen no step to take them from"
            )
        assert self._basis is not None
        return self._basis

    def _prepare(self, at_once: bool = False) -> bool:
        """Make the features if their bounds are known by now, and return whether they are."""
        if self._basis is None:
            place, count = self.place, int(self.brain.taken[0])
            if len(self.brain.bounds):  # it was loaded
                self._encode_all(self._given.fitted(*self.brain.bounds))
            elif count >= (1 if at_once else _FIRST_LOOK) or not self._given.needs_states(
                place.low, place.high
            ):
                self._start_afresh()
                self._digest(0, count)
        return self._basis is not None

    def _start_afresh(self) -> None:
        basis = self._fitted()
        learner = self._new_learner(basis.size, basis.most_active)
        self.brain = self.brain._replace(bounds=np.array([basis.low, basis.high]), learner=learner)
        self._encode_all(basis)

    def _fitted(self) -> Basis:
        seen = self._remembered().states.reshape(-1, len(self.place.low))
        return self._given.fitted(self.place.low, self.place.high, seen)

    def _remembered(self) -> Remembered:
        return self.brain.steps.between(0, self.brain.taken[0])

    def _encode_all(self, basis: Basis) -> None:
        self._basis = basis
        self._coded = resized(Coded.empty(basis.most_active), len(self.brain.steps.events))
        self._coded.write(basis, self._remembered().states, 0)
        self._rows, self._amounts = basis.encode(
            self.brain.at_hand if self.brain.taken[0] else [basis.low] * 3
        )

    def _reserve(self, steps: int) -> None:
        needed = min(int(self.brain.taken[0]) + steps, self._capacity)
        if needed > len(self.brain.steps.events):
            room = min(2 * needed, self._capacity)
            self.brain = self.brain._replace(steps=resized(self.brain.steps, room))
            self._coded = resized(self._coded, room)

    def _enter(self, observation: Any, info: Any, terminated: bool, row: int | None = None) -> int:
        row = int(self.clocks["state"][0] == 0) if row is None else row
        vector = self.brain.at_hand[row] = self.place.vector(observation)
        values = self.table.q[row]
        if self._prepare():
            count = self.features.encode_one(vector, self._rows[row], self._amounts[row])
            action_values(self._weights(), self._rows[row], self._amounts[row], count, values)
        else:
            values[:] = 0.0
        if not terminated and (mask := self.place.mask(info, observation)) is not None:
            if not mask.any():
                raise no_action_at(observation)
            values[~mask] = -np.inf
        if self._behaviour is not None and not terminated:
            chosen = self._behaviour(observation)
            rule = chosen if isinstance(chosen, dict) else {self.place.actions[self.place.choice(chosen)]: 1}
            shares = np.array(weights_of(rule, list(self.place.actions), "the policy"))
            self.table.behaviour[row] = shares / shares.sum()
        return row

    def _begin(self, observation: Any, info: Any) -> int:
        self.clocks["state"] = self._enter(observation, info, False, 0)
        return 0

    def _aside(self, observation: Any, info: Any) -> int:
        return self._enter(observation, info, False, _ASIDE)

    def _recall(self, observation: Any) -> int:
        return self._aside(observation, None)

    def _named(self, state: int) -> Any:
        return self.brain.at_hand[state].tolist()

    def is_at(self, observation: Any) -> bool:
        return np.array_equal(self.place.vector(observation), self.brain.at_hand[self.clocks["state"][0]])

    def _learn(
        self,
        _: Any,
        table: Any,
        state: int,
        choice: int,
        reward: float,
        after: int,
        terminated: bool,
        truncated: bool,
    ) -> bool:
        brain, coded = self.brain, self._coded
        at, (events, states, allowed) = int(brain.taken[0]) % self._capacity, brain.steps
        events[at], allowed[at] = (reward, choice, terminated, truncated), table.q[after] > -np.inf
        states[at, 0], states[at, 1] = brain.at_hand[state], brain.at_hand[after]
        brain.taken[0] += 1
        brain.rewards[:] = min(brain.rewards[0], reward), max(brain.rewards[1], reward)
        if self._basis is not None:
            coded.rows[at, 0], coded.amounts[at, 0] = self._rows[state], self._amounts[state]
            coded.rows[at, 1], coded.amounts[at, 1] = self._rows[after], self._amounts[after]
            self._digest(at, at + 1)
            if table.q[state, choice] != -np.inf:
                self._check(table.q[state, choice])
        return False

    def _value_range(self) -> tuple[float, float]:
        """What the rewards so far allow."""
        discount, (least, most) = self.table.discount, self.brain.rewards.tolist()
        steps = 1 / (1 - discount) if discount < 1 else int(self.brain.taken[0])
        return least * steps, most * steps

    def _check(self, value: float) -> None:
        least, most = self._value_range()
        if not abs(value) <= _BEYOND_REASON * (most - least + self._start_value()):
            raise DivergenceError(
                f"the values diverged after {self.brain.taken[0]:,} steps, to {value:.3g}. "
                f"{self._likely_cause()}"
            )

    def _start_value(self) -> float:
        """What is added to all weighted sums."""
        return 0.0

    def _remember_much(self) -> None:
        """For an agent that plans from its steps: let the ring grow as far as memory allows."""
        self._capacity = max(_MOST_REMEMBERED // max(self._widest().most_active, 16), self._capacity)

    def _widest(self) -> Basis:
        """The features, as many as they can be whatever the bounds turn out to be."""
        low, high = self.place.low, self.place.high
        return self._given.fitted(low, high, np.clip([[0], [1]], low, high))

    def _likely_cause(self) -> str:
        return (
            "The likely cause is a step_size too large for this trace_decay, "
            "or features of very different sizes"
        )

    def learn_from(self, log: Any) -> Self:
        """Learn from a log of the same measurements, or a model of one, as if its steps were new."""
        from foreplan.agents.feature_logs import steps_of

        steps = steps_of(log, self.place)
        while len(steps.events):
            at = int(self.brain.taken[0]) % self._capacity
            count = min(len(steps.events), self._capacity - at)
            part, steps = steps.between(0, count), steps.between(count, len(steps.events))
            self._reserve(count)
            for kept, new in zip(self.brain.steps, part, strict=True):
                kept[at : at + count] = new
            self.brain.taken[0] += count
            rewards = np.append(part.events["reward"], self.brain.rewards)
            self.brain.rewards[:] = rewards.min(), rewards.max()
            if self._basis is None and not len(self.brain.bounds):
                self._prepare()
            else:
                self._coded.write(self.features, part.states, at)
                self._digest(at, at + count)
        self._room = 0
        return self

    @property
    def weights(self) -> Floats:
        """A copy of the policy's weights, as features x actions."""
        _ = self.features
        if not (np.abs(weights := self._settled()) < 1e200).all():
            self._check(np.inf)
        return weights.copy()

    @property
    def policy(self) -> FeaturePolicy:  # type: ignore[override]
        """Greedy, without exploration. It answers for any observation, and knows nothing of action masks."""
        return FeaturePolicy(tuple(self.place.states), self.place.actions, self.features, self.weights)

    def _table(self) -> Columns:
        """Measurements cannot be listed, so the rows are the states of the steps that it remembers."""
        states = self._remembered().states[:, 0]
        scores = self.features.matrix(states) @ self.weights
        found = {"value": self._start_value() + scores.max(axis=1)}
        if "policy" not in self.options:
            found = {"action": self.place.actions.array[scores.argmax(axis=1)]} | found
        names = [f"state_{name}" if name in found else name for name in self.place.states]
        return dict(zip(names, states.T.copy(), strict=True)) | found

    def action_values(self, observation: Any) -> dict[Any, float]:
        scores = self._scores(observation)
        return dict(zip(self.place.actions, scores.tolist(), strict=True))

    def _scores(self, observation: Any) -> Floats:
        rows, amounts = self.features.encode([self.place.vector(observation)])
        return amounts[0] @ self.weights[rows[0]]  # type: ignore[no-any-return]

    def value(self, observation: Any) -> float:
        """Of the best action, or of the state under the policy that is evaluated."""
        return float(self._scores(observation).max())

    @property
    def q(self) -> Floats:
        raise AttributeError(
            f"{type(self).__name__} has no table; read .action_values(observation) or .weights"
        )

    def stored_options(self) -> dict[str, Any]:
        if callable(self.options.get("policy")) or isinstance(self._given, OwnBasis):
            raise InputError(
                "an agent with your own function in it cannot be saved; keep its weights yourself"
            )
        return self.options | {"features": self._given.described()}
