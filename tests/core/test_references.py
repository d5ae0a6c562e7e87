"""Published models, with the answers in the SOURCE.txt beside them."""

import json

import pytest

from foreplan.core.mdp import MDP
from foreplan.core.reading import read_mdp
from foreplan.solvers.solve import solve
from foreplan.support.errors import InputError


@pytest.mark.parametrize(
    ("name", "first", "last", "mean"),
    [
        ("riverswim", 1530.963998, 9875.275470, 4628.332794),
        ("machine", -5.338297, -5.175090, -9.667883),
        ("inventory", 219.401983, 272.163019, 247.253152),
        ("population", 3555.991723, -15000.0, -2421.005496),
        ("ruin", 0, 10, 5.798811),
    ],
)
def test_edge_lists(shared, name, first, last, mean):
    mdp = read_mdp(shared / "data" / "edge_lists" / f"{name}.csv")
    solution = solve(mdp, discount=0.9, tol=1e-7)
    found = solution.value(min(mdp.states, key=int)), solution.value(max(mdp.states, key=int))
    assert (*found, solution.values.mean()) == pytest.approx((first, last, mean), abs=1e-6)


def test_a_hundred_models_in_one_file_are_refused(shared):
    with pytest.raises(InputError, match=r"sum to 100, .*idoutcome"):
        read_mdp(shared / "data" / "edge_lists" / "riverswim_outcomes.csv")


@pytest.mark.parametrize(
    "name",
    ["row_sums_short", "below_zero_entry", "not_a_number", "payoff_inf", "header_only", "missing_column"],
)
def test_broken_files_are_refused(shared, name):
    words = json.loads((shared / "cases" / "expected.json").read_text())[name]["refuse"]
    with pytest.raises(InputError, match=f"{name}.csv.*({'|'.join(words)})"):
        read_mdp(shared / "cases" / f"{name}.csv")


def test_rusts_bus_engines():
    def outcomes(mileage, action):
        base, cost = (mileage, 0.002293 * mileage) if action == "keep" else (0, 10.075)
        return [(count / 4292, min(89, base + gain), cost) for gain, count in enumerate([1682, 2555, 55])]

    mdp = MDP.from_function(0, ["keep", "replace"], outcomes, minimise=True)
    solution = solve(mdp, discount=0.9999, tol=1e-6)
    assert (solution.start_value, solution.value(89)) == pytest.approx((1675.126603, 1685.201603), abs=2e-6)
    assert [solution.policy.action(mileage) for mileage in range(90)] == ["keep"] * 74 + ["replace"] * 16
