import random
from pathlib import Path

import numpy as np
import pytest
from go_referees import GNU_GO, agrees_with_gnu_go, agrees_with_open_spiel

import foreplan as fp
from foreplan.core.features import CONTRAST, LASTING
from foreplan.experiments.go_players import GoPlayer, final_status
from foreplan.experiments.players import RESIGN
from foreplan.worlds.go.shapes import unshared
from foreplan.worlds.go.weights import no_weights, read_weights, save_weights

SMALL = fp.worlds.Go(5)


def drawn(game, picture, player=0):
    state, rows = game.start(), picture.split()[::-1]
    for action, mark in enumerate("".join(rows)):
        if mark != ".":
            state = game.step(game.with_turn(state, "XO".index(mark)), action)[0]
    return game.with_turn(state, player)


def random_states(game, seed, count):
    state, rng = game.start(), random.Random(seed)
    for _ in range(count):
        state = game.step(
            game.with_turn(state, game.player(state)),
            rng.choice(game.actions(state)[:-1] or [game.pass_action]),
        )[0]
        yield game.with_turn(state, game.player(state))


@pytest.mark.parametrize("size", [5, 9, 19])
def test_random_games_agree_with_open_spiel(size):
    pytest.importorskip("pyspiel")
    assert sum(agrees_with_open_spiel(size, seed) for seed in range(200 // size**2 + 1)) > size**2


@pytest.mark.skipif(not Path(GNU_GO).exists(), reason="GNU Go is not installed")
def test_random_games_agree_with_gnu_go():
    assert agrees_with_gnu_go(5, range(20)) > 500


def test_ko_suicide_and_superko():
    state = SMALL.step(drawn(SMALL, "..... .XO.. XO.O. .XO.. ....."), 12)[0]
    assert SMALL.stones(state)[2].tolist() == [1, 0, 1, -1, 0] and 11 not in SMALL.actions(state)
    # Passing lifts a simple ko, but the position would still repeat.
    again = SMALL.with_turn(SMALL.with_turn(state, 0), 1)
    assert 11 not in SMALL.actions(again)
    assert 11 in SMALL.actions(SMALL.step(SMALL.step(state, 24)[0], 4)[0])
    with pytest.raises(fp.InputError, match="cannot be played"):
        SMALL.position("A2 E5 B1 A1")


def test_area_and_komi():
    state = drawn(SMALL, ".X.O. .X.O. .X.O. .XXO. ..XO.")
    assert SMALL.score(state) == (6 + 6) - (5 + 5) - 7.5
    for komi, reward in (7.5, -1), (2, 0), (0.5, 1):
        game = SMALL.replace(komi=komi)
        assert game.step(game.step(state, 25)[0], 25)[1:] == (reward, True)


def features(game, state, action, purpose=0):
    coded = game.as_problem().features
    rows, amounts = np.zeros(coded.most_active, np.int64), np.zeros(coded.most_active)
    count = coded.coder.fill_features(state, action, purpose, rows, amounts)
    return np.bincount(rows[:count], amounts[:count], coded.total)


def test_shapes_are_those_of_the_board_after_the_move():
    for state in random_states(SMALL, 0, 80):
        action = SMALL.actions(state)[0]
        colours, expected, first = SMALL.stones(SMALL.step(state, action)[0]) % 3, [], 0
        for width in 1, 2, 3:
            for square in np.lib.stride_tricks.sliding_window_view(colours, (width, width)).reshape(
                -1, width**2
            ):
                expected += [first + square @ 3 ** np.arange(width**2)] if square.any() else []
                first += 3 ** (width**2)
        after = features(SMALL, state, action)
        assert np.flatnonzero(after).tolist() == expected
        assert np.array_equal(features(SMALL, state, action, CONTRAST), after - features(SMALL, state, 25))


def test_the_long_term_memory_is_symmetric():
    weights = np.random.default_rng(0).normal(size=len(no_weights(5)))
    board = np.array([list(row) for row in ["X.O..", ".XO..", "..X.O", "O....", "..XX."]])

    def value(marks):
        state = drawn(SMALL, " ".join(map("".join, marks)))
        shared, folded = features(SMALL, state, 25, LASTING) @ weights, unshared(5, weights)
        assert shared == pytest.approx(features(SMALL, state, 25)[: len(folded)] @ folded)
        return shared

    swapped = np.where(board == "X", "O", np.where(board == "O", "X", "."))
    assert [value(board.T), value(np.rot90(board)), -value(swapped)] == pytest.approx([value(board)] * 3)
    assert abs(value(board)) > 0.1


def test_weights_are_saved_and_carry_over_to_other_sizes(tmp_path):
    shipped = fp.worlds.Go().weights
    save_weights(tmp_path / "memory.npz", shipped, 9, 1)
    assert np.array_equal(fp.worlds.Go(weights=tmp_path / "memory.npz").weights, shipped)
    assert 0 < np.count_nonzero(read_weights(None, 13)) < np.count_nonzero(shipped)


def answers(game, state, draws=100):
    problem = game.replace(playouts="patterns").as_problem()
    kit = problem.kit(0)
    return [game.action_text(problem.engine.draw_action(state.copy(), kit)) for _ in range(draws)]


def test_playouts_answer_ataris_and_spare_eyes():
    game = fp.worlds.Go()
    assert answers(game, game.position("E5 D5 A1 F5 A9 E6")).count("E4") > 70
    assert answers(game, game.position("D5 A1 F5 A9 E6 E5")).count("E4") > 70
    assert set(answers(SMALL, drawn(SMALL, ".XXXX XXXXX XX.XX XXXXX XXXX."))) == {"pass"}


def priors(game, state):
    engine, actions = game.replace(prior=True).engine, np.array(game.actions(state))
    engine.fill_prior(state.copy(), actions, len(actions), found := np.zeros(len(actions)))
    return dict(zip(map(game.action_text, actions), found / found.sum(), strict=True))


def test_the_prior_knows_openings_escapes_and_ladders():
    game = fp.worlds.Go()
    opening = priors(game, game.start())
    assert opening["E5"] > 10 * max(opening["A1"], opening["A5"], opening["pass"])
    free = priors(game, game.position("E5 D5 A1 F5 A9 E6"))
    caught = priors(game, game.position("E5 D5 A1 F5 A9 D4 J9 E6"))
    assert max(free, key=free.get) == "E4" and caught["E4"] < free["E4"] / 2


def test_the_prior_is_the_same_for_both_colours_and_in_a_mirror():
    game, picture = fp.worlds.Go(7), "....... ..X.O.. ..XO... ...XO.. ..X.... ....O.. ......."

    def on_board(picture, player):
        state = game.step(drawn(game, picture, 1 - player), game.pass_action)[0]
        state[0]["before"] = 0  # the last stone drawn
        found = priors(game, state)
        return np.reshape([found.get(game.action_text(action), 0) for action in range(49)], (7, 7))

    usual = on_board(picture, 0)
    assert usual.max() > 20 * usual[0, 0] > 0
    assert on_board(picture.translate(str.maketrans("XO", "OX")), 1) == pytest.approx(usual, rel=1e-4)
    assert on_board(" ".join(picture.split()[::-1]), 0)[::-1] == pytest.approx(usual, rel=1e-4)


def test_dead_stones_and_seki():
    game = fp.worlds.Go(7)
    status = final_status(game, drawn(game, "..XO... ..XO... O.XO.X. ..XO... XXXOOOO ..XO... ..XO..."))
    assert (sorted(map(game.action_text, status.dead)), status.lead) == (["A5", "F5"], 21 - 28 - 7.5)
    status = final_status(SMALL, drawn(SMALL, ".OOO. XXXXX OOOOO OOOOO O.O.O"))
    assert status.dead == [] and {"C5", "A4"} <= set(map(SMALL.action_text, status.seki))


def test_the_default_player_captures_passes_and_resigns():
    player = GoPlayer(simulations=500)
    player.new_game(game := SMALL.replace(komi=0.5), 0, 0)

    def choice(state):
        return player.choose(state, game.actions(state))

    assert game.action_text(choice(drawn(game, "..... XXXX. OOOO. XXXXO ...O."))) == "E3"
    won = drawn(game, ".XXO. XXXOO .XXO. XXXOO .XXO.", 1)
    assert choice(game.step(won, 25)[0]) == 25
    assert choice(won) is RESIGN


@pytest.mark.parametrize("options", [{"size": 4}, {"size": 20}, {"komi": np.nan}, {"playouts": "heavy"}])
def test_bad_options(options):
    with pytest.raises(fp.InputError):
        fp.worlds.Go(**options)


def test_a_state_of_another_size_is_refused():
    with pytest.raises(fp.InputError, match="not a state"):
        SMALL.actions(fp.worlds.Go().start())
