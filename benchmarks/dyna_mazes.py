"""The maze experiments of Sutton and Barto's chapter 8, as means over seeds.

python benchmarks/dyna_mazes.py [--seeds 100]
"""

import argparse

import numpy as np

import foreplan as fp


def dyna_maze(seeds):
    maze = fp.worlds.DynaMaze()
    for planning_steps in (0, 5, 50):
        # Without planning, the crossing is close to a tie, and runs are cheap.
        runs = range(seeds if planning_steps else 100 * seeds)
        agents = (fp.DynaQ(maze, discount=0.95, planning_steps=planning_steps, seed=seed) for seed in runs)
        lengths = np.mean([agent.train(episodes=35).lengths for agent in agents], axis=0)
        first = np.argmax(lengths < 25)
        print(
            f"DynaMaze, {planning_steps} planning steps: under 25 steps at episode {first + 1} "
            f"({lengths[first - 1]:.1f}, then {lengths[first]:.1f})"
        )


def changing_maze(maze, change, steps, planning_steps, kappa, seeds):
    for kind, options in ((fp.DynaQ, {}), (fp.DynaQ, {"model": "counts"}), (fp.DynaQPlus, {"kappa": kappa})):
        settings = {"discount": 0.95, "step_size": 1, "planning_steps": planning_steps, **options}
        ends = [kind(maze(), seed=seed, **settings).train(steps=steps).steps for seed in range(seeds)]
        goals = np.mean([np.sum(each > change) for each in ends])
        print(f"{maze.__name__}, {kind.__name__} {options}: {goals:.0f} goals in steps {change} to {steps}")


def larger_maze(scale, seeds):
    """Until the greedy path is at most 1.2 times the shortest."""
    maze = fp.worlds.DynaMaze(scale=scale)
    enough = (0.95 * fp.solve(maze.mdp, discount=0.95).start_value) ** 1.2 / 0.95
    for kind, options in ((fp.DynaQ, {"step_size": 1}), (fp.PrioritizedSweeping, {})):
        costs = []
        for seed in range(seeds):
            agent = kind(maze, discount=0.95, planning_steps=5, seed=seed, **options)
            while fp.evaluate(maze.mdp, agent.policy, discount=0.95).start_value < enough:
                agent.train(episodes=1)
            costs.append((agent.updates, agent.steps))
        updates, steps = np.mean(costs, axis=0)
        print(f"{maze.mdp.n_states} states, {kind.__name__}: {updates:,.0f} updates, {steps:,.0f} real steps")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    seeds = parser.parse_args().seeds
    dyna_maze(seeds)
    changing_maze(fp.worlds.BlockingMaze, 1000, 3000, 10, 1e-4, seeds)
    changing_maze(fp.worlds.ShortcutMaze, 3000, 6000, 50, 1e-3, seeds)
    for scale in (2, 4):
        larger_maze(scale, max(seeds // 10, 1))
