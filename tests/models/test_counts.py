import csv
import gzip
import os
import subprocess
import sys
from collections import Counter, defaultdict
from statistics import fmean, pvariance

import numpy as np
import pandas as pd
import pytest

from foreplan.models.counts import learn
from foreplan.support import textfiles
from foreplan.support.errors import InputError, Notice
from foreplan.support.output import write_table

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.support.errors.Notice")


def log(text, header="state action reward next_state"):
    rows = [row.split() for row in text.split(",")]
    return dict(zip(header.split(), map(list, zip(*rows, strict=True)), strict=True))


def outcomes(model, state, action):
    """({next state: probability}, expected reward), with None for the end of the episode."""
    mdp = model.mdp
    pair = mdp.pairs_of(state)[mdp.actions_in(state).index(action)]
    names, span = [*mdp.states, None], range(mdp.first_outcome[pair], mdp.first_outcome[pair + 1])
    return {names[mdp.successors[at]]: mdp.probabilities[at] for at in span}, mdp.sign * mdp.rewards[pair]


def starts(model):
    return {state: n for state, n in zip(model.mdp.states, model.tally.starts.tolist(), strict=True) if n}


def test_counts_and_means_match_a_hand_calculation():
    with pytest.warns(Notice) as told:
        model = learn(log("A go 0 B, B go 0 end" + ", B go 1 end" * 6 + ", B go 0 end"))
    assert outcomes(model, "A", "go") == ({"B": 1}, 0)
    assert outcomes(model, "B", "go") == ({"end": 1}, 0.75)
    assert model.mdp.start.tolist() == [1 / 8, 7 / 8, 0]
    assert model.to_frame()["count"].tolist() == [1, 8]
    assert tuple(str(notice.message) for notice in told) == model.assumptions


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz"])
@pytest.mark.parametrize("width", [4, 5])
def test_a_log_read_in_pieces_matches_plain_python(tmp_path, monkeypatch, name, width):
    rng = np.random.default_rng(0)
    names, rows, first_states = ["a", 'b "x"', "c\nd", "e,f"], [], Counter()
    for episode in range(60):
        path = [*(names[at] for at in rng.integers(4, size=rng.integers(1, 9))), "end"]
        first_states[path[0]] += 1
        rows += [(path[t], "go", 1e9 + rng.normal(), path[t + 1], episode) for t in range(len(path) - 1)]
    with (gzip.open if name.endswith("gz") else open)(tmp_path / name, "wt", newline="") as file:
        for row in [("state", "action", "reward", "next_state", "episode"), *rows]:
            csv.writer(file).writerows([row[:width], [""] * width])
    paid = defaultdict(list)
    for state, _, reward, after, _ in rows:
        paid[state, after].append(reward)

    monkeypatch.setattr(textfiles, "PIECE_BYTES", 128 if name.endswith("gz") else 512)
    model = learn(tmp_path / name)
    tally = model.tally
    found = [
        paid[tally.states[s], tally.states[t]] for s, t in zip(tally.sources, tally.successors, strict=True)
    ]
    assert list(tally.states) == list(dict.fromkeys(label for row in rows for label in (row[0], row[3])))
    assert tally.counts.tolist() == list(map(len, found))
    assert model.n_rows == len(rows)
    assert tally.reward_sums / tally.counts == pytest.approx(list(map(fmean, found)), rel=1e-15)
    assert tally.reward_deviations / tally.counts == pytest.approx(list(map(pvariance, found)), abs=1e-5)
    assert starts(model) == first_states
    assert learn(tmp_path / name).tally.reward_deviations.tolist() == tally.reward_deviations.tolist()


def test_done_belongs_to_a_transition():
    rows = "a go 1 a No, a go 1 a TRUE, a go 1 b 1, a go 1 a yes"
    model = learn(log(rows, "state action reward next_state done"))
    assert outcomes(model, "a", "go") == ({"a": 0.25, "b": 0.25, None: 0.5}, 1)
    assert starts(model) == {"a": 3}


def test_interleaved_episodes_start_once():
    rows = "1 a go 0 b, 2 c go 0 b, 1 b go 0 end, 2 b go 0 c, 2 c go 0 end"
    assert starts(learn(log(rows, "episode state action reward next_state"))) == {"a": 1, "c": 1}


@pytest.mark.parametrize(
    "rows",
    [
        "a go 2 a, a go 2 a, a go 5 new",  # the last row
        "a go 2 a, a go 2 a, a go 2 b, b go 0 a, b go 0 a, a go 7 new, b go 0 b",  # a stop in mid-episode
    ],
)
def test_a_cut_is_no_exit_but_its_reward_counts(rows):
    model = learn(log(rows))
    successors, reward = outcomes(model, "a", "go")
    assert "new" not in successors
    assert reward == pytest.approx(fmean(float(row.split()[2]) for row in rows.split(", ") if row[0] == "a"))
    assert "new" in outcomes(learn(log(rows), terminal=["new"]), "a", "go")[0]


def test_episodes_of_one_length_show_cuts():
    model = learn(log("a go 1 a, a go 1 a, a go 1 x, a go 1 a, a go 1 a, a go 1 y"))
    assert outcomes(model, "a", "go") == ({"a": 1}, 1)


def test_a_state_that_only_leads_to_a_cut_is_no_exit_either():
    model = learn(
        log("a stay 1 a, a stay 1 a, a stay 1 a, a leave 0 b, b leave 0 c", "state action cost next_state")
    )
    assert model.mdp.actions_in("a") == ["stay"]
    assert model.unknown.tolist() == [False, True, True]
    assert model.mdp.minimise


def test_a_frequent_ending_stays_one_among_cuts():
    episodes = "a go 0 b, b go 0 b, b go 0 b, b go 1 goal, " * 20 + "a go 0 b, b go 0 b, a go 0 b, b go 0 odd"
    assert set(outcomes(learn(log(episodes)), "b", "go")[0]) == {"b", "goal"}


def test_integer_labels_and_renamed_columns():
    frame = pd.DataFrame({"Now": [5, 6, 5], "do": [0, 1, 0], "gain": [1, 2, 3], "then": [6, 5, 5]})
    model = learn(frame, state="now", action="do", reward="gain", next_state="then")
    assert outcomes(model, 5, 0) == ({5: 0.5, 6: 0.5}, 2)
    assert model.n_episodes == 1


def test_padding_and_decimal_commas_change_nothing(tmp_path):
    (tmp_path / "log.tsv").write_text("state\taction\treward\tnext_state\na\tgo\t1\t a \na \t go\t0,5\ta\n")
    model = learn(tmp_path / "log.tsv")
    assert (outcomes(model, "a", "go"), model.n_episodes) == (({"a": 1}, 0.75), 1)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,go,nan,a,0", r'line 3 \(state "b", action "go"\).*finite'),
        ("b,go,1e200,a,0", "line 3.*too large"),
        ("b,go,1,a,maybe", 'line 3.*"maybe"'),
        ("b,,1,a,0", 'line 3.*"action" is empty'),
        ("b,go,1", "line 3.*3 cells"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    (tmp_path / "log.csv").write_text(f"state,action,reward,next_state,done\na,go,1,b,0\n{row}\n")
    with pytest.raises(InputError, match=message):
        learn(tmp_path / "log.csv")


def test_a_reward_and_a_cost_need_a_choice():
    both = log("a go 1 2 a", "state action reward cost next_state")
    with pytest.raises(InputError, match=r"--reward.*--cost"):
        learn(both)
    assert outcomes(learn(both, cost="cost"), "a", "go")[1] == 2
    assert outcomes(learn(both, reward="reward"), "a", "go")[1] == 1


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz"])
@pytest.mark.parametrize("rest", ["", "\n", "\na,go,1,a,x\n"])
def test_an_open_quote_swallows_no_rows(tmp_path, name, rest):
    data = f'state,action,reward,next_state,note\na,go,1,a,x\na,go,1,a,"open{rest}'.encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    with pytest.raises(InputError, match="line 3: a quote"):
        learn(tmp_path / name)


def test_labels_that_differ_in_case_are_pointed_out():
    with pytest.warns(Notice) as told:
        model = learn(log("a go 1 a, a GO 1 a"))
    assert model.mdp.actions_in("a") == ["go", "GO"]
    assert any('"go" and "GO"' in str(notice.message) for notice in told)


@pytest.mark.parametrize("kind", ["frame", "csv", "parquet", "jsonl"])
def test_a_step_that_is_done_needs_no_next_state(tmp_path, kind):
    rows = {"s": [1, 2, 1], "a": ["go"] * 3, "r": [0, 4, 2], "s2": [2, None, None], "is_done": [0, 1, 1]}

    def source():
        if kind == "frame":
            return pd.DataFrame(rows)
        write_table({name: np.array(cells, object) for name, cells in rows.items()}, tmp_path / f"log.{kind}")
        return tmp_path / f"log.{kind}"

    model = learn(source())
    one, two = model.mdp.states
    assert outcomes(model, one, "go") == ({two: 0.5, None: 0.5}, 1)
    assert outcomes(model, two, "go") == ({None: 1}, 4)
    assert starts(model) == {one: 2}
    rows["is_done"][2] = 0
    with pytest.raises(InputError, match='"s2" is empty'):
        learn(source())


def test_a_named_column_is_not_taken_for_another_role():
    model = learn(log("a go 1 b, b go 2 a", "from action reward state"), next_state="state")
    assert outcomes(model, "b", "go") == ({"a": 1}, 2)


@pytest.mark.parametrize(
    ("last_rows", "first_states"),
    [
        (["3000,b", "3000,a"], {"a": 2000, "b": 1}),
        (["7,b"], {"a": 2000}),  # an episode comes back
        (["2999 ,b"], {"a": 2000}),  # padding
        (["5000,b", "4000,b"], {"a": 2000, "b": 2}),
        ([",", "3000,b"], {"a": 2000, "b": 1}),
    ],
)
def test_episodes_are_found_whatever_follows_an_orderly_beginning(tmp_path, last_rows, first_states):
    rows = [f"{episode},{state}" for episode in (7, *range(1001, 3000)) for state in "ab"] + last_rows
    lines = [row + (",,," if row == "," else ",go,1,a") for row in rows]
    (tmp_path / "log.csv").write_text("\n".join(["episode,state,action,reward,next_state", *lines]))
    model = learn(tmp_path / "log.csv")
    assert starts(model) == first_states
    assert model.n_rows == len(rows) - rows.count(",")


@pytest.mark.parametrize("cell", ["", "inf", "nan", "-1e200", "n/a"])
def test_a_bad_reward_is_found_among_good_ones(tmp_path, cell):
    (tmp_path / "log.csv").write_text(f"state,action,reward,next_state\na,go,1,a\na,go,{cell},a\na,go,1,a\n")
    with pytest.raises(InputError, match=r'line 3.*column "reward"'):
        learn(tmp_path / "log.csv")


@pytest.mark.parametrize("cell", ["2", "0.4", "-1", "on", "tr"])
def test_done_is_never_rounded_or_guessed(tmp_path, cell):
    (tmp_path / "log.csv").write_text(f"state,action,reward,next_state,done\na,go,1,a,0\na,go,1,a,{cell}\n")
    with pytest.raises(InputError, match=r'line 3.*column "done"'):
        learn(tmp_path / "log.csv")


def test_labels_and_paths_in_any_script_need_no_utf8_locale(tmp_path):
    folder = tmp_path / "données-机器"
    folder.mkdir()
    (folder / "log.csv").write_text("state,action,reward,next_state\nusé,修理,1,usé\n", encoding="utf-8")
    script = (
        "import sys, foreplan as fp; folder = sys.argv[1]; "
        "fp.learn(folder + '/log.csv').mdp.save(folder + '/m.parquet'); "
        "fp.read_mdp(folder + '/m.parquet').save(folder + '/m.csv')"
    )
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", script, folder], env=os.environ | ascii_only, check=True)
    assert (folder / "m.csv").read_text(encoding="utf-8").splitlines()[1] == "usé,修理,usé,1.0,1.0"


@pytest.mark.filterwarnings("ignore::foreplan.Notice")
def test_cut_episodes_without_next_state_do_not_overstate_endings():
    # One step in four ends its episode. Of the other three, one is the last row of a cut episode.
    log = {"episode": [1, 1, 2, 2], "state": ["a"] * 4, "action": ["go"] * 4, "reward": [1] * 4}
    table = learn(log | {"done": [False, True, False, False]}).mdp.columns()
    assert table["probability"][table["done"]].tolist() == [0.25]


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_next_states_that_pandas_wrote_as_floats_are_the_same_states(tmp_path, name):
    steps = {"state": [1, 2, 1, 2], "next_state": [2, 1, 2, None], "done": [0, 0, 0, 1]}
    frame, path = pd.DataFrame(steps).assign(action="go", reward=1), tmp_path / name
    path.write_text(frame.to_csv() if name == "log.csv" else frame.to_json(orient="records", lines=True))
    assert "2.0" in path.read_text()
    model = learn(path)
    assert (list(model.mdp.states), model.n_episodes) == (["1", "2"], 1)
    assert outcomes(model, "2", "go") == ({"1": 0.5, None: 0.5}, 1)
