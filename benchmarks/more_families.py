"""More seeded families, in the shape of `families.Problem`, each hard for a different method."""

import gymnasium
import numpy as np
from families import Problem, all_pairs, to_csr
from scipy import sparse


def layered(size, seed=0):
    """100 layers of `size` states; every move goes to the next layer, and the last one ends."""
    rng = np.random.default_rng(seed)
    end = 100 * size
    states, actions = all_pairs(end + 1, 4)
    successors = (states[:, None] // size + 1) * size + rng.integers(size, size=(len(states), 5))
    transitions = to_csr(np.minimum(successors, end), rng.exponential(size=successors.shape), end + 1)
    return Problem(states, actions, transitions, rng.random(len(states)) * (states < end), 0.999)


def riverswim(size, seed=0):
    """A birth-death chain: drift left for a small prize, or swim right for large ones along the way."""
    states, actions = all_pairs(size, 2)
    successors = np.clip(states[:, None] + [-1, 0, 1], 0, size - 1)
    weights = np.where(actions[:, None] == 1, [0.05, 0.6, 0.35], [1.0, 0.0, 0.0])
    prizes = (np.random.default_rng(seed).random(size) < 0.001) | (np.arange(size) == size - 1)
    rewards = np.where(actions == 1, prizes[states], 0.005 * (states == 0))
    return Problem(states, actions, to_csr(successors, weights, size), rewards, 0.999)


def deterministic(size, seed=0):
    """A random graph with 4 edges from each state. Policies end in cycles, so nothing mixes."""
    rng = np.random.default_rng(seed)
    states, actions = all_pairs(size, 4)
    transitions = to_csr(rng.integers(size, size=(len(states), 1)), np.ones(1), size)
    return Problem(states, actions, transitions, rng.random(len(states)), 0.99)


def clusters(size, seed=0):
    """100 random clusters of `size` states, with unequal rewards, left with probability 0.001."""
    rng = np.random.default_rng(seed)
    n = 100 * size
    states, actions = all_pairs(n, 4)
    inside = (states // size * size)[:, None] + rng.integers(size, size=(len(states), 5))
    successors = np.column_stack([inside, rng.integers(n, size=len(states))])
    transitions = to_csr(successors, np.array([0.999 / 5] * 5 + [0.001]), n)
    rewards = rng.random(100)[states // size] + rng.random(len(states))
    return Problem(states, actions, transitions, rewards, 0.999)


def replacement(size, seed=0):
    """Wear grows by random amounts and costs more and more; keep (0), overhaul (1) or replace (2)."""
    rng = np.random.default_rng(seed)
    states, actions = all_pairs(size, 3)
    wear = np.choose(actions, [states, states // 2, 0])
    steps = rng.integers(max(2, size // 50), size=8)
    transitions = to_csr(np.minimum(wear[:, None] + steps, size - 1), rng.exponential(size=8), size)
    costs = 10.0 * (wear / size) ** 2 + np.array([0.0, 30.0, 70.0])[actions]
    return Problem(states, actions, transitions, -costs, 0.999)


def mountain_car(size, seed=0):
    """Position and speed on a `size` x `size` lattice, interpolated bilinearly; -1 until the hilltop."""
    power = 0.001 * np.random.default_rng(seed).uniform(0.9, 1.1)
    states, actions = all_pairs(size * size, 3)
    position = np.linspace(-1.2, 0.6, size)[states // size]
    speed = np.linspace(-0.07, 0.07, size)[states % size]
    arrived = position >= 0.5
    speed = np.clip(speed + (actions - 1) * power - 0.0025 * np.cos(3 * position), -0.07, 0.07)
    position = np.clip(position + speed, -1.2, 0.6)
    speed[position == -1.2] = 0.0
    cells = np.array([(position + 1.2) / 1.8, (speed + 0.07) / 0.14]).clip(0, 1) * (size - 1)
    corner = np.minimum(cells.astype(int), size - 2)
    x, v = cells - corner
    successors = (corner[0] * size + corner[1])[:, None] + [0, 1, size, size + 1]
    successors[arrived] = states[arrived, None]
    weights = np.column_stack([(1 - x) * (1 - v), (1 - x) * v, x * (1 - v), x * v])
    return Problem(states, actions, to_csr(successors, weights, size * size), arrived - 1.0, 0.999)


def cube(size, seed=0):
    """A 3-D grid with a random reward in each cell; a move goes astray with probability 0.25."""
    n = size**3
    cells = np.indices((size,) * 3).reshape(3, n, 1)
    steps = np.hstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    moves = np.ravel_multi_index(cells + steps[:, None], (size,) * 3, mode="clip")
    states, actions = all_pairs(n, 6)
    transitions = to_csr(moves[states], (0.05 + 0.7 * np.eye(6))[actions], n)
    return Problem(states, actions, transitions, np.random.default_rng(seed).normal(size=n)[states], 0.99)


def dense(size, seed=0):
    """5 actions, each of which can lead to every state."""
    rng = np.random.default_rng(seed)
    states, actions = all_pairs(size, 5)
    successors = np.tile(np.arange(size), (len(states), 1))
    transitions = to_csr(successors, rng.exponential(size=successors.shape) ** 3, size)
    return Problem(states, actions, transitions, rng.random(len(states)), 0.99)


def gymnasium_problem(name):
    """The environment's table, with one more state that absorbs the ended episodes."""
    table = gymnasium.make(name).unwrapped.P
    end = len(table)
    states, actions = all_pairs(end + 1, len(table[0]))
    transitions, rewards = np.zeros((len(states), end + 1)), np.zeros(len(states))
    for pair, (state, action) in enumerate(zip(states, actions, strict=True)):
        outcomes = table[state][action] if state < end else [(1.0, end, 0.0, True)]
        for probability, successor, reward, ended in outcomes:
            transitions[pair, end if ended else successor] += probability
            rewards[pair] += probability * reward
    return Problem(states, actions, sparse.csr_matrix(transitions), rewards, 0.99)


# name -> (function, small size, large size)
MORE_FAMILIES = {
    "layered": (layered, 5, 1_000),
    "riverswim": (riverswim, 500, 100_000),
    "deterministic": (deterministic, 500, 100_000),
    "clusters": (clusters, 10, 1_000),
    "replacement": (replacement, 500, 100_000),
    "mountain_car": (mountain_car, 30, 316),
    "cube": (cube, 8, 46),
    "dense": (dense, 50, 1_000),
}

# Models so small that the cost of a call is most of the time. They ignore size and seed.
TINY_FAMILIES = {
    name: (lambda size, seed, name=name: gymnasium_problem(name), 0, 0)
    for name in ("Taxi-v4", "FrozenLake-v1", "FrozenLake8x8-v1")
}
