import json

import numpy as np
import pytest

import foreplan as fp
from foreplan.models.checks import check_model

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.support.errors.Notice")


def doors(n, seed, *, memory=0.0, drift=0.0, paid=None):
    """Enter the hall from the left or the right, then win or lose."""
    rng = np.random.default_rng(seed)
    left = rng.random(n) < 0.5
    won = rng.random(n) < 0.5 + memory * (left - 0.5) + drift * np.linspace(-0.5, 0.5, n)

    def steps(first, second):
        return np.column_stack([np.broadcast_to(first, n), np.broadcast_to(second, n)]).ravel()

    return {
        "episode": np.arange(2 * n) // 2,
        "state": steps(np.where(left, "left", "right"), "hall").astype(object),
        "action": rng.integers(2, size=2 * n),
        "next_state": steps("hall", np.where(won, "won", "lost")).astype(object),
        "reward": steps(0.0, paid(rng, left) if paid else 0.0),
        "done": steps(False, True),
    }


def failures(log):
    return [name for name, test in check_model(fp.learn(log)).tests.items() if test.failed]


def test_sparse_markov_logs_with_heavy_tails_seldom_fail():
    failed = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        moves, actions, states = rng.integers(30, size=(30, 3, 3)), rng.integers(3, size=600), [0]
        for action in actions:
            states.append(moves[states[-1], action, rng.integers(3)])
        log = {"state": states[:-1], "action": actions, "next_state": states[1:]}
        failed += bool(failures(log | {"reward": rng.standard_cauchy(600)}))
    assert failed <= 2


def test_a_state_that_hides_where_it_was_entered_from_is_named():
    check = check_model(fp.learn(doors(500, 0, memory=0.3)))
    assert not check.passed and not check.drifts
    (finding,) = check.findings
    assert "the previous state" in finding and 'state "hall".' in finding
    assert repr(check) == "ModelCheck(failed: memory_next_state)"
    assert json.loads(json.dumps(check.to_dict(), allow_nan=False))["tests"]["memory_next_state"]["failed"]
    assert check.to_frame()["failed"].tolist() == [False, False, True, False]


def test_the_effect_is_the_share_of_variance_explained():
    check = check_model(fp.learn(doors(20_000, 0, memory=0.4)))
    assert check.tests["memory_next_state"].effect == pytest.approx(0.2**2 / 0.25, rel=0.1)


def test_memory_in_heavy_tailed_rewards():
    log = doors(1000, 0, paid=lambda rng, left: left + rng.standard_cauchy(len(left)))
    assert failures(log) == ["memory_reward"]


def test_drift_in_transitions():
    assert failures(doors(2000, 0, drift=0.3)) == ["drift_next_state"]


def test_rising_costs_are_called_that():
    log = doors(1000, 0, paid=lambda rng, left: rng.normal(np.linspace(5, 6, len(left))))
    log["cost"] = log.pop("reward")
    check = check_model(fp.learn(log, cost="cost"))
    assert check.drifts and "the cost rises" in check.findings[0]


def test_drift_that_looks_like_memory_is_told_first():
    log = {name: [0] * 500 for name in ("state", "action", "next_state")}
    drift, memory = check_model(
        fp.learn(log | {"reward": np.random.default_rng(0).normal(np.linspace(3, 0, 500))})
    ).findings
    assert "the reward falls" in drift and "The drift alone may cause this" in memory


def test_a_change_of_price_in_episodes_of_one_step():
    action = np.random.default_rng(0).integers(2, size=200)
    log = {"state": ["shop"] * 200, "action": action, "next_state": ["sold"] * 200}
    assert failures(log | {"reward": 10 + action + (np.arange(200) > 120)}) == ["drift_reward"]


def test_a_changing_habit_is_not_drift():
    log = doors(4000, 0)
    log["action"] = (np.random.default_rng(1).random(8000) < np.linspace(0, 1, 8000)).astype(int)
    log["reward"] = log["action"] + np.random.default_rng(2).normal(size=8000)
    assert failures(log) == []


def test_a_clear_but_negligible_effect_passes():
    check = check_model(fp.learn(doors(140_000, 0, memory=0.02)))
    assert check.tests["memory_next_state"].p_value < 1e-4
    assert check.passed


@pytest.mark.parametrize("by", [("next_state", "action", "state"), ("reward",), ("next_state",)])
def test_sorted_rows_are_not_drift(by):
    log = doors(1000, 0, paid=lambda rng, left: rng.normal(size=len(left)))
    del log["episode"]
    order = np.lexsort([log[name] for name in by])
    check = check_model(fp.learn({name: column[order] for name, column in log.items()}))
    assert repr(check) == "ModelCheck(the log allows no test)"


def test_squared_error_is_that_of_leaving_each_row_out():
    rng = np.random.default_rng(0)
    state, action, reward = rng.integers(8, size=30), rng.integers(3, size=30), rng.normal(size=30)
    log = {"state": state, "action": action, "reward": reward, "next_state": rng.integers(8, size=30)}
    errors = []
    for row in range(30):
        others = np.arange(30) != row
        same_state = others & (state == state[row])
        levels = [same_state & (action == action[row]), same_state, others]
        guesses = [reward[next(rows for rows in levels[k:] if rows.any())].mean() for k in range(3)]
        errors.append((reward[row] - np.array(guesses)) ** 2)
    assert check_model(fp.learn(log)).squared_error == pytest.approx(np.mean(errors, axis=0))


def test_log_loss_nears_the_entropy():
    entropies = np.log(2) / 2, np.log(2) / 2, 1.5 * np.log(2)
    assert check_model(fp.learn(doors(5000, 0))).log_loss == pytest.approx(entropies, abs=0.005)


def test_a_single_row():
    check = check_model(fp.learn({"state": ["a"], "action": ["x"], "reward": [1], "next_state": ["a"]}))
    assert check.passed and np.isfinite([*check.log_loss, *check.squared_error]).all()


def test_tic_tac_toe_is_markov(shared):
    assert failures(shared / "data/tictactoe/tictactoe.csv.gz") == []


def cut_short(seed, *, length, ending=0.0, memory=0.0, n=2000):
    """No next states. With chance `memory`, a state repeats the one two steps before."""
    rng = np.random.default_rng(seed)
    states = rng.integers(3, size=n)
    for row in np.flatnonzero(rng.random(n) < memory):
        states[row] = states[row - 2]
    done = rng.random(n) < ending
    episodes, steps = [0], 0
    for ended in done[:-1]:
        steps = 0 if ended or steps + 1 == length else steps + 1
        episodes.append(episodes[-1] + (steps == 0))
    log = {"episode": episodes, "state": states, "action": rng.integers(2, size=n)}
    return log | {"reward": rng.normal(size=n)} | ({"done": done} if ending else {})


@pytest.mark.parametrize(("length", "ending"), [(10, 0), (2, 0), (2, 0.2), (4, 0.2)])
def test_rows_cut_before_their_next_state_raise_no_alarm(length, ending):
    assert sum(bool(failures(cut_short(seed, length=length, ending=ending))) for seed in range(15)) <= 1


@pytest.mark.parametrize("ending", [0, 0.1])
def test_memory_is_found_in_episodes_that_are_cut_short(ending):
    assert failures(cut_short(0, length=10, ending=ending, memory=0.3)) == ["memory_next_state"]


def test_the_log_loss_leaves_out_rows_without_a_next_state():
    loss = check_model(fp.learn(cut_short(0, length=2))).log_loss
    assert list(loss) == pytest.approx([np.log(3)] * 3, abs=0.01)
