import numpy as np
import pytest

import foreplan as fp

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.support.errors.Notice")


def bandit(leads, *, scale=1.0):
    """Actions take turns, with the same noise; in each pair of rows, "y" pays its lead more than "x"."""
    noise = np.random.default_rng(0).normal(size=len(leads))
    rewards = scale * np.column_stack([noise, noise + leads]).ravel()
    n = len(rewards)
    log = {"episode": np.arange(n), "state": ["s"] * n, "action": ["x", "y"] * len(leads), "reward": rewards}
    return fp.learn(log | {"next_state": ["end"] * n, "done": [True] * n})


def test_under_drift_the_verdict_is_of_the_past():
    advice = fp.plan(bandit(np.repeat([3, -1], 500)), discount=1)
    assert advice.gain.low > 0
    assert advice.verdict.startswith("For its own period only")
    assert advice.verdict.endswith("may no longer hold.")


def test_changes_without_a_gain_are_called_unproven():
    model = bandit(np.full(50, 0.05))
    assert fp.plan(model, discount=1, method="counted").verdict.endswith("keep the habit, or trial them.")
    assert "changes" not in fp.evaluate(model, {"s": "y"}, discount=1).verdict


def test_advice_prints_plainly():
    advice = fp.plan(bandit(np.full(200, 1.0), scale=20_000), discount=1)
    assert f"about {advice.gain.estimate:,.0f} over" in advice.verdict
    text = str(advice)
    assert f"value of the habit: {advice.logged_value.estimate:,.0f} (90% interval" in text
    assert 'departs from the habit in state "s"' in text
    assert "Interval(" not in text
    assert text.endswith("a failure that the log never shows.")


def test_a_policy_for_no_known_state_is_told_the_states_that_act():
    with pytest.raises(fp.InputError, match=r'it acts in state "s"$'):
        fp.evaluate(bandit(np.zeros(5)), {"S": "x"}, discount=1)
