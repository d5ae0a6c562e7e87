import pytest
from stock_rooms import MODEL, Listed, Sampled

import foreplan as fp


def q_of(policy):
    value = fp.evaluate(MODEL, policy, discount=0.8).value
    return {
        order: sum(p * (reward + 0.8 * value(after)) for p, after, reward in Listed().outcomes(1, order))
        for order in range(3)
    }


@pytest.mark.parametrize("policy", ["uniform", {0: 2, 1: 0, 2: 0, 3: 0}], ids=["uniform", "fixed"])
@pytest.mark.parametrize(("source", "simulations", "slack"), [(MODEL, 60_000, 0.2), (Sampled(), 1_500, 1)])
def test_the_values_are_the_policys_q(source, simulations, slack, policy):
    result = fp.MonteCarloSearch(source, discount=0.8, policy=policy).search(1, simulations=simulations)
    assert result.q == pytest.approx(q_of(policy), abs=slack)
    assert result.visits.tolist() == [simulations // 3] * 3


def test_an_illegal_choice_of_the_policy_is_refused():
    with pytest.raises(fp.InputError, match="chose 7, which is not legal"):
        fp.MonteCarloSearch(Sampled(), policy=lambda state, rng: 7).search()


def test_a_result_says_what_counted():
    mdp = fp.MDP.from_function(0, lambda at: [1, 2], lambda at, step: [(1, 0, step)], minimise=True)
    found = fp.MonteCarloSearch(mdp, discount=0.5, horizon=1).search(simulations=2)
    assert (found.action, found.value, found.discount, found.horizon, found.minimise) == (1, 1, 0.5, 1, True)
