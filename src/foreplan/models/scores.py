"""How well the counts predict a row that is left out of them."""

from typing import NamedTuple

import numpy as np

from foreplan.core.build import pair_keys
from foreplan.models.tally import Tally
from foreplan.support.arrays import Ints, ranks

_PRIOR_ROWS = (0.01, 0.1, 1.0, 10.0, 100.0, 10_000.0)


class Score(NamedTuple):
    """A mean loss for each row; lower is better."""

    model: float  # knowing the state and the action
    without_action: float  # knowing only the state
    without_state: float  # knowing neither

    def __repr__(self) -> str:
        return f"Score({', '.join(f'{name}={loss:.4g}' for name, loss in self._asdict().items())})"


def log_loss(tally: Tally) -> Score:
    """Of the next state, in nats, over the rows that show one.

    Each level is smoothed towards the coarser one, so that it is finite.
    """
    seen = ~tally.blind
    outcomes, counts = ranks((2 * tally.successors + tally.done)[seen]), tally.counts[seen]
    n_outcomes = outcomes.max() + 1
    chances, losses = np.full(len(outcomes), 1 / n_outcomes), []
    for level in _levels(tally):
        groups = level[seen]
        cells = ranks(groups * n_outcomes + outcomes)
        alike, others = (np.bincount(key, counts)[key] - 1 for key in (cells, groups))
        smoothed = [(alike + prior * chances) / (others + prior) for prior in _PRIOR_ROWS]
        tried = [np.average(-np.log(each), weights=counts) for each in smoothed]
        chances = smoothed[np.argmin(tried)]
        losses.append(float(min(tried)) + 0.0)
    return Score(*reversed(losses))


def squared_error(tally: Tally) -> Score:
    """Of the reward. A row that is alone in its group is predicted by the coarser level."""
    means = tally.reward_sums / tally.counts
    errors, losses = means**2, []
    for groups in _levels(tally):
        n, sums = (np.bincount(groups, column)[groups] for column in (tally.counts, tally.reward_sums))
        squares = tally.reward_deviations + tally.counts * (means - sums / n) ** 2
        errors = np.where(n > 1, squares * (n / np.maximum(n - 1, 1)) ** 2, errors)
        losses.append(float(errors.sum() / tally.counts.sum()))
    return Score(*reversed(losses))


def _levels(tally: Tally) -> tuple[Ints, Ints, Ints]:
    pairs = ranks(pair_keys(tally.sources, tally.choices, len(tally.actions)))
    return np.zeros_like(pairs), tally.sources, pairs
