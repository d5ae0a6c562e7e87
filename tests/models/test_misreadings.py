import numpy as np
import pytest

import foreplan as fp

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.support.errors.Notice")

DAYS = np.arange(60) % 20 + 1


def told(words, columns, **options):
    log = {"episode": np.arange(60) // 20, "state": DAYS % 2, "action": DAYS % 3, "reward": 1.0 * DAYS}
    return any(words in note for note in fp.learn(log | columns, **options).assumptions)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("cost", True), ("RepairCost", True), ("penalty ($)", True), ("cost_saved", False), ("costume", False)],
)
def test_a_cost_given_as_the_reward(name, expected):
    assert told("--cost", {name: DAYS}, reward=name) == expected
    assert not told("--cost", {name: DAYS}, cost=name)


def test_a_cost_given_as_the_reward_of_a_known_model():
    table = {"state": ["a"], "action": ["go"], "next_state": ["a"], "probability": [1], "cost": [2]}
    with pytest.warns(fp.Notice, match="--cost"):
        fp.read_mdp(table, reward="cost")


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("week", DAYS),
        ("seen", [f"2024-03-{day:02}" for day in DAYS]),
        ("seen", [f"{day}/3/2024" for day in DAYS]),
        ("seen", np.datetime64("2024-03-01T00:00:00") + DAYS),
    ],
)
def test_a_log_with_the_newest_rows_first(name, cells):
    assert told("runs backwards", {name: cells[::-1], "next_state": DAYS % 2})
    assert not told("runs backwards", {name: cells})
    assert not told("runs backwards", {name: cells[::-1]}, time=name)


@pytest.mark.parametrize("name", ["Date", "date of service", "step"])
@pytest.mark.parametrize("order", ["newest first", "shuffled", "as text"])
def test_rows_out_of_order_are_refused_where_the_order_gives_the_next_states(name, order):
    days = np.datetime64("2024-01-01") + 9 * DAYS
    texts = np.array([day.strftime("%d/%m/%Y") for day in days.tolist()])
    keys = {"newest first": -DAYS, "shuffled": np.random.default_rng(1).random(60), "as text": texts}
    log = {"episode": np.arange(60) // 20, "state": DAYS % 5, "action": DAYS % 3, "reward": 1.0 * DAYS}
    log[name] = DAYS if name == "step" else texts
    mixed = {role: cells[np.lexsort((keys[order], log["episode"]))] for role, cells in log.items()}
    with pytest.raises(fp.InputError, match=f'not in the order of column "{name}".*--time'):
        fp.learn(mixed)
    clean, ordered = (
        model.mdp.to_frame().values.tolist() for model in (fp.learn(log), fp.learn(mixed, time=name))
    )
    assert sorted(ordered) == sorted(clean)


def test_other_times_leave_the_order_alone():
    dates, rng = np.datetime64("2024-01-01") + DAYS, np.random.default_rng(0)
    assert not told("order of column", {"date": dates, "due date": rng.permutation(dates)})
    assert not told("order of column", {"hour": DAYS * 12 % 24})
    assert not told("order of column", {"step": DAYS % 2, "done": DAYS % 2 == 1})


@pytest.mark.parametrize("options", [{}, {"time": "date"}])
def test_units_that_share_dates_need_an_episode_column(options):
    log = {"date": np.datetime64("2024-01-01") + np.arange(60) // 6, "pump": np.arange(60) % 6}
    log |= {"state": DAYS % 2, "action": DAYS % 3, "reward": 1.0 * DAYS, "noise": np.arange(60) / 7}
    with pytest.raises(fp.InputError, match=r'several values of "pump".*--episode'):
        fp.learn(log, **options)
    assert fp.learn(log, episode="pump", **options).mdp.n_states == 2


def test_other_falling_or_unordered_columns_are_no_times():
    assert not told(
        "runs backwards", {"stock": DAYS[::-1], "repair_time": np.random.default_rng(0).random(60)}
    )
