"""What a policy earns in the posterior-mean model, where thin evidence leans on the prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from foreplan.advice.evidence import Targets
from foreplan.advice.prior import Shrinkage
from foreplan.solvers.chains import flow
from foreplan.solvers.iteration import Iteration, Job
from foreplan.solvers.system import System
from foreplan.support.arrays import Flags, Floats
from foreplan.support.watch import Watch


@dataclass(frozen=True, eq=False)
class Forecast:
    fit: Shrinkage
    weights: Floats  # of each pair; what a state's weights lack to 1 goes to actions without evidence
    values: Floats  # for each state
    chain: System

    @cached_property
    def targets(self) -> Targets:
        return self.fit.evidence.targets(self.values)

    @cached_property
    def q(self) -> Floats:
        return self.fit.q(self.targets.means)

    @property
    def start_value(self) -> float:
        starts = self.fit.evidence.starts
        return float(starts @ self.values / starts.sum())

    @cached_property
    def visits(self) -> Floats:
        """For each state, the expected discounted visits from the log's starts."""
        starts = self.fit.evidence.starts
        return flow(
            self.chain, np.append(starts / starts.sum(), np.zeros(3)), Watch("counting visits"), 1e-5
        )[0][:-3]

    @cached_property
    def tries(self) -> Floats:
        """For each pair, the expected discounted times that the policy takes it."""
        return np.asarray(self.visits[self.fit.evidence.states] * self.weights)


def forecast(
    fit: Shrinkage,
    weights: Floats,
    watch: Watch,
    guess: Floats | None = None,
    dead_ends: tuple[Flags, float] | None = None,
) -> Forecast:
    """Evaluate the policy. Each state leaks a little to the mean of all, so no loop is closed.

    `dead_ends` gives some states one fixed value.
    """
    evidence = fit.evidence
    n, states, discount = (
        evidence.mdp.n_states,
        evidence.states,
        float(np.clip(evidence.discount, 1e-9, 1 - 1e-9)),
    )
    own = weights * fit.trust
    borrowed = np.where(evidence.mdp.terminal, 0.0, 1 - evidence.by_state(own))
    mix = own + fit.precision * (borrowed / fit.level_precision)[states]
    # Without a discount, a loop seen once must not last for ever, however steady the rest of the log is.
    leak = (evidence.discount == 1) * 0.1 / (evidence.visits + 0.1) ** 2 * (evidence.visits > 0)
    mix, to_mean = mix * (1 - leak[states]), leak + (1 - leak) * borrowed * fit.pooled_share
    stuck, stuck_value = dead_ends or (np.zeros(n, np.bool_), 0.0)
    mix, to_mean = mix * ~stuck[states], to_mean * ~stuck
    per_row = evidence.counts / np.maximum(evidence.tries, 1)[evidence.pairs]
    # After the states come the end of an episode, the mean of all, and the spare state of every system.
    chances, pooled = mix[evidence.pairs] * per_row, fit.pooled_weights[evidence.pairs] * per_row
    sources = np.concatenate([states[evidence.pairs], np.arange(n), np.full(n + 1, n + 1)])
    targets = np.concatenate([evidence.successors, np.full(n, n + 1), np.arange(n + 1)])
    entries = np.concatenate([chances, to_mean / discount, np.bincount(evidence.successors, pooled, n + 1)])
    matrix = sparse.csr_array((entries, (sources, targets)), shape=(n + 2, n + 3))
    matrix.eliminate_zeros()
    paid = np.bincount(states[evidence.pairs], chances * evidence.rewards, n)
    rewards = np.append(paid + stuck * stuck_value, [0.0, float(pooled @ evidence.rewards)])
    chain = System.of_matrix(matrix, rewards.astype(np.float64), discount)
    watch.tick()
    goal = 1e-7 * float(np.abs(rewards - np.median(rewards[:n])).mean())
    start = None if guess is None else np.append(guess, [0.0, fit.pooled_weights @ guess[states], 0.0])
    values = Iteration(chain, Job(None, "auto", Watch("evaluating")), lambda _: goal).run(start).best[:n]
    return Forecast(fit, weights, values, chain)
