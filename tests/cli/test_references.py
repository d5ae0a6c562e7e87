"""Published and independently computed answers, through the command line."""

import csv
from statistics import mean

import pytest

EDGE_COLUMNS = "--state idstatefrom --action idaction --next-state idstateto"


def test_the_uniform_policy_prints_suttons_table(run):
    lines = run("evaluate gridworld --policy uniform --discount 0.9").out.splitlines()
    assert [" ".join(line.split()) for line in lines[2:7]] == [
        "3.3 8.8 4.4 5.3 1.5",
        "1.5 3.0 2.3 1.9 0.5",
        "0.1 0.7 0.7 0.4 -0.4",
        "-1.0 -0.4 -0.4 -0.6 -1.2",
        "-1.9 -1.3 -1.2 -1.4 -2.0",
    ]


@pytest.mark.parametrize("method", ["auto", "value_iteration", "policy_iteration"])
def test_the_optimum_prints_suttons_values_and_arrows(run, method):
    lines = run("solve gridworld --discount 0.9 --method", method).out.splitlines()
    assert lines[2].split() == ["22.0", "24.4", "22.0", "19.4", "17.5"]
    assert lines[8].split()[::2] == ["→", "←", "←"]
    assert lines[9].split()[1] == "↑"


@pytest.mark.parametrize(
    ("model", "value"),
    [
        ("FrozenLake-v1", 0.542025932),
        ("FrozenLake8x8-v1", 0.414640362),
        ("FrozenLake-v1 --option map_name=8x8", 0.414640362),
        ("FrozenLake-v1 --option is_slippery=false", 0.99**5),
        ("CliffWalking-v1", -12.2478977),
        ("CliffWalkingSlippery-v1", -46.352672182),
        ("Taxi-v4", 6.327464315),
        ("Taxi-v4 --option is_rainy=True", 2.247629324),
        ("CliffWalking-v1 --start 35", -1),
    ],
)
def test_gymnasium_start_values(run, model, value):
    result = run(f"solve {model} --discount 0.99 --tol 1e-8 --json").json
    assert result["start_value"] == pytest.approx(value, abs=1e-7)
    assert result["error_bound"] <= 1e-8


@pytest.mark.parametrize(
    ("name", "first", "last", "average"),
    [
        ("riverswim", 1530.963998, 9875.275470, 4628.332794),
        ("machine", -5.338297, -5.175090, -9.667883),
        ("inventory", 219.401983, 272.163019, 247.253152),
        ("population", 3555.991723, -15000, -2421.005496),
        ("ruin", 0, 10, 5.798811),
    ],
)
def test_edge_lists(run, shared, name, first, last, average):
    file = shared / f"data/edge_lists/{name}.csv"
    values = run(f"solve {EDGE_COLUMNS} --discount 0.9 --tol 1e-7 --json", file).json["values"]
    ordered = [values[state] for state in sorted(values, key=int)]
    assert (ordered[0], ordered[-1], mean(ordered)) == pytest.approx((first, last, average), abs=1e-6)


def test_a_hundred_stacked_models_are_refused_with_the_unused_column(run, shared):
    file = shared / "data/edge_lists/riverswim_outcomes.csv"
    message = run(f"solve {EDGE_COLUMNS} --discount 0.9", file).refusal
    assert "100" in message
    assert "idoutcome" in message


def test_rusts_bus_engines(run, tmp_path):
    rows = ["state,action,next_state,probability,cost"]
    for wear in range(90):
        for step, count in enumerate([1682, 2555, 55]):
            rows.append(f"{wear},keep,{min(89, wear + step)},{count / 4292},{0.002293 * wear}")
            rows.append(f"{wear},replace,{step},{count / 4292},10.075")
    (tmp_path / "bus.csv").write_text("\n".join(rows))
    result = run("solve bus.csv --cost cost --discount 0.9999 --tol 1e-6 --json").json
    assert (result["values"]["0"], result["values"]["89"]) == pytest.approx((1675.126603, 1685.201603), 1e-9)
    assert [wear for wear in range(90) if "replace" in result["policy"][str(wear)]] == list(range(74, 90))


def test_tictactoe_advice_never_takes_a_taken_cell(run, shared, tmp_path):
    result = run("plan --discount 1 --output advice.csv", shared / "data/tictactoe/tictactoe.csv.gz")
    assert result.status == 0
    assert len(result.out.splitlines()) < 40
    with (tmp_path / "advice.csv").open() as file:
        advice = {row["state"]: row["action"] for row in csv.DictReader(file)}
    assert len(advice) == 1893
    assert all(board[int(cell[1]) - 1] == "." for board, cell in advice.items())
    assert advice["XBXBB..X."] == "c6"
