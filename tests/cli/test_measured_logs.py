from pathlib import Path

import numpy as np

import foreplan as fp


def test_a_log_of_measurements_is_planned_in_applied_evaluated_and_searched(run):
    """A bet pays x - 0.5 and "pass" nothing, so at discount 0.5 the best policy earns 1/4."""
    rng = np.random.default_rng(1)
    steps = enumerate(zip(rng.random(600).tolist(), rng.choice(["bet", "pass"], 600), strict=True))
    rows = [f"{at // 10},{x},{action},{(x - 0.5) * (action == 'bet')}" for at, (x, action) in steps]
    Path("log.csv").write_text("\n".join(["episode,x,action,reward", *rows]))
    Path("cases.csv").write_text("x\n0.1\n0.9\n7\n")
    plan = "plan log.csv --state x --discount 0.5"

    text = run(f"{plan} --model gaussian --save model.npz --output policy.npz").out
    assert "The log shows a gain" in text
    assert "squared error of reward" in text
    rows = run("apply policy.npz cases.csv --json").json["rows"]
    assert [row["action"] for row in rows] == ["pass", "bet", None]
    value = run("evaluate log.csv --policy policy.npz --discount 0.5 --confidence 0.99 --json").json["value"]
    assert 0.05 < value["low"] < 0.25 < value["high"] < 0.45
    assert run("search model.npz --state 0.9 --discount 0.1 --simulations 300 --json").json["action"] == "bet"
    assert "a number for each of x" in run("search model.npz --state 0.9,1").refusal
    assert run("plan model.npz --discount 0.9999 --json").json["value"] is None
    assert ".npz" in run(f"{plan} --save model.parquet").err


def test_an_agent_starts_from_a_short_log_with_its_own_columns(run):
    """Only pushing right ever pays in this log, which is too short to look like measurements."""
    rows = [f"-0.5,0.0,{action},{9 * (action == 2)},-0.5,0.0,1" for action in (0, 1, 2) * 10]
    Path("car.csv").write_text("\n".join(["place,speed,action,reward,next_place,next_speed,done", *rows]))
    train = "train MountainCar-v0 --discount 0.5 --steps 0 --log car.csv --state place,speed --policy car.npz"
    assert run(train).status == 0
    assert fp.read_policy("car.npz").action([-0.5, 0.0]) == 2
