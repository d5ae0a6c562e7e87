from functools import cache

import numpy as np
import pytest
from scipy import stats

from foreplan.experiments.scores import score_interval


@pytest.mark.parametrize(
    ("wins", "games"), [(0, 1), (1, 2), (100, 100), (1, 100), (37, 50), (51_000, 100_000)]
)
@pytest.mark.parametrize("confidence", [0.5, 0.9, 0.9999])
def test_without_draws_it_is_clopper_and_pearsons(wins, games, confidence):
    found = score_interval([1] * wins + [0] * (games - wins), confidence)
    exact = stats.binomtest(wins, games).proportion_ci(confidence)
    assert found == pytest.approx((wins / games, *exact), abs=1e-6)


def test_all_draws_leave_room_for_unseen_wins():
    room = (1 - 0.05 ** (1 / 100)) / 2
    assert score_interval([0.5] * 100, 0.9) == pytest.approx((0.5, 0.5 - room, 0.5 + room))


def test_coverage_summed_over_every_outcome():
    games = 14
    outcomes = [(w, d, games - w - d) for w in range(games + 1) for d in range(games + 1 - w)]
    interval = cache(lambda outcome: score_interval(np.repeat([1, 0.5, 0], outcome), 0.9))
    for chances in np.random.default_rng(0).dirichlet([0.5] * 3, 200):
        truth = chances[0] + chances[1] / 2
        held = [one for one in outcomes if interval(one).low <= truth <= interval(one).high]
        assert stats.multinomial.pmf(held, games, chances).sum() >= 0.9
