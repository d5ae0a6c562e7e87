import numpy as np
import pytest

import foreplan as fp
from foreplan.core.bases import basis_of


def test_tiles_share_by_distance():
    tiles = fp.TileCoding(8, 10, low=0, high=1)
    assert [tiles([0.501]) @ tiles([0.501 + step / 80]) for step in range(10)] == [
        8,
        7,
        6,
        5,
        4,
        3,
        2,
        1,
        0,
        0,
    ]
    assert np.array_equal(tiles([5]), tiles([1]))


def test_many_measurements_are_all_cut():
    tiles, state = fp.TileCoding(low=[0] * 20, high=1), np.full(20, 0.5)
    assert all(0 < tiles(state) @ tiles(state + 0.45 * change) < tiles.most_active for change in np.eye(20))


def test_fourier_radial_and_one_hot_by_hand():
    assert fp.Fourier(2, low=0, high=2)([0.5]) == pytest.approx([1, 0.5**0.5, 0])
    bumps = np.exp(-4 * (0.25 - np.array([0, 0.5, 1])) ** 2)
    assert fp.RadialBasis(3, low=0, high=4)([1]) == pytest.approx(bumps / bumps.sum())
    assert fp.OneHot(low=[0, 1], high=[2, 2])([1, 2]).tolist() == [0, 0, 0, 1, 0, 0]


def test_endless_bounds_come_from_the_data():
    fitted = fp.TileCoding().fitted([0, -np.inf], [3e38, np.inf], np.array([[0.5, -1], [10.5, 3]]))
    assert (fitted.low.tolist(), fitted.high.tolist()) == ([0, -1], [11, 3])
    assert np.array_equal(basis_of(fitted.described())([2, 2]), fitted([2, 2]))


@pytest.mark.parametrize("state", [[1], [1, np.nan], ["a", 1]])
def test_bad_states(state):
    with pytest.raises(fp.InputError, match="a state must be"):
        fp.TileCoding(low=[0, 0], high=1)(state)
