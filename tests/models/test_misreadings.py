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
    assert told("runs backwards", {name: cells[::-1]})
    assert not told("runs backwards", {name: cells})
    assert not told("runs backwards", {name: cells[::-1]}, time=name)


def test_other_falling_or_unordered_columns_are_no_times():
    assert not told(
        "runs backwards", {"stock": DAYS[::-1], "repair_time": np.random.default_rng(0).random(60)}
    )
