import json
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from toy_envs import Corridor, log_of, random_mdp

import foreplan as fp
from foreplan.worlds import TabularEnv

pytestmark = pytest.mark.filterwarnings("error::foreplan.Notice")
PUBLIC = [getattr(fp, name) for name in fp.__all__]
KINDS = [kind for kind in PUBLIC if isinstance(kind, type) and fp.Agent in kind.__mro__[1:]]
KINDS = [kind for kind in KINDS if not hasattr(kind, "features")]  # test_features.py resumes those


def changing():
    return TabularEnv({0: random_mdp(ends=False), 200: random_mdp(ends=False, minimise=True)})


def wrapped():
    return gymnasium.wrappers.TimeLimit(changing(), 70)


def learned(agent):
    return agent.values if hasattr(agent, "values") else agent.q


@pytest.fixture
def path(tmp_path):
    agent = fp.Sarsa(Corridor(), discount=np.float32(0.5), seed=np.int64(1))
    agent.train(steps=2)
    agent.save(tmp_path / "agent.npz")
    return tmp_path / "agent.npz"


@pytest.mark.parametrize(
    "kind", [*KINDS, partial(fp.Sarsa, trace_decay=0.9), partial(fp.TDEvaluation, trace_decay=1)]
)
@pytest.mark.parametrize("make", [random_mdp, changing, wrapped, partial(gymnasium.make, "Taxi-v4")])
def test_resuming_equals_an_unbroken_run(kind, make, tmp_path):
    whole, broken = (kind(make(), discount=0.9, seed=3) for _ in range(2))
    whole.train(steps=600)
    for steps in (0, 137, 0, 68, 395):
        broken.train(steps=steps) if steps else None
        broken.save(tmp_path / "agent")
        broken = fp.load_agent(tmp_path / "agent", make())
    assert type(broken) is type(whole)
    assert np.array_equal(learned(broken), learned(whole))
    assert broken.history.returns.tolist() == whole.history.returns.tolist()
    assert broken.clocks["return"] == whole.clocks["return"]


def test_the_evaluated_policy_is_saved(path):
    fp.MonteCarloEvaluation(Corridor(), [1] * 4, discount=1).save(path)
    assert fp.load_agent(path, Corridor()).train(episodes=9).lengths.tolist() == [3] * 9


def test_loading_takes_no_step(path):
    fp.load_agent(path, env := Corridor())
    assert env.taken == []


def test_an_environment_that_goes_elsewhere_starts_a_new_episode(path):
    fp.MonteCarloEvaluation(Corridor(), [1] * 4, discount=1).save(path)
    agent = fp.load_agent(path, Corridor())
    agent.train(steps=2)
    agent.save(path)
    agent = fp.load_agent(path, Corridor(shown=lambda cell: 3 - cell))
    with pytest.warns(fp.Notice, match="a new episode starts"):
        assert agent.train(episodes=1).lengths.tolist() == [3]


def test_other_spaces_are_refused(path):
    with pytest.raises(
        fp.InputError, match=r"saved with the states \[0, 1, 2, 3\].*has the states \[1, 2, 3, 4\]"
    ):
        fp.load_agent(path, Corridor(gymnasium.spaces.Discrete(4, start=1)))


def test_other_allowed_actions_are_refused(path):
    rows = [(0, "a", "x", 0, "b", False), (0, "b", "y", 1, "end", True)]
    fp.QLearning(fp.learn(log_of([*rows, (1, "b", "x", 1, "end", True)])), discount=1).save(path)
    with pytest.raises(fp.InputError, match="other actions allowed in state 'b'"):
        fp.load_agent(path, fp.learn(log_of(rows)))


@pytest.mark.parametrize(
    ("header", "arrays", "words"),
    [
        ({"version": 2}, {}, "format version 2.*upgrade"),
        ({"format": "other"}, {}, "not a saved agent"),
        ({"agent": "solve"}, {}, "no agent called 'solve'"),
        ({"options": {"colour": 1}}, {}, "damaged"),
        ({"options": None}, {}, "damaged"),
        ({}, {"table.q": np.zeros((2, 2))}, "damaged at 'table.q'"),
        ({}, {"clocks": np.zeros(1)}, "damaged at 'clocks'"),
        ({}, {"trace": np.array([None])}, "damaged"),
    ],
)
def test_files_of_another_make_are_refused(path, header, arrays, words):
    with np.load(path) as archive:
        saved = dict(archive)
    np.savez(path, **saved | arrays | {"header": json.dumps(json.loads(str(saved["header"])) | header)})
    with pytest.raises(fp.InputError, match=words):
        fp.load_agent(path, Corridor())


def test_damage_is_refused_or_harmless(path):
    whole, q, refused = path.read_bytes(), fp.load_agent(path, Corridor()).q, 0
    for at in range(0, len(whole), 13):
        for content in whole[:at], whole[:at] + bytes([whole[at] ^ 0x5D]) + whole[at + 1 :]:
            path.write_bytes(content)
            try:
                assert np.array_equal(fp.load_agent(path, Corridor()).q, q)
            except fp.InputError:
                refused += 1
    assert refused > len(whole) / 13


def test_foreign_and_missing_files(path):
    np.savez(path, numbers=np.arange(3))
    with pytest.raises(fp.InputError, match="not a saved agent"):
        fp.load_agent(path, Corridor())
    with pytest.raises(fp.InputError, match="cannot be read"):
        fp.load_agent(path.with_name("none.npz"), Corridor())


def test_a_users_subclass_is_refused_and_the_old_file_kept(path):
    before = path.read_bytes()
    with pytest.raises(fp.InputError, match="Mine is not one of"):
        type("Mine", (fp.QLearning,), {})(Corridor(), discount=1).save(path)
    assert path.read_bytes() == before


def test_version_1_still_loads_and_goes_on():
    agent = fp.load_agent(Path(__file__).with_name("version_1.npz"), Corridor())
    peer = fp.Sarsa(Corridor(), discount=0.9, trace_decay=0.5, seed=1)
    peer.train(steps=100)
    agent.train(steps=60)
    np.testing.assert_allclose(agent.q, peer.q)


def test_a_stored_linear_sarsa_goes_on_as_an_unbroken_run():
    stored = fp.load_agent(Path(__file__).parents[1] / "stored/linear_sarsa_1.npz", "MountainCar-v0")
    unbroken = fp.LinearSarsa("MountainCar-v0", discount=0.99, seed=1, features="tiles:tilings=2,tiles=3")
    stored.train(steps=50)
    unbroken.train(steps=350)
    assert stored.steps == 350 and np.allclose(stored.weights, unbroken.weights)
