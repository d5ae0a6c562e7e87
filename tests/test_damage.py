"""A damaged file opens as what was saved or is refused by name; an edited one never crashes what uses it."""

import io
import json
import zipfile
from collections import namedtuple
from contextlib import suppress
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_envs import Corridor

import foreplan as fp
from foreplan.support.resuming import Store
from foreplan.worlds.go.weights import no_weights, read_weights, save_weights

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")
STORED = Path(__file__).parent / "stored"
LOG = {"unit": [1, 1, 2, 2], "age": [1, 12, 3, 4], "action": list("abab"), "cost": [1.5, 2.25, 6.1, 0.3]}
Played = namedtuple("Played", "score moves")
fuzzed = settings(max_examples=15)


def listed(columns):
    return {name: column.tolist() for name, column in columns.items()}


def counted(path):
    model = fp.load_model(path)
    return listed(model.columns()), model.assumptions, model.trail.rewards.tolist(), model.mdp.start.tolist()


def fitted(path):
    step = (model := fp.load_model(path)).predict([0.9], model.actions[0])
    return step.next_state.tolist(), step.reward


def scores(path):
    policy = fp.read_policy(path)
    states = np.full((1, len(policy.names)), 0.2)
    return policy.scores(states).tolist(), policy.far(states).tolist(), policy.action(states[0])


def store(path):
    return Store(path.parent, {"seed": 0}, encode=Played._asdict, decode=lambda fields: Played(**fields))


def save_memory(path):
    save_weights(path, (np.arange(len(no_weights(5))) % 1000 == 0) * 0.5, 5, 1)


def saved_again(name, load=fp.load_model):
    return lambda path: load(STORED / f"{name}_1.npz").save(path)


# For each file, how it is written, and how it is read and used.
FILES = {
    "model.parquet": (lambda path: fp.learn(LOG, state="age", episode="unit").save(path), counted),
    "gaussian.npz": (saved_again("gaussian_model"), fitted),
    "linear.npz": (saved_again("linear_model"), fitted),
    "measured.npz": (saved_again("measured_model"), lambda path: listed(fp.load_model(path).columns())),
    "nearby.npz": (saved_again("nearby_policy", fp.read_policy), scores),
    "tiles.npz": (saved_again("tiles_policy", fp.read_policy), scores),
    "agent.npz": (
        lambda path: fp.load_agent(STORED.parent / "agents/version_1.npz", Corridor()).save(path),
        lambda path: fp.load_agent(path, Corridor()).q.tolist(),
    ),
    "memory.npz": (save_memory, lambda path: read_weights(path, 5).tobytes()),
    "game.json": (
        lambda path: store(path).put("game", Played(0.5, [12, 345]), {}),
        lambda path: store(path).get("game"),
    ),
}
ARCHIVES = [name for name in FILES if name.endswith(".npz")]
ODD_FIELDS = [None, -1, 0, 10**30, 0.5, float("nan"), True, "", "x", [], [[]], [1, 1], {}, {"x": 1}]
ODD_ARRAYS = [
    *(lambda a: a[:0], lambda a: a[:-1], lambda a: a[None], lambda a: a.T, lambda a: a.ravel()[0]),
    *(lambda a: a.astype(str), lambda a: a + 0.5, lambda a: a * np.nan),
    *(lambda a: a + np.int64(10**9), lambda a: -2 - a.astype(np.int64)),
]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """For a name in `FILES`: its place, its bytes, and what reading it gives."""

    @cache
    def original(name):
        write, read = FILES[name]
        write(path := tmp_path_factory.mktemp("whole") / name)
        return path, path.read_bytes(), read(path)

    return original


def outcome(path, otherwise=None):
    try:
        return FILES[path.name][1](path)
    except fp.InputError as error:
        assert str(path) in str(error)
        return otherwise


def unpacked(whole):
    with np.load(io.BytesIO(whole)) as archive:
        arrays = dict(archive)
    return json.loads(str(arrays.pop("header"))), arrays


def edit(data, fields):
    """Drop or replace one field, at any depth."""
    key = data.draw(st.sampled_from(list(fields) if isinstance(fields, dict) else range(len(fields))))
    if fields[key] and isinstance(fields[key], dict | list) and data.draw(st.booleans()):
        edit(data, fields[key])
    elif (odd := data.draw(st.sampled_from([..., *ODD_FIELDS]))) is ...:
        del fields[key]
    else:
        fields[key] = odd


def edit_array(data, arrays):
    name = data.draw(st.sampled_from(list(arrays)))
    array = arrays.pop(name)
    with suppress(TypeError, ValueError, IndexError), np.errstate(all="ignore"):  # it is then just missing
        arrays[name] = data.draw(st.sampled_from(ODD_ARRAYS))(array)


@pytest.mark.parametrize("name", FILES)
@fuzzed
@given(st.randoms(use_true_random=False), st.booleans())
def test_cut_or_flipped_bytes(original, name, rng, cut):
    path, whole, expected = original(name)
    at = rng.randrange(len(whole))
    path.write_bytes(
        whole[:at] + (b"" if cut else bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :])
    )
    assert outcome(path, expected) == expected


@pytest.mark.parametrize("name", ARCHIVES)
@settings(fuzzed, max_examples=8)
@given(st.data())
def test_changed_arrays(original, name, data):
    path, whole, expected = original(name)
    header, arrays = unpacked(whole)
    edit_array(data, arrays)
    np.savez(path, header=json.dumps(header), **arrays)
    assert outcome(path, expected) == expected


@pytest.mark.parametrize("name", [name for name in ARCHIVES if name != "agent.npz"])
@fuzzed
@given(st.data())
def test_an_edited_archive_without_checksums_works_or_is_refused(original, name, data):
    path, whole, _ = original(name)
    header, arrays = unpacked(whole)
    del header["checksums"]
    edit(data, header) if data.draw(st.booleans()) else edit_array(data, arrays)
    np.savez(path, header=json.dumps(header), **arrays)
    outcome(path)


@settings(fuzzed, max_examples=12)
@given(st.data())
def test_an_edited_model_without_a_checksum_works_or_is_refused(original, data):
    path, whole, _ = original("model.parquet")
    path.write_bytes(whole)
    rows = duckdb.connect()
    rows.execute("CREATE TABLE rows AS FROM read_parquet(?)", [str(path)])
    about = json.loads(rows.sql("SELECT max(about) FROM rows").fetchall()[0][0])
    del about["checksum"]
    if data.draw(st.booleans()):
        edit(data, about)
    else:
        column = data.draw(st.sampled_from(rows.table("rows").columns))
        cell = data.draw(st.sampled_from(["NULL", "-2", "0", "2 ** 62", "'nan'", "'x'"]))
        rows.execute(f"CREATE OR REPLACE TABLE rows AS SELECT * REPLACE ({cell} AS {column}) FROM rows")
    rows.sql("SELECT * REPLACE (? AS about) FROM rows", params=[json.dumps(about)]).write_parquet(str(path))
    outcome(path)


def test_an_entry_that_claims_a_huge_shape_takes_no_room(tmp_path):
    with zipfile.ZipFile(tmp_path / "policy.npz", "w") as archive, archive.open("header.npy", "w") as entry:
        np.lib.format.write_array_header_1_0(
            entry, {"descr": "<f8", "fortran_order": False, "shape": (2**50,)}
        )
    with pytest.raises(fp.InputError, match="damaged"):
        fp.read_policy(tmp_path / "policy.npz")
