"""An agent's counts as a Bellman equation over the states that it has acted in."""

import numpy as np

from foreplan.models.growing import ENDED, Counts
from foreplan.solvers.backup import q_values
from foreplan.solvers.iteration import Iteration, Job
from foreplan.solvers.system import System
from foreplan.support.arrays import Floats
from foreplan.support.watch import Watch

_BORROWED_STEPS = 5  # of variance, by a pair from its state and by a state from all


class Counted:
    """Arrays "for each pair" cover `pairs`, the tried ones that are not masked. Values cover all states."""

    def __init__(self, counts: Counts, q: Floats, discount: float) -> None:
        self.discount, (self._n_states, width) = discount, q.shape
        outcomes = counts.outcomes[: counts.size[0]]
        outcomes = outcomes[q.reshape(-1)[outcomes["pair"]] > -np.inf]
        self.outcomes = outcomes = outcomes[np.argsort(outcomes["pair"], kind="stable")]
        opens = np.diff(outcomes["pair"], prepend=-1) != 0
        self.pairs, self._pair_of = outcomes["pair"][opens], np.cumsum(opens) - 1
        self.tries = counts.tries[self.pairs]
        opens = np.diff(self.pairs // width, prepend=-1) != 0
        self.states, self._state_of = self.pairs[opens] // width, np.cumsum(opens) - 1
        self.has_untried = (q[self.states] > -np.inf).sum(axis=1) > np.bincount(self._state_of)
        places = np.full(self._n_states + 1, len(self.states))
        places[self.states] = np.arange(len(self.states))
        self._successors = places[outcomes["after"]]
        self._unknown = (self._successors == len(self.states)) & (outcomes["after"] != ENDED)
        self.shares: Floats = outcomes["count"] / self.tries[self._pair_of]
        self.rewards: Floats = outcomes["reward_sum"] / outcomes["count"]

    def by_pair(self, amounts: Floats) -> Floats:
        return np.bincount(self._pair_of, amounts).astype(np.float64, copy=False)

    def spread(self, amounts: Floats) -> Floats:
        """Each pair's amount, for each of its outcomes."""
        return np.asarray(amounts[self._pair_of])

    def normalised(self, weights: Floats) -> Floats:
        return weights / self.spread(self.by_pair(weights))

    def targets(self, values: Floats) -> Floats:
        """For each outcome, its mean reward plus the discounted value of where it led."""
        after = self.outcomes["after"]
        return np.asarray(self.rewards + self.discount * np.where(after == ENDED, 0.0, values[after]))

    def scatter(self, values: Floats) -> Floats:
        """For each pair, the standard deviation of one step's target. Thin pairs borrow from their state."""
        targets, outcomes = self.targets(values), self.outcomes
        gaps = targets - self.by_pair(self.shares * targets)[self._pair_of]
        within = np.maximum(outcomes["reward_squares"] - outcomes["reward_sum"] * self.rewards, 0.0)
        squares, freedom = self.by_pair(outcomes["count"] * gaps**2 + within), self.tries - 1
        pooled = squares.sum() / (freedom.sum() + 1)
        in_state = (np.bincount(self._state_of, squares) + _BORROWED_STEPS * pooled) / (
            np.bincount(self._state_of, freedom) + _BORROWED_STEPS
        )
        return np.asarray(
            np.sqrt((squares + _BORROWED_STEPS * in_state[self._state_of]) / (freedom + _BORROWED_STEPS))
        )

    def solve(
        self, chances: Floats, extras: Floats, untried: float, start: Floats, precision: float
    ) -> tuple[Floats, Floats]:
        """The best value of each state, and the Q of each pair, to a residual of `precision`.

        Each outcome has its chance, and what a pair's chances lack to 1 ends the episode. Each pair also
        pays its extra. An untried action, and so a state never acted in, is worth `untried`.
        """
        size, count = len(self.states), len(self.pairs)
        paid = self.by_pair(chances * (self.rewards + self.discount * untried * self._unknown)) + extras
        # A state's untried actions are one more pair, without outcomes, after its tried ones.
        places = np.arange(count) + (np.cumsum(self.has_untried) - self.has_untried)[self._state_of]
        first_pair = np.zeros(size + 2, np.uint32)
        first_pair[1:] = np.cumsum(np.append(np.bincount(self._state_of) + self.has_untried, 0))
        rewards, lengths = np.full(first_pair[-1], untried), np.zeros(first_pair[-1] + 1, np.uint32)
        rewards[places], lengths[places + 1] = paid, np.bincount(self._pair_of)
        outcomes = np.cumsum(lengths), self._successors, chances
        system = System.of_arrays(first_pair, outcomes, rewards, self.discount)
        iteration = Iteration(system, Job(None, "auto", Watch("planning")), lambda _: precision)
        best = iteration.run(np.append(start[self.states], 0.0), persist=False).best
        values = np.full(self._n_states, untried)
        values[self.states] = best[:-1]
        return values, q_values(system, best)[places]
