"""Where episodes end: a small tree of thresholds, on the measurements and if it helps on a quadratic of them.

Endings are few, and seldom linear. Thresholds find the sides of a box from a handful of them.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, xlogy

from foreplan.models.least_squares import standard_units
from foreplan.support.arrays import Flags, Floats, Ints
from foreplan.support.compiled import bare_kernel, with_methods

_CURVE, _ACTION, _LEAF = -1, -2, -3  # columns that are not measurements
_MOST_ROWS = 20_000  # of each outcome
_MOST_NODES = 255
_MOST_CURVED = 16  # measurements
_FOLDS = 4


@with_methods
class EndingRule(NamedTuple):
    """It reads a place: the state, and after it the next state."""

    columns: Ints  # for each node
    cuts: Floats  # a threshold, an action, or for a leaf the chance of ending
    children: Ints  # the one below the threshold; the other follows it
    centre: Floats
    scale: Floats
    curve: Floats  # a quadratic form in the standardised next state and 1

    def ending_chance(self, place: Floats, action: int) -> float:
        node, size = 0, len(self.centre)
        while self.columns[node] != _LEAF:
            column, height = self.columns[node], 0.0
            if column == _CURVE:
                for row in range(size + 1):
                    inner = self.curve[row, size]
                    for at in range(row, size):
                        inner += self.curve[row, at] * (place[size + at] - self.centre[at]) * self.scale[at]
                    unit = (place[size + row] - self.centre[row]) * self.scale[row] if row < size else 1.0
                    height += inner * unit
            elif column >= 0:
                height = place[column]
            above = action == self.cuts[node] if column == _ACTION else height > self.cuts[node]
            node = self.children[node] + above
        return self.cuts[node]  # type: ignore[no-any-return]


@bare_kernel
def _fill_chances(rule: EndingRule, places: Floats, choices: Ints, out: Floats) -> None:
    for at in range(len(out)):
        out[at] = rule.ending_chance(places[at], choices[at])


def chances(rule: EndingRule, places: Floats, choices: Ints) -> Floats:
    _fill_chances(rule, np.ascontiguousarray(places), np.array(choices), out := np.empty(len(places)))
    return out


def surprises(chance: Floats, ended: Flags, steps: int) -> Floats:
    """Log loss. So many steps cannot show that anything is rarer than one in as many."""
    return -np.log(np.maximum(np.where(ended, chance, 1 - chance), 1 / (steps + 2)))


def fit_endings(places: Floats, choices: Ints, ended: Flags) -> EndingRule:
    """The curve is used only if it predicts held-out endings clearly better than thresholds alone."""
    weights, rng = np.ones(len(ended)), np.random.default_rng(0)
    for rows in np.flatnonzero(ended), np.flatnonzero(~ended):
        if len(rows) > _MOST_ROWS:
            weights[rows] = 0
            weights[rng.choice(rows, _MOST_ROWS, replace=False)] = len(rows) / _MOST_ROWS
    kept = weights > 0
    places, choices, ended, weights = places[kept], choices[kept], ended[kept], weights[kept]
    curved = False
    if min(ended.sum(), (~ended).sum()) >= _FOLDS and places.shape[1] <= 2 * _MOST_CURVED:
        folds, losses = np.where(ended, ended.cumsum(), (~ended).cumsum()) % _FOLDS, np.zeros((2, len(ended)))
        for with_curve, loss in enumerate(losses):
            for out in folds == np.arange(_FOLDS)[:, None]:
                rule = _grown(places[~out], choices[~out], ended[~out], weights[~out], bool(with_curve))
                loss[out] = surprises(chances(rule, places[out], choices[out]), ended[out], len(ended))
        gains = (losses[0] - losses[1]) * weights
        curved = gains.sum() > math.sqrt(gains @ gains)
    return _grown(places, choices, ended, weights, curved)


def _grown(places: Floats, choices: Ints, ended: Flags, weights: Floats, curved: bool) -> EndingRule:
    size = places.shape[1] // 2
    centre, scale = standard_units(places[:, size:])
    # The next state comes first, and so wins ties.
    heights = {column: places[:, column] for column in (*range(size, 2 * size), *range(size))}
    curve = np.zeros((0, 0))
    if curved:
        curve, heights[_CURVE] = _quadratic((places[:, size:] - centre) * scale, ended)
    members, nodes = [np.arange(len(ended))], []
    for rows in members:  # it grows meanwhile
        ends = weights[rows] * ended[rows]
        split = None
        if 0 < ended[rows].sum() < len(rows) and len(members) < _MOST_NODES:
            split = _best_split({at: each[rows] for at, each in heights.items()}, choices[rows], ended[rows])
        if split is None:
            nodes.append((_LEAF, ends.sum() / weights[rows].sum(), 0))
        else:
            column, cut = split
            above = choices[rows] == cut if column == _ACTION else heights[column][rows] > cut
            nodes.append((column, cut, len(members)))
            members += [rows[~above], rows[above]]
    columns, cuts, children = zip(*nodes, strict=True)
    return EndingRule(np.array(columns), np.array(cuts, float), np.array(children), centre, scale, curve)


def _best_split(heights: dict[int, Floats], choices: Ints, ended: Flags) -> tuple[int, float] | None:
    """The one that adds most to the log likelihood, if that is more than the best of chance splits would."""
    count, ends = len(ended), int(ended.sum())

    def likelihood(ends: Ints | int, count: Ints | int) -> Floats:
        return xlogy(ends, ends) + xlogy(count - ends, count - ends) - xlogy(count, count)  # type: ignore[no-any-return]

    options = [(_ACTION, np.arange(choices.max() + 1.0), np.bincount(choices, ended), np.bincount(choices))]
    for column, height in heights.items():
        order = np.argsort(height)
        height, flags = height[order], ended[order]
        # A best cut never lies inside a run of one outcome, unless a tie hides the change.
        tied = np.pad(height[1:] == height[:-1], 1)
        gaps = np.flatnonzero(~tied[1:-1] & ((flags[1:] != flags[:-1]) | tied[:-2] | tied[2:]))
        options.append((column, (height[gaps] + height[gaps + 1]) / 2, flags.cumsum()[gaps], gaps + 1))
    best, split = likelihood(ends, count) + 3 + math.log(len(options)), None
    for column, cuts, some_ends, some in options:
        fits = likelihood(some_ends, some) + likelihood(ends - some_ends, count - some)
        if len(fits) and fits.max() > best:
            best, split = fits.max(), (column, float(cuts[fits.argmax()]))
    return split


def _quadratic(units: Floats, ended: Flags) -> tuple[Floats, Floats]:
    """Logistic regression by Newton's method: the form, and each row's height."""
    units = np.column_stack([units, np.ones(len(units))])
    rows, columns = np.triu_indices(units.shape[1])
    terms = units[:, rows] * units[:, columns]
    weights, penalty = np.zeros(len(rows)), 0.01

    def loss(weights: Floats) -> float:
        return float(
            np.logaddexp(0, (1 - 2 * ended) * (terms @ weights)).sum() + penalty * weights @ weights / 2
        )

    for _ in range(30):
        chance, before = expit(terms @ weights), loss(weights)
        bend = (terms.T * (chance * (1 - chance))) @ terms + penalty * np.eye(len(rows))
        step = np.linalg.solve(bend, terms.T @ (chance - ended) + penalty * weights)
        while (after := loss(weights - step)) > before:
            step /= 2
        weights -= step
        if before - after < 1e-3:
            break
    form = np.zeros((units.shape[1], units.shape[1]))
    form[rows, columns] = weights
    return form, terms @ weights
