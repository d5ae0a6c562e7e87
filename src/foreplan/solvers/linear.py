"""Evaluate one policy: BiCGSTAB, preconditioned by an incomplete factorisation that follows its flow."""

import math

import numpy as np

from foreplan.solvers.backup import back_up
from foreplan.solvers.bicgstab import add_correction, iterate, start
from foreplan.solvers.factors import Factors, factorise, find_main_successors, order_by_flow
from foreplan.solvers.policy_chain import Chain
from foreplan.solvers.system import NO_PAIR, System
from foreplan.support.arrays import Floats, Indices
from foreplan.support.watch import Watch

RELAXATION = 0.85  # the share of the dropped fill-in that goes to the diagonal; 1 diverges on queues
_LARGEST_DIRECT = 3_000  # states; beyond this a tangled model's complete factors could fill the memory


class Evaluator:
    """Moves values towards those of one policy after another, reusing its memory."""

    def __init__(self, system: System, order: Indices, watch: Watch, relaxation: float = RELAXATION) -> None:
        """Rows that sum to over 1, as in a chain turned round, need `relaxation` 0 for positive pivots."""
        self._relaxation = relaxation
        self._system, self._base, self._watch, size = system, order, watch, system.size
        self._last, self._main = np.full(size, NO_PAIR), np.arange(size, dtype=np.uint32)
        self._order, self._position = np.empty(size, np.uint32), np.empty(size, np.uint32)
        self._entries = 0
        bounds = np.empty(size + 1, np.uint32), np.empty(size + 1, np.uint32)
        self._factors = Factors(*bounds, np.empty(0, np.uint32), np.empty(0), np.empty(size))
        self._residual, self._vectors = np.empty(size), np.empty(size)
        self._budget = 100 + int(math.sqrt(size))
        self.may_factorise = size <= _LARGEST_DIRECT  # completely, should BiCGSTAB fail
        self._factorises = False

    def improve(self, values: Floats, chosen: Indices, ideal: float, *, rough: float = 0.0) -> bool:
        """Shrink the policy's residual by the factor `ideal`, or only by about `rough` if that is costly.

        Works in place. Returns whether it succeeded; if it got nowhere, the values are as they were.
        """
        if self._factorises:
            return _solve_directly(self._system, values, chosen)
        system, core = self._system, self._factorise(values, chosen)
        # No row past the core has an upper entry, or is named by one, so substitution alone solves those.
        if len(self._vectors) < 5 * core:
            self._vectors = np.empty(0)  # let go first
            self._vectors = np.empty(5 * min(2 * core, system.size))
        residual, scalars = self._residual[:core], np.zeros(3)
        vectors = self._vectors[: 5 * core].reshape(5, core)
        start(self._factors, residual, vectors, scalars)
        rough = rough if ideal < rough / 20 and core > system.size / 8 else 0.0
        batch = 3 if core > 2_000 else 10
        steps, shrunk, enough = 0, float(scalars[0] != 0), rough or ideal
        while enough < shrunk < 1e8 and steps < self._budget:
            self._watch.tick()
            shrunk = iterate(self._factors, residual, vectors, scalars, batch, enough)
            steps += batch
            if rough and steps >= 6:
                enough = 10 * rough  # steps now cost more than a new policy
        if not shrunk <= enough:
            self._budget = min(2 * self._budget, 20_000)
            if self.may_factorise:
                self._factorises = steps >= 100  # an early breakdown may not happen again
                return _solve_directly(system, values, chosen)
        if shrunk < 1:
            add_correction(self._factors, vectors[0], scalars[0], self._residual, self._order, values)
        return shrunk <= enough

    def _factorise(self, values: Floats, chosen: Indices) -> int:
        self._entries += find_main_successors(self._system, chosen, self._last, self._main)
        order_by_flow(self._base, self._main, self._order, self._position)
        if self._entries > len(self._factors.weights):
            room = min(self._entries + self._entries // 8, len(self._system.successors))
            self._factors = self._factors._replace(columns=np.empty(room, np.uint32), weights=np.empty(room))
        spare = self._vectors[: self._system.size]
        return factorise(
            self._system,
            chosen,
            self._order,
            self._position,
            values,
            self._factors,
            self._residual,
            spare,
            self._relaxation,
        )


def _solve_directly(system: System, values: Floats, chosen: Indices) -> bool:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    chain = Chain(system).of(chosen)
    matrix = sparse.eye_array(chain.size) - chain.discount * chain.matrix()
    try:
        correction = splu(matrix.tocsc()).solve(back_up(chain, values).best - values)
    except RuntimeError:  # singular to double precision
        return False
    solved = bool(np.isfinite(correction).all())
    if solved:
        values += np.where(chosen == NO_PAIR, 0.0, correction)
    return solved
