"""Files in format version 1 keep opening.

The log behind the models has 30 values of x from 0 to 1, each with both actions. "bet" pays x - 0.5, "pass"
nothing, and the next state is x / 2 + 0.25. The agent took 30 steps in MountainCar at discount 0.5.
"""

from pathlib import Path

import numpy as np
import pytest

import foreplan as fp

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize(("name", "kind"), [("gaussian", fp.GaussianModel), ("linear", fp.LinearModel)])
def test_a_fitted_model(name, kind):
    model = fp.load_model(STORED / f"{name}_model_1.npz")
    step = model.predict([0.9], "bet")
    assert type(model) is kind
    assert [*step.next_state, step.reward] == pytest.approx([0.7, 0.4], abs=1e-4)


def test_a_measured_model():
    steps = fp.load_model(STORED / "measured_model_1.npz").columns()
    assert steps["x"] == pytest.approx(np.linspace(0, 1, 30).repeat(2))
    assert steps["next_x"] == pytest.approx(steps["x"] / 2 + 0.25)
    assert steps["reward"] == pytest.approx((steps["action"] == "bet") * (steps["x"] - 0.5))


def test_a_policy_from_a_log():
    policy = fp.read_policy(STORED / "nearby_policy_1.npz")
    assert [policy.action({"x": x}) for x in (0.2, 0.8)] == ["pass", "bet"]
    assert policy.far([[0.5], [9.0]]).tolist() == [False, True]


def test_an_agent_and_its_policy_over_features():
    agent = fp.load_agent(STORED / "feature_agent_1.npz", "MountainCar-v0")
    policy, state = fp.read_policy(STORED / "tiles_policy_1.npz"), [-0.5, 0.0]
    assert np.array_equal(policy.weights, agent.weights)
    assert policy.action(state) == 1
    assert agent.value(state) == pytest.approx(-0.48514, abs=1e-5)  # as when it was saved
    agent.train(steps=5)
    assert agent.steps == 35
