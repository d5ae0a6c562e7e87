import gymnasium
import numpy as np
import pytest
from linear_systems import system

import foreplan as fp
from foreplan.core.features import features_of
from foreplan.search.problems import problem_of


class Corridor:
    """Walk to 1 in steps of about a quarter, or stay. Each step costs 1."""

    def start(self):
        return (0.0,)

    def actions(self, state):
        return ["stay", "walk"]

    def step(self, state, action, rng):
        place = state[0] + (action == "walk") * rng.uniform(0.26, 0.3)
        return (place,), -1.0, place >= 1


@pytest.mark.parametrize("kind", [fp.TDSearch, fp.Dyna2])
def test_a_basis_finds_its_bounds_and_the_values(kind):
    found = kind(Corridor(), features="tiles", exploration=0.02).search((0.0,), simulations=300)
    assert (found.action, found.value) == ("walk", pytest.approx(-4, abs=0.4))


def test_in_a_fitted_model_it_is_compiled_with_a_block_for_each_action():
    steps = system(100)
    problem = fp.GaussianModel().fit(steps).as_problem()
    features, basis = features_of(problem, fp.TileCoding()), fp.TileCoding().fitted(states=steps.states)
    rows, amounts = np.zeros(16, np.int64), np.zeros(16)
    features.coder.fill_features(problem.root([0.3, -1], problem.kit(0)), 1, False, rows, amounts)
    assert features.compiled and (rows - basis.size).tolist() == np.flatnonzero(basis([0.3, -1])).tolist()


def test_an_environment_gives_its_box():
    env = gymnasium.make("MountainCar-v0")
    env.reset(seed=0)
    basis = features_of(problem_of(env), "fourier").coder._basis
    assert (basis.low, basis.high) == (pytest.approx([-1.2, -0.07]), pytest.approx([0.6, 0.07]))


def test_states_that_are_not_vectors_are_refused():
    with pytest.raises(fp.InputError, match="vectors of finite numbers"):
        fp.TDSearch(fp.MDP.from_function("a", lambda s: ["x"], lambda s, a: [(1, "a", 0)]), features="tiles")
