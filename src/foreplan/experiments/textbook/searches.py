"""Searches side by side. The published results are in Go; these worlds are small enough to run in seconds."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from foreplan.core.mdp import MDP
from foreplan.experiments.textbook.result import Chart, Claim, Reproduction, mean_and_range, table_of
from foreplan.search.dyna2 import Dyna2
from foreplan.search.mcts import MCTS
from foreplan.search.monte_carlo import MonteCarloSearch
from foreplan.search.td_search import TDSearch
from foreplan.solvers.solve import solve
from foreplan.support.errors import Notice
from foreplan.worlds.minefield import Minefield

_LONGEST_WALK = 200


def three_searches() -> Reproduction:
    """In cliff walking, from each state afresh: how much less the chosen action is worth than the best."""
    cliff, rows, claims = MDP.from_gymnasium("CliffWalking-v1"), [], []
    best = solve(cliff, discount=0.9)
    regrets = best.values[cliff.pair_states] - cliff.rewards - 0.9 * (cliff.transitions @ best.values)
    searches: list[tuple[str, Any, str]] = [
        ("Monte-Carlo search", MonteCarloSearch, "stays above 0"),
        ("MCTS", MCTS, "falls to 0"),
        ("TD search", TDSearch, "falls to 0"),
    ]
    for name, kind, published in searches:
        for simulations in 64, 256, 1_024, 4_096:
            losses = []
            for seed, state in enumerate(range(37)):  # the others are the cliff and the goal
                action = kind(cliff, discount=0.9, seed=seed).search(state, simulations=simulations).action
                losses.append(max(regrets[cliff.pairs_of(state)[cliff.actions.index(action)]], 0))
            rows.append((name, simulations, *mean_and_range(losses)))
        claims.append(Claim(f"{name}, regret at 4,096 simulations", f"{rows[-1][2]:.2f}", published))
    table = table_of(("search", "simulations", "regret", "low", "high"), rows)
    chart = Chart("simulations", "regret", "search", "x")
    return Reproduction("Three kinds of search", "Silver (2015), lecture 8", claims, table, chart)


def dyna_2_and_its_parts() -> Reproduction:
    """In the minefield, on 50 new maps, with a long-term memory from 200 episodes."""
    world = Minefield()
    trained = Dyna2(world)
    trained.train(episodes=200, simulations=20)

    def cost(choose: Callable[[Any], Any], layout: int) -> float:
        state, total = (0, 0, layout), 0.0
        for _ in range(_LONGEST_WALK):
            state, reward, done = world.step(state, choose(state))
            total -= reward
            if done:
                break
        return total

    def searching(searcher: TDSearch, state: Any) -> Any:
        return searcher.search(state, simulations=20).action

    players: dict[str, Callable[[Any], Any]] = {
        "long-term memory alone": trained.act,
        "TD search alone": partial(searching, TDSearch(world, features="table")),
        "Dyna-2": partial(searching, Dyna2(world, weights=trained.weights)),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)  # a random walk is often cut before it finds the goal
        rows = [
            (name, *mean_and_range([cost(choose, layout) for layout in range(50)]))
            for name, choose in players.items()
        ]
    claims = [
        Claim(f"{row[0]}, mean cost", f"{row[1]:.0f}", "best" if row[0] == "Dyna-2" else "worse")
        for row in rows
    ]
    table = table_of(("player", "cost", "low", "high"), rows)
    source = "Silver, Sutton and Mueller (2008)"
    return Reproduction("Dyna-2 against its parts", source, claims, table, Chart("player", "cost"))
