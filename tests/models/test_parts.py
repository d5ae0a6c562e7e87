"""A long table that is counted a part at a time gives the model of the same table held whole."""

import numpy as np
import pandas as pd
import pytest

import foreplan as fp
from foreplan.models import batches, joining, parts, rows
from foreplan.support.output import write_table

from .test_batches import DROPPED, assert_same, walks

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """Learn both ways, and return whether the parts sufficed."""

    def run(log, name="log.csv", *, before=None, **options):
        path = tmp_path / name
        if isinstance(log, str):
            path.write_text(log)
        elif name.endswith("parquet"):
            write_table({column: log[column].to_numpy() for column in log}, path)
        else:
            log.to_csv(path, index=False)

        def learn():
            return fp.learn(before, **options).update(path) if before else fp.learn(path, **options)

        whole, held, read_cells = learn(), [], batches.read_cells
        with monkeypatch.context() as patch:
            patch.setattr(parts, "PART_ROWS", 40)
            patch.setattr(
                batches, "read_cells", lambda *given: held.append(given[0].name) or read_cells(*given)
            )
            model = learn()
        assert_same(model, whole)
        assert (model.assumptions, model.coding) == (whole.assumptions, whole.coding)
        assert sorted(model.log.record.tails.names) == sorted(whole.log.record.tails.names)
        assert model.log.record.early == whole.log.record.early
        return str(path) not in held

    return run


@pytest.mark.parametrize("dropped", DROPPED, ids=str)
def test_rows_in_order_of_time(compare, dropped):
    log = walks(25).drop(columns=dropped)
    assert compare(log if "episode" in log else log.assign(t=range(len(log))), time="t")


@pytest.mark.parametrize("name", ["log.csv", "log.parquet"])
@pytest.mark.parametrize("options", [{"state": ["state", "t"]}, {"state": "t", "bins": {"t": 3}}], ids=str)
def test_several_columns_and_bins(compare, name, options):
    assert compare(walks(25).drop(columns="next_state"), name, **options)


def test_interleaved_episodes(compare):
    log = walks(25).sort_values("t", kind="stable")
    assert compare(log)
    assert compare(log.drop(columns="next_state"), time="t", terminal=["s4"])


def test_shuffled_rows_are_held_whole(compare):
    assert not compare(walks(25).sample(frac=1, random_state=0), time="t")


@pytest.mark.parametrize("seed", range(4))
def test_a_final_state_stays_with_its_step(compare, seed):
    log = walks(40, seed, longest=4).astype(object)
    last = log.groupby("episode").tail(1)
    final = last.assign(state=last.next_state, action="", reward="", done=False)
    log = pd.concat([log, final[:-1]]).sort_values("episode", kind="stable").drop(columns="next_state")
    assert compare(log)


def test_an_update_carries_on(compare, tmp_path):
    log = walks(40).drop(columns=["next_state", "done"])
    log[log.t < 2].to_csv(tmp_path / "first.csv", index=False)
    assert compare(log[log.t >= 2], before=tmp_path / "first.csv", time="t")


def test_a_late_row_settles_how_earlier_ones_are_read(compare):
    assert compare("state\taction\treward\n" + "a\tgo\t1.250\n" * 150 + "a\tgo\t2.000,5\na\tgo\t1\n")
    assert compare("state,action,reward\n" + "a,go,1\n" * 150 + "   \n" + "a,go,2\n" * 5)
    assert not compare("state,action,reward\n" + "x ,go,1\n" * 150 + " x,go,2\n" * 5)


def test_a_bad_cell_in_a_late_part_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 40)
    (tmp_path / "log.csv").write_text("state,action,reward\n" + "a,go,1\n" * 150 + "a,go,1e200\n")
    with pytest.raises(fp.InputError, match=r"line 152.*too large"):
        fp.learn(tmp_path / "log.csv")


def test_the_trail_stays_evenly_spread_over_many_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_ROWS", 4000)
    for module in (rows, joining):
        monkeypatch.setattr(module, "TRAIL_ROWS", 3000)
    place = np.arange(80_000)
    log = pd.DataFrame({"episode": place // 5, "state": "a", "action": "go", "reward": place})
    log.to_csv(tmp_path / "log.csv", index=False)
    trail = fp.learn(tmp_path / "log.csv").trail
    assert np.histogram(trail.rewards, 8, (0, len(log)))[0] == pytest.approx([375] * 8, rel=0.25)
    assert (np.diff(trail.rewards) == 1)[~trail.opens[1:]].all()
    assert trail.starts.tolist() == (trail.rewards % 5 == 0).tolist()
