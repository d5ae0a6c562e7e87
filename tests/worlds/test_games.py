import random

import pytest

import foreplan as fp

GAMES = {"tic_tac_toe": fp.worlds.TicTacToe(), "connect_four": fp.worlds.ConnectFour()}


@pytest.mark.parametrize("name", GAMES)
def test_random_games_go_as_in_open_spiel(name):
    peer, game, rng = pytest.importorskip("pyspiel").load_game(name), GAMES[name], random.Random(0)
    for _ in range(200):
        theirs, ours, moves = peer.new_initial_state(), game.start(), []
        while not theirs.is_terminal():
            assert (game.actions(ours), game.player(ours)) == (
                theirs.legal_actions(),
                theirs.current_player(),
            )
            moves.append(rng.choice(theirs.legal_actions()))
            theirs.apply_action(moves[-1])
            ours, reward, done = game.step(ours, moves[-1])
            assert (reward, done) == (theirs.returns()[0], theirs.is_terminal())
        assert game.actions(ours) == []
        assert game.position(move + 1 for move in moves) == ours


@pytest.mark.parametrize("name", GAMES)
def test_a_game_follows_the_protocol(name):
    report = fp.check_simulator(GAMES[name], steps=300)
    assert (report.players, report.chance, report.most_actions) == (2, False, GAMES[name].n_actions)


def test_a_full_column_is_refused():
    with pytest.raises(fp.InputError, match="move 7 of the position"):
        GAMES["connect_four"].position("4444444")
