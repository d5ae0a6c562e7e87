"""Models on which solvers are known to go wrong."""

import json
import warnings

import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy import sparse

import foreplan as fp

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


@pytest.mark.parametrize("method", ["auto", "policy_iteration", "value_iteration"])
def test_every_shared_case(shared, method):
    for name, case in json.loads((shared / "cases/expected.json").read_text()).items():
        tol = case.get("tol", 1e-6)
        try:
            mdp = fp.read_mdp(shared / f"cases/{name}.csv")
            solution = fp.solve(mdp, discount=case["discount"], tol=tol, method=method)
        except fp.InputError as error:
            assert name == "haddad_monmege_60" or any(word in str(error) for word in case["refuse"]), name
            continue
        earned = fp.evaluate(mdp, solution.policy, discount=case["discount"], tol=tol)
        assert solution.error_bound <= tol
        for state, value in case["values"].items():
            assert solution.value(state) == pytest.approx(value, abs=solution.error_bound, rel=2e-16), name
            assert earned.value(state) == pytest.approx(value, abs=2 * tol), name
        assert all(solution.policy.action(state) in best for state, best in case["best_actions"].items()), (
            name
        )


@pytest.mark.parametrize(
    ("name", "options", "value"),
    [
        ("FrozenLake-v1", {}, 0.823529412),
        ("FrozenLake8x8-v1", {}, 1),
        ("CliffWalking-v1", {}, -13),
        ("CliffWalkingSlippery-v1", {}, -64.70917591),
        ("Taxi-v4", {}, 7.93),
        ("Taxi-v4", {"is_rainy": True}, 3.954574517),
    ],
)
def test_gymnasium_without_a_discount(name, options, value):
    mdp = fp.MDP.from_gymnasium(name, **options)
    solution = fp.solve(mdp, discount=1)
    assert solution.start_value == pytest.approx(value, abs=1e-8)
    assert fp.evaluate(mdp, solution.policy, discount=1).start_value == pytest.approx(value, abs=1e-8)


def test_icu_sepsis(icu_sepsis):
    mdp = fp.MDP.from_arrays(
        icu_sepsis["tx_mat"],
        icu_sepsis["r_mat"],
        layout="sat",
        terminal=[713, 714, 715],
        start=icu_sepsis["d_0"],
    )
    assert fp.solve(mdp, discount=1).start_value == pytest.approx(0.8751417, abs=1e-8)
    assert fp.evaluate(mdp, "uniform", discount=1).start_value == pytest.approx(0.780070905, abs=1e-8)


@pytest.mark.parametrize(("size", "frozen", "seed"), [(16, 0.95, 2), (20, 0.9, 2), (30, 0.9, 1)])
def test_lakes_where_a_policy_can_dawdle_almost_for_ever(size, frozen, seed):
    mdp = fp.MDP.from_gymnasium("FrozenLake-v1", desc=generate_random_map(size, frozen, seed))
    solution = fp.solve(mdp, discount=1, tol=1e-6)
    patient = fp.solve(mdp, discount=1 - 1e-11)
    assert solution.values == pytest.approx(patient.values, abs=1e-6 + patient.error_bound)
    assert fp.evaluate(mdp, solution.policy, discount=1).values == pytest.approx(solution.values, abs=1e-6)


def random_pairs(seed, size, actions, outcomes):
    rng = np.random.default_rng(seed)
    weights = rng.random((size * actions, outcomes)) + 0.1
    entries = (weights / weights.sum(axis=1, keepdims=True)).ravel(), rng.integers(size, size=weights.size)
    rows = sparse.csr_array((*entries, np.arange(len(weights) + 1) * outcomes), shape=(len(weights), size))
    return *np.divmod(np.arange(len(weights)), actions), rows


@pytest.mark.parametrize("discount", [0.5, 0.99, 0.9999])
@pytest.mark.parametrize("kind", ["smooth", "ties", "penalties"])
def test_scale_and_shift_leave_the_policy(kind, discount):
    rng = np.random.default_rng(0)
    rewards = rng.integers(3, size=900).astype(float) if kind == "ties" else rng.random(900)
    if kind == "penalties":
        rewards[::9] = -1e12
    pairs = random_pairs(1, 300, 3, 1 if kind == "ties" else 4)
    plain, *others = (
        fp.solve(fp.MDP.from_pairs(*pairs, changed), discount=discount).policy.to_dict()
        for changed in (rewards, rewards * 1e-12, rewards + 1e9)
    )
    assert others == [plain, plain]


@pytest.mark.parametrize("criterion", [{"discount": 0.9}, {"discount": 1}, {"horizon": 5}])
def test_a_huge_penalty_elsewhere_does_not_blur_a_choice(criterion):
    rows = sparse.csr_array(np.array([[0, 0, 1.0]] * 3))
    mdp = fp.MDP.from_pairs([0, 0, 1], [0, 1, 0], rows, [1, 2, -1e15])
    assert fp.solve(mdp, **criterion).policy.action(0) == 1


def test_a_refused_tolerance_names_one_that_works():
    mdp = fp.MDP.from_pairs(*random_pairs(0, 50, 2, 3), np.linspace(0, 1, 100))
    with pytest.raises(fp.ToleranceError) as refusal:
        fp.solve(mdp, discount=0.999, tol=1e-17)
    assert f"{refusal.value.reachable:g}" in str(refusal.value)
    assert fp.solve(mdp, discount=0.999, tol=refusal.value.reachable).error_bound <= refusal.value.reachable


def test_overflow_is_refused():
    mdp = fp.MDP.from_pairs(*random_pairs(0, 5, 2, 2), np.linspace(1e307, 1e308, 10))
    with warnings.catch_warnings(), pytest.raises(fp.ToleranceError, match="too large"):
        warnings.simplefilter("error", RuntimeWarning)
        fp.solve(mdp, discount=0.99)
