import numpy as np
import pandas as pd
import pytest

import foreplan as fp
from foreplan.core.mdp import MDP
from foreplan.core.policy import Policy
from foreplan.core.policy_input import pair_weights
from foreplan.core.reading import read_policy
from foreplan.support.errors import InputError

# State 0 allows both actions, state 1 only "go", and state 2 is terminal.
MODEL = MDP.from_pairs([0, 0, 1], ["go", "stay", "go"], np.eye(3)[[1, 0, 2]], [0, 0, 1])
MIXED = Policy.from_pair_weights(MODEL, np.array([0.25, 0.75, 1]))


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("uniform", [0.5, 0.5, 1]),
        (MIXED, [0.25, 0.75, 1]),
        ({1: "go", "0": "stay", 2: "anything"}, [0, 1, 1]),
        ({0: {"stay": 0.75, "go": 0.25}, 1: {"go": 1, "stay": 0}, 2: None}, [0.25, 0.75, 1]),
        (Policy.everywhere({"go": 1}), [1, 0, 1]),
        (Policy.everywhere("go"), [1, 0, 1]),
        (["stay", "go", None], [0, 1, 1]),
        (np.array([1, 0, -1]), [0, 1, 1]),
        ([[0.25, 0.75], [1, 0], [np.nan, 7]], [0.25, 0.75, 1]),
        (pd.Series({1: "go", 0: "stay"}), [0, 1, 1]),
        (pd.DataFrame({"state": [0, 1, 2], "action": ["stay", "go", None], "value": [0, 1, 0]}), [0, 1, 1]),
        ({"state": [0, 1], "action": ["stay", "go"]}, [0, 1, 1]),
    ],
)
def test_every_form_of_policy(policy, expected):
    assert pair_weights(MODEL, policy).tolist() == expected


def test_numbers_are_labels_where_the_labels_are_numbers():
    mdp = MDP.from_pairs([0, 0], [0, 1], [[1], [1]], [0, 0], action_labels=["1", "2"])
    assert pair_weights(mdp, [1]).tolist() == [1, 0]
    with pytest.raises(InputError, match='action "0"'):
        pair_weights(mdp, [0])


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({0: "go", 1: "go", 5: "go"}, 'unknown state "5"'),
        ({0: "go", 1: "stay"}, 'action "stay" in state "1", which allows only'),
        ({0: "go", 1: "fly"}, 'action "fly" in state "1"'),
        (Policy.everywhere({"go": 0.5, "stay": 0.5}), 'action "stay" in state "1"'),
        ({0: "go"}, 'no action for state "1"'),
        ({}, 'no action for states "0", "1"'),
        ({0: {"go": 0.5, "stay": 0.4}, 1: "go"}, 'state "0" sum to 0.9'),
        ({0: {"go": 1.5, "stay": -0.5}, 1: "go"}, "probability -0.5"),
        ({0: ["go"], 1: "go"}, "needs an action"),
        (["go"], r"shape \(1,\)"),
        (3, "a policy is"),
    ],
)
def test_bad_policies_are_refused(policy, message):
    with pytest.raises(InputError, match=message):
        pair_weights(MODEL, policy)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_saved_policy_reads_back(tmp_path, suffix):
    path = tmp_path / f"policy.{suffix}"
    MIXED.save(path)
    assert read_policy(path).probabilities(0) == {"go": 0.25, "stay": 0.75}
    assert pair_weights(MODEL, path).tolist() == [0.25, 0.75, 1]
    Policy.everywhere("go").save(path)
    assert read_policy(path).action("wherever") == "go"
    assert pair_weights(MODEL, str(path)).tolist() == [1, 0, 1]


def test_a_table_may_have_other_columns_repeats_and_terminal_rows(tmp_path):
    path = tmp_path / "policy.csv"
    path.write_text("state,value,action,probability\n2,0,,\n0,-inf,go,0.5\n1,3,go,1\n0,-inf,go,0.5\n")
    assert read_policy(path).to_dict() == {"0": {"go": 1}, "1": {"go": 1}}
    assert pair_weights(MODEL, path).tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2,\n0,go\n9,go\n", r'unknown state "9" \(line 4\)'),
        ("2,go\n0,go\n1,stay\n", r'state "1" \(line 4\)'),
        ("0,go\n1,go\n0,stay\n", r"\(lines 2, 4\) sum to 2"),
        ("0,\n", "is empty"),
    ],
)
def test_a_tables_faults_name_their_lines(tmp_path, rows, message):
    path = tmp_path / "policy.csv"
    path.write_text("state,action\n" + rows)
    with pytest.raises(InputError, match=f"policy.csv.*{message}"):
        pair_weights(MODEL, path)


def test_views():
    assert MIXED.to_dict() == {0: {"go": 0.25, "stay": 0.75}, 1: {"go": 1}}
    assert MIXED.to_frame().to_numpy().tolist() == [[0, "go", 0.25], [0, "stay", 0.75], [1, "go", 1]]
    assert repr(MIXED) == "Policy({0: {'go': 0.25, 'stay': 0.75}, 1: 'go'})"


def test_a_rule_may_be_a_function_of_the_state():
    def sell(stock, units):
        return [(1, stock - units, units**2)]

    shop = fp.MDP.from_function(3, lambda stock: range(1, stock + 1), sell)
    assert fp.evaluate(shop, lambda stock: min(stock, 2), discount=0.5).start_value == pytest.approx(4.5)
    assert fp.evaluate(shop, lambda stock: {1: 1.0}, horizon=2).start_value == pytest.approx(2)
    with pytest.raises(fp.InputError, match='state "2"'):
        fp.evaluate(shop, lambda stock: 1 if stock == 1 else 3, discount=0.5)
