import gymnasium
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

from foreplan.core.mdp import MDP
from foreplan.solvers.solve import solve
from foreplan.support.errors import InputError, Notice

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.support.errors.Notice")


@pytest.mark.parametrize(
    ("name", "options", "value"),
    [
        ("FrozenLake-v1", {}, 0.542025932),
        ("FrozenLake8x8-v1", {}, 0.414640362),
        ("CliffWalking-v1", {}, -12.2478977),
        ("CliffWalkingSlippery-v1", {}, -46.352672182),
        ("Taxi-v4", {}, 6.327464315),
        ("Taxi-v4", {"is_rainy": True}, 2.247629324),
    ],
)
def test_values_from_the_start(name, options, value):
    solution = solve(MDP.from_gymnasium(name, **options), discount=0.99, tol=1e-8)
    assert solution.start_value == pytest.approx(value, abs=1e-7)


def test_states_keep_their_numbers_and_the_time_limit_is_told():
    env = wrappers.RecordEpisodeStatistics(gymnasium.make("FrozenLake-v1"))
    with pytest.warns(Notice, match="after 100 steps"):
        mdp = MDP.from_gymnasium(env, start=14)
    assert mdp.states == range(16) and mdp.actions == range(4) and mdp.start[14] == 1


def test_terminated_belongs_to_the_transition():
    table = {6: {1: [(1.0, 6, 1, False)]}, 5: {1: [(0.5, 6, 4, True), (0.5, 6, 0, False)]}}
    solution = solve(MDP.from_gymnasium(table), discount=0.5, tol=1e-9)
    assert solution.values == pytest.approx([0.5 * 4 + 0.5 * 0.5 * 2, 2])


class Shaped(gymnasium.Wrapper):
    def step(self, action):
        state, reward, *rest = self.env.step(action)
        return state, reward - 1, *rest


class ShapedLake(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 1, *rest


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (lambda: wrappers.TransformReward(FrozenLakeEnv(), abs), "TransformReward"),
        (lambda: wrappers.TimeLimit(wrappers.FlattenObservation(FrozenLakeEnv()), 5), "FlattenObservation"),
        (lambda: wrappers.TransformAction(FrozenLakeEnv(), abs, None), "TransformAction"),
        (lambda: Shaped(FrozenLakeEnv()), "wrapper Shaped"),
        (ShapedLake, "replaces the step"),
        (lambda: "Blackjack-v1", "no table"),
        (lambda: "Nowhere-v0", "cannot make"),
        (lambda: {0: {0: [(1.0, 7, 0, False)]}}, 'leads to "7"'),
    ],
)
def test_a_table_that_may_not_describe_the_environment_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        MDP.from_gymnasium(make())
