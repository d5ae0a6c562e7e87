from pathlib import Path

import numpy as np
import pytest

import foreplan as fp
from foreplan.solvers import episodes

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


@pytest.fixture(scope="module")
def habit():
    mdp = fp.read_mdp(Path(__file__).parents[2] / "examples/maintenance_model.csv", start="new")
    return fp.evaluate(mdp, "uniform", discount=0.9)


def test_learning_from_a_sample_recovers_the_model(habit, tmp_path):
    log = habit.sample(10_000, steps=20, seed=1)
    log.save(tmp_path / "log.parquet")
    for source in (log, log.to_frame(), tmp_path / "log.parquet"):
        learned = fp.evaluate(fp.learn(source).mdp, "uniform", discount=0.9)
        for state in habit.mdp.states:
            assert learned.value(state) == pytest.approx(habit.value(state), abs=10)


def test_endings_and_cuts_are_kept_apart(habit):
    frame = habit.sample(500, steps=15).to_frame()
    assert (frame.done == (frame.next_state == "scrapped")).all()
    assert (frame.truncated == ((frame.step == 14) & ~frame.done)).all()
    assert frame.done.any() and frame.truncated.any()
    assert (frame.done | frame.truncated).sum() == 500
    assert set(frame.query("state == 'worn' and action == 'run'").reward) == {60, -300}


def test_a_plan_earns_its_value_within_the_horizon():
    solution = fp.solve(fp.MDP.from_gymnasium("FrozenLake-v1"), horizon=100)
    log = solution.sample(40_000)
    assert log.lengths.max() == 100
    assert log.returns.mean() == pytest.approx(0.744190, abs=4 * 0.44 / 200)


def test_one_seed_gives_one_log_whatever_the_batches(habit, monkeypatch):
    first = habit.sample(50, seed=3)
    monkeypatch.setattr(episodes, "_BATCH", 7)
    assert np.array_equal(habit.sample(50, seed=3).outcomes, first.outcomes)
    assert not np.array_equal(habit.sample(50, seed=4).outcomes, first.outcomes)


def test_a_terminal_start_gives_no_rows(habit):
    log = habit.sample(3, start="scrapped")
    assert (len(log.to_frame()), log.returns.tolist()) == (0, [0, 0, 0])


@pytest.mark.parametrize("options", [{"episodes": 0}, {"steps": 1.5}, {"seed": -1}, {"episodes": 10**9}])
def test_refusals(habit, options):
    with pytest.raises(fp.InputError, match=r"whole number|over the limit"):
        habit.sample(**options)
