"""The linear Gaussian model."""

from typing import Any

import numpy as np

from foreplan.core.bases import Basis
from foreplan.core.transitions import Transitions
from foreplan.models.drawing import Chance, GaussianEngine, NoEncoder
from foreplan.models.fitted import next_known, rows_by_action
from foreplan.models.least_squares import MOST_ENTRIES, Design, LeastSquares, dense
from foreplan.models.sampled import SampledModel, outcomes, scaled_errors
from foreplan.support.arrays import Floats, Ints
from foreplan.support.errors import InputError


class LinearMeans:
    def __init__(self, steps: Transitions, basis: Basis | None) -> None:
        self.design = Design(steps.states, basis, with_state=True)
        size = len(steps.names)
        shape = len(steps.actions), 1 + size + (basis.size if basis else 0), size + 1
        if np.prod(shape) > MOST_ENTRIES:
            raise InputError(f"{basis!r} needs over {MOST_ENTRIES:,} weights here; choose coarser features")
        self.weights, self.bonuses = np.zeros(shape), np.zeros(len(steps.actions))
        self.errors: dict[int, Floats] = {}
        self._solvers: dict[int, LeastSquares] = {}
        for choice, rows in rows_by_action(steps).items():
            self._fit(choice, steps.take(rows))

    def _fit(self, choice: int, steps: Transitions) -> None:
        inputs, targets, known = self.design.matrix(steps.states), outcomes(steps), next_known(steps)
        solver = paying = LeastSquares(inputs, targets - targets.mean(axis=0))
        if known.any() and not known.all():
            solver = LeastSquares(inputs[known], targets[known, :-1])
        # The part of endings that the features do not explain shows what an ending itself pays.
        both = np.column_stack([steps.rewards - steps.rewards[0], steps.terminated])
        rewards, endings = (both - inputs @ paying.weights(both, 0.0)).T
        if endings @ endings > 1e-6 and not steps.terminated.all():
            self.bonuses[choice] = rewards @ endings / (endings @ endings)
        targets[:, -1] -= self.bonuses[choice] * steps.terminated
        weights, errors = self.weights[choice], np.zeros(targets.shape)
        for fit, rows, columns in (solver, known, slice(-1)), (paying, slice(None), slice(-1, None)):
            if len(part := targets[rows, columns]):
                usual = np.where(np.ptp(part, axis=0) > 0, part.mean(axis=0), part[0])  # never shrunk
                weights[:, columns], errors[rows, columns] = fit.fit(part - usual)
                weights[0, columns] += usual
        self.errors[choice] = scaled_errors(errors, known)
        self._solvers[choice] = solver

    def __call__(self, states: Floats, choice: int) -> Floats:
        return self.design.matrix(states) @ self.weights[choice]  # type: ignore[no-any-return]

    def uncertainty(self, state: Floats, choice: int) -> float:
        if self.design.is_new(state[0]):
            return np.inf
        return float(np.sqrt(self._solvers[choice].leverage(dense(self.design.matrix(state))[0])))

    def compiled(self, seen: Ints, chance: Chance) -> tuple[GaussianEngine | None, int]:
        basis, scale = self.design.basis, self.design.scale
        if basis is not None and basis.encoder is None:
            return None, 0
        weights = self.weights.copy()
        weights[:, 1 : 1 + len(scale)] *= scale[:, None]
        encoder, active = (basis.encoder, basis.most_active) if basis else (NoEncoder(), 0)
        return GaussianEngine(seen, weights, self.design.centre, encoder, chance), active


class GaussianModel(SampledModel):
    """For each action, the next state and the reward are Gaussian, with a mean that is linear in the state.

    With `features`, it is linear in those too. Mean and covariance are those of maximum likelihood, unless
    there are under ten steps for some weight: then the weights are shrunk, and the covariance is that of the
    errors on left-out steps. Endings have a rule of their own, and may add to the reward.
    """

    kind = "gaussian"

    def __init__(self, features: Any = None, *, reach: float = 1.0) -> None:
        super().__init__(features, reach)

    def _means(self, steps: Transitions) -> LinearMeans:
        return LinearMeans(steps, self._basis_for(steps, self.features))

    def coefficients(self, action: Any) -> tuple[Floats, Floats]:
        """A and b, where the mean of the next state is A @ state + b. Refused with features."""
        if self.features is not None:
            raise InputError("with features, the next state is not A @ state + b; use predict")
        choice, drawing = self.actions.index(action), self.drawing()
        self._check_seen(choice, drawing.seen)
        engine: Any = drawing.engine
        offset, slopes = engine.weights[choice, 0, :-1], engine.weights[choice, 1:, :-1].T
        return np.eye(len(offset)) + slopes, offset - slopes @ engine.centre
