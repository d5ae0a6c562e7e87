from fractions import Fraction

import exact
import numpy as np
import pytest

import foreplan as fp

REWARDS = [None, ["0", "0", "1", "-1"], ["0", "0", "0", "0.1", "0.3"]]


def table(*rows):
    names = "state", "action", "next_state", "probability", "reward"
    return fp.read_mdp(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)))


def largest(*lists):
    return float(max(abs(number) for numbers in lists for number in numbers)) + 1e-200


@pytest.mark.parametrize("seed", range(240))
def test_gain_policy_and_bias_against_exact_fractions(seed):
    model = exact.random_model(seed, rewards=REWARDS[seed % 3], terminal=0.2 * (seed % 2))
    mdp = exact.to_mdp(model)
    solution = fp.solve(mdp, average=True)
    every = [exact.gain_and_bias(model, policy) for policy in exact.policies(model)]
    best = [max(gain[state] for gain, _ in every) for state in model]
    gain, bias = exact.gain_and_bias(model, exact.rules_of(solution.policy))
    assert exact.distance(solution.gain, best) <= solution.error_bound <= 1e-7 * largest(mdp.rewards)
    assert exact.distance(gain, best) <= solution.error_bound
    near = 1e-7 * largest(bias, mdp.rewards)
    assert exact.distance(solution.bias, bias) <= near
    acting = ~mdp.terminal
    assert solution.q.max(axis=1)[acting] == pytest.approx(solution.bias[acting], abs=near)
    best_bias = [max(bias[state] for gain, bias in every if gain == best) for state in model]
    assert exact.distance(bias, best_bias) <= near


@pytest.mark.parametrize("seed", range(60))
def test_a_rough_tolerance_and_a_warm_start_keep_the_promise(seed):
    model = exact.random_model(seed, terminal=0.1)
    mdp = exact.to_mdp(model)
    tol, guess = 0.01 * largest(mdp.rewards), np.arange(len(model)) * largest(mdp.rewards)
    solution = fp.solve(mdp, average=True, tol=tol, warm_start=guess if seed % 2 else None)
    gains = [exact.gain_and_bias(model, policy)[0] for policy in exact.policies(model)]
    best = list(map(max, zip(*gains, strict=True)))
    earned = exact.gain_and_bias(model, exact.rules_of(solution.policy))[0]
    assert (
        max(exact.distance(solution.gain, best), exact.distance(earned, best)) <= solution.error_bound <= tol
    )


@pytest.mark.parametrize("seed", range(60))
def test_evaluating_a_random_policy(seed):
    model = exact.random_model(seed, rewards=REWARDS[seed % 3])
    mdp = exact.to_mdp(model)
    uniform = {state: {action: Fraction(1, len(own)) for action in own} for state, own in model.items()}
    gain, bias = exact.gain_and_bias(model, uniform)
    solution = fp.evaluate(mdp, "uniform", average=True)
    assert exact.distance(solution.gain, gain) <= solution.error_bound
    assert exact.distance(solution.bias, bias) <= 1e-7 * largest(bias, mdp.rewards)


def test_a_periodic_ring():
    size = 1000
    mdp = table(*((state, "go", (state + 1) % size, 1, size * (state == 0)) for state in range(size)))
    solution = fp.solve(mdp, average=True)
    assert solution.gain == pytest.approx(np.ones(size), abs=solution.error_bound)
    assert solution.bias[1:] == pytest.approx(np.arange(1, size) - (size + 1) / 2, abs=1e-6)


def test_a_bribe_does_not_buy_a_worse_chain():
    mdp = table(
        ("door", "bribe", "poor", 1, 1e6),
        ("door", "work", "rich", 1, -5),
        ("poor", "stay", "poor", 1, 1),
        ("rich", "stay", "rich", 1, 1.001),
    )
    solution = fp.solve(mdp, average=True)
    assert solution.gain == pytest.approx([1.001, 1, 1.001], abs=1e-12)
    assert solution.action_values("door") == pytest.approx({"bribe": -np.inf, "work": -6.001})
    assert list(solution.columns()) == ["state", "action", "gain", "bias"]


def test_costs_are_minimised():
    rows = {"state": "aab", "action": "xyx", "next_state": "aba", "probability": [1] * 3, "cost": [3, 4, 0]}
    solution = fp.solve(fp.read_mdp({name: list(column) for name, column in rows.items()}), average=True)
    assert (*solution.gain, *solution.bias) == pytest.approx((2, 2, 1, -1))
    assert solution.action_values("a") == pytest.approx({"x": 2, "y": 1})


@pytest.mark.filterwarnings("ignore::foreplan.Notice")
@pytest.mark.parametrize(
    ("name", "total"),
    [("FrozenLake-v1", 14 / 17), ("FrozenLake8x8-v1", 1), ("Taxi-v4", 7.93), ("CliffWalking-v1", -13)],
)
def test_an_episodic_model_has_its_best_total_as_bias(name, total):
    mdp = fp.MDP.from_gymnasium(name)
    solution = fp.solve(mdp, average=True)
    assert not solution.gain.any()
    assert mdp.start @ solution.bias == pytest.approx(total, abs=1e-8)


def test_a_tolerance_out_of_reach_names_one_within_it():
    mdp = fp.worlds.gridworld()
    with pytest.raises(fp.ToleranceError) as refusal:
        fp.solve(mdp, average=True, tol=1e-18)
    solution = fp.solve(mdp, average=True, tol=refusal.value.reachable)
    assert solution.gain == pytest.approx(np.full(25, 2), abs=solution.error_bound)  # 10 every five steps


@pytest.mark.parametrize(("chance", "reward"), [(1e-15, 7), (0.5, 1e15)])
def test_a_slow_or_lavish_way_in_does_not_blur_the_gain(chance, reward):
    mdp = table(
        ("out", "try", "out", 1 - chance, reward),
        ("out", "try", "in", chance, reward),
        ("in", "stay", "in", 1, 2),
    )
    assert fp.solve(mdp, average=True, tol=1e-9).gain == pytest.approx([2, 2], abs=1e-9)


def test_a_rare_catastrophe_is_not_worth_any_bias():
    mdp = table(
        ("top", "safe", "top", 1, 1),
        ("top", "risk", "top", 1 - 1e-13, 2),
        ("top", "risk", "pit", 1e-13, 2),
        ("pit", "stay", "pit", 1, 0.5),
    )
    solution = fp.solve(mdp, average=True)
    assert (solution.policy.action("top"), solution.value("top")) == ("safe", pytest.approx(1))


def ladder(moves, prize=0):
    """A slip sends the climber back to the foot, so the top takes about 2**200 steps to reach."""

    def outcomes(rung, action):
        if action == "rest" or rung in (-2, -1, 200):
            return [(1, rung, {-2: 0, -1: prize, 200: 2}.get(rung, 1))]
        if action == "gamble":
            return [(0.1, -1, 0), (0.9, -2, 0)]
        return [(0.5, rung + 1, 0), (0.5, 0, 0)]

    return fp.MDP.from_function(0, ["rest", *moves], outcomes)


def test_the_best_gain_is_found_however_long_the_way_to_it():
    solution = fp.solve(ladder(["climb"]), average=True)
    assert np.abs(solution.gain - 2).max() <= solution.error_bound < 1e-12
    assert {solution.policy.action(rung) for rung in range(200)} == {"climb"}


def test_a_way_out_into_a_pit_does_not_hide_the_best_gain():
    solution = fp.solve(ladder(["gamble", "climb"]), average=True)
    truth = [0 if rung < 0 else 2 for rung in solution.mdp.states]
    assert np.abs(solution.gain - truth).max() <= solution.error_bound < 1e-12


def test_a_bound_that_hides_the_leading_digits_is_refused():
    with pytest.raises(fp.ToleranceError):
        fp.solve(ladder(["gamble", "climb"], prize=3), average=True)
