"""Advice from logs of known worlds: what it wins, how often it harms, and whether its intervals hold.

python benchmarks/advice.py [--rows main more 'grid-*'] [--logs 40] [--first-seed 0] [--workers 1]
                            [--methods cautious counted bayesian spibb] [--try-next]

Needs `logs.py` in ../shared/benchmarks, and the package icu-sepsis for its rows. Each seed gives one world
and one log. "Won" is the share of the way from the habit's true value to the optimum, with its standard
error; a log is harmful below -0.05. SPIBB is shown at the N_wedge that won most on these very logs, which
favours it. The time ratio is the median of `plan` over `learn` plus one `solve`, after a warm-up.

With --try-next, each log is extended by single steps from chosen pairs: those that `try_next` ranks first,
or all the pairs seen, evenly. Both get the same number of steps.
"""

import argparse
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import cache, partial

import numpy as np
from log_worlds import CASES, MAIN, MORE, logs
from spibb import Spibb

import foreplan as fp

METHODS = ("cautious", "counted", "bayesian", "spibb")
WEDGES = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500)
INTERVALS = ("value", "logged_value", "gain")
HARMFUL = -0.05


class Truth:
    def __init__(self, world):
        self.world = world
        self.habit = logs.true_value(world, world.habit)
        self.room = logs.true_value(world, logs.optimal_policy(world)) - self.habit

    def value(self, advice):
        return logs.true_value(self.world, logs.as_matrix(self.world, advice.policy.to_dict()))

    def won(self, value):
        """Not a number where no action matters."""
        return (value - self.habit) / self.room if self.room > 1e-9 else np.nan


_last_truth = None


def truth_of(world):
    """Some rows use one large world for every seed."""
    global _last_truth
    if _last_truth is None or _last_truth.world is not world:
        _last_truth = Truth(world)
    return _last_truth


def timed(job, *arguments, **options):
    started = time.perf_counter()
    return job(*arguments, **options), time.perf_counter() - started


@cache
def warm_up(discount):
    warnings.simplefilter("ignore", fp.Notice)
    model = fp.learn(CASES["garnet-0.6"](0).log(0))
    fp.solve(model.mdp, discount=discount)
    fp.plan(model, discount=discount, progress=False)


def score(row, methods, seed):
    """The figures of one log, by (method, figure)."""
    case = CASES[row](seed)
    world, log, truth = case.world, case.log(seed), truth_of(case.world)
    warm_up(world.discount)
    model, learning = timed(fp.learn, log)
    _, solving = timed(fp.solve, model.mdp, discount=world.discount)
    figures = {}
    for method in (method for method in methods if method != "spibb"):
        advice, planning = timed(
            fp.plan, model, discount=world.discount, method=method, seed=seed, progress=False
        )
        value = truth.value(advice)
        truths = (case.sign * value, case.sign * truth.habit, value - truth.habit)
        for name, true in zip(INTERVALS, truths, strict=True):
            _, low, high = getattr(advice, name)
            figures[method, name] = low - 1e-9 <= true <= high + 1e-9
            figures[method, f"{name} width"] = high - low
        figures[method, "won"] = truth.won(value)
        figures[method, "gain shown"] = advice.gain.low > 0
        figures[method, "model-free"] = advice.model_free
        figures[method, "time"] = planning / (learning + solving)
    if "spibb" in methods:
        rewards = case.sign * log["cost" if case.costs else "reward"]
        spibb = Spibb(log | {"reward": rewards}, world.habit.shape, world.discount)
        for n_wedge in WEDGES:
            policy = np.where(spibb.counts.any(axis=1, keepdims=True), spibb.policy(n_wedge), world.habit)
            figures["spibb", n_wedge] = truth.won(logs.true_value(world, policy))
    return figures


def extended(case, log, pairs, steps, seed):
    """The log with `steps` more rows, shared evenly among the pairs. Each is an episode, cut short."""
    world, rng = case.world, np.random.default_rng([seed, 5])
    pairs = rng.permutation(np.array(pairs))
    shares = steps // len(pairs) + (np.arange(len(pairs)) < steps % len(pairs))
    chances = world.transitions[tuple(pairs.T)]
    outcomes = rng.multinomial(shares, chances / chances.sum(axis=1, keepdims=True))
    drawn = rng.permutation(np.repeat(np.arange(outcomes.size), outcomes.ravel()))
    pair, after = np.unravel_index(drawn, outcomes.shape)
    state, action = pairs[pair].T
    more = {"episode": log["episode"].max() + 1 + np.arange(steps), "state": state, "action": action}
    more |= {
        "reward": world.rewards[state, action, after],
        "next_state": after,
        "done": world.terminal[after],
    }
    more = case.as_logged(more, seed + 2**32)
    return {name: np.concatenate([column, more[name]]) for name, column in log.items()}


def score_gathering(row, method, top, extra, rounds, seed):
    case = CASES[row](seed)
    log, truth = case.log(seed), truth_of(case.world)
    warm_up(case.world.discount)

    def plan(columns):
        return fp.plan(
            fp.learn(columns), discount=case.world.discount, method=method, seed=seed, progress=False
        )

    advice, steps = plan(log), round(extra * len(log["state"]))
    shape = case.world.habit.shape
    keys = np.unique(np.ravel_multi_index((log["state"], log["action"]), shape))
    seen = np.column_stack(np.unravel_index(keys, shape))
    figures = {"before": truth.won(truth.value(advice))}
    figures["evenly"] = truth.won(truth.value(plan(extended(case, log, seen, steps, seed))))
    for batch in range(rounds):
        ranked = list(advice.try_next(max(1, round(top * len(seen)))))
        log = extended(case, log, ranked, steps // rounds, seed * rounds + batch)
        advice = plan(log)
    return figures | {"try_next": truth.won(truth.value(advice))}


def mean_and_error(numbers):
    if np.isnan(numbers).all():
        return "-"
    error = f" ± {np.std(numbers, ddof=1) / np.sqrt(len(numbers)):.2f}" if len(numbers) > 1 else ""
    return f"{np.mean(numbers):.2f}{error}"


def outcome(won):
    return [mean_and_error(won), "-" if np.isnan(won).all() else f"{np.mean(won < HARMFUL):.0%}"]


def advice_lines(row, methods, figures):
    for method in methods:
        if method == "spibb":
            best = max(WEDGES, key=lambda n_wedge: figures["spibb", n_wedge].mean())
            yield [row, f"SPIBB, N_wedge {best}", *outcome(figures["spibb", best]), *[""] * 8]
            continue
        covered = [f"{figures[method, name].mean():.0%}" for name in INTERVALS]
        widths = [f"{figures[method, f'{name} width'].mean():.3g}" for name in ("value", "gain")]
        shares = [f"{figures[method, name].mean():.0%}" for name in ("gain shown", "model-free")]
        ratio = f"{np.median(figures[method, 'time']):.1f}"
        yield [row, method, *outcome(figures[method, "won"]), *covered, *widths, *shares, ratio]


def show(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", nargs="+", default=["main"], help=f"main, more, or of: {', '.join(CASES)}")
    parser.add_argument("--logs", type=int, default=40, help="logs for each row")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--workers", type=int, default=1, help="processes; times are cleanest with one")
    parser.add_argument("--try-next", action="store_true", help="compare two ways to gather more data")
    parser.add_argument("--top", type=float, default=0.1, help="share of the seen pairs that try_next picks")
    parser.add_argument("--rounds", type=int, default=5, help="times that try_next is asked")
    parser.add_argument("--extra", type=float, default=0.5, help="steps gathered, as a share of the log")
    options = parser.parse_args()
    rows = []
    for pattern in options.rows:
        found = {"main": MAIN, "more": MORE}.get(pattern) or [row for row in CASES if fnmatch(row, pattern)]
        rows += found or parser.error(f"no row is called {pattern}")
    seeds = range(options.first_seed, options.first_seed + options.logs)
    if options.try_next:
        header = ["world", "won before", "gathered evenly", "by try_next", "difference"]
    else:
        header = ["world", "method", "won", "harmful", *(f"{name} covered" for name in INTERVALS)]
        header += ["value width", "gain width", "gain shown", "model-free", "time ratio"]
    show(header)
    show(["---"] * len(header))
    with ProcessPoolExecutor(options.workers) as pool:

        def gather(job, *arguments):
            runs = list(pool.map(partial(job, *arguments), seeds))
            return {name: np.array([run[name] for run in runs], float) for name in runs[0]}

        for row in rows:
            if options.try_next:
                won = gather(
                    score_gathering, row, options.methods[0], options.top, options.extra, options.rounds
                )
                show([row, *map(mean_and_error, [*won.values(), won["try_next"] - won["evenly"]])])
            else:
                for cells in advice_lines(row, options.methods, gather(score, row, options.methods)):
                    show(cells)


if __name__ == "__main__":
    main()
