"""Play random games of Go, and compare each position with another program's.

Each returns the moves compared.
"""

import random
import subprocess

import numpy as np

import foreplan as fp

GNU_GO = "/usr/games/gnugo"


def agrees_with_open_spiel(size, seed):
    """OpenSpiel allows a move that repeats a position, and ends the game there; ours must then forbid it."""
    import pyspiel

    game, rng = fp.worlds.Go(size), random.Random(seed)
    theirs = pyspiel.load_game("go", {"board_size": size, "komi": 7.5}).new_initial_state()
    ours, done = game.start(), False
    while not theirs.is_terminal():
        assert not done
        legal = game.actions(ours)
        assert set(legal) <= set(theirs.legal_actions())
        assert all(theirs.child(action).is_terminal() for action in set(theirs.legal_actions()) - set(legal))
        ours, reward, done = game.step(ours, action := rng.choice(legal))
        theirs.apply_action(action)
        black, white = np.reshape(theirs.observation_tensor(0), (4, size, size))[:2]
        assert np.array_equal(game.stones(ours), black - white)
    assert theirs.returns()[0] == (reward if done else np.sign(game.score(ours)))
    return len(theirs.history())


def agrees_with_gnu_go(size, seeds):
    game, moves = fp.worlds.Go(size), 0
    command = [GNU_GO, "--mode", "gtp", "--chinese-rules", "--positional-superko", "--boardsize", str(size)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:

        def ask(line):
            print(line, file=other.stdin, flush=True)
            reply, _ = other.stdout.readline(), other.stdout.readline()
            assert reply.startswith("=")
            return set(reply[1:].split())

        for seed in seeds:
            ask("clear_board")
            state, rng = game.start(), random.Random(seed)
            for _ in range(3 * size**2):
                legal, colour = game.actions(state)[:-1], ("black", "white")[game.player(state)]
                assert ask(f"all_legal {colour}") == set(map(game.action_text, legal))
                state, _, done = game.step(state, action := rng.choice(legal or [game.pass_action]))
                ask(f"play {colour} {game.action_text(action)}")
                assert ask("list_stones black") == set(
                    map(game.action_text, np.flatnonzero(game.stones(state) > 0))
                )
                moves += 1
                if done:
                    break
    return moves
