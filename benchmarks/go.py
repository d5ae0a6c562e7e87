"""Go: the speed of MCTS beside OpenSpiel's, and the rules beside two other programs'.

python benchmarks/go.py speed | rules
"""

import sys
from pathlib import Path
from time import process_time

import foreplan as fp

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))


def speed():
    import pyspiel

    game = pyspiel.load_game("go(board_size=9)")
    for simulations in 1_000, 10_000, 50_000:
        theirs = ours = float("inf")
        for seed in range(2):
            bot = pyspiel.MCTSBot(
                game, pyspiel.RandomRolloutEvaluator(1, seed), 2.0, simulations, 10_000, True, 0, False
            )
            searcher, started = fp.MCTS(fp.worlds.Go(), seed=seed), process_time()
            bot.step(game.new_initial_state())
            between = process_time()
            searcher.search(simulations=simulations)
            theirs, ours = min(theirs, between - started), min(ours, process_time() - between)
        print(f"{simulations:,} {simulations / theirs:,.0f} {simulations / ours:,.0f} {theirs / ours:.1f}")


def rules():
    from go_referees import agrees_with_gnu_go, agrees_with_open_spiel

    for size, games in (5, 1_000), (9, 1_000), (13, 30), (19, 10):
        moves = (
            sum(agrees_with_open_spiel(size, seed) for seed in range(games)),
            agrees_with_gnu_go(size, range(games)),
        )
        print(
            f"size {size}, {games:,} games each: {moves[0]:,} moves agree with OpenSpiel, "
            f"{moves[1]:,} with GNU Go"
        )


if __name__ == "__main__":
    {"speed": speed, "rules": rules}[sys.argv[1]]()
