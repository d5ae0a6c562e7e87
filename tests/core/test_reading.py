import numpy as np
import pandas as pd
import pytest

from foreplan.core.mdp import MDP
from foreplan.core.reading import read_mdp
from foreplan.support.errors import InputError, Notice

HEADER = "state,action,next_state,probability,reward\n"


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "model.csv").write_text(text)
        return tmp_path / "model.csv"

    return write


def test_repeated_rows_add_up_and_terminal_states_come_last(table):
    mdp = read_mdp(table(HEADER + "1.1,go,end,.25,8\n1.10,go,1.1,1,1\n1.1,go,end,.25,0\n1.1,go,1.10,.5,2\n"))
    assert mdp.states == ["1.1", "1.10", "end"]
    assert mdp.transitions.toarray().tolist() == [[0, 0.5, 0.5], [1, 0, 0]]
    assert mdp.rewards.tolist() == [3, 1]


def test_usual_and_given_names_and_costs(table):
    usual = read_mdp(table("From,Decision,To,Prob,Cost\na,x,b,1,2\n"), start="a")
    assert usual.minimise and usual.rewards.tolist() == [-2] and usual.start.tolist() == [1, 0]
    named = read_mdp(
        table("old,action,state,p,cost\na,x,b,1,2\n"), state="old", next_state="state", reward="cost"
    )
    assert named.states == ["a", "b"] and named.rewards.tolist() == [2]


def test_a_frames_integers_stay_integers():
    frame = pd.DataFrame({"state": [7], "action": [1], "next_state": [3], "probability": [1], "reward": [0]})
    assert read_mdp(frame).states == [7, 3]


def test_assumptions_are_told(table):
    with pytest.warns(Notice, match='terminal state "b" were ignored'):
        assert read_mdp(table(HEADER + "a,x,b,1,0\nb,x,a,1,5\n"), terminal=["b"]).n_pairs == 1
    with pytest.warns(Notice, match='not used: "note"'):
        read_mdp(table("note," + HEADER + "hello,a,x,b,1,0\n"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (HEADER + "a,x,a,.5,0\nb,x,a,1,0\n\na,x,b,.4,0\n", {}, r'"a", action "x" \(lines 2, 5\) sum to 0.9,'),
        (HEADER + "end,x,end,1,0\nb,x,a,2,0\na,x,b,1,0\n", {"terminal": "end"}, r"\(line 3\) sum to 2"),
        (HEADER + "b,x,a,1,0\na,x,a,1.5,0\na,x,b,-.5,0\n", {}, r"\(line 4\) has the probability -0.5"),
        (HEADER + "a,x,end,.5,0\na,x,ned,.5,0\n", {"terminal": ["end"]}, 'state "ned": no actions'),
        ("cost," + HEADER + "1,a,x,b,1,0\n", {}, "both a reward"),
        ("done," + HEADER + "maybe,a,x,b,1,0\n", {}, 'line 2.*column "done"'),
        ("state,action,next_state,probability\na,x,b,1\n", {}, 'no column "reward"'),
    ],
)
def test_refusals_name_the_place(table, text, options, message):
    with pytest.raises(InputError, match=f"model.csv.*{message}"):
        read_mdp(table(text), **options)


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "jsonl", "parquet"])
def test_a_saved_model_reads_back(tmp_path, suffix):
    def outcomes(state, action):
        return [(1 / 3, (1, "a,b"), 0.1), (2 / 3, state, -7, action == "=stop")]

    mdp = MDP.from_function((0, ""), ["go", "=stop"], outcomes, minimise=True)
    mdp.save(tmp_path / f"model.{suffix}")
    back = read_mdp(tmp_path / f"model.{suffix}")
    assert back.minimise and back.actions == mdp.actions and back.states.index((1, "a,b")) == 1
    for name in ("first_pair", "first_outcome", "successors", "probabilities", "rewards", "outcome_rewards"):
        assert np.array_equal(getattr(back, name), getattr(mdp, name))
    assert read_mdp(mdp.to_frame()).states == mdp.states


def test_labels_that_would_merge_are_not_saved(tmp_path):
    mdp = MDP.from_pairs([0], [0], [[0, 1]], [0], state_labels=[1, "1"])
    with pytest.raises(InputError, match="both written"):
        mdp.save(tmp_path / "model.csv")


def test_an_outcome_that_is_done_needs_no_next_state(table):
    mdp = read_mdp(table("done," + HEADER + "Y,a,x,,.25,8\n,a,x,a,.75,0\n"))
    assert mdp.states == ["a"]
    assert mdp.transitions.toarray().tolist() == [[0.75]] and mdp.rewards.tolist() == [2]
    with pytest.raises(InputError, match=r'line 3.*"next_state" is empty.*"done"'):
        read_mdp(table("done," + HEADER + "1,a,x,,.25,8\n0,a,x, ,.75,0\n"))


def test_a_board_keeps_its_spaces_in_both_columns(table):
    mdp = read_mdp(table(HEADER + "X  ,go,  X,1,0\n  X,go,over,1,1\n"))
    assert mdp.states == ["X  ", "  X", "over"]


@pytest.mark.parametrize("twin", ["Good", "good.", "\uff47ood"])
def test_a_look_alike_that_becomes_terminal_is_pointed_out(twin):
    rows = {"state": ["good"], "action": ["x"], "next_state": [twin], "probability": [1], "reward": [0]}
    with pytest.warns(Notice, match="taken as two states"):
        assert read_mdp(rows).n_states == 2


def test_json_lines_with_any_line_end_and_either_kind_of_accent(tmp_path):
    row = '{"state": "%s", "action": "x", "next_state": "%s", "probability": 0.5, "reward": 1}\r'
    (tmp_path / "m.jsonl").write_bytes((row % ("é", "e\u0301") + row % ("e\u0301", "é")).encode())
    assert read_mdp(tmp_path / "m.jsonl").states == ["é"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "is empty"), ('{"state": 1}\n\n{"state": \n', "line 3: .*JSON"), ("[1]\n", "line 1: .*JSON")],
)
def test_bad_json_lines_name_the_line(tmp_path, text, message):
    (tmp_path / "m.jsonl").write_text(text)
    with pytest.raises(InputError, match=message):
        read_mdp(tmp_path / "m.jsonl")


def test_a_sheet_of_notes_is_passed_over(tmp_path):
    rows = {"state": ["a"], "action": ["x"], "next_state": ["b"], "probability": [1], "reward": [3]}
    with pd.ExcelWriter(tmp_path / "model.xlsx") as book:
        pd.DataFrame({"About": ["One row for each state"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame(rows).to_excel(book, sheet_name="Model", index=False)
    assert read_mdp(tmp_path / "model.xlsx").rewards.tolist() == [3]
