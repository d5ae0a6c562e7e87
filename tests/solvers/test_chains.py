from fractions import Fraction

import exact
import numpy as np
import pytest
from scipy import sparse

import foreplan as fp


def uniform_chain(seed):
    model = exact.random_model(seed, most_states=7)
    if seed % 2:  # fewer ways to go make periods and several classes likely
        model = {state: dict(list(own.items())[:1]) for state, own in model.items()}
    rules = {state: {action: Fraction(1, len(own)) for action in own} for state, own in model.items()}
    return model, exact.to_mdp(model, start=0), exact.chain(model, rules)[0]


def flow(model, matrix, discount, stops):
    equations = [[(i == j) - discount * (j not in stops) * matrix[j][i] for j in model] for i in model]
    return np.array(exact.solve_linear(equations, [i == 0 for i in model]), float)


@pytest.mark.parametrize("seed", range(100))
def test_visits_and_long_run_against_exact_fractions(seed):
    model, mdp, matrix = uniform_chain(seed)
    terminal = {state for state in model if not model[state]}
    discounted = fp.evaluate(mdp, "uniform", discount=0.9)
    assert discounted.visits() == pytest.approx(flow(model, matrix, Fraction(9, 10), terminal), abs=1e-10)
    assert discounted.long_run() == pytest.approx(np.array(exact.limiting_matrix(matrix)[0], float), abs=1e-9)

    recurrent = {state for shares in exact.recurrent_classes(matrix) for state in shares}
    expected = flow(model, matrix, 1, recurrent)
    expected[list((recurrent - terminal) & exact.reachable(matrix)[0])] = np.inf
    assert fp.evaluate(mdp, "uniform", average=True).visits() == pytest.approx(expected, rel=1e-9, abs=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_visits_within_a_horizon(seed):
    model = exact.random_model(seed)
    solution = fp.solve(exact.to_mdp(model, start=0), horizon=6, discount=0.9)
    acting, now, total = ~solution.mdp.terminal, np.eye(len(model))[0], 0
    for step in range(6):
        matrix = np.array(exact.chain(model, exact.rules_of(solution.policy.at(step)))[0], float)
        total, now = total + now, 0.9 * (now * acting) @ matrix
    assert solution.visits() == pytest.approx(total + now * ~acting, abs=1e-12)


def walk(ups):
    """A walk on a line that goes up with the given chances, and otherwise down."""
    states = np.arange(len(ups))
    targets = np.append(np.minimum(states + 1, len(ups) - 1), np.maximum(states - 1, 0))
    matrix = sparse.csr_array((np.append(ups, 1 - ups), (np.tile(states, 2), targets)))
    return fp.evaluate(fp.MDP.from_pairs(states, 0 * states, matrix, 0.0 * states), "uniform", discount=0.5)


def test_a_long_queue_whose_first_state_is_never_seen():
    shares = walk(np.full(20_000, 0.6)).long_run(start=0)
    assert shares[::-1] == pytest.approx((2 / 3) ** np.arange(20_000) / 3, abs=1e-10)


def test_two_wells_that_hardly_ever_mix_are_refused():
    with pytest.raises(fp.ToleranceError, match="too long"):
        walk(np.repeat([0.1, 0.9], 20)).long_run(start=0)


def test_a_model_without_a_start_says_what_it_assumed():
    solution = fp.solve(fp.worlds.gridworld(), discount=0.9)
    with pytest.warns(fp.Notice, match="no start"):
        assert solution.visits().sum() == pytest.approx(10)
    assert sorted(solution.long_run(start=(4, 4))) == pytest.approx([0] * 20 + [0.2] * 5)
    with pytest.raises(fp.InputError, match="not in the model"):
        solution.visits(start="nowhere")
