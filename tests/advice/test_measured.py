import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import foreplan as fp
from foreplan.advice.anchored import choose_policy

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


def coin_log(rows=1200, seed=0):
    """Each state is drawn afresh. "bet" pays x - 0.5 and "pass" nothing, so the best earns 1/8."""
    rng = np.random.default_rng(seed)
    x, bets = rng.random(rows + 1), rng.random(rows) < 0.5
    return {
        "episode": np.arange(rows) // 10,
        "x": x[:-1],
        "action": np.where(bets, "bet", "pass").tolist(),
        "reward": bets * (x[:-1] - 0.5),
        "next_x": x[1:],
    }


@pytest.mark.parametrize(
    "options", [{}, {"model": "gaussian"}, {"model": "linear"}, {"features": fp.Fourier(2)}], ids=str
)
def test_advice_is_the_best_policy_and_its_intervals_hold_the_truth(options):
    advice = fp.plan(fp.learn(coin_log(600), state="x", **options), discount=0.5, confidence=0.99)
    assert [advice.policy.action([x]) for x in (0.1, 0.4, 0.6, 0.9)] == ["pass", "pass", "bet", "bet"]
    assert 0.05 < advice.value.low < 0.25 < advice.value.high < 0.45
    assert advice.logged_value.low < 0 < advice.logged_value.high
    assert 0 < advice.gain.low < 0.25 < advice.gain.high


def test_costs_stay_costs_and_a_function_is_evaluated():
    log = coin_log()
    log["cost"] = 1 - log.pop("reward")
    model = fp.learn(log, state="x")
    found = fp.evaluate(model, lambda state: "bet" if state[0] < 0.5 else "pass", discount=0.5)
    assert 2.1 < found.value.low < 2.25 < found.value.high < 2.4
    assert found.gain.low < -0.25 < found.gain.high < 0
    with pytest.raises(fp.InputError, match="never shows"):
        fp.evaluate(model, lambda state: "fold", discount=0.5)


def test_it_stays_near_the_log_and_refuses_to_value_what_does_not():
    log = coin_log()
    bets = (np.array(log["action"]) == "bet") & (log["x"] < 0.5)
    model = fp.learn(
        log | {"action": np.where(bets, "bet", "pass").tolist(), "reward": 5.0 * bets}, state="x"
    )
    policy = fp.plan(model, discount=0.5).policy
    assert {policy.action([x]) for x in np.linspace(0.55, 3, 30)} == {"pass"}
    assert policy.apply({"x": [0.2, 0.8, 3.0, None]}).actions == ["bet", "pass", None, None]
    found = fp.evaluate(model, lambda state: "bet", discount=0.5)
    assert found.value is None
    assert "unlike any in the log" in found.verdict


def test_labels_constant_and_collinear_columns_beside_measurements(tmp_path):
    log = coin_log(380)
    north = log["episode"] % 2 == 0
    log |= {
        "site": np.where(north, "north", "south").tolist(),
        "reward": np.where(north, 1, -1) * log["reward"],
    }
    log |= {"twice": 2 * log["x"], "one": np.ones(380)}
    del log["next_x"]
    model = fp.learn(log, state=["x", "site", "twice", "one"])
    advice = fp.plan(model, discount=0.5)
    assert "takes 400 or more" in advice.refusal
    advice.save(tmp_path / "policy.npz")
    policy = fp.read_policy(tmp_path / "policy.npz")
    assert policy.action([0.9, "north", 1.8, 1]) == "bet"
    assert policy.action({"site": "south", "x": 0.9, "twice": 1.8, "one": 1}) == "pass"
    cases = {"x": [0.1, 0.1], "site": ["south", "east"], "twice": [0.2, 0.2], "one": [1, 1]}
    assert policy.apply(cases).actions == ["bet", None]
    assert fp.plan(model, discount=0.5, forbid="bet").policy.action([0.9, "north", 1.8, 1]) == "pass"


def test_the_bus_engine_page_finds_the_reference_threshold(shared, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/bus-engines.md").read_text(encoding="utf-8")
    monkeypatch.chdir(shared / "data/rust_bus")
    names = {}
    for block in re.findall(r"```py\n(.*?)```", page, re.DOTALL):
        exec(block, names)
        policy = names["policy"]
        assert {policy.action([miles]) for miles in range(0, 73 * 5000, 1000)} == {"0"}
        assert {policy.action([miles]) for miles in range(74 * 5000, 90 * 5000, 1000)} == {"1"}
    assert f"{names['threshold']:,} miles" in page


def test_lucky_rows_at_the_edge_of_the_log_do_not_make_a_paying_loop():
    """Running a worn-out machine earns about 32 in this world, and replacing it in time about 58."""
    bench = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/continuous_logs.py"))
    world, rng = bench["Maintenance"](), np.random.default_rng(201)
    log, names = bench["make_log"](world, bench["habit_of"](world, 0.7, rng), 20_000, rng)
    model = fp.learn(log, state=names)
    policy = choose_policy(model, model.neighbours, 0.95, np.ones(3, bool), cautious=True)
    assert (
        bench["true_value"](world, lambda states: policy.actions.array[policy.choices(states)], rng, 200) > 55
    )


def test_a_plan_that_cannot_be_checked_gives_way_to_the_habit():
    """The habit balances the pole for good, which is worth 50. The plan for this log earns about 48."""
    bench = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/continuous_logs.py"))
    world, rng = bench["CartPole"](), np.random.default_rng(0)
    log, names = bench["make_log"](world, bench["habit_of"](world, 0.02, rng), 2_000, rng)
    advice = fp.plan(fp.learn(log, state=names), discount=0.98)
    assert advice.verdict.startswith("Keep to the habit: the best plan found could not be checked")
    assert bench["true_value"](world, lambda s: advice.policy.actions.array[advice.choices(s)], rng, 30) > 49


@pytest.mark.parametrize("rows", [300, 600])
def test_a_plan_that_replays_worse_gives_way_to_the_habit(rows):
    """A bet pays only in the middle, which the habit mostly knows and a straight line cannot show."""
    log, rng = coin_log(rows), np.random.default_rng(1)
    middle = abs(log["x"] - 0.5) < 0.2
    bets = middle ^ (rng.random(rows) < 0.2)
    log |= {"action": np.where(bets, "bet", "pass").tolist(), "reward": bets * np.where(middle, 1.0, -2.0)}
    model = fp.learn(log, state="x", model="linear")
    advice = fp.plan(model, discount=0.5, confidence=0.99)
    assert "did no better" in advice.kept_habit
    assert [advice.policy.action([x]) for x in (0.1, 0.5, 0.9)] == ["pass", "bet", "pass"]
    assert advice.value is None if rows < 400 else advice.value.low < 0.8 < advice.value.high
    assert not fp.plan(model, discount=0.5, method="counted").kept_habit
