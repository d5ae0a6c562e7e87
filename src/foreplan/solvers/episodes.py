"""Play a policy in its model, and keep the steps as a log."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from foreplan.core.labels import save_table
from foreplan.core.mdp import MDP
from foreplan.core.policy import Policy
from foreplan.core.policy_steps import Schedule, StepPolicy
from foreplan.solvers.system import System, system_of
from foreplan.support.arrays import Columns, Flags, Floats, Indices, Ints
from foreplan.support.compiled import inlined, kernel
from foreplan.support.errors import InputError
from foreplan.support.random import weighted
from foreplan.support.shown import Shown
from foreplan.support.watch import Watch

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 100_000_000
_BATCH = 250_000  # steps between looks at the clock


@dataclass(frozen=True, eq=False, repr=False)
class Episodes(Shown, Mapping[str, NDArray[Any]]):
    """A sampled log, as a mapping of columns that `learn` reads. A terminal start gives no rows."""

    mdp: MDP
    lengths: Ints  # for each episode
    pairs: Indices  # for each row, the model's pair
    outcomes: Indices  # and its outcome

    @property
    def rewards(self) -> Floats:
        """For each row. They are costs if the model minimises."""
        mdp = self.mdp
        stored = (
            mdp.rewards[self.pairs] if mdp.outcome_rewards is None else mdp.outcome_rewards[self.outcomes]
        )
        return mdp.sign * stored + 0.0

    @property
    def returns(self) -> Floats:
        """For each episode, the plain sum of its rewards: no discount, and no final value."""
        return np.bincount(self._episodes(), self.rewards, len(self.lengths)).astype(np.float64, copy=False)

    def _episodes(self) -> Ints:
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def columns(self) -> Columns:
        """`done` marks a step that really ended its episode, and `truncated` one where it was cut short.

        A step that ends the episode without leading to a state repeats its own as the next state.
        """
        mdp, episodes = self.mdp, self._episodes()
        steps = np.arange(len(episodes)) - (np.cumsum(self.lengths) - self.lengths)[episodes]
        states, successors = mdp.pair_states[self.pairs], mdp.successors[self.outcomes]
        done: Flags = np.append(mdp.terminal, True)[successors]
        return {
            "episode": episodes,
            "step": steps,
            "state": mdp.states.array[states],
            "action": mdp.actions.array[mdp.pair_actions[self.pairs]],
            "cost" if mdp.minimise else "reward": self.rewards,
            "next_state": mdp.states.array[np.where(successors == mdp.n_states, states, successors)],
            "done": done,
            "truncated": (steps == self.lengths[episodes] - 1) & ~done,
        }

    @cached_property
    def _table(self) -> Columns:
        return self.columns()

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._table[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table)

    def __len__(self) -> int:
        return len(self._table)

    __eq__, __hash__ = object.__eq__, object.__hash__  # a mapping's own comparison fails on arrays

    def to_frame(self) -> "pd.DataFrame":
        from foreplan.support.output import to_frame

        return to_frame(self.columns())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `columns()` as a table, in the format that the extension names."""
        save_table(self.columns(), path, self.mdp.states, self.mdp.actions)

    def __repr__(self) -> str:
        return f"Episodes({len(self.lengths):,} episodes, {len(self.pairs):,} steps)"


def sample(
    mdp: MDP, policy: Policy, start: Floats, episodes: int, steps: int, seed: int, watch: Watch
) -> Episodes:
    """`policy` has the model's labels, and covers at least `steps` steps."""
    system, rng = system_of(mdp, 1.0), np.random.default_rng(seed)
    _check_rows(episodes * (1 if system.ends else steps))
    if isinstance(policy, StepPolicy):
        schedule = policy.schedule
    else:
        rules = np.arange(mdp.n_states, dtype=np.uint32)[None]
        schedule = Schedule(np.array([0, 2**62]), rules, policy.first_choice, policy.choices, policy.weights)
    book = schedule.first_step, schedule.rules, schedule.first_choice, schedule.choices, schedule.weights
    states = rng.choice(mdp.n_states, episodes, p=start).astype(np.uint32)
    lengths, batches, episode, rows = np.zeros(episodes, np.int64), [], 0, 0
    while episode < episodes:
        watch.note = f"{episode:,} episodes"
        watch.tick()
        batch = np.empty((2, _BATCH), np.uint32)
        limit = min(steps, _MOST_ROWS + 1)
        episode, filled = _play(system, mdp.pair_actions, book, rng, states, lengths, episode, limit, batch)
        batches.append(batch[:, :filled])
        _check_rows(rows := rows + filled)
    return Episodes(mdp, lengths, *np.concatenate(batches, axis=1))


def _check_rows(rows: int) -> None:
    if rows > _MOST_ROWS:
        raise InputError(
            f"the sample is over the limit of {_MOST_ROWS:,} rows; ask for fewer episodes or steps"
        )


@inlined
def _draw(weights: Floats, first: int, stop: int, rng: np.random.Generator) -> int:
    position: Any = np.int64(first)
    return weighted(weights, position, stop - 1, rng.random()) if position + 1 < stop else position


@kernel
def _play(
    system: System,
    pair_actions: Indices,
    book: tuple[Ints, NDArray[Any], Indices, Indices, Floats],
    rng: np.random.Generator,
    states: Indices,
    lengths: Ints,
    episode: int,
    steps: int,
    batch: Indices,
) -> tuple[int, int]:
    """Go on from where `states` and `lengths` stand. Returns the next episode, and the rows filled."""
    first_step, rules, first_choice, choices, weights = book
    first_pair, first_outcome, successors, probabilities = system[:4]
    filled, stage = 0, 0
    while episode < len(states) and filled < batch.shape[1]:
        state, step = np.int64(states[episode]), lengths[episode]
        pair = np.int64(first_pair[state])
        if step == steps or pair == first_pair[state + 1]:
            episode, stage = episode + 1, 0
            continue
        while first_step[stage + 1] <= step:
            stage += 1
        rule = np.int64(rules[stage, state])
        action = choices[_draw(weights, first_choice[rule], first_choice[rule + 1], rng)]
        while pair_actions[pair] != action:
            pair += 1
        outcome = _draw(probabilities, first_outcome[pair], first_outcome[pair + 1], rng)
        batch[0, filled], batch[1, filled] = pair, outcome
        states[episode], lengths[episode], filled = successors[outcome], step + 1, filled + 1
    return episode, filled
