from itertools import permutations

import numpy as np
import pytest

from foreplan.models.dependence import Groups
from foreplan.support.arrays import ranks


@pytest.mark.parametrize("categorical", [True, False])
def test_the_statistic_has_the_mean_and_variance_of_all_shuffles(categorical):
    groups, codes = Groups(np.zeros(6, np.int64)), np.array([0, 0, 1, 1, 1, 2])
    clue = groups.category_clue(np.array([0, 0, 0, 1, 1, 2]))

    def outcome(order):
        shuffled = codes[list(order)]
        return groups.category(shuffled) if categorical else groups.number(groups.ranks(shuffled))

    found = [groups.dependence(clue, outcome(order)).by_group[0] for order in permutations(range(6))]
    assert np.mean(found) == pytest.approx(0, abs=1e-12)
    assert np.var(found) == pytest.approx(2 * clue.norms[0] * outcome(range(6)).norms[0] / (6**3 * 3))


def test_a_large_two_by_two_table_agrees_with_chi_squared():
    from scipy.stats import chi2_contingency

    table = np.array([[2570, 2430], [2430, 2570]])
    cells, groups = np.repeat(np.arange(4), table.ravel()), Groups(np.zeros(10_000, np.int64))
    found = groups.dependence(groups.category_clue(cells // 2), groups.category(cells % 2))
    assert found.p_value == pytest.approx(chi2_contingency(table, correction=False).pvalue, rel=0.05)


def test_ranks_are_within_groups_and_ties_share_them():
    groups = Groups(np.array([0, 1, 0, 1, 0, 1, 0, 1]))
    ranks = groups.ranks(np.array([9, 3, 1, 3, 5, 3, 5, 3]))
    assert ranks.tolist() == [0.75, 0, -0.75, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("large", [7, 10**12])
def test_ranks(large):
    assert ranks(np.array([large, 2, large, 0])).tolist() == [2, 1, 2, 0]
