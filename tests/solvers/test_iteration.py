"""Each shape of model takes its own route through the methods. All must agree with plain NumPy."""

import numpy as np
import pytest
from scipy import sparse

import foreplan as fp
from foreplan.solvers.backup import back_up
from foreplan.solvers.system import system_of


def model(size, actions, successors_of, seed=0):
    rng = np.random.default_rng(seed)
    states, choices = np.divmod(np.arange(size * actions), actions)
    successors = successors_of(states[:, None], choices[:, None], rng)
    weights = np.broadcast_to(np.arange(1.0, successors.shape[1] + 1), successors.shape)
    entries = (weights / weights[0].sum()).ravel(), successors.ravel()
    starts = np.arange(len(states) + 1) * successors.shape[1]
    return (
        states,
        choices,
        sparse.csr_array((*entries, starts), shape=(len(states), size)),
        rng.random(len(states)),
    )


def ring(states, choices, rng):
    return (states + np.arange(3) * (2 * choices - 1)) % 9_000


SHAPES = {
    "modified_policy_iteration": (3_000, 8, lambda s, a, rng: rng.integers(3_000, size=(len(s), 10))),
    "backward_induction": (
        2_000,
        3,
        lambda s, a, rng: np.minimum(s + rng.integers(9, size=(len(s), 3)), 1_999),
    ),
    "ordered_policy_iteration": (9_000, 2, ring),
    "policy_iteration": (400, 30, lambda s, a, rng: s // 40 * 40 + rng.integers(40, size=(len(s), 9))),
}


@pytest.mark.parametrize("route", SHAPES)
def test_routes_agree_with_value_iteration_in_numpy(route):
    states, choices, rows, rewards = model(*SHAPES[route])
    size = rows.shape[1]
    rewards = rewards + np.sin(states * 20 / size)
    expected = np.zeros(size)
    for _ in range(700):
        expected = (rewards + 0.97 * (rows @ expected)).reshape(size, -1).max(axis=1)
    solution = fp.solve(fp.MDP.from_pairs(states, choices, rows, rewards), discount=0.97, tol=1e-5)
    assert solution.method == route
    assert np.abs(solution.values - expected).max() <= solution.error_bound + 1e-7


def test_rows_that_only_look_alike_are_told_apart():
    def same_ends(states, choices, rng):
        return np.column_stack([choices, 30 + rng.integers(200, size=(len(states), 6)), choices + 250])

    states, choices, rows, rewards = model(300, 30, same_ends)
    mdp = fp.MDP.from_pairs(states, choices, rows, rewards * (states % 7))
    plain = fp.solve(mdp, discount=0.9, method="value_iteration")
    assert fp.solve(mdp, discount=0.9).values == pytest.approx(plain.values, abs=1e-6)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("state", [0, 4])
def test_values_that_are_not_finite_prove_nothing(bad, state):
    mdp = fp.MDP.from_pairs(*model(5, 2, lambda s, a, rng: rng.integers(4, size=(len(s), 2))))
    values = np.zeros(6)
    values[state] = bad
    assert back_up(system_of(mdp, 0.9), values).spread == np.inf
