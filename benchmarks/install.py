"""Install foreplan as a user would, check that it works, and time its start-up. It needs uv and git.

python benchmarks/install.py [--log tictactoe.csv.gz] [PYTHON ...]

For each Python, it installs a wheel of the last commit, and that commit from a git URL, in clean environments
outside the checkout. The unit of time is `python -c "import numba, scipy.sparse, duckdb"` in the same one.
Without --log, the timed log is of random games of tic-tac-toe. A check that fails ends the run.
"""

import argparse
import csv
import os
import random
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from paths import run_command

CHECKOUT = Path(__file__).resolve().parents[1]
MAIN_JOB = "plan", str(CHECKOUT / "examples/maintenance_log.csv"), "--discount", "0.95"
UNIT = "-c", "import numba, scipy.sparse, duckdb"
LIMITS = {"--help": 1, "first plan": 40, "later plan": 8}  # in units
LINES = "012", "345", "678", "036", "147", "258", "048", "246"
# For each extra, Python that needs it, and a package that the refusal must name.
EXTRAS = [
    ("fp.worlds.gridworld().to_frame()", "pandas"),
    ("fp.worlds.ConnectFour().plot()", "matplotlib"),
    ("fp.learn('mine/walks-v0')", "minari"),
    ("main(['search', 'openspiel:chess'])", "open_spiel"),
    ("import foreplan.support.cluster", "dask"),
]


def write_games(path, games=100_000):
    """Both play at random, and a row is a move of X with the reply of O."""
    rng = random.Random(0)
    with path.open("w", newline="") as file:
        log = csv.writer(file)
        log.writerow(["state", "action", "next_state", "reward"])
        for _ in range(games):
            board, free, reward = ["."] * 9, rng.sample(range(9), 9), 0
            while free and not reward:
                before, move = "".join(board), free[-1]
                for mark, prize in (("X", 1), ("O", -1)):
                    if free and not reward:
                        board[free.pop()] = mark
                        reward = prize * any(all(board[int(at)] == mark for at in line) for line in LINES)
                log.writerow([before, f"c{move + 1}", "".join(board), reward])


def require(holds, fault):
    if not holds:
        sys.exit(f"failed: {fault}")


class Installed:
    """A clean environment with a home of its own, so that nothing compiled elsewhere is found."""

    def __init__(self, python, source, folder):
        self.home = Path(tempfile.mkdtemp(dir=folder))
        self.python, self.foreplan = self.home / "env/bin/python", self.home / "env/bin/foreplan"
        subprocess.run(["uv", "venv", "-q", "--python", python, self.home / "env"], check=True)
        install = ["uv", "pip", "install", "-q", "--compile-bytecode", "--link-mode=copy"]
        subprocess.run([*install, "--python", self.python, source], check=True)
        (self.package,) = self.home.glob("env/lib/*/site-packages/foreplan")
        self.options = {"cwd": self.home, "env": {"HOME": str(self.home), "PATH": os.environ["PATH"]}}

    def run(self, *arguments):
        return subprocess.run(arguments, capture_output=True, text=True, **self.options)

    def main_job(self, *prefix):
        """Its advice, and whether it said that it was compiling."""
        done = self.run(*prefix, self.foreplan, *MAIN_JOB)
        require(done.returncode == 0 and "The log shows a gain" in done.stdout, done.stdout + done.stderr)
        return done.stdout, "compiling" in done.stderr

    def best_of(self, repeats, *arguments):
        return min(run_command(arguments, **self.options)[0] for _ in range(repeats))


def time_start_up(installed, log):
    plan = installed.foreplan, "plan", log, "--discount", "1"
    unit = installed.best_of(5, installed.python, *UNIT)
    first, said = run_command(plan, **installed.options)
    require("compiling" in said, "the first plan did not say that it was compiling")
    costs = installed.best_of(5, installed.foreplan, "--help"), first, installed.best_of(3, *plan)
    cells = [f"{unit.wall:.2f} s"]
    for limit, cost in zip(LIMITS.values(), costs, strict=True):
        units, over = cost.wall / unit.wall, ", **over**" * (cost.wall >= limit * unit.wall)
        cells.append(f"{units:.1f} ({cost.wall:.2f} s; by CPU time {cost.cpu / unit.cpu:.1f}){over}")
    return cells


def check_extras(installed):
    for code, package in EXTRAS:
        done = installed.run(
            installed.python, "-c", f"import foreplan as fp; from foreplan.cli import main; {code}"
        )
        last = done.stderr.strip().rpartition("\n")[2]
        require(done.returncode and f'pip install "{package}' in last, f"{code} said: {done.stderr}")


def check_read_only_and_racing(installed):
    """Two processes compile at once, away from a package that they cannot write to. A third need not."""
    # Root may write anywhere, unless it gives up that right.
    plain = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.geteuid() == 0)
    subprocess.run(["chmod", "-R", "a-w", installed.package], check=True)
    try:
        with ThreadPoolExecutor() as pool:
            racing = list(pool.map(lambda _: installed.main_job(*plain), range(2)))
        advice, compiled = installed.main_job(*plain)
    finally:
        subprocess.run(["chmod", "-R", "u+w", installed.package], check=True)
    require(not list(installed.package.rglob("*.nbi")), "the package's folder was not read-only")
    require(racing == [(advice, True)] * 2, "the two first runs did not both compile and agree")
    require(not compiled, "what two processes compiled at once was not kept")
    return advice


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pythons", nargs="*", default=[sys.executable])
    parser.add_argument("--log", type=lambda name: Path(name).resolve())
    options = parser.parse_args()
    require(shutil.which("uv"), "uv is not on the path; get it with: pip install uv")
    with tempfile.TemporaryDirectory() as name:
        folder, log = Path(name), options.log or Path(name, "games.csv")
        if not options.log:
            write_games(log)
        subprocess.run(["git", "clone", "-q", CHECKOUT, folder / "clone"], check=True)
        subprocess.run(["uv", "build", "-q", "--out-dir", folder, folder / "clone"], check=True)
        (wheel,) = folder.glob("*.whl")
        print(f"| Python | unit | {' | '.join(f'{job}, under {limit}' for job, limit in LIMITS.items())} |")
        print("| --- | ---: | ---: | ---: | ---: |")
        for python in options.pythons:
            from_wheel = Installed(python, wheel, folder)
            cells = time_start_up(from_wheel, log)
            print(f"| {from_wheel.run(python, '-V').stdout.split()[1]} | {' | '.join(cells)} |", flush=True)
            check_extras(from_wheel)
            from_git = Installed(python, f"git+{(folder / 'clone').as_uri()}", folder)
            advice = check_read_only_and_racing(from_git)
            require(from_wheel.main_job()[0] == advice, "the wheel and the git URL give different advice")
    print(
        "\nPassed: the main job from the wheel and from git, read-only, two first runs at once, each extra."
    )


if __name__ == "__main__":
    main()
