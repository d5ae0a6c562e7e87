from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foreplan.core.build import from_outcomes
from foreplan.core.labels import Labels
from foreplan.support.errors import InputError, Notice

pytestmark = pytest.mark.filterwarnings("error")
STATES, ACTIONS = Labels(["a", "b", "end"], "state"), Labels(["go", "stay"], "action")


def one_pair(probabilities, rewards=None, **options):
    zeros = [0] * len(probabilities)
    return from_outcomes(STATES, ACTIONS, zeros, zeros, zeros, probabilities, rewards or zeros, **options)


def test_unsorted_outcomes_are_grouped_and_impossible_ones_dropped():
    rows = [(1, 1, 3, 1, 5), (0, 1, 0, 0.25, 4), (0, 0, 2, 0, 9), (0, 0, 1, 1, 2), (0, 1, 1, 0.75, 8)]
    mdp = from_outcomes(STATES, ACTIONS, *zip(*rows, strict=True), minimise=True, start="b")
    expected = {
        "first_pair": (np.uint32, [0, 2, 3, 3, 3]),
        "pair_actions": (np.uint32, [0, 1, 1]),
        "first_outcome": (np.uint32, [0, 1, 3, 4]),
        "successors": (np.uint32, [1, 0, 1, 3]),
        "probabilities": (np.float64, [1, 0.25, 0.75, 1]),
        "rewards": (np.float64, [-2, -7, -5]),
        "outcome_rewards": (np.float64, [-2, -4, -8, -5]),
        "start": (np.float64, [0, 1, 0]),
    }
    for name, (dtype, values) in expected.items():
        array = getattr(mdp, name)
        assert (array.dtype, array.tolist()) == (dtype, values), name
        assert array.flags.c_contiguous and array.flags.writeable


@given(st.lists(st.tuples(st.integers(1, 10**6), st.integers(-(10**15), 10**15)), min_size=1, max_size=30))
def test_the_promised_accuracy_holds_against_exact_fractions(outcomes):
    total = sum(weight for weight, _ in outcomes)
    chances = [Fraction(weight, total) for weight, _ in outcomes]
    rewards = [Fraction(reward, 1000) for _, reward in outcomes]
    mdp = one_pair(list(map(float, chances)), list(map(float, rewards)))
    k, u = len(outcomes), Fraction(1, 2**53)
    for stored, true in zip(mdp.probabilities, chances, strict=True):
        assert abs(Fraction(stored) - true) <= (k + 3) * u * true
    true = sum(chance * reward for chance, reward in zip(chances, rewards, strict=True))
    assert abs(Fraction(mdp.rewards[0]) - true) <= (2 * k + 5) * u * abs(true) + Fraction(mdp.reward_error)


def test_a_fair_bet_pays_exactly_nothing():
    mdp = one_pair([0.1, 0.2, 0.7], [3, 2, -1])
    assert mdp.rewards[0] == 0 and 0 < mdp.reward_error < 1e-14


def test_equal_rewards_stay_exact_and_are_stored_once():
    mdp = one_pair([0.1] * 10, [0.7] * 10)
    assert (mdp.rewards[0], mdp.outcome_rewards, mdp.reward_error) == (0.7, None, 0)


@pytest.mark.parametrize("row", [[0.1] * 10, [0.5, 0.5 - 1e-14], np.full(3, 1 / 3, np.float32)])
def test_noise_is_rescaled_in_silence(row):
    assert one_pair(row).probabilities == pytest.approx(1 / len(row), rel=1e-13)


@pytest.mark.parametrize(
    "row",
    [
        [0.3333] * 3,
        [0.1667] * 6,
        [0.999955, 4.53999e-05],  # six significant digits
        [0.33333334] * 3,  # float32, printed
        [float(np.float32(1 / 3))] * 3,
    ],
)
def test_rounded_digits_are_rescaled_with_a_notice(row):
    with pytest.warns(Notice, match="rescaled"):
        assert one_pair(row).probabilities == pytest.approx(np.divide(row, sum(row)), rel=1e-15)


@pytest.mark.parametrize(
    "row",
    [[0.333] * 3, [0.999999999], [0.9995], [0.5, 0.4999], [0.5, 0.499999999], [0.6, 0.3995], [0.0], [1, 1]],
)
def test_any_other_gap_is_refused(row):
    with pytest.raises(InputError, match=r'state "a", action "go" sum to .*, not 1'):
        one_pair(row)


@pytest.mark.parametrize(
    ("probabilities", "rewards", "options", "message"),
    [
        ([1.2, -0.2], None, {}, "probability -0.2"),
        ([np.nan], None, {}, "probability nan"),
        ([1], [np.inf], {}, "is inf"),
        (["half"], None, {}, "must be numbers"),
        ([], None, {}, "no transitions"),
        ([1], None, {"start": "c"}, 'start state "c"'),
        ([1], None, {"start": {"a": 0.5}}, "the start sum to 0.5"),
        ([1], None, {"start": [1]}, "start has shape"),
        ([1], None, {"terminal": "end"}, 'state "b": no actions'),
        ([1], None, {"terminal": ["ned"]}, 'terminal state "ned"'),
    ],
)
def test_bad_input_is_refused(probabilities, rewards, options, message):
    with pytest.raises(InputError, match=message):
        one_pair(probabilities, rewards, **options)
