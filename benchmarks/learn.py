"""Time and memory of `learn` on a large CSV log, beside a bare DuckDB GROUP BY on the same file.

python benchmarks/learn.py [--rows 10000000] [--repeats 3]

Each run has its own process, and the two sides take turns. Times are the best of the repeats, after a first
call on 100 rows has paid for imports and for loading compiled code; what that takes is shown as start-up.
Memory is the whole process's peak.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import duckdb
import numpy as np

LAYOUTS = {
    "four columns": "state, action, reward, next_state",
    "with episode and done": "episode, state, action, reward, next_state, done",
    "four columns, rows in no order": "state, action, reward, next_state",
    "no next_state": "episode, state, action, reward, done",
    "no next_state, with time": "episode, step, state, action, reward",
    "two state columns, one with 10 bins": "episode, state, age, action, reward, done",
}
OPTIONS = {"step": {"time": "step"}, "age": {"state": ["state", "age"], "bins": {"age": 10}}}  # by column


def write_log(path, rows, layout):
    """Walks of 20 steps over 1,000 states with 4 actions, at most 10 successors and noisy rewards."""

    def place(step):
        return f"((hash(episode) % 1000 + 37 * ({step}) + hash(episode * 21 + ({step})) % 3) % 1000)"

    order = "ORDER BY hash(episode, step)" if "no order" in layout else ""
    duckdb.sql(f"""
        SELECT {LAYOUTS[layout]} FROM (
            SELECT i // 20 AS episode, i % 20 AS step, 's' || {place("step")} AS state,
                'a' || hash(i, 1) % 4 AS action, hash(i, 2) % 1000 / 100 AS reward,
                's' || {place("step + 1")} AS next_state, (step = 19)::INTEGER AS done,
                hash(episode, 3) % 500 / 10 + step AS age
            FROM range({rows}) AS steps(i)) {order}""").write_csv(path)


def columns(path):
    with Path(path).open() as file:
        return file.readline().strip().split(",")


def count(path):
    from foreplan.models.counts import learn

    return learn(path, **next((OPTIONS[name] for name in columns(path) if name in OPTIONS), {}))


def group_by(path):
    keys = "state, action, next_state" if "next_state" in columns(path) else "state, action"
    query = f"SELECT {keys}, count(*), avg(reward) FROM read_csv(?) GROUP BY ALL"
    return duckdb.execute(query, [path]).fetchnumpy()


def measure(job, path):
    write_log(path + ".small.csv", 100, "four columns")
    warnings.simplefilter("ignore")
    launched = time.perf_counter()
    run = count if job == "learn" else group_by
    run(path + ".small.csv")
    started, cpu_started = time.perf_counter(), time.process_time()
    run(path)
    times = [time.perf_counter() - started, time.process_time() - cpu_started, started - launched]
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    print("\n" + json.dumps([*times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit]))


def in_own_process(*arguments):
    return subprocess.run([sys.executable, __file__, *arguments], check=True, stdout=subprocess.PIPE).stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(*options.measure)
    if options.write:
        return write_log(options.write[0], options.rows, options.write[1])
    print("| log | GROUP BY | learn | time ratio | CPU ratio | start-up | GROUP BY peak | learn peak |")
    print("| --- " * 8 + "|")
    for layout in LAYOUTS:
        with tempfile.TemporaryDirectory() as folder:
            path = str(Path(folder, "log.csv"))
            in_own_process("--rows", str(options.rows), "--write", path, layout)
            runs = [
                [
                    json.loads(in_own_process("--measure", job, path).splitlines()[-1])
                    for job in ("bare", "learn")
                ]
                for _ in range(options.repeats)
            ]
        (bare, bare_cpu, bare_start, _), (ours, our_cpu, our_start, _) = np.min(runs, axis=0)
        bare_peak, our_peak = np.max(runs, axis=0)[:, -1]
        print(
            f"| {layout} | {bare:.2f} s | {ours:.2f} s | {ours / bare:.2f} | {our_cpu / bare_cpu:.2f} "
            f"| {our_start:.2f} s against {bare_start:.2f} s | {bare_peak:.0f} MB | {our_peak:.0f} MB |"
        )


if __name__ == "__main__":
    main()
