from dataclasses import replace

import numpy as np
import pytest
from linear_systems import OFFSETS, SLOPES, system
from sklearn.neighbors import KNeighborsRegressor

import foreplan as fp


class Line:
    def fit(self, states, targets):
        self.weights = np.linalg.lstsq(np.c_[states, np.ones(len(states))], targets)[0]

    def predict(self, states):
        return states @ self.weights[:-1] + self.weights[-1]


def test_your_own_regressor_serves_searchers_and_agents():
    model = fp.RegressorModel(line := Line()).fit(system(2_000))
    assert not hasattr(line, "weights")
    assert model.predict([1, 1], "up").next_state == pytest.approx(
        SLOPES[0].sum(axis=1) + OFFSETS[0], abs=0.02
    )
    # Over two steps from 0, "up" earns 0 + (0.5 + 1), and "down" 1 + (-0.5 + 1) less a little.
    found = fp.SparseSampling(model, discount=0.5, depth=2, width=30).search([0, 0])
    assert found.q == pytest.approx({"up": 0.75, "down": 1.25}, abs=0.08)
    env = model.env(max_steps=1)
    start = env.reset(seed=0)[0]
    assert env.step(1)[1:4] == (pytest.approx(start[0] + 1), False, True)


def test_a_regressor_that_memorises_still_has_honest_noise():
    steps = system(2_000)
    steps = replace(steps, next_states=steps.next_states + np.sin(2 * steps.states))
    model = fp.RegressorModel(KNeighborsRegressor(weights="distance")).fit(steps)
    assert model.held_out().log_loss < fp.GaussianModel().fit(steps).held_out().log_loss
    assert 0.85 < model.held_out().coverage < 0.98
    assert model.uncertainty([9, 9], "up") > 10 * model.uncertainty([0, 0], "up")


def test_bad_regressors_are_refused():
    class Broken(Line):
        def predict(self, states):
            return np.full(len(states), np.nan)

    for regressor, words in (Line, "call it"), (3, "needs fit"), (Broken(), "Broken.predict gave"):
        with pytest.raises(fp.InputError, match=words):
            fp.RegressorModel(regressor).fit(system(50))
