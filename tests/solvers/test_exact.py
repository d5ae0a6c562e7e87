"""The true error, in exact fractions, is within `error_bound`."""

from fractions import Fraction

import exact
import pytest

import foreplan as fp

METHODS = ["auto", "policy_iteration", "value_iteration"]


def optimum(every):
    return [max(column) for column in zip(*every, strict=True)]


@pytest.mark.parametrize("typed", ["0", "0.3", "0.9", "0.999", "0.999999"])
def test_discounted(typed):
    discount = Fraction(typed)
    for seed in range(90):
        model = exact.random_model(f"{typed} {seed}", terminal=0.3 * (seed % 2))
        best = optimum(exact.discounted_values(model, policy, discount) for policy in exact.policies(model))
        tol = None if seed % 5 < 3 else 0.01 * float(max(map(abs, best)) or 1)
        method = METHODS[seed % (3 if discount < 0.99 else 2)]
        solution = fp.solve(exact.to_mdp(model), discount=float(typed), tol=tol, method=method)
        earned = exact.discounted_values(model, exact.rules_of(solution.policy), discount)
        assert exact.distance(solution.values, best) <= solution.error_bound, seed
        assert exact.distance(earned, best) <= solution.error_bound, seed
        largest = max(abs(outcomes[0][2]) for actions in model.values() for outcomes in actions.values())
        assert solution.error_bound <= (tol or 1e-6 * largest / (1 - discount) + 1e-280), seed


@pytest.mark.parametrize("rewards", [(0, 0, -1, "-0.3"), (0, 0, 0, "0.7", -2, -3), (1, -1, 0), None])
def test_undiscounted(rewards):
    answered = 0
    for seed in range(150):
        model = exact.random_model(seed, rewards=rewards, terminal=0.4)
        every = [exact.total_values(model, policy) for policy in exact.policies(model)]
        faults = [fault for fault in ("unbounded", "never settles") if fault in every]
        if faults:
            with pytest.raises(fp.InputError, match="|".join(faults)):
                fp.solve(exact.to_mdp(model), discount=1)
            continue
        solution = fp.solve(exact.to_mdp(model), discount=1, method=METHODS[seed % 2])
        earned = exact.total_values(model, exact.rules_of(solution.policy))
        assert exact.distance(solution.values, optimum(every)) <= solution.error_bound, seed
        assert exact.distance(earned, optimum(every)) <= solution.error_bound, seed
        answered += 1
    assert answered >= 20


@pytest.mark.parametrize("typed", ["0.7", "0.9999", "1"])
def test_stochastic_policies(typed):
    shares = {1: ["1"], 2: ["0.3", "0.7"], 3: ["0.1", "0.2", "0.7"]}
    for seed in range(100):
        model = exact.random_model(seed, rewards=(7, -3, -3, 0, "0.1"), terminal=0.4)
        policy = {s: dict(enumerate(map(Fraction, shares[len(model[s])]))) for s in model if model[s]}
        given = {
            state: {action: float(share) for action, share in rule.items()} for state, rule in policy.items()
        }
        if typed == "1":
            truth = exact.total_values(model, policy)
        else:
            truth = exact.discounted_values(model, policy, Fraction(typed))
        if isinstance(truth, str):
            with pytest.raises(fp.InputError, match=truth):
                fp.evaluate(exact.to_mdp(model), given, discount=1)
        else:
            solution = fp.evaluate(exact.to_mdp(model), given, discount=float(typed))
            assert exact.distance(solution.values, truth) <= solution.error_bound, seed
