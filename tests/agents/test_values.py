import numpy as np
import pytest

import foreplan as fp


@pytest.mark.parametrize("minimise", [False, True])
def test_an_agent_gives_its_discount_and_values_as_a_solution_does(minimise):
    mdp = fp.MDP.from_function(
        0, lambda at: [1, 2] if at < 2 else [], lambda at, step: [(1, at + step, step**2)], minimise=minimise
    )
    agent = fp.DynaQ(mdp, discount=0.5, step_size=1, exploration=1)
    agent.train(steps=200)
    assert agent.discount == 0.5
    assert [agent.value(at) for at in (0, 1, 2)] == ([1.5, 1, 0] if minimise else [4, 4, 0])
    assert [agent.action_values(at) for at in (1, 2)] == [{1: 1, 2: 4}, {}]
    worth = {"action": [1, 1], "cost": [1.5, 1]} if minimise else {"action": [2, 2], "value": [4, 4]}
    assert agent.to_frame().to_dict("list") == {"state": [0, 1], **worth}


def test_an_evaluators_table_has_the_given_policy():
    mdp = fp.MDP.from_function("a", lambda at: ["go"] * (at == "a"), lambda at, action: [(1, "b", 3)])
    agent = fp.MonteCarloEvaluation(mdp, discount=1)
    agent.train(episodes=4)
    row = {"state": "a", "action": "go", "probability": 1, "value": 3, "visits": 4}
    assert agent.to_frame().to_dict("records") == [row]


def test_the_table_over_features_agrees_with_the_agents_answers():
    agent = fp.train("CartPole-v1", discount=0.9, steps=20, features="TileCoding:tilings=2")
    table = agent.to_frame()
    states = table.iloc[:, :4].to_numpy()
    assert len(table) == 20 and table["action"].tolist() == list(map(agent.policy.action, states))
    assert np.allclose(table["value"], list(map(agent.value, states)))


@pytest.mark.parametrize("make", [fp.train, fp.DynaQ, fp.Replay, fp.TDEvaluation])
def test_a_missing_discount_is_explained(make):
    with pytest.raises(fp.InputError, match="give discount=, what a reward"):
        make("DynaMaze")


@pytest.mark.parametrize("name", ["dyna-q-plus", "DynaQPlus", "dyna_q_plus"])
def test_an_agent_goes_by_its_name_or_its_class(name):
    assert type(fp.train("DynaMaze", discount=0.9, agent=name, steps=0)) is fp.DynaQPlus
