"""Dyna-Q's value updates per CPU second, beside the textbook NumPy loop in the same environment.

python benchmarks/dyna.py [--planning-steps 50] [--seconds 0.3]
"""

import argparse
from functools import partial
from time import process_time

import gymnasium
import numpy as np

import foreplan as fp


class PlainMaze(gymnasium.Env):
    """The Dyna maze as a user would write it."""

    WALLS = frozenset([(1, 2), (2, 2), (3, 2), (0, 7), (1, 7), (2, 7), (4, 5)])
    MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))

    def __init__(self):
        self.observation_space = gymnasium.spaces.Discrete(54)
        self.action_space = gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = (2, 0)
        return 18, {}

    def step(self, action):
        down, right = self.MOVES[action]
        row, column = self.cell[0] + down, self.cell[1] + right
        if 0 <= row < 6 and 0 <= column < 9 and (row, column) not in self.WALLS:
            self.cell = (row, column)
        ended = self.cell == (0, 8)
        return self.cell[0] * 9 + self.cell[1], float(ended), ended, False, {}


def textbook_rate(env, planning_steps, seconds):
    """Tabular Dyna-Q with a NumPy table, a NumPy generator and a dictionary for the model."""
    rng, q = np.random.default_rng(0), np.zeros((env.observation_space.n, env.action_space.n))
    model, pairs, steps = {}, [], 0
    state, started = env.reset(seed=0)[0], process_time()
    while process_time() - started < seconds:
        if rng.random() < 0.1:
            action = rng.integers(q.shape[1])
        else:
            action = rng.choice(np.flatnonzero(q[state] == q[state].max()))
        after, reward, ended, cut, _ = env.step(action)
        q[state, action] += 0.1 * (reward + (0 if ended else 0.95 * q[after].max()) - q[state, action])
        if (state, action) not in model:
            pairs.append((state, action))
        model[state, action] = reward, after, ended
        for _ in range(planning_steps):
            pair = pairs[rng.integers(len(pairs))]
            paid, led_to, last = model[pair]
            q[pair] += 0.1 * (paid + (0 if last else 0.95 * q[led_to].max()) - q[pair])
        state, steps = env.reset()[0] if ended or cut else after, steps + 1
    return steps * (planning_steps + 1) / (process_time() - started)


def foreplan_rate(env, planning_steps, seconds):
    agent = fp.DynaQ(env, discount=0.95, planning_steps=planning_steps)
    agent.train(steps=10)  # loads the kernels
    before, started = agent.updates, process_time()
    while process_time() - started < seconds:
        agent.train(steps=5_000, progress=False)
    return (agent.updates - before) / (process_time() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--planning-steps", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=0.3)
    options = parser.parse_args()
    taxi = partial(gymnasium.make, "Taxi-v4")
    # The textbook loop always gets the plain maze, whose step is the cheapest in Python.
    cases = {
        "`DynaMaze`, built in": (fp.worlds.DynaMaze, PlainMaze),
        "the maze as a plain Gymnasium class": (PlainMaze, PlainMaze),
        "`DynaMaze` in a wrapper": (lambda: gymnasium.Wrapper(fp.worlds.DynaMaze()), PlainMaze),
        "Taxi-v4": (taxi, taxi),
    }
    print(
        "| environment | textbook, million updates a second | `DynaQ` | ratio |\n| --- | ---: | ---: | ---: |"
    )
    for name, (ours, theirs) in cases.items():
        budget = options.planning_steps, options.seconds
        rates = [(textbook_rate(theirs(), *budget), foreplan_rate(ours(), *budget)) for _ in range(3)]
        slow, fast = np.max(rates, axis=0) / 1e6
        print(f"| {name} | {slow:.2f} | {fast:.1f} | {fast / slow:.0f} |")


if __name__ == "__main__":
    main()
