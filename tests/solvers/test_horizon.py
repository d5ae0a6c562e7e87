import random
from fractions import Fraction
from pathlib import Path

import exact
import numpy as np
import pytest

import foreplan as fp
from foreplan.solvers import horizon, solution

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def machine():
    return fp.read_mdp(EXAMPLES / "maintenance_model.csv", start="new")


def induction(model, steps, discount, final, rules):
    """The values at each step, taking the best of `rules(state, step)`."""

    def worth(state, rule, after):
        chances, reward = exact.step(model, state, rule)
        return reward + discount * sum(chance * value for chance, value in zip(chances, after, strict=True))

    values = [final]
    for step in reversed(range(steps)):
        now = [max(worth(s, rule, values[0]) for rule in rules(s, step)) if model[s] else 0 for s in model]
        values.insert(0, now)
    return values


@pytest.mark.parametrize("seed", range(120))
def test_against_exact_fractions(seed, monkeypatch):
    monkeypatch.setattr(horizon, "_BLOCK_WORK", [1, 300, 10**6][seed % 3])
    monkeypatch.setattr(solution, "_MOST_KEPT", [0, 10**6][seed % 2])
    rng, model = random.Random(seed), exact.random_model(seed)
    steps, discount = rng.choice([1, 2, 7, 30]), Fraction(rng.choice(["1", "1", "0.9", "0"]))
    final = [Fraction(rng.randint(-99, 99), 10) * bool(model[state]) * (seed % 5 == 0) for state in model]
    problem = {"horizon": steps, "discount": float(discount), "final_values": list(map(float, final))}
    mdp = exact.to_mdp(model)
    found = fp.solve(mdp, **problem)

    def values(rules):
        return induction(model, steps, discount, final, rules)

    best = values(lambda state, _: [{action: 1} for action in model[state]])
    earned = values(lambda state, step: [{found.policy.action(state, step=step): 1}])
    assert exact.distance(found.values, best[0]) <= found.error_bound
    assert exact.distance(earned[0], best[0]) <= found.error_bound
    for step in {1, steps // 2, steps}:
        assert found.values_at(step) == pytest.approx(
            np.array(best[step], float), abs=1e-11 * np.abs(mdp.rewards).max() + 1e-13
        )
    assert found.q.max(axis=1)[~mdp.terminal] == pytest.approx(found.values[~mdp.terminal], rel=1e-12, abs=0)

    again = fp.evaluate(mdp, found.policy, **problem)
    assert exact.distance(again.values, earned[0]) <= again.error_bound
    uniform = fp.evaluate(mdp, "uniform", **problem)
    mixed = values(lambda state, _: [dict.fromkeys(model[state], Fraction(1, len(model[state])))])
    assert exact.distance(uniform.values, mixed[0]) <= uniform.error_bound


@pytest.mark.parametrize(
    ("name", "steps", "value"), [("FrozenLake-v1", 100, 0.744190), ("FrozenLake8x8-v1", 200, 0.913220)]
)
def test_gymnasium_within_its_time_limit(name, steps, value):
    found = fp.solve(fp.MDP.from_gymnasium(name), horizon=steps)
    assert found.start_value == pytest.approx(value, abs=5e-7)
    assert found.error_bound < 1e-10


@pytest.mark.parametrize("name", ["plan.csv", "plan.parquet"])
@pytest.mark.parametrize("part", [lambda found: found, lambda found: found.policy])
def test_a_saved_plan_reads_back(machine, tmp_path, name, part):
    found = fp.solve(machine, horizon=20)
    assert [found.policy.action("worn", step=step) for step in (0, 19)] == ["service", "run"]
    part(found).save(tmp_path / name)
    again = fp.evaluate(machine, tmp_path / name, horizon=20)
    assert again.values == pytest.approx(found.values, abs=found.error_bound)
    assert again.policy.to_dict() == found.policy.to_dict()
    with pytest.raises(fp.InputError, match="covers 20 steps"):
        fp.evaluate(machine, tmp_path / name, horizon=21)
    for policy in (tmp_path / name, found.policy):
        with pytest.raises(fp.InputError, match="depends on the step"):
            fp.evaluate(machine, policy, discount=0.9)


def test_the_table_holds_the_values_of_each_step(machine):
    found = fp.solve(machine, horizon=3)
    frame = found.to_frame().set_index(["step", "state"])
    assert list(frame) == ["action", "value"]
    assert frame.value[1, "new"] == found.value("new", step=1) == pytest.approx(100 + 70 + 27)


def test_a_plan_may_mix_actions_at_some_steps():
    mdp = fp.MDP.from_arrays(np.ones((1, 2, 1)), np.array([[1.0, 10.0]]), layout="sat")
    plan = {"step": [1, 0, 1, 2], "state": [0] * 4, "action": [0, 0, 1, 1], "probability": [0.25, 1, 0.75, 1]}
    found = fp.evaluate(mdp, plan, horizon=3)
    assert found.value(0) == pytest.approx(1 + 7.75 + 10)
    assert found.policy.probabilities(0, step=1) == {0: 0.25, 1: 0.75}
    assert fp.evaluate(mdp, plan, horizon=2).value(0) == pytest.approx(8.75)
    assert found.sample(4000, start=0).returns.mean() == pytest.approx(18.75, abs=0.25)
    with pytest.raises(fp.InputError, match="step 3 comes where step 2 should"):
        fp.evaluate(mdp, plan | {"step": [1, 0, 1, 3]}, horizon=3)
    with pytest.raises(fp.InputError, match=r"step 2: .*action \"7\""):
        fp.evaluate(mdp, plan | {"action": [0, 0, 1, 7]}, horizon=3)


def test_a_long_horizon_keeps_only_the_steps_that_differ(machine):
    policy = fp.solve(machine, horizon=200_000).policy
    assert policy.schedule.rules.nbytes < 200
    assert policy.action("failing", step=100_000) == "replace"


def test_final_values_in_each_form(machine, tmp_path):
    whole, tail = fp.solve(machine, horizon=9), fp.solve(machine, horizon=5)
    tail.save(tmp_path / "tail.csv")
    by_label = dict(zip(machine.states, tail.values, strict=True))
    for final in (tail, tail.values, by_label, tmp_path / "tail.csv", tail.to_frame()):
        assert fp.solve(machine, horizon=4, final_values=final).values == pytest.approx(whole.values)


def test_final_values_of_a_cost_model_are_costs():
    mdp = fp.MDP.from_arrays(np.array([[[1.0, 0], [0, 1]]] * 2), np.ones((2, 2)), layout="sat", minimise=True)
    found = fp.solve(mdp, horizon=1, final_values={0: 5, 1: 2})
    assert (found.value(0), found.policy.action(0), found.value(0, step=1)) == (3, 1, 5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "--discount G, --horizon N or --average"),
        ({"average": True, "discount": 0.9}, "takes no discount"),
        ({"average": True, "horizon": 3}, "takes no horizon"),
        ({"average": "no"}, "True or False"),
        ({"average": True, "method": "policy_iteration"}, "one method"),
        ({"discount": 0.9, "final_values": {}}, "need a horizon"),
        ({"horizon": 0}, "whole number"),
        ({"horizon": 2.5}, "whole number"),
        ({"horizon": 10**12}, "over the limit"),
        ({"horizon": 5, "tol": 1e-20}, "cannot be proven"),
        ({"horizon": 5, "warm_start": [0] * 5}, "no warm start"),
        ({"horizon": 5, "final_values": {"nwe": 1}}, 'unknown state "nwe"'),
        ({"horizon": 5, "final_values": {"scrapped": 1}}, '"scrapped" is terminal'),
        ({"horizon": 5, "final_values": {"new": np.nan}}, "finite"),
        ({"horizon": 5, "final_values": {"new": "x"}}, "needs a number"),
        ({"horizon": 5, "final_values": [1, 2]}, "5 numbers"),
        ({"horizon": 5, "final_values": {"state": ["new"] * 2, "value": [1, 2]}}, "several values"),
        ({"horizon": 5, "final_values": {"state": ["new"], "cost": [1]}}, "model of rewards"),
        ({"discount": 0.9, "warm_start": {"other": 1}}, "unknown state"),
    ],
)
def test_refusals(machine, options, words):
    with pytest.raises(fp.InputError, match=words):
        fp.solve(machine, **options)


def test_overflow_is_refused():
    mdp = fp.MDP.from_arrays(np.ones((1, 1, 1)), np.array([[1e307]]), layout="sat")
    with pytest.raises(fp.ToleranceError, match="too large"):
        fp.solve(mdp, horizon=100)


@pytest.mark.parametrize("step", [-1, 3, 0.5])
def test_a_step_outside_the_horizon_is_refused(machine, step):
    with pytest.raises(fp.InputError, match="from 0 to 2"):
        fp.solve(machine, horizon=3).policy.action("new", step=step)
