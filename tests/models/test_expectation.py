from dataclasses import replace

import gymnasium
import numpy as np
import pandas as pd
import pytest
from linear_systems import steps_of, system

import foreplan as fp


@pytest.mark.parametrize("paid", ["reward", "cost"])
def test_one_hot_features_give_the_answers_of_the_table(paid):
    rng, rows = np.random.default_rng(0), []
    moves = rng.dirichlet(np.ones(6), size=(6, 3))
    for episode in range(800):
        state = rng.integers(6)
        action = rng.integers(3 if state else 2)  # one action is never tried in state 0
        after = rng.choice(6, p=moves[state, action])
        rows.append((episode, state, action, rng.normal() + after, after, rng.uniform() < 0.2))
    log = pd.DataFrame(rows, columns=["episode", "state", "action", paid, "next_state", "done"])
    options = {paid: paid}
    model, table = fp.LinearModel(fp.OneHot()).fit(log, **options), fp.learn(log, **options).mdp
    here = log[(log.state == 2) & (log.action == 1)]
    guess = model.predict([2], 1)
    assert guess.next_features == pytest.approx(
        np.bincount(here.next_state[~here.done], minlength=6) / len(here)
    )
    assert (guess.reward, guess.ending) == pytest.approx((here[paid].mean(), here.done.mean()))
    assert guess.uncertainty == pytest.approx(len(here) ** -0.5) and model.uncertainty([0], 2) == np.inf
    for discount in 0.9, 1.0:
        best = fp.solve(table, discount=discount, tol=1e-9)
        pairs = [(model.solve(discount=discount), best)]
        for policy in "uniform", best.policy, dict.fromkeys(range(6), 1):
            exact = fp.evaluate(table, policy, discount=discount, tol=1e-9)
            pairs.append((model.evaluate(policy, discount=discount), exact))
        for found, exact in pairs:
            assert [found.value(at) for at in range(6)] == pytest.approx([exact.value(at) for at in range(6)])
        assert [pairs[0][0].action(at) for at in range(6)] == [best.policy.action(at) for at in range(6)]
    with pytest.raises(fp.InputError, match="never tried"):
        model.evaluate(lambda state: 2, discount=0.9)


def test_the_fixed_point_is_that_of_lstd():
    def features(state):
        return np.array([1, *state, state[0] * state[1]])

    steps = system(500)
    steps = replace(steps, terminated=steps.next_states[:, 0] > 1)
    now, after = (np.array(list(map(features, states))) for states in (steps.states, steps.next_states))
    lstd = np.linalg.solve(now.T @ (now - 0.9 * after * ~steps.terminated[:, None]), now.T @ steps.rewards)
    assert fp.LinearModel(features).fit(steps).evaluate(discount=0.9).weights == pytest.approx(lstd)


def test_a_discrete_space_gets_one_hot_features():
    model = fp.LinearModel().fit(gymnasium.make("FrozenLake-v1", is_slippery=False), steps=8_000)
    values = model.solve(discount=0.9)
    assert values.start_value == pytest.approx(0.9**5) and len(values.to_frame()) == 11


def test_unbounded_values_and_sampling_are_refused():
    states = np.array([[0.0], [1.0]])
    model = fp.LinearModel("one-hot").fit(steps_of(states, np.zeros(2, int), np.ones(2), states[::-1].copy()))
    with pytest.raises(fp.DivergenceError, match="never end"):
        model.evaluate(discount=1)
    with pytest.raises(fp.InputError, match="GaussianModel"):
        fp.MCTS(model)
