from typing import NamedTuple

import numpy as np
import pytest
from small_models import exact_q, random_mdp
from stock_rooms import MODEL, Sampled

import foreplan as fp


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", [fp.TDSearch, fp.Dyna2])
def test_a_table_finds_the_optimal_action(kind, seed):
    mdp = random_mdp(seed, outcomes=1 + seed % 3)
    truth = exact_q(mdp, 0, discount=0.8)
    found = kind(mdp, discount=0.8).search(0, simulations=20_000)
    assert truth[found.action] > max(truth.values()) - 0.02
    assert found.q == pytest.approx(truth, abs=0.08)
    assert found.visits.sum() == 20_000


def test_a_horizon_and_no_discount():
    mdp = random_mdp(2)
    for options in {"discount": 1, "horizon": 3}, {"discount": 0}:
        found = fp.TDSearch(mdp, **options).search(0, simulations=50_000)
        assert found.q == pytest.approx(exact_q(mdp, 0, **options), abs=0.08)


def test_always_exploring_gives_the_q_of_the_uniform_policy():
    mdp = random_mdp(1)
    values = fp.evaluate(mdp, "uniform", discount=0.8).values
    truth = dict(enumerate((mdp.rewards + 0.8 * (mdp.transitions @ values))[:3]))
    found = fp.TDSearch(mdp, discount=0.8, exploration=1).search(0, simulations=20_000)
    assert found.q == pytest.approx(truth, abs=0.06)


@pytest.mark.parametrize(
    "features",
    [
        None,
        lambda stock, order: [(stock, order)],
        lambda stock, order: {("stock", stock): 1, ("after", stock + order): 1},
        lambda stock, order: np.eye(16)[4 * stock + order] * 3,
    ],
)
def test_a_plain_simulator_with_each_form_of_features(features):
    truth = exact_q(MODEL, 1, discount=0.3)
    found = fp.TDSearch(Sampled(), discount=0.3, features=features).search(simulations=2_000)
    assert found.value == pytest.approx(max(truth.values()), abs=0.8)
    assert truth[found.action] > max(truth.values()) - 0.5


@fp.compiled
class Nim(NamedTuple):
    """Take one to three; who takes the last wins. Leaving a multiple of four wins."""

    deterministic = True
    best_return = 1
    n_features = 8

    def start(self):
        return 21, 0

    def player(self, state):
        return state[1]

    def actions(self, state):
        return range(1, min(state[0], 3) + 1)

    def step(self, state, take, rng):
        return (state[0] - take, 1 - state[1]), (1 - 2 * state[1]) * (state[0] == take)

    def features(self, state, take):
        return ((state[0] - take) % 4 + 4 * state[1],)


def test_self_play_learns_nim_for_both_sides():
    agent = fp.Dyna2(Nim(), exploration=0.05)
    agent.train(episodes=3_000, simulations=0)
    for pile in (5, 18, 103):
        assert agent.act((pile, 0)) == agent.act((pile, 1)) == pile % 4
    found = agent.search((7, 1), simulations=300)
    assert found.action == 3 and 0.5 < found.value <= 1
    assert agent.weights[0] > 0 > agent.weights[4]


def test_real_steps_update_the_long_term_weights_as_by_hand():
    agent = fp.Dyna2(
        Sampled(), features=lambda stock, order: [stock, "always"], step_size=0.5, trace_decay=0.5
    )
    agent.observe(1, 0, 4.0, 2)
    agent.observe(2, 0, 8.0, 0, terminated=True)
    # Errors of 4 and then 8 - 1, each shared by two features; the first trace has faded to 0.4.
    assert agent.weights == pytest.approx({1: 1 + 0.25 * 0.4 * 7, "always": 1 + 0.25 * 7, 2: 0.25 * 7})
    before = agent.weights
    agent.search(1, simulations=5)
    assert {name: agent.weights[name] for name in before} == before
    again = fp.Dyna2(Sampled(), features=lambda stock, order: [stock, "always"], weights=before)
    assert again.weights == before


@pytest.mark.filterwarnings("ignore:Most simulations were cut")
def test_dyna_2_beats_both_of_its_parts():
    world = fp.worlds.Minefield()
    both = fp.Dyna2(world)
    both.train(episodes=100, simulations=20)
    rule, search = fp.Dyna2(world, weights=both.weights), fp.TDSearch(world, features="table")

    def cost(choose):
        total = 0
        for layout in range(10):
            state = 0, 0, layout
            for _ in range(200):
                state, reward, done = world.step(state, choose(state))
                total -= reward
                if done:
                    break
        return total / 10

    together = cost(lambda state: both.search(state, simulations=20).action)
    assert 22 <= together < 0.6 * cost(rule.act)
    assert together < 0.6 * cost(lambda state: search.search(state, simulations=20).action)


@pytest.mark.parametrize("features", [lambda s, a: [1, 0, 1], lambda s, a: [np.nan], lambda s, a: 3, "waves"])
def test_bad_features_are_refused(features):
    with pytest.raises(fp.InputError, match="features must"):
        fp.TDSearch(Sampled(), features=features).search(simulations=1)


@pytest.mark.parametrize("kind", [fp.MCTS, fp.TDSearch])
def test_a_far_prize_and_a_cliff_edge(kind):
    for mdp, states in (
        (fp.worlds.RiverSwim().mdp, [0, 2]),
        (fp.MDP.from_gymnasium("CliffWalking-v1"), [24, 30]),
    ):
        for state in states:
            truth = exact_q(mdp, state, discount=0.95)
            assert kind(mdp, discount=0.95).search(state).action == max(truth, key=truth.get)
