"""Pi_b-SPIBB (Laroche, Trichelair and Tachet des Combes, 2019), with the habit estimated from the log.

A pair seen fewer than N_wedge times keeps the habit's probability. In each state the rest of the
probability goes to the best of the other actions, by policy iteration in the counted model.
"""

import numpy as np
from scipy import sparse


class Spibb:
    def __init__(self, log, shape, discount):
        """`log` has the columns state, action, reward, next_state and done, with numbered labels."""
        n_states, n_actions = shape
        pairs = log["state"] * n_actions + log["action"]
        counts = np.bincount(pairs, minlength=n_states * n_actions)
        share = 1 / counts[pairs]
        self.counts = counts.reshape(shape)
        self.rewards = np.bincount(pairs, share * log["reward"], len(counts))
        # At discount 1 the counted model can have closed loops, whose equations are singular.
        onward = min(discount, 1 - 1e-6) * share * ~log["done"]
        self.moves = sparse.csr_array((onward, (pairs, log["next_state"])), shape=(len(counts), n_states))
        self.habit = self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)

    def q_values(self, policy):
        n_states, n_actions = policy.shape
        pairs = np.arange(policy.size)
        mixing = sparse.csr_array((policy.ravel(), (pairs // n_actions, pairs)))
        values = np.linalg.solve(np.eye(n_states) - (mixing @ self.moves).toarray(), mixing @ self.rewards)
        return (self.rewards + self.moves @ values).reshape(policy.shape)

    def policy(self, n_wedge):
        """States x actions; a state that the log never acts in has a row of zeros."""
        trusted = self.counts >= n_wedge
        kept = np.where(trusted, 0, self.habit)
        free = (self.habit - kept).sum(axis=1, keepdims=True)
        policy = self.habit
        while True:
            q = self.q_values(policy)
            greedy = kept + free * np.eye(q.shape[1])[np.where(trusted, q, -np.inf).argmax(axis=1)]
            better = ((greedy - policy) * q).sum(axis=1) > 1e-9 * np.abs(q).max()
            if not better.any():
                return policy
            policy = np.where(better[:, None], greedy, policy)
