import numpy as np
import pytest

from foreplan.support.random import below, new_rng, uniform


@pytest.mark.parametrize(("seed", "stream"), [(0, 0), (0, 1), (2**70, 3)])
def test_uniform_is_numpys_sfc64(seed, stream):
    rng, peer = new_rng(seed, stream), np.random.Generator(np.random.SFC64([seed, stream]))
    assert [uniform(rng) for _ in range(500)] == peer.random(500).tolist()


@pytest.mark.parametrize("count", [1, 7, 2**32 - 1])
def test_below_scales_the_high_bits(count):
    rng, words = new_rng(5, 0), np.random.SFC64([5, 0]).random_raw(200).tolist()
    assert [below(rng, count) for _ in words] == [(word >> 32) * count >> 32 for word in words]
