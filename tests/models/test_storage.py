from datetime import date
from pathlib import Path

import duckdb
import pytest

import foreplan as fp
from foreplan.models import storage

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")
VERSION_1 = Path(__file__).with_name("version_1.parquet")
# What the file above was learned from, with the options below.
LOG = {"unit": [1, 1, 1], "age": [1, 4, 12], "kind": [7, 7, 7], "action": ["run"] * 3, "cost": [1, 2, 6]}
OPTIONS = {"state": ["age", "kind"], "bins": {"age": [10]}, "episode": "unit"}


def test_a_version_1_file_loads_and_goes_on():
    model = fp.load_model(VERSION_1)
    assert model.to_frame().equals(fp.learn(LOG, **OPTIONS).to_frame())
    model.update({"unit": [1, 1], "age": [15, 20], "kind": [7, 7], "action": ["run"] * 2, "cost": [6, 6]})
    assert list(model.mdp.states) == [("<10", 7), (">=10", 7)]
    assert model.n_episodes == 1
    assert fp.solve(model.mdp, discount=0.5).value((">=10", 7)) == pytest.approx(12)


def test_labels_keep_their_types(tmp_path):
    labels = [3, "007", 1.5, ("a", (1, 2)), date(2024, 1, 2), "é'\"", 2**70]
    log = {
        "state": labels,
        "action": [True] * 7,
        "reward": [0] * 7,
        "next_state": [*labels[1:], ("the", "end")],
    }
    fp.learn(log, terminal=("the", "end")).save(tmp_path / "[model].parquet")
    model = fp.load_model(tmp_path / "[model].parquet")
    assert repr(list(model.mdp.states)) == repr([*labels, ("the", "end")])
    assert model.mdp.actions[0] is True


def test_an_interrupted_save_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    path = tmp_path / "model.parquet"
    path.write_bytes(b"old")
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fp.learn(LOG, **OPTIONS).save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_other_files_are_refused(tmp_path, monkeypatch):
    path, model = tmp_path / "model.parquet", fp.load_model(VERSION_1)
    for write in (model.mdp.save, lambda path: path.write_bytes(VERSION_1.read_bytes()[:-20])):
        write(path)
        assert not storage.is_saved_model(path)
        with pytest.raises(fp.InputError, match="not a whole file"):
            fp.load_model(path)
    duckdb.read_parquet(str(VERSION_1)).filter("part <> 'groups'").write_parquet(str(path))
    with pytest.raises(fp.InputError, match="damaged"):
        fp.load_model(path)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "VERSION", 2)
        model.save(path)
    assert storage.is_saved_model(path)
    with pytest.raises(fp.InputError, match=r"version 2.*upgrade"):
        fp.load_model(path)
    with pytest.raises(fp.InputError, match=r"\.parquet"):
        model.save(tmp_path / "model.csv")
