"""Least squares on features that may be sparse, constant, collinear or of very different sizes."""

from typing import Any

import numpy as np
from scipy import sparse

from foreplan.core.bases import Basis
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError

MOST_SOLVED = 3_000  # features in use, or steps if those are fewer
MOST_ENTRIES = 100_000_000  # steps times active features
_ROUNDING = 1e-13  # of the largest eigenvalue
_FEW_STEPS = 10  # for each weight; with fewer, the weights are shrunk
_RIDGES = np.logspace(-6, 3, 19)
_ROWS_AT_ONCE = 4_000


class Design:
    """The columns that a model is linear in: a constant and the standardised state, features, or both."""

    def __init__(self, states: Floats, basis: Basis | None, *, with_state: bool) -> None:
        self.basis, self.with_state = basis, with_state
        self.centre, self.scale = standard_units(states)
        active = with_state * (1 + states.shape[1]) + (basis.most_active if basis else 0)
        if active * len(states) > MOST_ENTRIES:
            raise InputError(
                f"{len(states):,} steps with {active:,} active features each are more than "
                f"{MOST_ENTRIES:,} numbers; use fewer steps or features"
            )

    def is_new(self, state: Floats) -> bool:
        """Whether it differs in a measurement that never varied, of whose effect nothing is known."""
        return self.with_state and not np.allclose(
            state[self.scale == 0], self.centre[self.scale == 0], 1e-6, 0
        )

    def matrix(self, states: Floats) -> Any:
        """Sparse, unless most entries are in use."""
        blocks = [] if self.basis is None else [self.basis.matrix(states)]
        if self.with_state:
            blocks.insert(0, np.column_stack([np.ones(len(states)), (states - self.centre) * self.scale]))
        if self.basis is None or self.basis.most_active == self.basis.size:
            return np.hstack([dense(block) for block in blocks])
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")


def standard_units(table: Floats) -> tuple[Floats, Floats]:
    """Each column's mean, and one over its deviation, which is 0 for a constant."""
    varies = np.ptp(table, axis=0) > 1e-14 * np.abs(table).max(axis=0)
    spread = table.std(axis=0)
    return table.mean(axis=0), np.divide(1, spread, out=np.zeros(len(spread)), where=varies & (spread > 0))


def dense(matrix: Any) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix  # type: ignore[no-any-return]


class LeastSquares:
    """The shortest weights that fit best. With under ten steps for some, they are shrunk (ridge regression).

    How much is chosen by leaving each step of `targets` out in turn. Features that are never active together,
    as one-hot ones, are never shrunk, and may be any number.
    """

    def __init__(self, inputs: Any, targets: Floats) -> None:
        self.size = inputs.shape[1]
        active = np.ravel((inputs != 0).sum(axis=0))
        self.used = np.flatnonzero(active)
        inputs = inputs[:, self.used]
        squares = np.ravel((inputs * inputs).sum(axis=0))
        self.inputs, self.ridge, self._shrinks = inputs, 0.0, False
        self.is_table = bool((inputs != 0).sum(axis=1).max(initial=0) <= 1)
        if self.is_table:
            self._strengths = squares
            return
        if min(inputs.shape) > MOST_SOLVED or min(inputs.shape) * len(self.used) > MOST_ENTRIES:
            raise InputError(
                f"{inputs.shape[0]:,} steps use {len(self.used):,} features, and least squares takes "
                f"{MOST_SOLVED:,}; choose coarser ones, such as TileCoding(tilings=4, tiles=4)"
            )
        self._units = np.sqrt(active[self.used] / squares)
        scaled = inputs @ sparse.diags_array(self._units)
        wide = len(self.used) > inputs.shape[0]
        strengths, axes = np.linalg.eigh(dense(scaled @ scaled.T if wide else scaled.T @ scaled))
        kept = strengths > _ROUNDING * strengths[-1]
        self._strengths, axes = strengths[kept], axes[:, kept]
        self._axes = scaled.T @ (axes / np.sqrt(self._strengths)) if wide else axes
        self._shrinks = (
            len(targets) > 1 and min(len(targets) / kept.sum(), active[self.used].min()) < _FEW_STEPS
        )
        if self._shrinks:
            self.ridge = _RIDGES[self._losses(targets).sum(axis=1).argmin()]

    def _along(self, inputs: Any) -> Floats:
        return inputs @ (self._units[:, None] * self._axes)  # type: ignore[no-any-return]

    def _losses(self, targets: Floats) -> Floats:
        """Squared errors on left-out steps, as shares of the variance: ridges x targets."""
        sizes = np.where(standard_units(targets)[1] > 0, targets.std(axis=0), np.abs(targets).max(axis=0))
        targets = targets / np.where(sizes > 0, sizes, 1)
        moments = self._axes.T @ (self._units[:, None] * (self.inputs.T @ targets))
        some = slice(None, None, 1 + len(targets) // _ROWS_AT_ONCE)
        along, losses = self._along(self.inputs[some]), []
        leverages = along**2 @ (1 / (self._strengths[:, None] + _RIDGES))
        for ridge, leverage in zip(_RIDGES, leverages.T, strict=True):
            errors = targets[some] - along @ (moments / (self._strengths + ridge)[:, None])
            losses.append(((errors / np.maximum(1 - leverage, 1e-12)[:, None]) ** 2).mean(axis=0))
        return np.array(losses)

    def fit(self, targets: Floats) -> tuple[Floats, Floats]:
        """Weights, shrunk to suit each target, and errors; if shrunk, those on left-out steps."""
        ridges = _RIDGES[self._losses(targets).argmin(axis=0)] if self._shrinks else 0.0
        weights = self.weights(targets, ridges)
        errors = targets - self.inputs @ weights[self.used]
        for first in range(0, len(targets) * self._shrinks, _ROWS_AT_ONCE):
            some = slice(first, first + _ROWS_AT_ONCE)
            leverages = self._along(self.inputs[some]) ** 2 @ (1 / (self._strengths[:, None] + ridges))
            errors[some] /= np.maximum(1 - leverages, 1e-12)
        return weights, errors

    def solved(self, moments: Any, ridges: Any = None) -> Any:
        """The inverse of X'X times `moments`, which has a row for each feature in use."""
        if self.is_table:
            return sparse.diags_array(1 / self._strengths) @ moments
        along = self._axes.T @ (self._units[:, None] * dense(moments))
        ridges = self.ridge if ridges is None else ridges
        return self._units[:, None] * (self._axes @ (along / (self._strengths[:, None] + ridges)))

    def weights(self, targets: Any, ridges: Any = None) -> Any:
        """As features x targets; sparse if the targets are, and this is a table."""
        count = len(self.used)
        spread = sparse.csr_array((np.ones(count), (self.used, np.arange(count))), shape=(self.size, count))
        return spread @ self.solved(self.inputs.T @ targets, ridges)

    def leverage(self, row: Floats) -> float:
        """The variance of the prediction, in units of the noise. Infinite where the data say nothing."""
        known = row[self.used]
        unknown = float(np.delete(row, self.used) @ np.delete(row, self.used))
        if self.is_table:
            return np.inf if unknown else float(known**2 @ (1 / self._strengths))
        along = self._axes.T @ (known := known * self._units)
        unknown += float(((known - self._axes @ along) ** 2).sum())
        if self.ridge == 0 and unknown > 1e-8 * (along @ along):
            return np.inf
        return float(along**2 @ (1 / (self._strengths + self.ridge)) + unknown / (self.ridge or np.inf))
