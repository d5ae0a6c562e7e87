import numpy as np
import pytest

from foreplan.learning.table import Table
from foreplan.learning.traces import SarsaBrain, Traces, sarsa_step, td_update
from foreplan.support.random import new_rng


@pytest.mark.parametrize("fading", [0.0, 1e-5, 0.1, 0.5, 0.9, 1.0])
def test_the_live_list_equals_a_table_of_traces(fading):
    rng, traces = np.random.default_rng(0), Traces.empty(60, fading)
    values, expected, dense = np.zeros((3, 20, 3))
    for _ in range(500):
        row, column, target = rng.integers(20), rng.integers(3), rng.normal()
        td_update(traces, values, row, column, target, 0.1)
        dense *= fading
        dense[dense < 1e-4], dense[row, column] = 0, 1
        expected += 0.1 * (target - expected[row, column]) * dense
        assert traces.size[0] == np.count_nonzero(dense) * (traces.fading > 0) <= len(traces.live)
    np.testing.assert_allclose(values, expected, atol=1e-12)


def test_the_list_does_not_grow_with_the_table():
    assert len(Traces.empty(10**7, 0.9).live) < 100


def sarsa(steps, **options):
    q = np.array([[0.0, 0.0], [4.0, 8.0], [10.0, 20.0]])
    table = Table(q, np.zeros((0, 0)), new_rng(0, 0), 0.5, 0.2)
    brain = SarsaBrain.empty(table, **options)
    for step in steps:
        sarsa_step(brain, table, *step)
    return q


FIRST = 0, 0, 1.0, 1, False, False


def test_sarsa_uses_the_action_really_taken_and_not_the_best():
    q = sarsa([FIRST, (1, 0, 6.0, 2, True, False)], step_size=1)
    assert (q[0, 0], q[1, 0]) == (1 + 0.5 * 4, 6)


def test_a_cut_bootstraps_from_the_mean_over_the_actions():
    assert sarsa([(1, 0, 6.0, 2, False, True)], step_size=1)[1, 0] == pytest.approx(6 + 0.5 * (1 + 0.9 * 20))


def test_a_trace_carries_the_error_back():
    q = sarsa([FIRST, (1, 0, 6.0, 2, True, False)], step_size=1, trace_decay=0.5)
    assert q[0, 0] == 3 + 0.25 * (6 - 4)


@pytest.mark.parametrize(
    ("steps", "value"),
    [
        ([FIRST, (2, 0, 99.0, 2, True, False)], 1 + 0.5 * 7.6),
        ([(0, 0, 1.0, 1, False, True), (1, 0, 99.0, 2, True, False)], 1 + 0.5 * 7.6),
        ([(0, 0, 1.0, 1, True, False), (1, 0, 99.0, 2, True, False)], 1),
    ],
    ids=["break", "cut", "ending"],
)
def test_traces_end(steps, value):
    assert sarsa(steps, step_size=1, trace_decay=1)[0, 0] == pytest.approx(value)


def test_the_default_step_size_falls_with_the_visits():
    q = sarsa([(0, 0, 5.0, 1, True, False), (0, 0, 6.0, 1, True, False)])
    assert q[0, 0] == pytest.approx(5 + 2**-0.6)
