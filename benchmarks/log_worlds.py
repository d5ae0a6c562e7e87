"""Worlds with known truth for scoring advice: those of ../shared/benchmarks/logs.py, and more.

`CASES[name](seed)` gives a `Case`. Its world always pays rewards; a case with `costs` logs them negated.
"""

import sys
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from scipy.stats import poisson

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "shared" / "benchmarks"))
import logs


class Case(NamedTuple):
    world: logs.World
    episodes: int
    noise: float = 0.0  # the standard deviation of what is added to each reward
    costs: bool = False
    skewed: bool = False  # the noise is log-normal, with rare large losses

    @property
    def sign(self):
        """Turns the world's values into the log's units, and back."""
        return -1 if self.costs else 1

    def log(self, seed):
        return self.as_logged(logs.sample_log(self.world, self.episodes, seed), seed)

    def as_logged(self, columns, seed):
        """The columns with noise in the rewards, and with costs in their place if the case has costs."""
        columns = dict(columns)
        draws = np.random.default_rng([seed, 1]).normal(size=len(columns["reward"]))
        if self.skewed:
            draws = (np.exp(0.5) - np.exp(draws)) / np.sqrt(np.e * (np.e - 1))
        columns["cost" if self.costs else "reward"] = self.sign * (columns.pop("reward") + self.noise * draws)
        return columns


def _world(transitions, rewards, start, terminal, discount, longest):
    uniform = np.full(transitions.shape[:2], 1 / transitions.shape[1])
    rewards = np.broadcast_to(rewards, transitions.shape)
    return logs.World(transitions, rewards, start, terminal, uniform, discount, longest)


def inventory(seed, capacity=15, orders=(0, 2, 4, 6, 8)):
    """Order stock against Poisson demand, paying for orders, storage and lost sales. It never ends."""
    rng = np.random.default_rng(seed)
    mean, fee, storage, lost = rng.uniform([2, 2, 0.2, 3], [4, 5, 0.6, 6])
    demands = np.arange(40)
    chances = poisson.pmf(demands, mean) / poisson.cdf(demands[-1], mean)
    transitions = np.zeros((capacity + 1, len(orders), capacity + 1))
    paid = np.zeros_like(transitions)
    for stock, action in np.ndindex(transitions.shape[:2]):
        order = orders[action]
        held = min(stock + order, capacity)
        left = np.maximum(held - demands, 0)
        cost = fee * (order > 0) + order + storage * left + lost * np.maximum(demands - held, 0)
        np.add.at(transitions[stock, action], left, chances)
        np.add.at(paid[stock, action], left, chances * cost)
    rewards = -paid / np.where(transitions > 0, transitions, 1)
    return _world(transitions, rewards, np.eye(capacity + 1)[0], np.zeros(capacity + 1, bool), 0.95, 100)


def upkeep(seed, levels=12):
    """Run, service or replace a machine that wears, and that breaks down at a high price. It never ends."""
    rng = np.random.default_rng(seed)
    pace, service, replacement, breakdown = rng.uniform([0.25, 3, 10, 40], [0.5, 6, 20, 80])
    transitions = np.zeros((levels, 3, levels))
    costs = np.zeros_like(transitions)
    broken = levels - 1
    for wear in range(levels):
        for action, (after, price) in enumerate([(wear, 0), (max(wear - 3, 0), service), (0, replacement)]):
            risk = 0.3 * (after / broken) ** 3
            for step, chance in enumerate([1 - pace, 0.8 * pace, 0.2 * pace]):
                transitions[wear, action, min(after + step, broken)] += (1 - risk) * chance
            transitions[wear, action, broken] += risk
            costs[wear, action] = price + 0.3 * after
    costs[:, :, broken] += breakdown
    return _world(transitions, -costs, np.eye(levels)[0], np.zeros(levels, bool), 0.95, 100)


def slippery_grid(seed, side=6, pits=4):
    """Cross a grid to a goal worth 1, past pits worth -1. A move slips sideways one time in four."""
    rng = np.random.default_rng(seed)
    size = side * side
    moves = [(0, -1), (1, 0), (0, 1), (-1, 0)]
    transitions = np.zeros((size, 4, size))
    for cell, action in np.ndindex(size, 4):
        for turn, chance in ((0, 0.75), (1, 0.125), (3, 0.125)):
            y, x = np.clip(np.add(divmod(cell, side), moves[(action + turn) % 4]), 0, side - 1)
            transitions[cell, action, y * side + x] += chance
    arrival = np.full(size, -0.01)
    inner = [cell for cell in range(size) if 1 < sum(divmod(cell, side)) < 2 * side - 3]
    arrival[rng.choice(inner, pits, replace=False)] = -1
    arrival[-1] = 1
    return _world(transitions, arrival, np.eye(size)[0], np.abs(arrival) == 1, 0.97, 100)


def endless_garnet(seed, n_states=30):
    """Random dynamics with a mean reward for each pair, and no end."""
    world = logs.garnet(seed, 0, n_states)
    rewards = np.random.default_rng([seed, 2]).normal(size=(n_states, 4, 1))
    return _world(world.transitions, rewards, world.start, np.zeros(n_states, bool), 0.9, 50)


def indifferent(seed):
    """A garnet in which no action matters, so that every gain claimed is false."""
    world = logs.garnet(seed, 0)
    transitions = np.broadcast_to(world.transitions.mean(axis=1, keepdims=True), world.transitions.shape)
    habit = np.random.default_rng([seed, 3]).dirichlet(np.full(4, 2.0), len(world.start))
    return world._replace(transitions=transitions, habit=habit)


def softmax_habit(world, seed):
    """Better actions are likelier; the temperature is the usual loss from a random action."""
    q = logs.q_values(world, logs.optimal_policy(world))
    losses = q.max(axis=1, keepdims=True) - q
    return world._replace(habit=softmax(-losses / np.median(losses[~world.terminal].mean(axis=1)), axis=1))


def wrong_habit(world, seed):
    """Sure of itself everywhere, and in half of the states sure of an action that is not the best."""
    rng = np.random.default_rng([seed, 4])
    n_states, n_actions = world.habit.shape
    shift = rng.integers(1, n_actions, n_states) * (rng.random(n_states) < 0.5)
    favourite = (logs.optimal_policy(world).argmax(axis=1) + shift) % n_actions
    return world._replace(habit=0.7 * np.eye(n_actions)[favourite] + 0.3 / n_actions)


def expert_habit(world, seed):
    return logs.with_skill(world, 0.95)


def _garnet(skill, seed):
    return Case(logs.garnet(seed, skill), 100)


_icu_sepsis = cache(logs.icu_sepsis)


def _sepsis(episodes, seed):
    return Case(_icu_sepsis(), episodes)


def _case(make, habit, episodes, seed, **logging):
    return Case(habit(make(seed), seed), episodes, **logging)


MAIN = {f"garnet-{skill}": partial(_garnet, skill) for skill in (0, 0.6, 0.9)}
MAIN |= {f"sepsis-{episodes}": partial(_sepsis, episodes) for episodes in (20_000, 200_000)}
HABITS = {"softmax": softmax_habit, "wrong": wrong_habit, "expert": expert_habit}
MORE = {
    f"{name}-{kind}": partial(_case, make, habit, episodes, **logging)
    for name, make, episodes, logging in [
        ("inventory", inventory, 20, {"costs": True}),
        ("upkeep", upkeep, 20, {"costs": True, "noise": 3.0, "skewed": True}),
        ("grid", slippery_grid, 100, {}),
        ("noisy", endless_garnet, 30, {"noise": 3.0}),
    ]
    for kind, habit in HABITS.items()
}
MORE["indifferent"] = lambda seed: Case(indifferent(seed), 300)
CASES = MAIN | MORE
