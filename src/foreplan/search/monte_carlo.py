"""Simple Monte-Carlo search: try each action in turn, and follow one policy after it."""

from typing import Any

import numpy as np

from foreplan.core.simulator import Engine, Kit, forked
from foreplan.search.playouts import play_out
from foreplan.search.result import best_first
from foreplan.search.searcher import Budget, Findings, Searcher, no_proofs
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import entry_to, inlined


@inlined
def _simulate(
    engine: Engine,
    root: Any,
    kit: Kit,
    legal: Ints,
    totals: Floats,
    steps: int,
    discount: float,
    first: int,
    last: int,
) -> int:
    """Add the returns of the simulations `first` to `last` to their actions. Returns how many were cut."""
    cuts, no_notes = 0, legal[:0]
    for simulation in range(first, last):
        at = simulation % len(legal)
        state, total, done = engine.advance(forked(root, engine, kit.scratch), int(legal[at]), kit.dice)
        if not done:
            tail, _, cut = play_out(engine, state, kit, steps - 1, discount, False, no_notes, 0)
            total, cuts = total + discount * tail, cuts + cut
        totals[at] += total
    return cuts


_compiled = entry_to(_simulate)


class MonteCarloSearch(Searcher):
    """Each action's value is its mean return under `policy`, so it converges to that policy's Q, not to Q*.

    The best action is one step of policy improvement. `policy` is the simulator's own playout unless given.
    """

    def __init__(
        self,
        simulator: Any,
        *,
        discount: float | None = None,
        horizon: int | None = None,
        policy: Any = None,
        seed: int = 0,
    ) -> None:
        super().__init__(simulator, discount=discount, horizon=horizon, seed=seed, policy=policy)
        self._steps, self._simulate = self._reach(), _simulate
        if self.problem.compiled:
            self._simulate = self._compile(_compiled, self.kit.actions, self.kit.weights, 0, 0.0, 0, 0)

    def _search(self, root: Any, legal: Ints, budget: Budget) -> Findings:
        engine, totals, cuts = self.problem.engine, np.zeros(len(legal)), []

        def run(count: int) -> int:
            span = budget.done, budget.done + count
            cuts.append(
                self._simulate(engine, root, self.kit, legal, totals, self._steps, self.discount, *span)
            )
            return count

        budget.spend(run)
        self._tell_of_cuts(sum(cuts), budget.done)
        visits = (budget.done + np.arange(len(legal))[::-1]) // len(legal)
        values = engine.side(root) * totals / np.where(visits > 0, visits, np.nan)
        order = best_first(values, visits)
        return Findings(legal[order], visits[order], values[order], no_proofs(legal), [int(legal[order[0]])])
