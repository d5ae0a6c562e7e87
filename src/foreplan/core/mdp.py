"""A finite Markov decision process, stored sparse with one row for each state-action pair."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.core.labels import Label, Labels, save_table
from foreplan.support.arrays import Columns, Flags, Floats, Indices, Ints

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """States own pairs, and pairs own outcomes. Build one with a `from_` method or `read_mdp`.

    A state without pairs is terminal and worth 0. One more such state, numbered `n_states` and
    without a label, receives the outcomes that end an episode in a state that is not terminal.

    The solver's bounds rely on these promises about a pair with k outcomes, where u = 2**-53 and
    "true" means the numbers as typed, with the probabilities rescaled to sum to exactly 1:

    - each probability is positive, and within a relative (k + 3) u of the true one;
    - the reward is within a relative (2k + 5) u, plus `reward_error`, of the true expected reward.
    """

    states: Labels
    actions: Labels
    first_pair: Indices  # state s owns pairs first_pair[s]:first_pair[s + 1]; length n_states + 2
    pair_actions: Indices  # positions in `actions`, rising within a state
    first_outcome: Indices  # pair p owns outcomes first_outcome[p]:first_outcome[p + 1]
    successors: Indices  # in any order; one pair may list a successor twice
    probabilities: Floats
    rewards: Floats  # expected, for each pair; costs are stored negated
    outcome_rewards: Floats | None = None  # for each outcome, where they differ within a pair; also negated
    start: Floats | None = None  # the probability of starting in each state
    minimise: bool = False  # the user gave costs, so results are reported as costs
    reward_error: float = 0.0  # rounding left over where large rewards of both signs cancel
    grid: tuple[int, int] | None = None  # (width, height), when the labels are (x, y), or there are `cells`
    # For numbered states on a grid: each one's (x, y), or -1 inside a wall. Actions 0-3 are then N, S, E, W.
    cells: Ints | None = None
    # For pictures, if numbered states fill a grid in reading order: width, height, and each action's arrow.
    sketch: tuple[int, int, str] | None = None

    @staticmethod
    def from_arrays(
        transitions: Any,
        rewards: Any,
        *,
        layout: str,
        state_labels: Sequence[Label] | None = None,
        action_labels: Sequence[Label] | None = None,
        terminal: Any = None,
        start: Any = None,
        minimise: bool = False,
    ) -> "MDP":
        """From a dense or sparse array with three axes, or a list of sparse matrices.

        `layout` is "ast" or "sat": a = action, s = state, t = next state. `rewards` has the shape
        (states,), (states, actions) whatever the layout, or that of `transitions`. A row of zeros, or a
        pair's reward of minus infinity, means that the state does not allow the action.

        `terminal` lists all the states worth 0; their rows are ignored. `start` is a state,
        {state: probability} or a probability for each state. With `minimise`, the rewards are costs.
        """
        from foreplan.core.arrays import from_arrays

        return from_arrays(
            transitions,
            rewards,
            layout=layout,
            state_labels=state_labels,
            action_labels=action_labels,
            terminal=terminal,
            start=start,
            minimise=minimise,
        )

    @staticmethod
    def from_pairs(
        states: Any,
        actions: Any,
        transitions: Any,
        rewards: Any,
        *,
        state_labels: Sequence[Label] | None = None,
        action_labels: Sequence[Label] | None = None,
        terminal: Any = None,
        start: Any = None,
        minimise: bool = False,
    ) -> "MDP":
        """From a pairs x states matrix, and the state and action of each of its rows, in any order.

        Integers in `states` and `actions` are positions in the labels, if those are given. `rewards`
        has a number for each row, or the shape of `transitions`. A state without rows is terminal.
        The options are those of `from_arrays`.
        """
        from foreplan.core.arrays import from_pairs

        return from_pairs(
            states,
            actions,
            transitions,
            rewards,
            state_labels=state_labels,
            action_labels=action_labels,
            terminal=terminal,
            start=start,
            minimise=minimise,
        )

    @staticmethod
    def from_function(
        start: Any,
        actions: Callable[[Any], Iterable[Label]] | Iterable[Label],
        outcomes: Callable[[Any, Any], Iterable[Any]],
        *,
        terminal: Callable[[Any], bool] | Iterable[Label] | None = None,
        minimise: bool = False,
        max_states: int = 1_000_000,
    ) -> "MDP":
        """The states that can be reached from `start`, which is a state or {state: probability}.

        `actions` is a function of the state, empty where it is terminal, or one list for all states.
        `outcomes(state, action)` gives (probability, next_state, reward) tuples, with an optional fourth
        item `done` that ends the episode. With one list of actions, no outcomes means "not allowed here".
        `terminal` lists or tests for all the terminal states. More than `max_states` are refused, and so are
        labels, actions or outcomes that never stop growing.
        """
        from foreplan.core.reachable import from_function

        return from_function(
            start, actions, outcomes, terminal=terminal, minimise=minimise, max_states=max_states
        )

    @staticmethod
    def from_gymnasium(env: Any, *, start: Any = None, **options: Any) -> "MDP":
        """From an environment that publishes `env.unwrapped.P`, that table, or an id and its options.

        States and actions keep their numbers, and the time limit is left out, with a notice. Refused if
        the table may not describe the environment: under a wrapper that can change rewards, observations
        or actions, or with Taxi's fickle passenger.
        """
        from foreplan.adapters.gymnasium_model import from_gymnasium

        return from_gymnasium(env, start=start, **options)

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_pairs(self) -> int:
        return len(self.pair_actions)

    @property
    def sign(self) -> float:
        """Turns stored rewards, and values made of them, into the user's units and back."""
        return -1.0 if self.minimise else 1.0

    @property
    def terminal(self) -> Flags:
        """For each state, whether it has no actions."""
        return np.equal(self.first_pair[1:-1], self.first_pair[:-2])

    @cached_property
    def pair_states(self) -> Indices:
        """For each pair, the position of its state."""
        return np.repeat(np.arange(self.n_states, dtype=np.uint32), np.diff(self.first_pair[:-1]))

    @property
    def transitions(self) -> "csr_array":
        """A copy as a pairs x states matrix. What a row lacks to 1 is its chance of ending the episode."""
        from scipy.sparse import csr_array

        parts = (self.probabilities, self.successors, self.first_outcome)
        matrix = csr_array(parts, shape=(self.n_pairs, self.n_states + 1))[:, :-1]
        matrix.sum_duplicates()
        return matrix

    def pairs_of(self, state: Label) -> range:
        position = self.states.index(state)
        return range(self.first_pair[position], self.first_pair[position + 1])

    def actions_in(self, state: Label) -> list[Any]:
        """The actions that a state allows."""
        return [self.actions[self.pair_actions[pair]] for pair in self.pairs_of(state)]

    def columns(self) -> Columns:
        """The table that `read_mdp` reads: one row for each outcome. It does not hold `start`.

        An outcome that ends the episode has `done` set, and repeats its state as the next state.
        """
        pairs = np.repeat(np.arange(self.n_pairs), np.diff(self.first_outcome))
        sources, done = self.pair_states[pairs], self.successors == self.n_states
        rewards = self.rewards[pairs] if self.outcome_rewards is None else self.outcome_rewards
        columns: Columns = {
            "state": self.states.array[sources],
            "action": self.actions.array[self.pair_actions[pairs]],
            "next_state": self.states.array[np.where(done, sources, self.successors)],
            "probability": self.probabilities.copy(),
            "cost" if self.minimise else "reward": self.sign * rewards + 0.0,
        }
        return {**columns, "done": done} if done.any() else columns

    def to_frame(self) -> "pd.DataFrame":
        from foreplan.support.output import to_frame

        return to_frame(self.columns())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `columns()` as CSV, TSV, JSON Lines, Parquet or xlsx, by the extension."""
        save_table(self.columns(), path, self.states, self.actions)

    def __repr__(self) -> str:
        return (
            f"MDP({self.n_states:,} states, {int(self.terminal.sum()):,} terminal, "
            f"{self.n_pairs:,} state-action pairs, {len(self.successors):,} outcomes)"
        )
