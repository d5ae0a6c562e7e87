"""A user's own regressor as the mean of a model."""

from copy import deepcopy
from typing import Any, Protocol

import numpy as np
from scipy.spatial import KDTree

from foreplan.core.transitions import Transitions
from foreplan.models.drawing import Chance
from foreplan.models.fitted import next_known, rows_by_action
from foreplan.models.least_squares import standard_units
from foreplan.models.sampled import SampledModel, outcomes, scaled_errors
from foreplan.support.arrays import Floats, Ints
from foreplan.support.errors import InputError

_FOLDS = 3
_NEIGHBOURS = 10


class Regressor(Protocol):
    """As in scikit-learn. It is left as it is: each action and each number to predict gets a copy."""

    def fit(self, states: Floats, targets: Floats, /) -> Any:
        """States are rows, in the user's units. There is one target for each, standardised."""

    def predict(self, states: Floats, /) -> Any:
        """One number for each row."""


class _Column:
    """One number to predict. A constant needs no regressor."""

    def __init__(self, regressor: Regressor, states: Floats, targets: Floats) -> None:
        self._regressor, self._centre = None, targets[0] if len(targets) else 0.0
        if len(targets) and np.ptp(targets) > 0:
            self._regressor, self._centre, self._spread = deepcopy(regressor), targets.mean(), targets.std()
            self._regressor.fit(states.copy(), (targets - self._centre) / self._spread)

    def __call__(self, states: Floats) -> Floats:
        if self._regressor is None:
            return np.full(len(states), self._centre)
        given = np.ravel(self._regressor.predict(states.copy()))
        if len(given) != len(states) or given.dtype.kind not in "biuf" or not (np.abs(given) < 1e100).all():
            raise InputError(
                f"{type(self._regressor).__name__}.predict gave {given[:5].tolist()} for the states "
                f"{states[:5].tolist()}; it must give one finite number for each"
            )
        return self._centre + self._spread * given  # type: ignore[no-any-return]


class RegressedMeans:
    def __init__(self, steps: Transitions, regressor: Regressor) -> None:
        self._regressor, self.bonuses = regressor, np.zeros(len(steps.actions))
        self._scale = standard_units(steps.states)[1]
        self.errors: dict[int, Floats] = {}
        self._columns: dict[int, list[_Column]] = {}
        self._neighbours: dict[int, tuple[KDTree, int, float]] = {}
        for choice, rows in rows_by_action(steps).items():
            self._fit(choice, steps.take(rows))

    def _fit(self, choice: int, steps: Transitions) -> None:
        states, targets, known, ended = steps.states, outcomes(steps), next_known(steps), steps.terminated
        if ended.any() and not ended.all():
            usual = _Column(self._regressor, states[~ended], steps.rewards[~ended])
            self.bonuses[choice] = (steps.rewards[ended] - usual(states[ended])).mean()
            targets[:, -1] -= self.bonuses[choice] * ended

        def fitted(rows: Any) -> list[_Column]:
            chosen = [rows & known] * states.shape[1] + [rows]
            return [_Column(self._regressor, states[its], targets[its, at]) for at, its in enumerate(chosen)]

        self._columns[choice] = fitted(np.ones(len(steps), np.bool_))
        # A flexible regressor has next to no error on its own steps, so the noise is measured on others.
        errors, folds = np.zeros(targets.shape), np.arange(len(steps)) * _FOLDS // len(steps)
        for fold in np.unique(folds) if len(steps) > 1 else ():
            out = folds == fold
            errors[out] = targets[out] - np.column_stack([column(states[out]) for column in fitted(~out)])
        self.errors[choice] = scaled_errors(errors, known)
        tree, count = KDTree(states * self._scale), min(_NEIGHBOURS, len(steps))
        radii = tree.query(tree.data[:: 1 + len(steps) // 500], [count])[0]
        self._neighbours[choice] = tree, count, float(radii.mean()) or 1e-9

    def __call__(self, states: Floats, choice: int) -> Floats:
        return np.column_stack([column(states) for column in self._columns[choice]])

    def uncertainty(self, state: Floats, choice: int) -> float:
        tree, count, usual = self._neighbours[choice]
        return float(np.sqrt((1 + (tree.query(state[0] * self._scale, [count])[0][0] / usual) ** 2) / count))

    def compiled(self, seen: Ints, chance: Chance) -> tuple[None, int]:
        return None, 0


class RegressorModel(SampledModel):
    """As `GaussianModel`, with means from any `Regressor`, and noise from its cross-validated errors.

    Its `uncertainty` is a guide, not a standard error: it grows with the distance to the ten nearest steps
    with that action, and is about 0.45 at a typical one.
    """

    kind = "regressor"

    def __init__(self, regressor: Regressor, *, reach: float = 1.0) -> None:
        if isinstance(regressor, type):
            raise InputError(f"{regressor.__name__} is a class; call it, as in {regressor.__name__}()")
        if not all(callable(getattr(regressor, name, None)) for name in ("fit", "predict")):
            raise InputError(
                f"a regressor needs fit(states, targets) and predict(states); {regressor!r} lacks one"
            )
        super().__init__(None, reach)
        self.regressor = regressor

    def _means(self, steps: Transitions) -> RegressedMeans:
        return RegressedMeans(steps, self.regressor)

    def _form(self) -> str:
        return type(self.regressor).__name__
