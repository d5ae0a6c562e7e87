"""Small random models, and their exact action values."""

import numpy as np

import foreplan as fp


def random_mdp(seed, outcomes=3, scale=1.0, shift=0.0):
    rng = np.random.default_rng(seed)
    moves = np.zeros((3, 6, 6))
    for action in range(3):
        for state in range(6):
            moves[action, state, rng.choice(6, outcomes, replace=False)] = rng.dirichlet(np.ones(outcomes))
    return fp.MDP.from_arrays(moves, rng.random((6, 3)) * scale + shift, layout="ast")


def exact_q(mdp, state, *, discount, horizon=None):
    values = fp.solve(mdp, discount=discount, horizon=horizon and horizon - 1).values
    q = mdp.rewards + discount * (mdp.transitions @ values)
    return dict(zip(mdp.actions_in(state), q[mdp.pairs_of(state)], strict=True))
