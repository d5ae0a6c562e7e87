import numpy as np
import pytest

import foreplan as fp
from foreplan.advice.model_free import model_free_estimates

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.support.errors.Notice")


def episodes(states, actions, rewards, *, done=True):
    """A log from arrays of episodes x steps; `states` has one step more."""
    n, steps = actions.shape
    states = np.broadcast_to(states, (n, steps + 1))
    return {
        "episode": np.repeat(np.arange(n), steps),
        "state": states[:, :-1].ravel(),
        "action": actions.ravel(),
        "reward": rewards.ravel().astype(float),
        "next_state": states[:, 1:].ravel(),
        "done": np.tile((np.arange(steps) == steps - 1) & done, n),
    }


def lock(n, steps, seed):
    """Pays 1 at the end if every action was 1. The state is only the step, so it hides the past."""
    actions = np.random.default_rng(seed).integers(2, size=(n, steps))
    rewards = np.zeros((n, steps))
    rewards[:, -1] = actions.all(axis=1)
    return episodes(np.arange(steps + 1), actions, rewards)


def always(model, action):
    return (model.mdp.actions.array[model.mdp.pair_actions] == action).astype(float)


def holds(interval, truth):
    return interval.low - 1e-9 <= truth <= interval.high + 1e-9


def test_right_where_the_counted_model_is_wrong():
    model = fp.learn(lock(4000, 2, 0))
    value, logged, gain = model_free_estimates(model, always(model, 1), discount=0.9)
    assert fp.solve(model.mdp, discount=0.9).start_value == pytest.approx(0.45, abs=0.03)
    assert holds(value, 0.9) and value.low > 0.85
    assert logged.estimate == pytest.approx(0.225, abs=0.02)
    assert gain.estimate == pytest.approx(value.estimate - logged.estimate) and gain.low > 0.6


def test_coverage_for_a_mixed_policy():
    covered = []
    for seed in range(40):
        model = fp.learn(lock(300, 3, seed))
        found = model_free_estimates(model, 0.2 + 0.6 * always(model, 1), discount=1, seed=seed)
        covered.append(list(map(holds, found, (0.512, 0.125, 0.387))))
    assert (np.mean(covered, axis=0) >= 0.85).all()


def test_collapsed_weights_give_the_whole_range():
    log = lock(500, 30, 0)
    log["reward"][29] = 1  # a lucky episode shows what can be won
    model = fp.learn(log)
    value, logged, _ = model_free_estimates(model, always(model, 1), discount=1)
    assert value.low < 0.05 and value.high > 0.95
    assert logged.high < 0.02


def test_a_policy_that_chases_noise_is_judged_on_other_rows():
    rng = np.random.default_rng(0)
    states = np.column_stack([rng.integers(200, size=4000), np.full(4000, 200)])
    model = fp.learn(episodes(states, rng.integers(2, size=(4000, 1)), rng.normal(size=(4000, 1))))
    mdp, tally, trail, calls = model.mdp, model.tally, model.trail, []

    def choose(kept):
        calls.append(kept)
        sums = np.zeros((mdp.n_states, 2))
        entries = trail.entries[kept]
        np.add.at(sums, (tally.sources[entries], tally.choices[entries]), trail.rewards[kept])
        return (sums.argmax(axis=1)[mdp.pair_states] == mdp.pair_actions).astype(float)

    value, _, gain = model_free_estimates(model, choose, discount=1)
    assert fp.solve(mdp, discount=1).start_value > 0.15
    assert holds(value, 0) and holds(gain, 0) and abs(value.estimate) < 0.07
    assert len(calls) == 4 and (np.sum(calls, axis=0) == 3).all()


def test_costs_stay_costs_and_the_gain_is_a_saving():
    log = lock(2000, 2, 0)
    log["cost"] = 5 - 4 * log.pop("reward")
    model = fp.learn(log, cost="cost")
    found = model_free_estimates(model, always(model, 1), discount=1, confidence=0.99)
    assert all(map(holds, found, (6, 9, 3))) and found[2].low > 2


def test_a_cut_is_not_an_ending():
    actions = np.random.default_rng(0).integers(2, size=(1000, 3))
    model = fp.learn(episodes(0, actions, actions, done=False))
    value, logged, _ = model_free_estimates(model, always(model, 1), discount=0.9)
    assert holds(value, 10) and holds(logged, 5)
    assert logged.estimate == pytest.approx(5, abs=0.3)


def test_one_endless_episode():
    """Pays for taking action 1 twice running, which the state does not show."""
    actions = np.random.default_rng(0).integers(2, size=(1, 20_000))
    model = fp.learn(episodes(0, actions, actions * np.roll(actions, 1), done=False))
    value, logged, gain = model_free_estimates(model, always(model, 1), discount=0.5, confidence=0.99)
    assert holds(value, 1.5) and holds(logged, 0.5) and gain.low > 0.7


@pytest.mark.parametrize("n", [1, 2, 3, 50])
@pytest.mark.parametrize("reward", [0, 1])
@pytest.mark.parametrize("discount", [0, 0.9, 1])
def test_identical_episodes_give_no_zero_width(n, reward, discount):
    model = fp.learn(episodes(np.arange(3), np.zeros((n, 2), int), np.full((n, 2), reward)))
    found = model_free_estimates(model, always(model, 0), discount=discount)
    assert all(map(holds, found, (reward * (1 + discount),) * 2 + (0,)))
    assert all(i.low <= i.estimate <= i.high and i.low < i.high for i in found)


def test_a_policy_that_may_never_end_has_no_bound_on_its_cost():
    rows = [
        (episode, "wait" if step < waits else "go", step == waits)
        for episode, waits in enumerate(np.random.default_rng(0).geometric(0.5, 200) - 1)
        for step in range(waits + 1)
    ]
    log = dict(zip(("episode", "action", "done"), map(list, zip(*rows, strict=True)), strict=True))
    model = fp.learn(log | {name: [1] * len(rows) for name in ("state", "next_state", "cost")}, cost="cost")
    assert model_free_estimates(model, always(model, "wait"), discount=1)[0].high == np.inf


def test_bad_options_are_refused():
    model = fp.learn(lock(20, 2, 0))
    with pytest.raises(fp.InputError, match="each of the model's 4 pairs"):
        model_free_estimates(model, np.ones(3), discount=1)


def test_a_row_without_a_next_state_is_not_taken_to_stay_where_it_is():
    """Two states take turns, and only the first pays. Every episode is cut after a step from it."""
    states = np.tile([0, 1, 0], 200)
    log = {"episode": np.arange(600) // 3, "state": states, "action": 0 * states, "reward": 1.0 - states}
    model = fp.learn(log, last_row="cut")
    value, logged, _ = model_free_estimates(model, always(model, 0), discount=0.8)
    assert [value.estimate, logged.estimate] == pytest.approx([1 / (1 - 0.8**2)] * 2, abs=0.01)
