"""Two workers against one on long runs, in local processes and on Dask. It needs two idle cores.

python benchmarks/workers.py [--seconds 12]

The same four seeds of Dyna-Q are sized to take about that long in one process. The local times include
starting the workers. A Dask cluster outlives its jobs, so it is started and warmed first.
"""

import argparse
from time import perf_counter

import foreplan as fp

SEEDS = 4


def timed(steps, **where):
    options = {"agent": "dyna-q", "discount": 0.95, "planning_steps": 2_000, "progress": False}
    started = perf_counter()
    result = fp.sweep("DynaMaze", seeds=SEEDS, steps=steps, **options, **where)
    return perf_counter() - started, [run.history.lengths.tolist() for run in result.runs]


def on_dask(steps):
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster, Client(cluster) as client:
        timed(100, executor=client)
        return timed(steps, executor=client)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=12.0, help="of work for one worker")
    seconds = parser.parse_args().seconds
    timed(100)  # compiles
    steps = round(5_000 * seconds / timed(5_000)[0])
    alone, curves = timed(steps)
    print(f"{SEEDS} seeds of {steps:,} steps\n{'one worker':20}{alone:6.1f} s", flush=True)
    for name, run in ("two local workers", lambda steps: timed(steps, workers=2)), ("two on Dask", on_dask):
        taken, found = run(steps)
        if found != curves:
            raise SystemExit(f"{name} gave other results than one worker")
        print(f"{name:20}{taken:6.1f} s  {alone / taken:.2f} times one, with the same results", flush=True)


if __name__ == "__main__":
    main()
