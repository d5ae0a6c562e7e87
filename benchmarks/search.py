"""MCTS beside OpenSpiel's, on one thread.

python benchmarks/search.py [speed] [mistakes] [python] [threads]
"""

import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import pyspiel
from open_spiel.python import games  # noqa: F401  registers python_tic_tac_toe
from open_spiel.python.algorithms import mcts
from python_four import PythonFour

import foreplan as fp

POSITIONS = Path(__file__).resolve().parents[2] / "shared/data/connect_four"
FOUR, SPIEL_FOUR = fp.worlds.ConnectFour(), pyspiel.load_game("connect_four")


def timed(call, *arguments, **options):
    started = perf_counter()
    return call(*arguments, **options), perf_counter() - started


def cpp_bot(game, simulations):
    return pyspiel.MCTSBot(
        game, pyspiel.RandomRolloutEvaluator(1, 0), 2.0, simulations, 10_000, True, 0, False
    )


def speed():
    print("simulations, OpenSpiel's a second, ours, ratio")
    for simulations, repeats in (1_000, 30), (10_000, 10), (100_000, 3), (1_000_000, 2):
        theirs = ours = np.inf
        for seed in range(repeats):
            theirs = min(
                theirs, timed(cpp_bot(SPIEL_FOUR, simulations).step, SPIEL_FOUR.new_initial_state())[1]
            )
            ours = min(ours, timed(fp.MCTS(FOUR, seed=seed).search, simulations=simulations)[1])
        print(f"{simulations:,} {simulations / theirs:,.0f} {simulations / ours:,.0f} {theirs / ours:.1f}")


def mistakes():
    """On each critical position, we get the time that OpenSpiel has just taken for 1,000 simulations."""
    searcher, bot, rows = fp.MCTS(FOUR, keep_tree=False), cpp_bot(SPIEL_FOUR, 1_000), []
    for line in (
        line for file in sorted(POSITIONS.glob("*.moves")) for line in file.read_text().splitlines()
    ):
        moves, best, *scores = line.split()
        wrong = [score != "x" and np.sign(int(score)) < np.sign(int(best)) for score in scores]
        if any(wrong):
            state = SPIEL_FOUR.new_initial_state()
            for move in moves:
                state.apply_action(int(move) - 1)
            action, seconds = timed(bot.step, state)
            found, ours = timed(searcher.search, FOUR.position(moves), seconds=seconds)
            rows.append((wrong[action], wrong[found.action], seconds, ours))
    theirs, ours, their_time, our_time = np.sum(rows, axis=0)
    print(
        f"{len(rows):,} positions: OpenSpiel {theirs:.0f} mistakes in {their_time:.1f} s, we "
        f"{ours:.0f} in {our_time:.1f} s"
    )


def python():
    print("game, simulations a second of OpenSpiel's Python MCTS, ours, ratio")
    sizes = {"connect_four": 2_000, "python_tic_tac_toe": 1_000, "pig(winscore=20)": 500, "chess": 100}
    for game, simulations in [
        (PythonFour(), 2_000),
        *((pyspiel.load_game(name), n) for name, n in sizes.items()),
    ]:
        theirs = ours = 0
        for seed in range(3):
            bot = mcts.MCTSBot(
                game, 2, simulations, mcts.RandomRolloutEvaluator(1, np.random.RandomState(seed))
            )
            root, seconds = timed(bot.mcts_search, game.new_initial_state())
            theirs = max(theirs, root.explore_count / seconds)
            found, seconds = timed(fp.MCTS(game, seed=seed).search, simulations=simulations)
            ours = max(ours, found.simulations / seconds)
        print(f"{game.get_type().short_name} {theirs:,.0f} {ours:,.0f} {ours / theirs:.1f}")


def threads():
    one, two = (
        max(fp.MCTS(FOUR, threads=n).search(seconds=0.2).simulations for _ in range(3)) for n in (1, 2)
    )
    print(f"two threads run {two / one:.2f} times the simulations of one")


if __name__ == "__main__":
    for part in speed, mistakes, python, threads:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
