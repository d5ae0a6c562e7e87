"""Time and memory of every feature, through Python and the command line, at three sizes.

python benchmarks/paths.py [WORD ...]    only the paths whose names hold one of the words

Each figure has its own process, with compiled code and bytecode already on disk. A call from Python is timed
after one at the small size, and its memory is what it adds to the process's peak. A command is timed whole.
The flags go by CPU time: "grows" if ten times the job takes over 15 times the time or memory, and "glue" if
the time added from the small size to the large one is more than that of the work that the path serves.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

MOST_GROWTH = 15
LEAST_SECONDS, LEAST_MB = 0.1, 20  # less is noise
MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024  # in the unit of ru_maxrss
# Imported once, by the process that the others are forked from.
PRELOADED = [
    *("pandas", "gymnasium.envs.toy_text", "jinja2", "scipy.sparse.linalg", "scipy.spatial", "scipy.stats"),
    *("foreplan.api", "foreplan.agents.train", "foreplan.agents.explorer", "foreplan.search.mcts"),
    *("foreplan.cli.briefings", "foreplan.reports.pages_of_logs", "foreplan.reports.pages_of_runs"),
    *("foreplan.reports.maps", "matplotlib.backends.backend_svg"),
]


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def run_command(arguments, **options):
    """Its cost, and what it wrote to standard error. Its peak starts at ours, so keep this process small."""
    started = time.perf_counter()
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, **pipes, **options) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(map(str, arguments))} failed:\n{said}")
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / MB), said


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def routes():
    """By name: the unit, the sizes and the path. Only for the processes that measure."""
    from paths_list import GROUPS

    warnings.simplefilter("ignore")
    return {route.name: (unit, sizes, route) for unit, sizes, group in GROUPS for route in group}


def listing():
    return {name: (unit, sizes, route.serves) for name, (unit, sizes, route) in routes().items()}


def prepare(name):
    """Make the inputs. For a command, return its words at each size."""
    _, sizes, route = routes()[name]
    given = [route.given(size) for size in sizes]
    if not isinstance(route.job, str):
        return None
    return [route.job.format(*(one if isinstance(one, tuple) else [one])).split() for one in given]


def time_call(name, size):
    """The cost, or None if it had to compile."""
    from numba.core.event import install_recorder

    _, sizes, route = routes()[name]
    route.job(route.given(sizes[0]))
    given = route.given(size)
    with install_recorder("numba:run_pass") as compiled:
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        started, cpu_started = time.perf_counter(), time.process_time()
        route.job(given)
        wall, cpu = time.perf_counter() - started, time.process_time() - cpu_started
    added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return None if compiled.buffer else Cost(wall, cpu, added / MB)


def time_command(words):
    """The cost, or None if it had to compile."""
    cost, said = run_command([sys.executable, "-m", "foreplan", *words])
    return None if "compiling" in said else cost


def measure(name, sizes):
    if commands := in_own_process(prepare, name):
        return [time_command(words) or time_command(words) for words in commands]
    return [in_own_process(time_call, name, size) or in_own_process(time_call, name, size) for size in sizes]


def flags(costs, served, *, includes_work):
    small, usual, large = costs
    found = []
    if large.cpu > MOST_GROWTH * max(usual.cpu, LEAST_SECONDS / 10):
        found.append(f"time grows {large.cpu / usual.cpu:.0f}x")
    if large.megabytes > MOST_GROWTH * max(usual.megabytes, LEAST_MB):
        found.append("memory grows")
    work = sum(other[2].cpu - other[0].cpu for other in served)
    glue = large.cpu - small.cpu - work * includes_work
    if served and glue > max(work, LEAST_SECONDS):
        found.append(f"glue {glue / max(work, 0.001):.1f}x the work")
    return ", ".join(found)


def print_table(paths):
    print("| path | small | usual | large | large, CPU | MB at each size | flags |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | --- |")
    measured, heading = {}, None
    for name, (unit, sizes, serves) in paths.items():
        if heading != (heading := f"| **{unit}** | {' | '.join(f'**{size:,}**' for size in sizes)} | | | |"):
            print(heading)
        costs = measured[name] = measure(name, sizes)
        seconds = " | ".join(f"{time:.3f} s" for time in [*(cost.wall for cost in costs), costs[2].cpu])
        memory = " / ".join(f"{cost.megabytes:.0f}" for cost in costs)
        found = flags(costs, [measured[other] for other in serves], includes_work=name.startswith("foreplan"))
        print(f"| {name} | {seconds} | {memory} | {found} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    words = parser.parse_args().words
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    multiprocessing.set_forkserver_preload(PRELOADED)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        paths = in_own_process(listing)
        asked = [name for name in paths if any(word in name for word in words)]
        if not asked:
            parser.error(f"no path has such a name; they are: {'; '.join(paths)}")
        needed = {*asked, *(other for name in asked for other in paths[name][2])}
        print_table({name: path for name, path in paths.items() if name in needed})


if __name__ == "__main__":
    main()
