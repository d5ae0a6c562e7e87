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
