from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import foreplan as fp


class Counting(ThreadPoolExecutor):
    jobs = 0

    def submit(self, *arguments):
        self.jobs += 1
        return super().submit(*arguments)


def counted():
    return fp.learn(Path(__file__).parents[2] / "examples/maintenance_log.csv")


def steps(states, actions, rewards):
    place = np.arange(len(actions))
    log = {"episode": place // 2, "state": states, "action": actions, "reward": rewards}
    return log | {"next_state": np.roll(states, -1), "done": place % 2 == 1}


def drifting():
    actions = np.random.default_rng(0).integers(2, size=2_000)
    return fp.learn(steps(np.arange(2_000) % 2, actions, actions + (np.arange(2_000) > 1_000) * 5.0))


def measured():
    states, actions = np.random.default_rng(0).random(600), np.random.default_rng(1).integers(2, size=600)
    return fp.learn(steps(states, actions, states * actions), continuous=True)


@pytest.mark.parametrize("make", [counted, drifting, measured])
def test_an_executor_changes_no_figure(make):
    model = make()
    with Counting(2) as pool:
        alone, shared = (fp.plan(model, discount=0.9, executor=executor) for executor in (None, pool))
    assert (shared.value, shared.gain, pool.jobs) == (alone.value, alone.gain, 4)
    assert getattr(shared, "model_free", False) == (make is drifting)
