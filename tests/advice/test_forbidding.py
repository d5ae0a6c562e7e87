import numpy as np
import pandas as pd
import pytest

import foreplan as fp
from foreplan.advice.forbidding import allowed_pairs

PAIRS = [("new", "run"), ("worn", "run"), ("worn", "fix"), ("worn", "sell"), ("old", "fix"), ("old", "sell")]


def model(pairs):
    states = list(dict.fromkeys(state for state, _ in pairs))
    return fp.MDP.from_function(
        dict.fromkeys(states, 1 / len(states)),
        lambda state: [action for at, action in pairs if at == state],
        lambda state, action: [(1, "end", 0)],
    )


def ruled_out(forbid, pairs=PAIRS):
    mdp = model(pairs)
    banned = ~allowed_pairs(mdp, forbid)
    found = zip(mdp.pair_states[banned].tolist(), mdp.pair_actions[banned].tolist(), strict=True)
    return {(mdp.states[state], mdp.actions[action]) for state, action in found}


SELLING = {("worn", "sell"), ("old", "sell")}
TABLE = {"state": ["*", "worn"], "action": ["sell", "run"]}


@pytest.mark.parametrize(
    ("forbid", "expected"),
    [
        (None, set()),
        ([], set()),
        ({}, set()),
        ("sell", SELLING),
        (["sell", "run"], SELLING | {("new", "run"), ("worn", "run")}),
        (("sell",), SELLING),
        ({"worn": "fix", "old": {"fix", "sell"}}, {("worn", "fix"), ("old", "fix"), ("old", "sell")}),
        ({"new": "sell", "end": "run"}, set()),
        ({"*": "sell", "new": "run"}, SELLING | {("new", "run")}),
        (lambda state, action: state == "old" and action != "fix", {("old", "sell")}),
        (TABLE, SELLING | {("worn", "run")}),
        (pd.DataFrame(TABLE), SELLING | {("worn", "run")}),
    ],
)
def test_each_form(forbid, expected):
    assert ruled_out(forbid) == expected


def test_numbers_and_tuples():
    pairs = [((0, 1), 0), ((0, 1), 1), ((0, 1), (0, 1))]
    assert ruled_out(0, pairs) == ruled_out(np.int64(0), pairs) == ruled_out("0", pairs) == {pairs[0]}
    assert ruled_out({"0,1": (0, 1)}, pairs) == {pairs[2]}
    assert ruled_out({(0, 1): [0, 1]}, pairs) == set(pairs[:2])


def test_a_file(tmp_path):
    file = tmp_path / "rules.csv"
    file.write_text("state,action\n")
    assert ruled_out(file) == set()
    file.write_text("state,action\nold,sell\n")
    assert ruled_out(file) == ruled_out(str(file)) == {("old", "sell")}
    file.write_text("state,action\nold,sell\nwron,fix\n")
    with pytest.raises(fp.InputError, match=r'rules.csv, line 3: .*state "wron".*worn'):
        ruled_out(file)


@pytest.mark.parametrize(
    ("forbid", "message"),
    [
        ("sel", 'action "sel".*sell'),
        ({"worn": ["fix", "sel"]}, 'action "sel"'),
        ({"wron": []}, 'state "wron".*worn'),
        ({"state": ["old"], "action": ["sel"]}, 'action "sel"'),
    ],
)
def test_a_typo_is_refused(forbid, message):
    with pytest.raises(fp.InputError, match=message):
        ruled_out(forbid)


def test_a_function_of_the_state_alone_is_refused():
    with pytest.raises(fp.InputError, match="a state and an action"):
        ruled_out(lambda state: True)


def test_states_of_several_columns_are_shown_as_they_are_typed():
    pairs = [((3, "low"), "run"), ((3, "low"), "fix")]
    with pytest.raises(fp.InputError, match='states are "3,low"'):
        ruled_out({"3 low": "run"}, pairs)
    assert ruled_out({"3,low": "run"}, pairs) == {pairs[0]}
