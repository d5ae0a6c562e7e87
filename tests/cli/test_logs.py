import csv
from pathlib import Path

import numpy as np
import pytest

import foreplan as fp

PLAN = "plan log.csv --discount 0.95"
INTERVALS = ("value", "logged_value", "gain")


def rows(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def write(name, header, lines):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *lines])


def true_value(run, policy):
    return run("evaluate model.csv --discount 0.95 --start new --json --policy", policy).json["start_value"]


def holds(interval, truth):
    return interval["low"] < truth < interval["high"]


def halves():
    """The example log in two files, cut between episodes."""
    header, *lines = Path("log.csv").read_text().splitlines(keepends=True)
    Path("early.csv").write_text(header + "".join(line for line in lines if line < "M41"))
    Path("late.csv").write_text(header + "".join(line for line in lines if line >= "M41"))


def test_the_intervals_hold_the_true_values(run):
    result = run(f"{PLAN} --confidence 0.99 --output advice.csv --json").json
    advised, habit = true_value(run, "advice.csv"), true_value(run, "habit.csv")
    assert advised > habit + 500
    assert all(map(holds, (result[name] for name in INTERVALS), (advised, habit, advised - habit)))
    assert result["check"]["passed"]


@pytest.mark.parametrize("method", ["cautious", "bayesian", "counted"])
def test_the_json_is_what_the_library_gives(run, method):
    result = run(f"{PLAN} --method {method} --confidence 0.8 --seed 3 --try-next 2 --json").json
    advice = fp.plan(fp.learn("log.csv"), discount=0.95, method=method, confidence=0.8, seed=3)
    assert result["policy"] == advice.policy.to_dict()
    assert [result[name] for name in INTERVALS] == [getattr(advice, name)._asdict() for name in INTERVALS]
    assert [(row["state"], row["action"]) for row in result["try_next"]] == list(advice.try_next(2))


def test_the_summary_reads_in_the_order_of_a_decision(run):
    record, text = run(f"{PLAN} --json").json, " ".join(run(PLAN).out.split())
    parts = [record["verdict"], "value of the advice", "worn run (", "More data", record["notes"][-1]]
    assert [text.count(part) for part in parts] == [1] * len(parts)
    assert sorted(parts, key=text.index) == parts
    assert "More data" not in run(f"{PLAN} --try-next 0").out


def test_a_failed_check_comes_first(run):
    rng = np.random.default_rng(0)
    steps = [(row, "a", rng.choice(["x", "y"]), rng.normal(3 * (row > 500)), "end", 1) for row in range(1000)]
    write("drift.csv", "episode state action reward next_state done", steps)
    text = run("plan drift.csv --discount 1 --method counted").out
    assert text.startswith("The model failed its check.")
    assert next(line for line in text.splitlines() if "  habit  " in line).endswith("times tried")
    assert not run("plan drift.csv --discount 1 --json").json["check"]["passed"]


def test_costs_are_shown_as_costs(run):
    steps = [{**row, "reward": -float(row["reward"])}.values() for row in rows("log.csv")]
    write("costs.csv", "episode state action cost next_state done", steps)
    gains, costs = (run("plan --discount 0.95 --json", name).json for name in ("log.csv", "costs.csv"))
    assert costs["value"]["estimate"] == pytest.approx(-gains["value"]["estimate"], rel=0.02)
    assert costs["gain"]["estimate"] == pytest.approx(gains["gain"]["estimate"], rel=0.02)
    assert "cost of the advice" in run("plan costs.csv --discount 0.95").out


def test_two_files_or_a_saved_model_and_a_file_equal_one_log(run):
    halves()
    counted = "--discount 0.95 --output out.csv"

    def counts(line):
        assert (result := run(f"plan {line} {counted}")).status == 0, result.err
        return {(row["state"], row["action"]): row["count"] for row in rows("out.csv")}

    whole = counts("log.csv")
    assert counts("early.csv late.csv") == whole
    assert counts("early.csv --save-model seen.parquet") != whole
    assert counts("seen.parquet late.csv --save-model seen.parquet") == whole
    assert counts("seen.parquet") == whole
    assert "before the new logs" in run(f"plan late.csv seen.parquet {counted}").refusal
    assert "--state cannot be changed" in run(f"plan seen.parquet --state x {counted}").refusal
    assert "foreplan plan" in run("solve seen.parquet --discount 0.9").refusal
    assert "overwrite" in run("plan seen.parquet --discount 0.9 --output seen.parquet").refusal
    assert "gain" in run("evaluate seen.parquet --policy habit.csv --discount 0.95 --json").json


def test_a_saved_model_never_replaces_a_log(run):
    run("solve model.csv --discount 0.9 --start new --sample log.parquet")
    assert "overwrite" in run("plan log.parquet --discount 0.9 --save-model log.parquet").refusal


@pytest.mark.parametrize("rule", ["service", "worn=service", "rules.csv", "good=service --forbid rules.csv"])
def test_forbid(run, rule):
    write("rules.csv", "state action", [("worn", "service")])
    assert "service" in run(f"{PLAN} --json").json["policy"]["worn"]
    assert "service" not in run(f"{PLAN} --json --forbid {rule}").json["policy"]["worn"]


def test_forbid_with_an_equals_sign_in_the_labels(run):
    steps = [("age>=9", action, pay, "end", 1) for action, pay in [("dose=1", 0), ("dose=2", 1)] * 20]
    write("signs.csv", "state action reward next_state done", steps)
    for rule in ("dose=2", "age>=9=dose=2"):
        policy = run("plan signs.csv --discount 1 --json --forbid", rule).json["policy"]
        assert policy == {"age>=9": {"dose=1": 1}}


@pytest.mark.parametrize("state", ["--state age,site", "--state age --state site"])
@pytest.mark.parametrize("policy", ["advice.csv", "advice.parquet"])
def test_advice_learned_with_bins_is_applied_with_them(run, state, policy):
    """Renewing pays only from the age of 50, and only in the north."""
    rng = np.random.default_rng(0)
    steps = []
    for case in range(600):
        age, site, action = rng.uniform(0, 100), rng.choice(["north", "south"]), rng.choice(["keep", "renew"])
        steps.append(
            (case, age, site, action, int((action == "renew") == (age >= 50 and site == "north")), 1)
        )
    write("cases.csv", "episode age site action reward done", steps)
    result = run(f"plan cases.csv --discount 1 {state} --bins age=50, --output {policy}")
    assert result.status == 0, result.err
    write(
        "today.csv",
        "id site age",
        [("007", "north", 49.9), (2, "north", 250), (3, "south", 70), (4, "west", 70)],
    )
    found = run(f"apply {policy} today.csv --json --output done.csv").json["rows"]
    assert [row["action"] for row in found] == ["keep", "renew", "keep", None]
    assert [(row["id"], row["action"]) for row in rows("done.csv")][::3] == [("007", "keep"), ("4", "")]
    assert [row["unseen"] for row in found] == [False, False, False, True]
    assert run(f"evaluate cases.csv --policy {policy} --discount 1 --json").json["gain"]["low"] > 0.4
    assert "renew" in run(f"apply {policy} today.csv").out
    assert "overwrite" in run(f"apply {policy} today.csv --output today.csv").refusal


def test_rows_are_put_in_order_by_time(run):
    steps = [(row["episode"], at, *list(row.values())[1:]) for at, row in enumerate(rows("log.csv"))]
    write("reversed.csv", "episode week state action reward next_state done", steps[::-1])
    ordered = run("plan reversed.csv --time week --discount 0.95 --json").json
    assert ordered["value"] == pytest.approx(run(f"{PLAN} --json").json["value"], rel=0.05)


@pytest.mark.parametrize(("last_row", "value"), [("ending", 1 / (1 - 1 / 4)), ("cut", 2)])
def test_the_last_row_can_be_an_ending_or_a_cut(run, last_row, value):
    episodes = np.random.default_rng(0).integers(2, size=2000).cumsum()  # half of the rows are last ones
    write("short.csv", "episode state action reward", [(episode, "a", "go", 1) for episode in episodes])
    result = run(f"plan short.csv --discount 0.5 --json --last-row {last_row}").json
    assert result["value"]["estimate"] == pytest.approx(value, abs=0.05)


def test_a_policy_is_evaluated_from_a_log(run):
    line = "evaluate log.csv --policy habit.csv --discount 0.95"
    result = run(f"{line} --confidence 0.99 --json --output table.csv").json
    assert holds(result["value"], true_value(run, "habit.csv"))
    assert result["gain"]["low"] < 0 < result["gain"]["high"]
    assert len(rows("table.csv")) == len(rows("habit.csv"))
    assert "value of the policy" in run(line).out


def test_a_model_with_misnamed_probabilities_is_not_quietly_a_log(run):
    Path("odds.csv").write_text(Path("model.csv").read_text().replace("probability", "odds"))
    line = "evaluate odds.csv --policy habit.csv --discount 0.95 --json"
    assert "--probability" in run(line).err
    assert "error_bound" in run(f"{line} --probability odds").json


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("solve log.csv", "foreplan plan log.csv"),
        ("plan log.csv --forbid servce", '"servce"'),
        ("plan log.csv --forbid wron=service", '"wron"'),
        ("plan log.csv --bins age", "age=10"),
        ("plan log.csv --bins age=2.5", "age=10"),
        ("plan log.csv --bins age=2 --bins age=3", "twice"),
        ("plan log.csv --confidence 90", "confidence"),
        ("plan log.csv --seed -1", "seed"),
        ("plan log.csv --try-next -1", "--try-next"),
        ("plan log.csv --save-model seen.csv", ".parquet"),
        ("plan log.csv --forbid habit.csv --output habit.csv", "overwrite"),
        ("evaluate log.csv --policy habit.csv --horizon 3", "--horizon is for a known model"),
        ("evaluate log.csv --policy habit.csv --visits v.csv", "--visits is for a known model"),
        ("evaluate log.csv --policy habit.csv --output habit.csv", "overwrite"),
        ("evaluate model.csv --policy habit.csv --confidence 0.8", "--confidence is for a log"),
        ("evaluate gridworld --policy uniform --time week", "--time is for a log"),
    ],
)
def test_refusals(run, line, words):
    assert words in run(line, "--discount", 0.9).refusal


def test_a_change_that_forbid_forces_is_marked(run):
    lines = run(f"{PLAN} --forbid good=run").out.splitlines()
    assert [line.split()[0] for line in lines if ", forbidden" in line and " forced " in line] == ["good"]


def test_a_state_where_the_log_stops_is_not_shown_as_terminal(run):
    steps = [(row, "a", "go", 1, "end", 1) for row in range(20)] + [(20, "a", "go", 1, "lost", 0)]
    write("cut.csv", "episode state action reward next_state done", steps)
    result = run("plan cut.csv --discount 0.9 --json").json
    assert (result["terminal"], result["unknown"]) == (["end"], ["lost"])
    text = run("plan cut.csv --discount 0.9").out
    assert '1 terminal state: "end"\n1 state where the log stops and what follows is unknown: "lost"' in text


def test_one_episode_is_not_called_episodes(run):
    write("one.csv", "state action reward", [("a", "go", 1)] * 9)
    assert "the last row of 1 episode." in run("plan one.csv --discount 0.9").err
