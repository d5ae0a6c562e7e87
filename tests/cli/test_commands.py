import os
import runpy
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

import foreplan as fp

HEADER = "state,action,next_state,probability,reward\n"
EXAMPLES = Path(__file__).parents[2] / "examples"


def test_version(run):
    assert run("--version") == (0, f"foreplan {version('foreplan')}\n", "")


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "foreplan", "solve", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "--discount" in result.stdout
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "scipy", "duckdb", "gymnasium"}


def test_every_public_name_loads():
    assert all(getattr(fp, name).__name__.endswith(name) for name in fp.__all__ if name != "RESIGN")
    assert fp.RESIGN.name == "RESIGN"
    assert not hasattr(fp, "solver")


def test_the_examples_are_what_their_script_writes(tmp_path):
    runpy.run_path(str(EXAMPLES / "make_maintenance.py"))["main"](tmp_path)
    written = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert written == {file.name: file.read_text() for file in EXAMPLES.glob("maintenance_*.csv")}


@pytest.mark.parametrize(("text", "value"), [("false", 0.9**5), ("FALSE", 0.9**5), ("true", 0.068891)])
def test_a_switch_is_read_in_any_case(run, text, value):
    result = run(f"solve FrozenLake-v1 --discount 0.9 --json --option is_slippery={text}")
    assert result.json["start_value"] == pytest.approx(value, abs=1e-6)


def test_a_notice_is_told_once(run):
    assert run("solve gridworld --discount 0.9 --visits v.csv --long-run l.csv").err.count("no start") == 1


def test_plan_reads_named_columns_and_minimises_costs(run):
    rows = "wear;did;paid;then;over\nusé;fix;5;ok;1\nusé;wait;3;ok;1\nok;fix;9;ok;1\n"
    Path("named.csv").write_text(rows, encoding="cp1252")
    result = run(
        "plan named.csv --discount 1 --json --encoding cp1252 --state wear --action did --cost paid "
        "--next-state then --done over --method counted"
    )
    assert result.json["policy"] == {"usé": {"wait": 1}, "ok": {"fix": 1}}


@pytest.mark.parametrize("name", ["best.csv", "best.parquet", "best.jsonl"])
def test_a_written_solution_is_a_policy(run, name):
    best = run("solve FrozenLake-v1 --discount 0.9 --tol 1e-9 --json --output", name).json
    again = run("evaluate FrozenLake-v1 --discount 0.9 --tol 1e-9 --json --policy", name).json
    assert again["values"] == pytest.approx(best["values"], abs=3e-9)
    assert again["policy"] == best["policy"]


def test_json_has_terminal_states_and_notices_stay_out_of_it(run):
    Path("thirds.csv").write_text(HEADER + "".join(f"a,go,{end},0.3333,3\n" for end in "xyz"))
    result = run("solve thirds.csv --discount 0.5 --json")
    assert result.json["values"] == pytest.approx({"a": 3, "x": 0, "y": 0, "z": 0})
    assert result.json["policy"] == {"a": {"go": 1}}
    assert result.err.startswith("notice: ")


def test_a_typo_shows_as_a_terminal_state_or_is_refused(run):
    Path("typo.csv").write_text(HEADER + "low,go,lwo,0.5,1\nlow,go,end,0.5,1\n")
    assert '"lwo"' in run("solve typo.csv --discount 0.9").out
    assert '"lwo"' in run("solve typo.csv --discount 0.9 --terminal end").refusal


def test_labels_are_not_markup_or_escapes(run):
    Path("odd.csv").write_text(HEADER + "[bold]a[/x],:smile:,\x1b[2Jend,1,1\n")
    out = run("solve odd.csv --discount 0.9").out
    assert all(text in out for text in ("[bold]a[/x]", ":smile:", "\\x1b[2Jend"))
    assert "\x1b" not in out + run("solve odd.csv --discount 0.9 --start nowhere").refusal


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("solve gridwrld", ["Did you mean gridworld", "Taxi-v4"]),
        ("solve Taxi-v3", ["Did you mean Taxi-v4"]),
        ("solve absent.csv", ["absent.csv"]),
        ("solve CartPole-v1", ["CartPole"]),
        ("solve Taxi-v4 --option rainy=True", ["rainy"]),
        ("solve Taxi-v4 --option is_rainy", ["NAME=VALUE"]),
        ("solve Taxi-v4 --option is_rainy=no", ["True or False"]),
        ("solve gridworld --option colour=red", ["colour"]),
        ("solve gridworld --cost price", ["--cost"]),
        ("solve gridworld --start 9,9", ["9,9"]),
        ("solve gridworld --tol -1", ["tol"]),
        ("solve model.csv --option a=1", ["--option"]),
        ("solve model.csv --reward profit", ["model.csv", "profit", "next_state"]),
        ("solve model.csv --output nowhere/best.csv", ["nowhere"]),
        ("evaluate gridworld --policy habit.csv", ['"new"']),
        ("evaluate gridworld --policy unifrom", ["unifrom", "uniform"]),
        ("plan habit.csv", ["habit.csv", "reward"]),
        ("solve model.csv --state action --state state", ["one column"]),
    ],
)
def test_bad_input_gets_one_message(run, line, words):
    message = run(line, "--discount", 0.9).refusal
    assert all(word in message for word in words), message


@pytest.mark.parametrize("discount", ["1.5", "-0.1", "nan"])
@pytest.mark.parametrize("command", ["solve gridworld", "plan log.csv"])
def test_a_bad_discount_is_refused(run, command, discount):
    assert "discount" in run(command, "--discount", discount).refusal


@pytest.mark.parametrize(
    ("line", "victim"),
    [
        ("plan log.csv", "log.csv"),
        ("solve model.csv", "model.csv"),
        ("evaluate model.csv --policy habit.csv", "habit.csv"),
    ],
)
def test_output_never_overwrites_an_input(run, line, victim):
    before = Path(victim).read_bytes()
    Path("link.csv").symlink_to(victim)
    for output in (victim, "link.csv"):
        assert "overwrite" in run(line, "--discount", 0.9, "--output", output).refusal
    assert Path(victim).read_bytes() == before


@pytest.mark.parametrize("wrapped", [False, True])
def test_ctrl_c_exits_with_130(run, monkeypatch, wrapped):
    def interrupted(*_, **__):
        if wrapped:
            raise RuntimeError("Query interrupted") from KeyboardInterrupt()
        raise KeyboardInterrupt

    monkeypatch.setattr(fp, "learn", interrupted)
    assert run("plan log.csv --discount 0.9") == (130, "", "")


def test_a_closed_pipe_is_quiet_and_the_file_is_still_written(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "foreplan", "solve", "gridworld", "--discount", "0.9", "-o", "best.csv"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, cwd=tmp_path)
    os.close(writer)
    assert [line for line in result.stderr.splitlines() if b"compiling" not in line] == []
    assert len((tmp_path / "best.csv").read_text().splitlines()) == 26


@pytest.mark.parametrize("command", ["solve", "train --steps 9"])
def test_a_simulator_in_a_file_is_sent_to_search(run, command):
    assert "is for search and match" in run(f"{command} nim.py:Nim --discount 0.9").refusal
