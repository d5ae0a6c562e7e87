"""Tests of whether a clue says anything about an outcome, among the rows of one state and action.

If the model is right, the outcomes of one pair can be shuffled among its rows. Each statistic has mean 0
and a known variance under such shuffles however sparse the counts are, which a chi-squared test has not.
"""

import math
from typing import NamedTuple

import numpy as np

from foreplan.support.arrays import Floats, Ints, ranks

FEWEST_ROWS = 4  # with fewer, the statistic of a pair is 0 whatever happened
_RARE = 3  # rows added to each value of a clue, so that a coincidence of two rows counts for little


class Variable(NamedTuple):
    """Two rows are alike by the product of their `values` if they share a cell, and otherwise by 0."""

    cells: Ints
    values: Floats
    categorical: bool
    likeness: Floats  # for each row, to all the others
    totals: Floats  # of the likeness, for each group
    norms: Floats  # for each group, the product of the variable with itself


class Evidence(NamedTuple):
    p_value: float
    explained: float  # the part of the outcome's sum of squares that the clue explains, beyond chance
    by_group: Floats  # where the dependence lies


class Groups:
    """Rows in groups numbered from 0, each of at least `FEWEST_ROWS`."""

    def __init__(self, groups: Ints) -> None:
        self.groups = groups
        self.sizes = np.bincount(groups).astype(np.float64)

    def total(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.groups, values), np.float64)

    def centred(self, values: Floats) -> Floats:
        return values - (self.total(values) / self.sizes)[self.groups]

    def ranks(self, codes: Ints) -> Floats:
        """Each row's rank within its group, from -1 to 1. Ties share theirs."""
        cells = self._cells(codes)
        ties = np.bincount(cells)
        middle = (ties.cumsum() - ties / 2)[cells] - (self.sizes.cumsum() - self.sizes)[self.groups]
        return np.asarray(2 * middle / self.sizes[self.groups] - 1)

    def category(self, codes: Ints) -> Variable:
        return self._variable(self._cells(codes), np.ones(len(codes)), categorical=True)

    def number(self, values: Floats) -> Variable:
        return self._variable(self.groups, values, categorical=False)

    def category_clue(self, codes: Ints) -> Variable:
        cells = self._cells(codes)
        values = np.sqrt(self.sizes[self.groups] / (np.bincount(cells)[cells] + _RARE))
        return self._variable(cells, values, categorical=True)

    def number_clue(self, ranked: Floats) -> Variable:
        spread = np.sqrt((self.total(ranked**2) + _RARE / 3) / self.sizes)
        return self.number(ranked / spread[self.groups])

    def dependence(self, clue: Variable, outcome: Variable) -> Evidence:
        """Whether rows with like clues have like outcomes. Each group may lean its own way."""
        from scipy.special import gammaincc

        if clue.categorical and outcome.categorical:
            cells = ranks(clue.cells * (outcome.cells.max() + 1) + outcome.cells)
        else:
            cells = clue.cells if clue.categorical else outcome.cells
        both = clue.values * outcome.values
        shared = self.total(both * (np.bincount(cells, both)[cells] - both))
        n = self.sizes
        explained = self._product(shared, clue.likeness * outcome.likeness, clue.totals * outcome.totals) / n
        variances = 2 * clue.norms * outcome.norms / (n**3 * (n - 3))
        variance = variances.sum()
        if variance < 1e-12:
            return Evidence(1.0, 0.0, np.zeros_like(n))
        # The tail is that of a chi-squared sum, whose scale is the outcome's spread where counts are
        # large, and the jump that one coincidence makes where they are small.
        largest = np.zeros_like(n)
        np.maximum.at(largest, self.groups, np.where(clue.likeness != 0, clue.values**2, 0))
        scales = np.maximum(np.sqrt(outcome.norms / (n * (n - 3))), largest / n)
        scale = 2 * (variances * scales).sum() / variance
        shape = variance / scale**2
        p_value = gammaincc(shape, max(shape + explained.sum() / scale, 0))
        return Evidence(float(p_value), max(float(explained.sum()), 0), explained)

    def trend(self, clue: Floats, outcome: Floats) -> Evidence:
        """Whether the outcome rises with the clue in all groups alike. Both are centred in each group."""
        products, squares = self.total(clue * outcome), self.total(clue**2)
        variance = (squares * self.total(outcome**2) / (self.sizes - 1)).sum()
        rise = float(products.sum())
        if variance < 1e-12 or rise <= 0:
            return Evidence(1.0, 0.0, products)
        # As in Bernstein's inequality, a sum of a few large terms has a longer tail than a normal one.
        jump = np.abs(clue).max() * np.abs(outcome).max()
        p_value = math.erfc(rise / math.sqrt(2 * (variance + jump * rise / 3))) / 2
        return Evidence(p_value, max(rise**2 - variance, 0) / squares.sum(), products)

    def _cells(self, codes: Ints) -> Ints:
        return ranks(self.groups * (codes.max() + 1) + codes)

    def _variable(self, cells: Ints, values: Floats, *, categorical: bool) -> Variable:
        squares = values**2
        likeness = values * np.bincount(cells, values)[cells] - squares
        totals = self.total(likeness)
        shared = self.total(squares * (np.bincount(cells, squares)[cells] - squares))
        norms = self._product(shared, likeness**2, totals**2)
        return Variable(
            cells, values, categorical, likeness, totals, np.where(norms > 1e-9 * shared, norms, 0)
        )

    def _product(self, shared: Floats, by_row: Floats, totals: Floats) -> Floats:
        """The inner product of two U-centred matrices of likeness (Szekely and Rizzo), from their sums."""
        n = self.sizes
        return shared - 2 * self.total(by_row) / (n - 2) + totals / ((n - 1) * (n - 2))
