import numpy as np

from foreplan.worlds import WORLDS


def test_the_random_walk_has_the_values_in_sutton_and_barto():
    mdp = WORLDS["gridworld"]()
    steps = mdp.transitions.toarray().reshape(25, 4, 25).mean(axis=1)
    values = np.linalg.solve(np.eye(25) - 0.9 * steps, mdp.rewards.reshape(25, 4).mean(axis=1))
    assert values.reshape(mdp.grid).round(1).tolist() == [
        [3.3, 8.8, 4.4, 5.3, 1.5],
        [1.5, 3.0, 2.3, 1.9, 0.5],
        [0.1, 0.7, 0.7, 0.4, -0.4],
        [-1.0, -0.4, -0.4, -0.6, -1.2],
        [-1.9, -1.3, -1.2, -1.4, -2.0],
    ]


def test_moves_follow_the_compass():
    mdp = WORLDS["gridworld"]()
    reached = [mdp.states[mdp.successors[pair]] for pair in mdp.pairs_of((2, 2))]
    moves = dict(zip(mdp.actions_in((2, 2)), reached, strict=True))
    assert moves == {"north": (2, 1), "south": (2, 3), "east": (3, 2), "west": (1, 2)}
