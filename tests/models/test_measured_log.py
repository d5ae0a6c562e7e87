import numpy as np
import pytest

import foreplan as fp
from foreplan.models.measured_log import read_transitions

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


def walks(count=30, seed=0):
    """Each episode climbs from about 0, and ends on passing 1."""
    rng, rows = np.random.default_rng(seed), []
    for episode in range(count):
        x, step = rng.random() / 10, 0
        while x < 1:
            after = x + rng.random() * rng.choice([0.05, 0.3])
            rows.append((episode, step, x, int(rng.integers(2)), rng.random(), after, after >= 1))
            x, step = after, step + 1
    names = "episode", "t", "x", "action", "reward", "next_x", "done"
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def part(log, rows=slice(None), without=()):
    return {name: column[rows] for name, column in log.items() if name not in without}


def assert_steps(steps, log):
    assert steps.states[:, 0].tolist() == log["x"].tolist()
    assert steps.episodes.tolist() == log["episode"].tolist()
    assert steps.rewards.tolist() == log["reward"].tolist()
    assert steps.next_states[~log["done"], 0].tolist() == log["next_x"][~log["done"]].tolist()


@pytest.mark.parametrize("without", [(), ["next_x"], ["episode"], ["episode", "next_x"], ["episode", "done"]])
def test_missing_columns_are_worked_out(without):
    log = walks()
    steps = read_transitions(part(log, without=without), state="x")
    assert_steps(steps, log)
    assert not steps.terminated[~log["done"]].any()
    assert steps.terminated.sum() >= (27 if "done" in without else 30)


def test_episodes_that_stop_anywhere_are_cuts():
    log = walks(80)
    limits = np.random.default_rng(0).integers(1, 4, 80)
    cut = part(log, log["t"] <= limits[log["episode"]], ["done"])
    assert not read_transitions(cut, state="x").terminated.any()


@pytest.mark.parametrize("without", [(), ["next_x"]])
def test_a_split_log_is_updated_saved_and_loaded_as_the_whole(tmp_path, without):
    log = walks()
    seam = int(np.flatnonzero(log["t"] == 2)[15])
    fp.learn(part(log, slice(seam), without), state="x").save(tmp_path / "model.npz")
    model = fp.load_model(tmp_path / "model.npz").update(part(log, slice(seam, None), without))
    assert_steps(model.transitions, log)
    assert model.update(part(log, without=without)).n_episodes == 60


def test_time_orders_the_rows_of_several_tables():
    log = walks()
    halves = [part(log, np.flatnonzero(log["t"] % 2 == odd)[::-1], ["next_x"]) for odd in (0, 1)]
    steps = read_transitions(halves, state="x", time="t")
    going = ~steps.terminated
    found = zip(steps.states[going, 0], steps.next_states[going, 0], strict=True)
    assert set(found) == set(zip(log["x"][~log["done"]], log["next_x"][~log["done"]], strict=True))


def test_only_fractions_that_hardly_repeat_are_taken_as_measurements():
    log = walks()
    with pytest.warns(fp.Notice, match="Taken as measurements"):
        assert isinstance(fp.learn(log, state="x"), fp.MeasuredModel)
    for options in {"continuous": False}, {"bins": {"x": 4}}:
        assert isinstance(fp.learn(log, state="x", **options), fp.CountModel)
    sections = [f"{chapter}.{section}" for chapter in range(1, 9) for section in range(1, 21)]
    for states in sections, list(range(160)), [at % 60 / 4 for at in range(600)]:
        labels = {"state": states, "action": ["a"] * len(states), "reward": [1] * len(states)}
        assert len(fp.learn(labels, last_row="ending").tally.states) == len(set(states))


def test_bad_input_is_refused(tmp_path):
    log = walks()
    with pytest.raises(fp.InputError, match="Discretise"):
        fp.learn(log | {"action": log["reward"]}, state="x")
    with pytest.raises(fp.InputError, match=r'row \d+.*column "x"'):
        fp.learn(log | {"x": np.where(log["t"] == 5, np.nan, log["x"])}, state="x")
    with pytest.raises(fp.InputError, match="one finite number"):
        fp.learn(log, state="x", reward=lambda state, action: np.nan)
    (tmp_path / "policy.npz").write_text("state,action")
    with pytest.raises(fp.InputError, match="not a saved feature policy"):
        fp.read_policy(tmp_path / "policy.npz")


@pytest.mark.parametrize(
    "write", ["{:,.2f}".format, "${:,.2f}".format, lambda x: f"{x:,.2f}".replace(",", " ")]
)
def test_measurements_with_marks_for_thousands_are_not_labels(write):
    prices = 1000.25 + 31 * np.arange(60)
    model = fp.learn({"state": list(map(write, prices)), "action": ["hold"] * 60, "reward": [0] * 60})
    assert model.transitions.states[:, 0].tolist() == prices[:-1].tolist()
