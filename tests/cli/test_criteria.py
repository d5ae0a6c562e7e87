import csv
import signal
import subprocess
import sys
from pathlib import Path

import pytest

# Two billion steps times states is allowed, and takes far longer than these tests wait.
ENDLESS = "solve gridworld --horizon 80000000"
RING = "state,action,next_state,probability,reward\na,go,b,1,3\nb,go,a,1,1\n"


def rows(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


@pytest.mark.parametrize("more", ["", "--policy-encoding cp1252"])
def test_a_plan_over_a_horizon_is_written_and_read_back(run, more):
    best = run("solve FrozenLake-v1 --horizon 100 --json --output plan.csv").json
    assert (best["start_value"], best["horizon"]) == (pytest.approx(0.744190, abs=1e-6), 100)
    again = run(f"evaluate FrozenLake-v1 --horizon 100 --json --policy plan.csv {more}").json
    assert again["values"] == pytest.approx(best["values"], abs=best["error_bound"])


def test_final_values(run):
    Path("ring.csv").write_text(RING)
    Path("end.csv").write_text("state,value\nb,8\n")
    result = run("solve ring.csv --horizon 1 --discount 0.5 --final-values end.csv --json").json
    assert result["values"] == {"a": 7, "b": 1}


@pytest.mark.parametrize("command", ["solve", "evaluate --policy uniform"])
def test_average_reward_and_what_the_policy_does(run, command):
    Path("ring.csv").write_text(RING)
    files = "--visits v.csv --long-run l.csv --sample s.csv --episodes 2 --steps 3"
    result = run(f"{command} ring.csv --average --start a --json {files}").json
    assert result["values"] == result["gain"] == pytest.approx({"a": 2, "b": 2})
    assert result["bias"] == pytest.approx({"a": 0.5, "b": -0.5})
    assert [row["visits"] for row in rows("v.csv")] == ["inf", "inf"]
    assert [float(row["share"]) for row in rows("l.csv")] == pytest.approx([0.5, 0.5])
    assert "".join(row["state"] for row in rows("s.csv")) == "abaaba"
    assert run("plan s.csv --discount 0.9 --json").json["terminal"] == []


@pytest.mark.parametrize("criterion", ["--discount 1", "--discount 0.9", "--average"])
@pytest.mark.parametrize("name", ["first.csv", "first.parquet"])
def test_a_warm_start_from_an_earlier_output(run, criterion, name):
    Path("pit.csv").write_text(RING.replace("b,go,a", "b,go,end") + "a,jump,pit,1,0\npit,wait,pit,1,-1\n")
    first = run(f"solve pit.csv {criterion} --json --output {name}").json
    again = run(f"solve pit.csv {criterion} --json --warm-start {name}").json
    assert again["policy"] == first["policy"]
    assert again["values"] == pytest.approx(first["values"])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "--discount G, --horizon N or --average"),
        ("--average --horizon 3", "no horizon"),
        ("--horizon 3 --long-run l.csv", "no long run"),
        ("--horizon 3 --final-values habit.csv", 'no column "value"'),
        ("--horizon 3 --final-values habit.csv --visits habit.csv", "overwrite"),
        ("--horizon 400000000 --output plan.csv", "50,000,000 rows"),
        ("--average --episodes 3", "--sample"),
        ("--average --sample s.csv --steps 0", "--steps"),
        ("--average --sample s.csv --output s.csv", "overwrite"),
        ("--average --time-limit 0", "time limit"),
    ],
)
def test_refusals(run, options, words):
    assert words in run(f"solve model.csv {options}").refusal


def test_the_time_limit_gives_one_message(run):
    status, out, err = run(f"{ENDLESS} --time-limit 0.05 --visits visits.csv")
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert "time limit of 0.05 s" in err
    assert not Path("visits.csv").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_long_solve_shows_progress_and_stops_on_ctrl_c():
    with subprocess.Popen(
        [sys.executable, "-m", "foreplan", *ENDLESS.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background would pass on its deafness to the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert next(line for line in process.stderr if "compiling" not in line).startswith("solving, ")
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=20)
        finally:
            process.kill()
    assert (process.returncode, out, err.strip()) == (130, "", "")
