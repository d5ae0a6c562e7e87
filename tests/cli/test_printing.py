import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foreplan as fp
from foreplan.cli import records
from foreplan.cli.text import aligned
from foreplan.support.words import rounded_up


@given(st.floats(1e-300, 1e300))
def test_a_printed_bound_is_still_a_bound_and_close(bound):
    assert bound <= float(rounded_up(bound)) <= 1.11 * bound


@pytest.mark.parametrize(("bound", "text"), [(0.0, "0"), (1.01e-7, "1.1e-07"), (0.25, "0.25")])
def test_printed_bounds(bound, text):
    assert rounded_up(bound) == text


def test_wide_characters_and_line_breaks_keep_columns_aligned():
    assert aligned([["機械", "1"], ["a\nb", "22"]], "<>") == ["機械   1", "a\\nb  22"]


def test_json_writes_minus_infinity_as_text():
    mdp = fp.MDP.from_arrays(np.ones((1, 1, 1)), -np.ones((1, 1)), layout="sat", start=0)
    record = json.loads(records.of_solution(fp.solve(mdp, discount=1)))
    assert (record["values"], record["start_value"]) == ({"0": "-inf"}, "-inf")
