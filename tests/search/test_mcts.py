import math
import random
from pathlib import Path

import numpy as np
import pytest
from small_models import exact_q, random_mdp
from stock_rooms import MODEL, Sampled, Shelf

import foreplan as fp

FOUR = fp.worlds.ConnectFour()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("options", [{}, {"tree_policy": "epsilon-greedy"}, {"rave": True}, {"threads": 2}])
def test_values_converge_to_the_optimal_ones(seed, options):
    mdp = random_mdp(seed, outcomes=1 + seed % 3)
    truth = exact_q(mdp, 0, discount=0.8)
    found = fp.MCTS(mdp, discount=0.8, **options).search(0, simulations=30_000)
    assert truth[found.action] > max(truth.values()) - 0.01
    assert found.q == pytest.approx(truth, abs=0.06)
    assert found.value == pytest.approx(truth[found.action], abs=0.02)
    assert found.visits.sum() == found.simulations == 30_000


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e9, 0), (1, 1e6), (1, -1e6)])
def test_rewards_on_any_scale(scale, shift):
    mdp = random_mdp(1, scale=scale, shift=shift)
    truth = exact_q(mdp, 0, discount=0.8)
    found = fp.MCTS(mdp, discount=0.8).search(0, simulations=30_000)
    assert found.action == max(truth, key=truth.get)
    assert found.value == pytest.approx(truth[found.action], abs=0.02 * scale)


@pytest.mark.parametrize("transpositions", [True, False])
def test_a_horizon_counts_the_steps_left(transpositions):
    mdp = random_mdp(2)
    truth = exact_q(mdp, 0, discount=1, horizon=3)
    found = fp.MCTS(mdp, horizon=3, transpositions=transpositions).search(0, simulations=100_000)
    assert found.value == pytest.approx(max(truth.values()), abs=0.02)


@pytest.mark.parametrize("outcomes", [1, 3])
def test_a_fixed_policy_gives_its_own_q(outcomes):
    mdp, rule = random_mdp(3, outcomes), {0: 0.7, 2: 0.3}
    values = fp.evaluate(mdp, fp.Policy.everywhere(rule), discount=0.8).values
    truth = (mdp.rewards + 0.8 * (mdp.transitions @ values))[:3]
    for policy, simulations in (fp.Policy.everywhere(rule), 30_000), (lambda state, rng: rule, 1_000):
        found = fp.MCTS(mdp, discount=0.8, tree_policy=policy).search(0, simulations=simulations)
        assert found.q == pytest.approx(dict(enumerate(truth)), abs=0.06)
        assert not found.proven.any()


def test_a_rare_prize_is_found():
    def outcomes(state, action):
        return [(1, "end", 1)] if action == "safe" else [(0.95, "end", 0), (0.05, "end", 100)]

    mdp = fp.MDP.from_function("go", ["safe", "bet"], outcomes, terminal=["end"])
    assert {fp.MCTS(mdp, seed=seed).search(simulations=30_000).action for seed in range(20)} == {"bet"}


def test_costs_come_back_as_costs():
    mdp = fp.MDP.from_function(
        0, "ab", lambda _, act: [(1, 1, {"a": 5, "b": 2}[act])], terminal=[1], minimise=True
    )
    found = fp.MCTS(mdp).search()
    assert (found.actions, found.q, found.proven.all()) == (["b", "a"], {"b": 2, "a": 5}, True)


def test_plain_and_compiled_simulators_agree_with_the_model():
    truth = exact_q(MODEL, 1, discount=0.8)
    for simulator, simulations in (Sampled(), 1_500), (Shelf(), 20_000):
        found = fp.MCTS(simulator).search(simulations=simulations)
        assert found.action == max(truth, key=truth.get)
        assert found.value == pytest.approx(truth[found.action], abs=0.3)


class Gauge:
    """Looking pays only if the second step is chosen by what was seen, which never repeats."""

    def start(self):
        return "start"

    def actions(self, state):
        return ["look", "leave"] if state == "start" else ["high", "low"]

    def step(self, state, action, rng):
        if state == "start":
            return (rng.random(), 0) if action == "look" else (None, 0.7, True)
        return None, float((state > 0.5) == (action == "high")), True


def test_widening_plans_beyond_outcomes_that_never_repeat():
    assert fp.MCTS(Gauge()).search(simulations=5_000).q["look"] > 0.85
    assert fp.MCTS(Gauge(), widening=1).search(simulations=5_000).q["look"] == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("options", [{}, {"transpositions": False}, {"rave": True}, {"threads": 2}])
@pytest.mark.parametrize("seat", [0, 1])
def test_tic_tac_toe_is_never_lost(seat, options):
    game = fp.worlds.TicTacToe()
    searcher = fp.MCTS(game, **options)

    def worst(state):
        mine = game.player(state) == seat
        steps = [
            game.step(state, act)
            for act in ([searcher.search(state).action] if mine else game.actions(state))
        ]
        return min(reward * (1 - 2 * seat) if done else worst(after) for after, reward, done in steps)

    assert worst(game.start()) == 0


def test_proofs_agree_with_solved_positions(shared):
    searcher, proofs = fp.MCTS(FOUR), 0
    for line in (shared / "data/connect_four/Test_L2_R1.moves").read_text().splitlines()[:300]:
        moves, _, *scores = line.split()
        found = searcher.search(FOUR.position(moves))
        for action, value, proven in zip(found.actions, found.values, found.proven, strict=True):
            assert not proven or value == np.sign(int(scores[action]))
        proofs += found.proven[0]
    assert proofs > 250


def test_a_proven_win_ends_the_search_and_shows_its_line():
    found = fp.MCTS(FOUR).search(FOUR.position("4455"), simulations=100_000)
    assert found.action in (2, 5) and (found.value, found.proven[0]) == (1, True)
    assert found.simulations < 1_000
    state = FOUR.position("4455")
    for action in found.main_line:
        state, reward, done = FOUR.step(state, action)
    assert (reward, done) == (1, True)


def test_the_tree_is_kept_only_for_the_state_it_knows():
    searcher = fp.MCTS(FOUR)
    searcher.search(simulations=20_000)
    assert searcher.search(FOUR.position("44"), simulations=10).visits.sum() > 500
    found = searcher.search(FOUR.position("111111"), simulations=10)
    assert found.visits.sum() == 10 and 0 not in found.actions
    forgetful = fp.MCTS(FOUR, keep_tree=False)
    assert [forgetful.search(simulations=50).visits.sum() for _ in range(2)] == [50, 50]


def test_an_edited_simulator_or_model_is_searched_afresh():
    class Shop:
        deterministic = True

        def __init__(self):
            self.prices = [1, 2]

        def start(self):
            return 0

        def actions(self, state):
            return [0, 1]

        def step(self, state, action, rng):
            return 1, self.prices[action], True

    searcher = fp.MCTS(shop := Shop())
    assert searcher.search().action == 1
    shop.prices[0] = 3
    assert searcher.search().q == {0: 3, 1: 2}
    log = {
        "state": ["s", "s"],
        "action": ["a", "b"],
        "reward": [1.0, 2.0],
        "next_state": ["t", "t"],
        "done": [1, 1],
    }
    frame = pytest.importorskip("pandas").DataFrame
    searcher = fp.MCTS(model := fp.learn(frame(log)))
    assert searcher.search("s").action == "b"
    model.update(frame(log | {"action": ["a", "c"], "reward": [9.0, 3.0]}))
    assert searcher.search("s").q == {"a": 5, "b": 2, "c": 3}


@pytest.mark.parametrize("options", [{}, {"rave": True}, {"transpositions": False}])
def test_a_small_cap_holds_through_a_whole_game(options):
    searcher, state, rng, done = fp.MCTS(FOUR, max_memory=1, **options), FOUR.start(), random.Random(0), False
    while not done:
        action = (
            searcher.search(state, simulations=60_000).action
            if FOUR.player(state)
            else rng.choice(FOUR.actions(state))
        )
        state, reward, done = FOUR.step(state, action)
    assert reward == -1
    assert sum(part.nbytes for part in searcher._trees[0][:4]) <= 2**20


def test_a_full_tree_with_chance_is_pruned_and_still_right():
    mdp = random_mdp(4)
    searcher = fp.MCTS(mdp, discount=0.3, transpositions=False, max_memory=1)
    for state in (0, 0, 1, 2, 0):
        truth = exact_q(mdp, state, discount=0.3)
        assert searcher.search(state, simulations=40_000).value == pytest.approx(
            max(truth.values()), abs=0.03
        )


def test_an_evaluator_and_a_prior_guide_the_search():
    mdp = random_mdp(5, outcomes=1)
    best, truth = fp.solve(mdp, discount=0.99), exact_q(mdp, 0, discount=0.99)
    for evaluator in best, best.value:
        found = fp.MCTS(mdp, discount=0.99, evaluator=evaluator).search(0, simulations=3)
        assert found.q == pytest.approx(truth, abs=1e-3)
    found = fp.MCTS(FOUR, prior=lambda state: [1, 0.001, 0.001, 0.001, 0.001, 0.001, 0.001]).search(
        simulations=100
    )
    assert found.visits[found.actions.index(0)] > 50


def test_with_rave_a_lucky_playout_does_not_rank_an_action_second():
    found = fp.MCTS(fp.worlds.Go(), rave=True).search(simulations=2_000)
    well_tried = (found.visits >= 0.3 * found.visits[0]).tolist()
    assert well_tried == sorted(well_tried, reverse=True) and not well_tried[-1]
    assert np.nanmax(found.values) > found.value


def test_a_search_takes_the_names_of_the_other_jobs(tmp_path):
    found = fp.MCTS(FOUR).search(simulations=10**9, time_limit=0.01)
    assert found.simulations < 10**9
    found.save(tmp_path / "moves.csv")
    assert (tmp_path / "moves.csv").read_text().split()[1].startswith(f"{found.action},{found.visits[0]},")
    with pytest.raises(fp.InputError, match="give one"):
        fp.MCTS(FOUR).search(seconds=1, time_limit=1)
    with pytest.raises(fp.InputError, match=r"^the game is over"):
        fp.MCTS(FOUR).search(FOUR.position("1212121"))


def test_one_seed_gives_one_result():
    def visits(seed):
        found = fp.MCTS(FOUR, seed=seed, threads=2).search(simulations=50_001)
        return found.actions, found.visits.tolist()

    assert visits(1) == visits(1) != visits(2)


def test_an_exception_reaches_the_user_and_leaves_no_trace():
    class Fragile(Sampled):
        fails = True

        def step(self, stock, order, rng):
            if self.fails and rng.random() < 0.001:
                raise KeyError("mine")
            return super().step(stock, order, rng)

    searcher = fp.MCTS(Fragile())
    with pytest.raises(KeyError, match="mine"):
        searcher.search()
    Fragile.fails = False
    assert searcher.search(simulations=20).visits.sum() == 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no episode ends"),
        ({"discount": 0.9, "tree_policy": "greedy"}, "tree policy is"),
        ({"discount": 0.9, "exploration": math.nan}, "exploration must be"),
        ({"discount": 0.9, "threads": 2, "evaluator": lambda state: 0}, "threads need"),
        ({"discount": 0.9, "tree_policy": "uniform", "rave": True}, "fixed tree policy"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fp.InputError, match=message):
        fp.MCTS(random_mdp(0), **options)


def test_a_terminal_state_is_refused():
    with pytest.raises(fp.InputError, match="terminal"):
        fp.MCTS(FOUR).search(FOUR.position("1212121"))


@pytest.mark.parametrize("seed", range(8))
def test_an_old_value_on_a_cycle_does_not_hide_the_best_action(seed):
    mdp = random_mdp(seed, shift=3)
    truth = exact_q(mdp, 0, discount=0.99)
    found = fp.MCTS(mdp, discount=0.99).search(0, simulations=1_000)
    assert found.q == pytest.approx(truth, rel=0.002)


def test_a_policy_need_not_take_the_generator():
    mdp = random_mdp(1)
    one, two = (
        fp.MCTS(mdp, discount=0.5, default_policy=policy).search(0, simulations=50).q
        for policy in (lambda state: 0, lambda state, rng: 0)
    )
    assert one == two


def test_simulations_that_go_round_inside_the_tree_count_as_cut():
    mdp = fp.read_mdp(Path(__file__).parents[2] / "examples/maintenance_model.csv")  # upkeep pays for ever
    with pytest.warns(fp.Notice, match="cut after 1,000 steps"):
        fp.MCTS(mdp).search("worn", simulations=500)
