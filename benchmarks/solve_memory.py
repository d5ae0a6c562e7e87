"""The solver's peak working memory, as a multiple of the model's own size, and its time on huge models."""

import argparse
import tracemalloc
from time import perf_counter

import numpy as np
from solve import EVERY_FAMILY, FAMILIES

import foreplan as fp


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--size", type=int, help="the family's size argument; by default its large one")
    options = parser.parse_args()
    print(
        "| family | states | model MB | working MB | ratio | seconds |\n"
        "| --- | ---: | ---: | ---: | ---: | ---: |"
    )
    for family in options.families:
        make, small, large = EVERY_FAMILY[family]
        for size in (small * 5, options.size or large):  # the first run compiles
            problem = make(size, 0)
            mdp = fp.MDP.from_pairs(*problem[:4])
            tol = 1e-6 * np.abs(problem.rewards).mean() / (1 - problem.discount)
            own = sum(value.nbytes for value in vars(mdp).values() if isinstance(value, np.ndarray))
            tracemalloc.start()  # it sees the arrays of NumPy and of Numba
            started = perf_counter()
            fp.solve(mdp, discount=problem.discount, tol=tol)
            seconds, peak = perf_counter() - started, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        cells = f"{mdp.n_states:,} | {own / 1e6:.0f} | {peak / 1e6:.0f} | {peak / own:.2f} | {seconds:.2f}"
        print(f"| {family} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
