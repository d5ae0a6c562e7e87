"""Advice from logs of measurements, against the truth: what it gains, and how often its intervals hold.

    python benchmarks/continuous_logs.py [--logs 5] [--rows 2000 20000] [--worlds stock] [--model gaussian]

The worlds are written over arrays, so that the true value of a policy is the mean of 500 runs.
"""

import argparse
import time
import warnings

import numpy as np

import foreplan as fp


class CartPole:
    """The equations of CartPole-v1."""

    discount, limit, n_actions = 0.98, 200, 2

    def start(self, n, rng):
        return rng.uniform(-0.05, 0.05, (n, 4))

    def step(self, s, a, rng):
        _, speed, angle, spin = s.T
        push = (20 * a - 10 + 0.05 * spin**2 * np.sin(angle)) / 1.1
        turn = (9.8 * np.sin(angle) - np.cos(angle) * push) / (0.5 * (4 / 3 - np.cos(angle) ** 2 / 11))
        after = s + 0.02 * np.column_stack([speed, push - 0.05 * turn * np.cos(angle) / 1.1, spin, turn])
        return after, np.ones(len(s)), (abs(after[:, 0]) > 2.4) | (abs(after[:, 2]) > np.pi / 15)

    def rule(self, s):
        return (s[:, 2] + 0.1 * s[:, 3] > 0).astype(int)


class MountainCar:
    """The equations of MountainCar-v0."""

    discount, limit, n_actions = 0.99, 400, 3

    def start(self, n, rng):
        return np.column_stack([rng.uniform(-0.6, -0.4, n), np.zeros(n)])

    def step(self, s, a, rng):
        speed = np.clip(s[:, 1] + 0.001 * (a - 1) - 0.0025 * np.cos(3 * s[:, 0]), -0.07, 0.07)
        place = np.clip(s[:, 0] + speed, -1.2, 0.6)
        return np.column_stack([place, speed * (place > -1.2)]), -np.ones(len(s)), place >= 0.5

    def rule(self, s):
        return 2 * (s[:, 1] >= 0)


class Maintenance:
    """Wear and load. Run, service or replace; a worn machine may break down."""

    discount, limit, n_actions = 0.95, 50, 3

    def start(self, n, rng):
        return rng.random((n, 2)) * [0.3, 1]

    def step(self, s, a, rng):
        wear, load = s[:, 0] * np.array([1, 0.5, 0])[a], s[:, 1]
        broke = rng.random(len(s)) < 0.3 * wear**3
        reward = 5 * (1 - wear) - np.array([0, 3, 7])[a] - 20 * broke + rng.normal(size=len(s))
        wear = np.where(broke, 0, wear + rng.gamma(2, 0.02 + 0.04 * load))
        load = 0.7 * load + 0.3 * rng.random(len(s))
        return np.column_stack([wear, load]), reward, np.zeros(len(s), bool)

    def rule(self, s):
        return 2 * (s[:, 0] > 0.7)


class Stock:
    """Litres in a tank, and the level of demand. Order 0, 10 or 20."""

    discount, limit, n_actions = 0.95, 100, 3

    def start(self, n, rng):
        return rng.uniform([0, 4], [20, 8], (n, 2))

    def step(self, s, a, rng):
        held, demand = np.minimum(s[:, 0] + 10 * a, 50), rng.gamma(4, s[:, 1] / 4)
        sold = np.minimum(held, demand)
        reward = 3 * sold - 10 * a - 4 * (a > 0) - 0.2 * (held - sold)
        level = 0.8 * s[:, 1] + 0.2 * rng.uniform(1, 11, len(s))
        return np.column_stack([held - sold, level]), reward, np.zeros(len(s), bool)

    def rule(self, s):
        return 1 * (s[:, 0] < 8)


WORLDS = {
    "cartpole": CartPole(),
    "mountaincar": MountainCar(),
    "maintenance": Maintenance(),
    "stock": Stock(),
}
HABITS = {"poor": 0.7, "good": 0.25, "strict": 0.02}  # the share of random actions beside the world's rule


def habit_of(world, share, rng):
    return lambda s: np.where(
        rng.random(len(s)) < share, rng.integers(world.n_actions, size=len(s)), world.rule(s)
    )


def play(world, act, n, steps, rng):
    live, states = np.arange(n), world.start(n, rng)
    for _ in range(steps):
        actions = act(states)
        after, rewards, done = world.step(states, actions, rng)
        yield live, states, actions, rewards, after, done
        live, states = live[~done], after[~done]
        if not len(live):
            return


def make_log(world, act, rows, rng):
    steps = play(
        world, act, rows // min(world.limit, 10 if isinstance(world, CartPole) else 100) + 1, world.limit, rng
    )
    columns = list(map(np.concatenate, zip(*steps, strict=True)))
    episode, states, action, reward, after, done = (
        column[np.argsort(columns[0], kind="stable")[:rows]] for column in columns
    )
    log = {"episode": episode, "action": action, "reward": reward, "done": done}
    names = [f"x{at}" for at in range(states.shape[1])]
    for at, name in enumerate(names):
        log |= {name: states[:, at], f"next_{name}": after[:, at]}
    return log, names


def true_value(world, act, rng, runs=500):
    steps = play(world, act, runs, int(np.log(0.0003) / np.log(world.discount)), rng)
    return sum(world.discount**at * step[3].sum() for at, step in enumerate(steps)) / runs


def trial(world, share, rows, seed, model):
    rng = np.random.default_rng(seed)
    log, names = make_log(world, habit_of(world, share, rng), rows, rng)
    began = time.perf_counter()
    advice = fp.plan(fp.learn(log, state=names, model=model), discount=world.discount, progress=False)
    seconds, labels = time.perf_counter() - began, advice.policy.actions.array
    return advice, true_value(world, lambda s: labels[advice.policy.choices(s)], rng), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 20_000])
    parser.add_argument("--worlds", nargs="+", default=list(WORLDS), choices=list(WORLDS))
    parser.add_argument("--model")
    given = parser.parse_args()
    warnings.simplefilter("ignore", fp.Notice)
    print(
        "| world | habit | rows | habit earns | advice earns | worst | kept habit | "
        "estimated | "
        "value held | habit held | gain held | width | seconds |"
    )
    print("| --- " * 13 + "|")
    for name in given.worlds:
        for habit, share in HABITS.items():
            world, rng = WORLDS[name], np.random.default_rng(0)
            usual = true_value(world, habit_of(world, share, rng), rng, 10_000)
            for rows in given.rows:
                seeds = range(given.first_seed, given.first_seed + given.logs)
                found, truths, seconds = zip(
                    *(trial(world, share, rows, seed, given.model) for seed in seeds), strict=True
                )
                held = []
                for field, wanted in (
                    ("value", truths),
                    ("logged_value", [usual] * len(found)),
                    ("gain", np.array(truths) - usual),
                ):
                    pairs = zip((getattr(one, field) for one in found), wanted, strict=True)
                    hits = [one.low <= truth <= one.high for one, truth in pairs if one]
                    held.append(f"{sum(hits)}/{len(hits)}")
                told = [(one.value.estimate, one.value.high - one.value.low) for one in found if one.value]
                estimate, width = (f"{number:.1f}" for number in np.mean(told, axis=0)) if told else "--"
                cells = (
                    name,
                    habit,
                    f"{rows:,}",
                    f"{usual:.1f}",
                    f"{np.mean(truths):.1f}",
                    f"{min(truths):.1f}",
                    str(sum(bool(one.kept_habit) for one in found)),
                    estimate,
                    *held,
                    width,
                )
                print(f"| {' | '.join(cells)} | {np.mean(seconds):.1f} |", flush=True)


if __name__ == "__main__":
    main()
