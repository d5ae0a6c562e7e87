import numpy as np
import pytest

import foreplan as fp
from foreplan.search.problems import problem_of

pyspiel = pytest.importorskip("pyspiel")
pytest.importorskip("open_spiel.python.games")

# Chance follows "risk". The players' returns sum to 10.
SHARES = """EFG 2 R "shares" { "A" "B" } ""
p "" 1 1 "" { "stop" "on" } 0
 t "" 1 "" { 1 9 }
 p "" 2 1 "" { "safe" "risk" } 0
  t "" 2 "" { 4 6 }
  c "" 1 "" { "low" 0.25 "high" 0.75 } 0
   t "" 3 "" { 10 0 }
   t "" 4 "" { 0 10 }
"""


def after(game, *actions):
    state = game.new_initial_state()
    for action in actions:
        state.apply_action(action)
    return state


@pytest.mark.parametrize("name", ["tic_tac_toe", "python_tic_tac_toe"])
def test_the_second_player_takes_a_win_and_the_state_is_left_alone(name):
    game = pyspiel.load_game(name)
    state = after(game, 0, 3, 1, 4, 8)
    result = fp.MCTS(game).search(state, simulations=200)
    assert (result.action, result.values[0], state.history()) == (5, 1, [0, 3, 1, 4, 8])


def test_a_python_game_is_searched_just_as_its_twin_in_cpp():
    python, cpp = (
        fp.MCTS(pyspiel.load_game(name)).search(simulations=600)
        for name in ("python_tic_tac_toe", "tic_tac_toe")
    )
    assert python.actions == cpp.actions
    assert np.array_equal(python.values, cpp.values)


def test_chess_positions_without_a_history_are_told_apart():
    game = pyspiel.load_game("chess")
    searcher = fp.MCTS(game, horizon=4)
    for fen, mate in [
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", "Ra8#"),
        ("6k1/5ppp/8/8/8/8/8/1R2K3 w - - 0 1", "Rb8#"),
    ]:
        state = game.new_initial_state(fen)
        assert searcher.problem.action_text(state, searcher.search(state, simulations=300).action) == mate


def test_constant_sum_values_are_the_movers_own():
    game = pyspiel.load_efg_game(SHARES)
    searcher = fp.MonteCarloSearch(game)
    assert searcher.search(simulations=4_000).values == pytest.approx([3.25, 1], abs=0.3)
    state = after(game, game.new_initial_state().legal_actions()[1])
    assert searcher.search(state, simulations=4_000).values == pytest.approx([7.5, 6], abs=0.3)
    problem, risk = searcher.problem, state.legal_actions()[1]
    listed = [problem.outcome(state, risk, at, None) for at in range(problem.count_outcomes(state, risk))]
    assert sorted((each[0], each[2]) for each in listed) == [(0.25, 0), (0.75, -10)]


@pytest.mark.parametrize(
    "name", ["2048", "cliff_walking", "pig(winscore=10)", "mancala", "backgammon", "catch"]
)
def test_rewards_add_up_to_the_return_and_dice_replay(name):
    problem, histories = problem_of(pyspiel.load_game(name)), []
    for _ in range(2):
        kit = problem.kit(3)
        state, total, done = problem.start(kit), 0, False
        while not done:
            state, reward, done = problem.advance(state, problem.draw_action(state, kit), kit.dice)
            total += reward
        assert total == state.returns()[0]
        histories.append(state.history())
    assert histories[0] == histories[1]


def test_only_what_follows_the_root_counts():
    game = pyspiel.load_game("cliff_walking")
    values = fp.MonteCarloSearch(game, horizon=1).search(after(game, 1, 1), simulations=8).values
    assert np.array_equal(values, [-1] * 4)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("kuhn_poker", "hidden"),
        ("python_hangman", "hidden"),
        ("matrix_rps", "simultaneous"),
        ("pig(players=3)", "3 players"),
        ("python_ant_foraging", "general-sum"),
        ("mfg_garnet", "mean-field"),
        ("stones_and_gems", "generator"),
        ("backgammon", "chance_outcomes"),
    ],
)
def test_refusals(name, cause):
    with pytest.raises(fp.InputError, match=cause):
        fp.MonteCarloSearch(pyspiel.load_game(name)).search(simulations=1)


def test_a_state_must_be_of_the_same_game():
    searcher = fp.MonteCarloSearch(pyspiel.load_game("connect_four"))
    assert searcher.search(after(pyspiel.load_game("connect_four(rows=6)")), simulations=7).action in range(7)
    for state in (after(pyspiel.load_game("connect_four(rows=5)")), "4453"):
        with pytest.raises(fp.InputError, match="state"):
            searcher.search(state)
