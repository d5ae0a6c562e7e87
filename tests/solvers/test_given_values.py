import numpy as np
import pytest

import foreplan as fp
from foreplan.solvers.given_values import warm_values


def line(states, **options):
    def outcomes(state, _):
        return [(1, states[states.index(state) + 1], 1)]

    return fp.MDP.from_function(states[0], ["go"], outcomes, terminal=[states[-1]], **options)


@pytest.mark.parametrize("minimise", [False, True])
def test_a_warm_start_is_matched_by_label(minimise):
    earlier, grown = fp.solve(line("xbcz", minimise=minimise), discount=1), line("abcdz", minimise=minimise)
    for form in (earlier, earlier.columns(), {"x": 3, "b": 2, "c": 1, "d": -np.inf, "z": 5}):
        assert grown.sign * warm_values(grown, form) == pytest.approx([0, 2, 1, 0, 0, 0])
        assert fp.solve(grown, discount=1, warm_start=form).values == pytest.approx([4, 3, 2, 1, 0])
