import json
import sys

import numpy as np
import pytest
from gymnasium import spaces

import foreplan as fp
from foreplan.cli import main

minari = pytest.importorskip("minari")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ID = "tests/walk-v0"
# The states, actions and rewards of an episode that ends, and of two that are cut short.
WALKS = [([0, 1, 2], [0, 1], [1.0, 5.0], True), ([0, 1], [0], [3.0], False), ([1, 0], [0], [7.0], False)]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    return tmp_path


def data_set(space=None, observe=np.array, data_format="hdf5"):
    from minari.data_collector import EpisodeBuffer

    buffers = []
    for states, actions, rewards, ends in WALKS:
        last = np.arange(len(actions)) == len(actions) - 1
        flags = {"terminations": list(last & ends), "truncations": list(last & (not ends))}
        buffers.append(EpisodeBuffer(observations=observe(states), actions=actions, rewards=rewards, **flags))
    return minari.create_dataset_from_buffers(
        ID,
        buffers,
        observation_space=space or spaces.Discrete(3),
        action_space=spaces.Discrete(2),
        data_format=data_format,
    )


def transitions(model):
    columns = model.columns()
    names = ("state", "action", "next_state", "done", "count", "reward")
    return set(zip(*(columns[name].tolist() for name in names), strict=True))


def expected(label=int):
    rows = [(0, 0, 1, False, 2, 2.0), (1, 1, 2, True, 1, 5.0), (1, 0, 0, False, 1, 7.0)]
    return {(label(state), action, label(after), *rest) for state, action, after, *rest in rows}


@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_an_object_an_id_and_a_folder_give_the_same_steps(home, data_format):
    for source in (data_set(data_format=data_format), ID, home / ID, str(home / ID / "data")):
        model = fp.learn(source)
        assert transitions(model) == expected()
        assert model.n_episodes == 3


def test_a_truncated_episode_would_have_gone_on():
    mdp = fp.learn(data_set()).mdp
    # Going round for ever pays 2, 7, 2, 7, ...
    assert fp.solve(mdp, discount=0.5).value(0) == pytest.approx((2 + 7 / 2) / (1 - 1 / 4))


def test_a_filtered_data_set_keeps_its_filter():
    assert fp.learn(data_set().filter_episodes(lambda episode: episode.terminations[-1])).n_rows == 2


def halves(states):
    return np.divmod(states, 2)


def side_by_side(states):
    return np.column_stack(halves(states))


@pytest.mark.parametrize(
    ("space", "observe"),
    [
        (spaces.MultiDiscrete([2, 2]), side_by_side),
        (spaces.Box(0, 1, (2,), np.int64), side_by_side),
        (spaces.Tuple([spaces.Discrete(2)] * 2), halves),
        (
            spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(2)),
            lambda s: dict(zip("ab", halves(s), strict=True)),
        ),
    ],
)
def test_observations_with_parts_become_tuples(space, observe):
    assert transitions(fp.learn(data_set(space, observe))) == expected(lambda state: divmod(state, 2))


def test_continuous_observations_are_measurements():
    source = data_set(spaces.Box(0, 2, (2,)), lambda states: side_by_side(states).astype("f"))
    with pytest.warns(fp.Notice, match="Taken as measurements"):
        steps = fp.learn(source).transitions
    episodes = list(source.iterate_episodes())
    assert steps.states.tolist() == [state for one in episodes for state in one.observations[:-1].tolist()]
    assert steps.next_states.tolist() == [
        state for one in episodes for state in one.observations[1:].tolist()
    ]
    assert steps.terminated.tolist() == [done for one in episodes for done in one.terminations]


def test_an_absent_id_is_not_downloaded(monkeypatch):
    monkeypatch.setattr("minari.storage.hosting.download_dataset", pytest.fail)
    with pytest.raises(fp.InputError, match="minari download absent/walk-v1"):
        fp.learn("absent/walk-v1")


def test_a_folder_cannot_make_an_environment(home):
    data_set()
    file = home / ID / "data/metadata.json"
    metadata = json.loads(file.read_text())
    del metadata["action_space"]
    file.write_text(json.dumps(metadata))
    with pytest.raises(fp.InputError, match="does not record its spaces"):
        fp.learn(ID)


def test_a_damaged_data_set_is_refused(home):
    data_set()
    (home / ID / "data/main_data.hdf5").write_text("damaged")
    with pytest.raises(fp.InputError, match="cannot be read as a Minari data set"):
        fp.learn(ID)


def test_a_missing_extra_names_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(fp.InputError, match=r'pip install "minari\['):
        fp.learn(ID)


def test_the_command_line_tells_a_data_set_from_an_environment(capsys):
    data_set()
    for line in (f"plan {ID}", f"evaluate {ID} --policy uniform"):
        with pytest.raises(SystemExit):
            main([*line.split(), "--discount", "0.5", "--json"])
        assert json.loads(capsys.readouterr().out)["terminal"] == ["2"]
