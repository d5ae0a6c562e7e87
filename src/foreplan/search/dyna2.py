"""Dyna-2: a long-term memory from real experience, and a short-term one from search."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foreplan.core.features import NamedFeatures
from foreplan.core.simulator import finite
from foreplan.learning.history import History
from foreplan.learning.linear import end_episode, take_reward
from foreplan.search.memories import FEATURES, TABLE, with_slots
from foreplan.search.sarsa_episodes import Mind, note_action
from foreplan.search.searcher import UNLIMITED, Budget
from foreplan.search.td_search import TDSearch
from foreplan.support.arrays import Floats, Ints
from foreplan.support.errors import InputError
from foreplan.support.options import check_whole
from foreplan.support.watch import Watch


class Dyna2(TDSearch):
    """Acts on the sum of two memories, both learned by Sarsa(lambda). Other options are as in `TDSearch`.

    The long-term one is over `features`, and learns from real steps: those of `train`, and those told to
    `observe`. `weights` starts it off. The short-term one learns from search how the present differs from
    that, and is emptied when an episode ends. `short_term` says whether it is a "table" or has "features".
    """

    def __init__(
        self,
        simulator: Any,
        *,
        discount: float | None = None,
        horizon: int | None = None,
        features: Any = None,
        short_term: str | None = None,
        weights: Any = None,
        step_size: float | None = None,
        exploration: float | None = None,
        trace_decay: float | None = None,
        greedy_steps: int | None = None,
        default_policy: Any = None,
        seed: int = 0,
    ) -> None:
        if short_term not in (None, "table", "features"):
            raise InputError(f'short_term is "table" or "features", not {short_term!r}')
        self._short_term = short_term
        super().__init__(
            simulator,
            discount=discount,
            horizon=horizon,
            features=features,
            step_size=step_size,
            exploration=exploration,
            trace_decay=trace_decay,
            greedy_steps=greedy_steps,
            default_policy=default_policy,
            seed=seed,
        )
        self._note, self._steps = self._ready(note_action, 0), 0
        self._reached: int | None = None  # the key of the state that the last real step led to
        if weights is None and self._features is not None and self._features.weights is not None:
            weights = self._features.weights()
        if weights is not None:
            self.weights = weights

    def _new_mind(self) -> Mind:
        lasting = TABLE if self._features is None else FEATURES
        short_term = self._short_term or self._settings.get("short_term", "table")
        if short_term == "features" and lasting == TABLE:
            raise InputError('short_term="features" needs features')
        real = self._mind_of(lasting, True, None)
        self._real = real._replace(habits=real.habits._replace(greedy_steps=UNLIMITED))
        self._unshared = self._features.unshared if self._features and short_term == "features" else None
        base = real.learner if self._unshared is None else None
        return self._mind_of(
            FEATURES if short_term == "features" else TABLE, False, base, lasting == FEATURES
        )

    def forget(self) -> None:
        """Empty the short-term memory."""
        super().forget()
        if self._unshared is not None:  # starting from the long-term memory halves the work of a sum
            folded = self._unshared(self._long_term())
            self._mind.learner.linear.weights[: len(folded), 0] = folded

    @property
    def weights(self) -> Any:
        """A copy of the long-term weights: {name: weight} for features in Python, and otherwise an array."""
        weights = self._long_term()
        if isinstance(self._coder, NamedFeatures):
            return {name: self.problem.sign * float(weights[at]) for name, at in self._coder.numbers.items()}
        return self.problem.sign * weights + 0.0

    @weights.setter
    def weights(self, given: Any) -> None:
        weights = self._long_term()
        places: Any = slice(None)
        if isinstance(self._coder, NamedFeatures):
            named = given if isinstance(given, Mapping) else dict(enumerate(given))
            numbers = self._coder.numbers
            places, given = [numbers.setdefault(name, len(numbers)) for name in named], list(named.values())
        given = np.asarray(given, float)
        if given.shape != weights[places].shape or not np.isfinite(given).all():
            raise InputError(f"the weights must be {len(weights[places]):,} finite numbers")
        weights[: len(self._coder.numbers) if isinstance(self._coder, NamedFeatures) else None] = 0.0
        weights[places] = self.problem.sign * given
        self.forget()

    def _long_term(self) -> Floats:
        if self._features is None:
            raise InputError(
                "without features, the long-term memory is a table, and has no weights to give or take"
            )
        return self._real.learner.linear.weights[:, 0]

    def act(self, state: Any = None) -> Any:
        """The best action by the long-term memory alone, without any search."""
        return self.problem.label(self._best(*self._root(state), self._real))

    def _best(self, state: Any, legal: Ints, mind: Mind) -> int:
        values = self._values(state, legal, mind, 0)
        return int(legal[self._ranked(state, legal, values, np.zeros_like(legal))[0]])

    def observe(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        terminated: bool = False,
        truncated: bool = False,
    ) -> None:
        """Learn from a real step. In a game, tell it both players' steps, with the first player's reward."""
        problem, reward = self.problem, self.problem.sign * finite(reward, "the reward")
        root, number = problem.observed(state, self.kit), problem.number(action)
        if number not in self._legal(root):
            raise InputError(f"action {action!r} is not legal in state {state!r}")
        if problem.engine.state_key(root) != self._reached:  # the waiting steps do not lead here
            end_episode(self._real.learner.linear, False, 0.0)
        self._note(root, self._real, number)
        after = None if terminated else problem.observed(next_state, self.kit)
        self._arrive(after, reward, bool(truncated))

    def _arrive(self, after: Any, reward: float, truncated: bool) -> None:
        """`after` is None if the step ended the episode."""
        linear, engine = self._real.learner.linear, self.problem.engine
        take_reward(linear, reward, self.discount)
        legal = np.zeros(0, np.int64) if after is None else self._legal(after)
        self._steps, self._reached = self._steps + 1, engine.state_key(after) if len(legal) else None
        if truncated or not len(legal):
            values = self._values(after, legal, self._real, 0) if len(legal) else np.zeros(1)
            side = engine.side(after) if len(legal) else 1
            end_episode(linear, True, side * float(np.nan_to_num(values).max()))
            self._reached = None
            self.forget()
        self._grow()

    def _grow(self) -> None:
        self._real = self._real._replace(learner=with_slots(self._real.learner))
        if self._unshared is None:
            self._mind = self._mind._replace(base=self._real.learner)

    def train(
        self,
        *,
        episodes: int,
        simulations: int = 100,
        time_limit: float | None = None,
        progress: bool | None = None,
    ) -> History:
        """Play episodes of the simulator as real ones, searching before each step; in a game, for both sides.

        With no simulations it is plain Sarsa on the long-term memory. Returns are the first player's.
        """
        check_whole("episodes", episodes, 0)
        check_whole("simulations", simulations, 0)
        self.forget()
        played, before = [], self._steps
        with Watch("training", time_limit=time_limit, progress=progress) as watch:
            for episode in range(episodes):
                end_episode(self._real.learner.linear, False, 0.0)
                start = self.problem.start(self.kit)
                played.append(self._play(start, simulations, watch) if simulations else self._practise(start))
                watch.note = f"{episode + 1:,} episodes"
                watch.tick()
        self.forget()
        returns, lengths = np.array(played).reshape(-1, 2).T
        return History(
            self.problem.sign * returns + 0.0,
            lengths.astype(np.int64),
            before + lengths.astype(np.int64).cumsum(),
        )

    def _practise(self, start: Any) -> tuple[float, int]:
        nothing = self.kit.actions[:0]
        _, total, steps = self._run(start, self._real, nothing, nothing, 1)
        self._steps, self._reached = self._steps + steps, None
        self._grow()
        return total, steps

    def _play(self, start: Any, simulations: int, watch: Watch) -> tuple[float, int]:
        engine, reach, total, steps = self.problem.engine, self._mind.habits.reach, 0.0, 0
        state = engine.fork(start)
        while steps < reach and len(legal := self._legal(state)):
            self._simulate(state, legal, Budget(simulations, None))
            action = self._best(state, legal, self._mind)
            self._note(state, self._real, action)
            state, reward, done = engine.advance(state, action, self.kit.dice)
            total, steps = total + reward, steps + 1
            self._arrive(None if done or steps == self.horizon else state, reward, steps == reach)
            watch.tick()
            if done:
                break
        return total, steps
