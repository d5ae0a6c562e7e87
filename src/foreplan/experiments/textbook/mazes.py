"""The mazes of Sutton and Barto's chapter 8, with discount 0.95 and exploration 0.1."""

from collections.abc import Callable
from typing import Any

import numpy as np

from foreplan.agents.dyna import DynaQ, DynaQPlus
from foreplan.agents.sweeping import PrioritizedSweeping
from foreplan.experiments.textbook.result import Chart, Claim, Reproduction, mean_and_range, table_of
from foreplan.solvers.solve import evaluate, solve
from foreplan.worlds.mazes import BlockingMaze, DynaMaze, ShortcutMaze

_SEEDS = 100
_BOOK = "Sutton and Barto (2018)"


def dyna_maze() -> Reproduction:
    maze, rows, claims = DynaMaze(), [], []
    for planning, published in (0, 25), (5, 5), (50, 3):
        agents = (DynaQ(maze, discount=0.95, planning_steps=planning, seed=seed) for seed in range(_SEEDS))
        lengths = np.array([agent.train(episodes=50).lengths for agent in agents])
        name = f"{planning} planning steps"
        rows += [(name, episode + 1, *mean_and_range(lengths[:, episode])) for episode in range(1, 50)]
        first = int(np.argmax(lengths.mean(axis=0) < 25)) + 1
        claims.append(Claim(f"{name}, first episode under 25 steps", str(first), f"about {published}"))
    table = table_of(("agent", "episode", "steps", "low", "high"), rows)
    return Reproduction(
        "The Dyna maze", f"{_BOOK}, Figure 8.2", claims, table, Chart("episode", "steps", "agent")
    )


def _changing(
    maze: Callable[[], Any], steps: int, planning: int, kappa: float
) -> tuple[Any, dict[str, list[Any]]]:
    rows, histories = [], {}
    kinds: list[tuple[str, Any, dict[str, float]]] = [
        ("Dyna-Q", DynaQ, {}),
        ("Dyna-Q+", DynaQPlus, {"kappa": kappa}),
    ]
    for name, kind, options in kinds:
        agents = (
            kind(maze(), discount=0.95, step_size=1, planning_steps=planning, seed=seed, **options)
            for seed in range(_SEEDS)
        )
        histories[name] = [agent.train(steps=steps) for agent in agents]
        for step in range(0, steps + 1, steps // 60):
            rows.append(
                (name, step, *mean_and_range([np.sum(each.steps <= step) for each in histories[name]]))
            )
    return table_of(("agent", "step", "goals", "low", "high"), rows), histories


def blocking_maze() -> Reproduction:
    table, histories = _changing(BlockingMaze, 3_000, 10, 1e-4)
    claims = [
        Claim(
            f"{name}, goals after the wall moves",
            f"{np.mean([np.sum(each.steps > 1_000) for each in runs]):.0f}",
            published,
        )
        for (name, runs), published in zip(histories.items(), ("fewer", "more"), strict=True)
    ]
    return Reproduction(
        "The blocking maze", f"{_BOOK}, Figure 8.4", claims, table, Chart("step", "goals", "agent")
    )


def shortcut_maze() -> Reproduction:
    table, histories = _changing(ShortcutMaze, 6_000, 50, 1e-3)
    # The long way takes 16 steps, and the shortcut 10.
    claims = [
        Claim(
            f"{name}, runs that end on the shortcut",
            f"{np.mean([np.median(each.lengths[-20:]) < 16 for each in runs]):.0%}",
            published,
        )
        for (name, runs), published in zip(histories.items(), ("it never does", "it finds it"), strict=True)
    ]
    return Reproduction(
        "The shortcut maze", f"{_BOOK}, Figure 8.5", claims, table, Chart("step", "goals", "agent")
    )


def prioritized_sweeping() -> Reproduction:
    """Each agent runs until its greedy path is at most 1.2 times the shortest."""
    rows, claims = [], []
    kinds: list[tuple[str, Any, dict[str, float]]] = [
        ("Dyna-Q", DynaQ, {"step_size": 1}),
        ("prioritized sweeping", PrioritizedSweeping, {}),
    ]
    for scale in 1, 2, 3, 4:
        maze = DynaMaze(scale=scale)
        enough = (0.95 * (solve(maze.mdp, discount=0.95).start_value or 0)) ** 1.2 / 0.95
        for name, kind, options in kinds:
            agents = [
                kind(maze, discount=0.95, planning_steps=5, seed=seed, **options)
                for seed in range(_SEEDS // 10)
            ]
            for agent in agents:
                while (evaluate(maze.mdp, agent.policy, discount=0.95).start_value or 0) < enough:
                    agent.train(episodes=1)
            steps = float(np.mean([agent.steps for agent in agents]))
            rows.append(
                (name, maze.mdp.n_states, *mean_and_range([agent.updates for agent in agents]), steps)
            )
        claims.append(
            Claim(
                f"{maze.mdp.n_states} states, times fewer updates",
                f"{rows[-2][2] / rows[-1][2]:.0f}",
                "5 to 10",
            )
        )
    table = table_of(("agent", "states", "updates", "low", "high", "real_steps"), rows)
    return Reproduction(
        "Prioritized sweeping",
        f"{_BOOK}, Example 8.4",
        claims,
        table,
        Chart("states", "updates", "agent", "xy"),
    )
