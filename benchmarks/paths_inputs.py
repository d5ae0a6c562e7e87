"""What `paths.py` feeds to each path. An input is made once for each size, in the current folder."""

import pickle
from functools import wraps
from pathlib import Path

import cloudpickle
import gymnasium
import numpy as np
import pandas as pd
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import foreplan as fp

DISCOUNT = 0.99
MOVES = {"north": (0, -1), "east": (1, 0), "south": (0, 1), "west": (-1, 0)}
SLIPS = {
    move: [(0.8, across, down), (0.1, down, across), (0.1, -down, -across)]
    for move, (across, down) in MOVES.items()
}


def kept(make):
    """Each use reads it back from disk, so that nothing that one path has cached can serve another."""

    @wraps(make)
    def load(size):
        path = Path(f"{make.__name__}-{size}.pickle")
        if not path.exists():
            path.write_bytes(cloudpickle.dumps(make(size)))
        with path.open("rb") as file:
            return pickle.load(file)

    return load


def saved(make, suffix):
    """The name of a file that holds the input."""

    def name(size):
        path = Path(f"{make.__name__}-{size}{suffix}")
        if not path.exists():
            made = make(size)
            made.to_csv(path, index=False) if isinstance(made, pd.DataFrame) else made.save(path)
        return str(path)

    return name


def number(size):
    return size


def field(states):
    """The outcomes of a slippery walk over a square field, whose cells differ in what they pay."""
    side = round(states**0.5)

    def outcomes(cell, move):
        x, y = cell
        reward = (x * 7919 + y * 104729) % 1009 / 1009
        return [(chance, ((x + dx) % side, (y + dy) % side), reward) for chance, dx, dy in SLIPS[move]]

    return outcomes


class Walker:
    """The same walk, as a simulator in plain Python."""

    outcomes = staticmethod(field(10_000))

    def start(self):
        return 0, 0

    def actions(self, cell):
        return list(MOVES)

    def step(self, cell, move, rng):
        drawn = rng.random()
        return self.outcomes(cell, move)[(drawn > 0.8) + (drawn > 0.9)][1:]


def call_everywhere(states):
    outcomes, side = field(states), round(states**0.5)
    for x in range(side):
        for y in range(side):
            for move in MOVES:
                outcomes((x, y), move)


@kept
def model(states):
    return fp.MDP.from_function((0, 0), list(MOVES), field(states))


@kept
def pairs(states):
    mdp = model(states)
    return mdp.pair_states, mdp.pair_actions, mdp.transitions, mdp.rewards


@kept
def lake(states):
    return gymnasium.make("FrozenLake-v1", desc=generate_random_map(round(states**0.5), 0.95, seed=0))


@kept
def solution(states):
    return fp.solve(model(states), discount=DISCOUNT)


@kept
def rules(states):
    return model(states), solution(states).policy.to_dict()


@kept
def cases(states):
    return pd.DataFrame({"state": model(states).states.texts})


@kept
def log(rows):
    """Walks of 20 steps, with 100 rows for each state, 4 actions and noisy rewards."""
    rng, states, shape = np.random.default_rng(0), rows // 100, (rows // 20, 20)
    actions = rng.integers(4, size=shape)
    moves = actions + rng.integers(3, size=shape)
    after = (rng.integers(states, size=(len(moves), 1)) + moves.cumsum(axis=1)) % states
    before, names = (after - moves) % states, np.array([f"s{state}" for state in range(states)], object)
    columns = {
        "episode": np.arange(rows) // 20,
        "state": names[before],
        "action": np.array(list(MOVES), object)[actions],
        "reward": rng.normal(rng.normal(size=(states, 4))[before, actions]).round(3),
        "next_state": names[after],
        "done": rng.random(shape) < np.append(np.zeros(19), 0.5),
    }
    return pd.DataFrame({name: cells.ravel() for name, cells in columns.items()})


@kept
def counts(rows):
    return fp.learn(log(rows))


@kept
def advice(rows):
    return fp.plan(counts(rows), discount=0.9)


@kept
def readings(rows):
    """Machines that wear faster under load, and are replaced at random, for 25 steps each."""
    rng, machines, steps = np.random.default_rng(0), rows // 25, []
    wear = rng.random(machines) / 10
    for _ in range(25):
        load, replace = rng.random(machines), rng.random(machines) < 0.15
        step = {"episode": np.arange(machines), "wear": wear, "load": load}
        step |= {"action": np.where(replace, "replace", "run"), "cost": np.where(replace, 2, 5 * wear)}
        steps.append(pd.DataFrame(step))
        wear = np.where(replace, 0, wear) + (load + rng.random(machines)) / 20
    return pd.concat(steps).sort_values("episode", kind="stable")


def learn_readings(source, **options):
    return fp.learn(source, state=["wear", "load"], continuous=True, **options)


@kept
def measured(rows):
    return learn_readings(readings(rows))


@kept
def measured_advice(rows):
    return fp.plan(measured(rows), discount=0.9)


@kept
def agent(steps):
    return fp.train("Taxi-v4", discount=DISCOUNT, steps=steps)


@kept
def search(simulations):
    return fp.MCTS(fp.worlds.ConnectFour(), seed=0).search(simulations=simulations)


@kept
def match(games):
    return fp.match(fp.worlds.ConnectFour(), "mcts", "random", games=games, simulations=1000)


@kept
def sweep(seeds):
    return fp.sweep("DynaMaze", {"planning_steps": [5, 50]}, **SWEEP, seeds=seeds)


SWEEP = {"agent": "dyna-q", "discount": 0.95, "episodes": 30}
