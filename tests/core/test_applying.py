from dataclasses import replace
from datetime import date

import duckdb
import numpy as np
import pandas as pd
import pytest

import foreplan as fp

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


@pytest.fixture
def policy():
    log = {"age": [-3, 5, 12], "kind": ["a,b", 7, 7], "action": ["wait", "run", "fix"], "reward": [0] * 3}
    model = fp.learn(log | {"done": [1] * 3}, state=["age", "kind"], bins={"age": [-5, 0.5, 10]})
    return replace(fp.solve(model.mdp, discount=0.9).policy, coding=model.coding)


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "parquet"])
def test_a_saved_policy_uses_the_same_bins(tmp_path, policy, kind):
    policy.save(tmp_path / f"policy.{kind}")
    rows = ["id,Kind,age,action", "007,7,10,x", "'=1,7,9.50,", '3,"a,b",-1,', "4,new,5,", "5,7,,"]
    (tmp_path / "today.csv").write_text("\n".join(rows))
    read = fp.read_policy(tmp_path / f"policy.{kind}")
    assert read.action(("-5 to <0.5", "a,b")) == "wait"
    with pytest.warns(fp.Notice, match='2 of 5 rows.*line 5, state "0.5 to <10,new"'):
        read.apply(tmp_path / "today.csv").save(tmp_path / "out.csv")
    added = ["policy_action,unseen", "fix,False", "run,False", "wait,False", ",True", ",True"]
    assert (tmp_path / "out.csv").read_text().splitlines() == list(
        map(",".join, zip(rows, added, strict=True))
    )


def test_a_frame_comes_back_as_it_was(policy):
    frame = pd.DataFrame({"years": [50, None, 1], "kind": pd.Categorical([7, None, 7])}, index=[9, 9, 2])
    found = policy.apply(frame, state=["years", "kind"]).to_frame()
    pd.testing.assert_frame_equal(found[["years", "kind"]], frame)
    assert found.action.fillna("").tolist() == ["fix", "", "run"]
    assert found.unseen.tolist() == [False, True, False]


def test_parquet_keeps_its_types(tmp_path, policy):
    rows = "(1.5::DOUBLE, 7, DATE '2024-01-02', NULL), (11, 7, NULL, 3)"
    duckdb.sql(f"FROM (VALUES {rows}) t(age, kind, day, n)").write_parquet(str(tmp_path / "in.parquet"))
    policy.apply(tmp_path / "in.parquet").save(tmp_path / "out.parquet")
    assert duckdb.read_parquet(str(tmp_path / "out.parquet")).fetchall() == [
        (1.5, 7, date(2024, 1, 2), None, "run", False),
        (11, 7, None, 3, "fix", False),
    ]


@pytest.mark.parametrize(
    ("cases", "message"),
    [({"age": [1]}, 'no column "kind"'), ({"age": [1, "old"], "kind": [7, 7]}, 'row 2.*"age" holds "old"')],
)
def test_bad_cases_are_refused(policy, cases, message):
    with pytest.raises(fp.InputError, match=message):
        policy.apply(cases)


def test_a_broken_coding_is_refused(policy):
    with pytest.raises(fp.InputError, match=r"row 1.*state_columns"):
        fp.read_policy(policy.to_frame().assign(state_columns='{"age": [2, 1]}'))


def test_a_mixed_policy_gives_its_likeliest_action():
    policy = fp.read_policy({"state": ["a", "a", "end"], "action": ["x", "y", None], "p": [0.25, 0.75, None]})
    found = policy.apply({"state": ["a", "end"]}).columns()
    assert (found["action"].tolist(), found["probability"].tolist()) == (["y", None], [0.75, None])


def test_a_policy_with_steps_reads_the_step_of_each_row():
    policy = fp.read_policy({"step": [0, 1], "state": ["a", "a"], "action": ["x", "y"]})
    assert policy.apply({"state": ["a", "a"], "step": [1, 0]}).actions == ["y", "x"]
    with pytest.raises(fp.InputError, match=r"row 1.*from 0 to 1"):
        policy.apply({"state": ["a"], "step": [2]})


def test_a_saved_policy_keeps_a_line_break_in_a_part_of_its_state(tmp_path):
    log = {"site": ["old\nmill"] * 2, "shift": ["day"] * 2, "action": ["run"] * 2, "reward": [1, 1]}
    with pytest.warns(fp.Notice):
        model = fp.learn(log, state=["site", "shift"])
    replace(fp.Policy.from_pair_weights(model.mdp, np.ones(1)), coding=model.coding).save(tmp_path / "p.csv")
    assert fp.read_policy(tmp_path / "p.csv").apply(log).actions == ["run", "run"]
