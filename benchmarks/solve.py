"""Time `solve` beside the fastest correct peer. A ratio above 1 means that foreplan is faster.

Needs the `peers` extra, and `families.py` and `peers.py` in ../shared/benchmarks. Every solver is
asked for values within 1e-6 of the largest one, and every timed answer is checked.
"""

import argparse
import hashlib
import json
import multiprocessing
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import numpy as np

import foreplan as fp

SHARED = Path(__file__).resolve().parents[2] / "shared" / "benchmarks"
if not SHARED.is_dir():
    sys.exit(f"the benchmark families are missing: {SHARED}")
sys.path.append(str(SHARED))

import peers  # noqa: E402
from families import FAMILIES, Problem  # noqa: E402
from more_families import MORE_FAMILIES, TINY_FAMILIES  # noqa: E402

CACHE = Path(__file__).parent / ".solve_cache"  # reference values and trials of peers, by problem
GROUPS = {"standard": FAMILIES, "more": MORE_FAMILIES, "tiny": TINY_FAMILIES}
EVERY_FAMILY = FAMILIES | MORE_FAMILIES | TINY_FAMILIES
PEERS = {f"quantecon mpi {k}": partial(peers.quantecon, sweeps=k) for k in (100, 20, 5)}
PEERS["quantecon mpi 100 from 0"] = partial(peers.quantecon, sweeps=100, from_zero=True)
PEERS |= {
    f"storm {method.lower()}": partial(peers.storm, method=method)
    for method in ("TOPOLOGICAL", "POLICY_ITERATION", "VALUE_ITERATION")
}


def ours(problem, tol):
    """foreplan, in the shape of the functions in `peers`."""
    mdp = fp.MDP.from_pairs(*problem[:4])

    def solve():
        solution = fp.solve(mdp, discount=problem.discount, tol=tol)
        return lambda: solution.values

    return solve


def shuffled(problem, seed):
    """The same problem with its states numbered at random."""
    old = np.random.default_rng(seed).permutation(problem.transitions.shape[1])
    states = np.argsort(old)[problem.states]
    rows = np.argsort(states, kind="stable")
    transitions = problem.transitions[rows][:, old].sorted_indices()
    return Problem(states[rows], problem.actions[rows], transitions, problem.rewards[rows], problem.discount)


def reference_values(problem):
    """Modified policy iteration in SciPy, until MacQueen's bounds are 1e-9 of the largest value apart."""
    states, _, transitions, rewards, discount = problem
    firsts = np.searchsorted(states, np.arange(transitions.shape[1]))
    values, horizon = np.zeros(len(firsts)), discount / (1 - discount)
    while True:
        q = rewards + discount * (transitions @ values)
        best = np.maximum.reduceat(q, firsts)
        low, high = horizon * (best - values).min(), horizon * (best - values).max()
        middle = best + (low + high) / 2
        if high - low <= 1e-9 * np.abs(middle).max():
            return middle
        greedy = np.maximum.reduceat(np.where(q == best[states], np.arange(len(q)), 0), firsts)
        step, pay, values = discount * transitions[greedy], rewards[greedy], best
        for _ in range(30):
            values = pay + step @ values


def run_once(solver, problem, tol, reference, built=lambda: None):
    """Seconds to solve a freshly built model, seconds to build and solve, and the error over `tol`."""
    started = perf_counter()
    solve = solver(problem, tol)
    built()
    ready = perf_counter()
    values = solve()
    finished = perf_counter()
    return finished - ready, finished - started, float(np.abs(values() - reference).max() / tol)


def trial(solver, problem, tol, reference, limit):
    """`run_once` in a process that is stopped `limit` seconds into the solve; None if it gave no answer."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def work():
        runs = [run_once(solver, problem, tol, reference, built=lambda: sender.send(None))]
        # Quick runs are noisy, so they are repeated.
        while sum(run[1] for run in runs) < 0.1:
            runs.append(run_once(solver, problem, tol, reference))
        sender.send(min(runs))

    process = context.Process(target=work)
    process.start()
    sender.close()
    try:
        receiver.recv()
        return receiver.recv() if receiver.poll(limit) else None
    except EOFError:
        return None
    finally:
        process.kill()
        process.join()


def fastest_peers(problem, tol, reference, limit):
    """The names of the correct settings that are fastest to solve, and to build and solve."""
    for solver in PEERS.values():  # import and compile before forking
        solver(FAMILIES["garnet"][0](20, 0), 1e-3)()
    correct = {}
    for name, solver in PEERS.items():
        result = trial(solver, problem, tol, reference, limit)
        if result and result[2] <= 1:
            correct[name] = result
            limit = min(limit, 1.5 * result[1] + 0.5)
        outcome = f"{result[0]:.4f} s, error/tol {result[2]:.2g}" if result else "no answer in time"
        print(f"  {name}: {outcome}", file=sys.stderr)
    return sorted({min(correct, key=lambda name: correct[name][measure]) for measure in (0, 1) if correct})


def compare(family, options):
    """The best (solve, build and solve, worst error) of foreplan and of each peer that was right."""
    make, small, large = EVERY_FAMILY[family]
    problem = make(small if options.size == "small" else large, options.seed)
    if options.shuffle:
        problem = shuffled(problem, options.seed)
    matrix = problem.transitions
    parts = (problem.states, matrix.indptr, matrix.indices, matrix.data, problem.rewards, problem.discount)
    key = hashlib.sha256(b"".join(np.asarray(part).tobytes() for part in parts)).hexdigest()[:16]
    values_file, peers_file = CACHE / f"{key}.npy", CACHE / f"{key}.json"
    if not values_file.exists():
        np.save(values_file, reference_values(problem))
    reference = np.load(values_file)
    tol = 1e-6 * np.abs(reference).max()

    if family in peers.FASTEST and options.size == "large" and not (options.shuffle or options.try_peers):
        solvers = {"peers.FASTEST": peers.FASTEST[family]}
    else:
        if options.try_peers or not peers_file.exists():
            peers_file.write_text(json.dumps(fastest_peers(problem, tol, reference, options.limit)))
        solvers = {name: PEERS[name] for name in json.loads(peers_file.read_text())}
    solvers["foreplan"] = ours

    runs = {name: [] for name in solvers}
    started = perf_counter()
    while len(runs["foreplan"]) <= options.runs or perf_counter() - started < 1:
        for name, solver in solvers.items():
            runs[name].append(run_once(solver, problem, tol, reference))
    # The first run warms up: its answer is checked, and its time is dropped.
    best = {name: (*np.min(rows[1:], axis=0)[:2], np.max(rows, axis=0)[2]) for name, rows in runs.items()}
    own = best.pop("foreplan")
    return len(reference), own, {name: result for name, result in best.items() if result[2] <= 1}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    names = ", ".join([*GROUPS, *EVERY_FAMILY])
    parser.add_argument("families", nargs="*", default=["standard"], help=f"groups or families: {names}")
    parser.add_argument("--size", choices=["small", "large"], default="large")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--shuffle", action="store_true", help="number the states at random")
    parser.add_argument("--runs", type=int, default=3, help="least number of timed runs")
    parser.add_argument("--try-peers", action="store_true", help="try every peer setting afresh")
    parser.add_argument("--limit", type=float, default=30, help="seconds allowed to a peer on trial")
    options = parser.parse_args()
    options.families = [family for name in options.families for family in GROUPS.get(name, [name])]
    if not set(options.families) <= set(EVERY_FAMILY):
        parser.error(f"choose from {names}")
    return options


def main():
    options = parse_options()
    CACHE.mkdir(exist_ok=True)
    print("| family | states | fastest peer | peer ms | foreplan ms | ratio | with building | error/tol |")
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: | ---: |")
    ratios, wrong = [], []
    for family in options.families:
        n_states, (solving, total, error), rivals = compare(family, options)
        if not error <= 1:
            wrong.append(family)
        if rivals:
            peer = min(rivals, key=rivals.get)
            ratios.append((rivals[peer][0] / solving, min(run[1] for run in rivals.values()) / total))
            cells = f"{peer} | {1e3 * rivals[peer][0]:.2f} | {1e3 * solving:.2f} | "
            cells += " | ".join(f"{ratio:.2f}" for ratio in ratios[-1])
        else:
            cells = f"none right in time | | {1e3 * solving:.2f} | |"
        print(f"| {family} | {n_states:,} | {cells} | {error:.2g} |", flush=True)
    if ratios:
        means = " | ".join(f"{geometric_mean(column):.2f}" for column in zip(*ratios, strict=True))
        print(f"| geometric mean | | | | | {means} | |")
    if wrong:
        sys.exit(f"foreplan missed the tolerance on {', '.join(wrong)}")


if __name__ == "__main__":
    main()
