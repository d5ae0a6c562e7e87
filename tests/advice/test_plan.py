import numpy as np
import pytest
from scipy import sparse

import foreplan as fp

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


def one_step(rows, column="reward"):
    """A log of episodes of one step, from (state, action, reward) rows."""
    states, actions, rewards = map(list, zip(*rows, strict=True))
    ends = {"next_state": ["end"] * len(rows), "done": [True] * len(rows)}
    order = np.random.default_rng(0).permutation(len(rows))
    columns = {"state": states, "action": actions, column: rewards, **ends}
    return fp.learn({name: [cells[row] for row in order] for name, cells in columns.items()})


def noisy(rng, state, action, mean, count):
    return [(state, action, reward) for reward in rng.normal(mean, 1, count)]


def world(seed, size=20):
    """Random dynamics and rewards; each step ends the episode with chance 0.1."""
    rng = np.random.default_rng(seed)
    rows = np.zeros((3 * size, size + 1))
    for row in rows:
        row[rng.choice(size, 3, replace=False)], row[size] = 0.9 * rng.dirichlet(np.ones(3)), 0.1
    rewards = sparse.csr_array((rows > 0) * rng.normal(size=rows.shape))
    return fp.MDP.from_pairs(*np.divmod(np.arange(3 * size), 3), sparse.csr_array(rows), rewards, start=0)


def skilled(mdp, skill):
    best = fp.solve(mdp, discount=0.9).policy.to_dict()
    return {s: {a: skill * (a in best[s]) + (1 - skill) / 3 for a in range(3)} for s in best}


@pytest.mark.parametrize(("skill", "least_won"), [(0.0, 0.7), (0.9, 0.6)])
def test_advice_gains_and_its_intervals_cover_the_truth(skill, least_won):
    won, covered = [], []
    for seed in range(25):
        mdp = world(seed)
        habit = fp.evaluate(mdp, skilled(mdp, skill), discount=0.9)
        advice = fp.plan(fp.learn(habit.sample(60, seed=seed)), discount=0.9)
        followed = habit.policy.to_dict() | advice.policy.to_dict()
        value, logged = fp.evaluate(mdp, followed, discount=0.9).start_value, habit.start_value
        won.append((value - logged) / (fp.solve(mdp, discount=0.9).start_value - logged))
        truths = zip(
            (advice.value, advice.logged_value, advice.gain), (value, logged, value - logged), strict=True
        )
        covered.append([interval.low <= truth <= interval.high for interval, truth in truths])
    assert np.mean(won) >= least_won
    assert np.mean(np.array(won) < -0.05) <= 0.08
    assert np.mean(covered, axis=0).min() >= 0.84


def test_one_lucky_try_does_not_overturn_a_habit_that_is_right_elsewhere():
    rng = np.random.default_rng(0)
    rows = [row for s in range(30) for row in noisy(rng, s, "usual", 1, 40) + noisy(rng, s, "odd", 0, 4)]
    model = one_step(rows + noisy(rng, 30, "usual", 1, 40) + [(30, "odd", 2.5)])
    assert fp.plan(model, discount=1, method="counted").policy.action(30) == "odd"
    assert fp.plan(model, discount=1).policy.probabilities(30) == {"usual": 1}


@pytest.mark.parametrize("method", ["cautious", "bayesian", "counted"])
def test_plain_evidence_overturns_the_habit_and_costs_stay_costs(method):
    rng = np.random.default_rng(1)
    model = one_step(noisy(rng, "s", "usual", 10, 900) + noisy(rng, "s", "odd", 8, 100), "cost")
    advice = fp.plan(model, discount=1, method=method)
    for interval, truth in ((advice.value, 8), (advice.logged_value, 9.8), (advice.gain, 1.8)):
        assert truth - 0.5 < interval.low < interval.estimate < interval.high < truth + 0.5
    (row,) = advice.to_frame().to_dict("records")
    assert (row["action"], row["habit"], row["count"], row["state_count"]) == ("odd", "usual", 100, 1000)
    assert row["changed"] and row["sureness"] > 0.99 and row["gain"] == pytest.approx(1.8, abs=0.3)
    assert "saving of about" in advice.verdict


def test_no_gain_is_said_plainly():
    rng = np.random.default_rng(2)
    advice = fp.plan(
        one_step([r for s in range(40) for a in "abc" for r in noisy(rng, s, a, 0, 10)]), discount=1
    )
    assert advice.gain.low < 0 < advice.gain.high
    assert "no gain" in advice.verdict


def test_a_log_without_surprises_has_no_interval_of_zero_width():
    advice = fp.plan(one_step([("s", "a", 1.0)] * 8 + [("s", "b", 2.0)] * 8), discount=1)
    assert advice.policy.action("s") == "b"
    assert advice.value.low < 1.9 and advice.value.high > 2


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_unit_of_the_rewards_does_not_matter(factor):
    log = dict(fp.evaluate(world(0), "uniform", discount=0.9).sample(50))
    plain = fp.plan(fp.learn(log), discount=0.9)
    scaled = fp.plan(fp.learn(log | {"reward": log["reward"] * factor}), discount=0.9)
    assert scaled.policy.to_dict() == plain.policy.to_dict()
    assert np.array(scaled.value) / factor == pytest.approx(plain.value, rel=1e-3)


def test_the_seed_moves_only_the_intervals():
    model = fp.learn(fp.evaluate(world(1), "uniform", discount=0.9).sample(50))
    first, again, other = (fp.plan(model, discount=0.9, seed=seed) for seed in (1, 1, 2))
    assert first.value == again.value != other.value
    assert first.policy.to_dict() == other.policy.to_dict()
    surer = fp.plan(model, discount=0.9, seed=1, confidence=0.99).value
    assert surer.low < first.value.low and first.value.high < surer.high


def steps(rows):
    names = ("state", "action", "reward", "next_state", "done")
    return fp.learn(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)))


def test_a_state_with_every_action_forbidden_is_avoided():
    rows = [("a", "left", 0, "b", False), ("b", "drug", 10, "end", True), ("a", "right", 5, "end", True)] * 30
    assert fp.plan(steps(rows), discount=1).policy.action("a") == "left"
    for method in ("cautious", "bayesian", "counted"):
        advice = fp.plan(
            steps([*rows, ("a", "quit", 0, "end", True)]), discount=1, forbid="drug", method=method
        )
        assert advice.policy.to_dict() == {"a": {"right": 1}}
        assert 'no advice for state "b"' in advice.notes[0]


def test_a_rare_closed_loop_is_an_accident_but_a_well_seen_one_is_refused():
    rows = [("a", "go", 1, "end", True)] * 50 + [("a", "go", 0, "b", False), ("b", "go", 1, "b", False)]
    assert fp.plan(steps(rows), discount=1).value.estimate == pytest.approx(1, abs=0.5)
    with pytest.raises(fp.InputError, match='state "b" is on a loop that pays for ever'):
        fp.plan(steps(rows + [("b", "go", 1, "b", False)] * 50), discount=1)
    with pytest.raises(fp.InputError, match="no episode in the log ends"):
        fp.plan(steps([("a", "go", -1, "a", False)] * 5), discount=1)


def test_try_next_prefers_a_close_call_with_few_rows():
    rng = np.random.default_rng(3)
    rows = noisy(rng, "clear", "a", 5, 50) + noisy(rng, "clear", "b", 0, 3) + noisy(rng, "close", "a", 0, 200)
    rows += [("close", "b", -1), ("close", "b", 1)]
    assert list(fp.plan(one_step(rows), discount=1).try_next(1)) == [("close", "b")]


def test_evaluate_gives_an_interval_for_a_candidate():
    mdp = world(4)
    model, candidate = (
        fp.learn(fp.evaluate(mdp, "uniform", discount=0.9).sample(2000, seed=1)),
        skilled(mdp, 0.5),
    )
    found = fp.evaluate(model, candidate, discount=0.9)
    assert found.value.low < fp.evaluate(mdp, candidate, discount=0.9).start_value < found.value.high
    assert found.value.high - found.value.low < 0.5


def test_an_action_never_seen_in_a_state_could_be_as_bad_as_any():
    model = one_step([("s", "a", 1.0), ("t", "a", -5.0), ("t", "b", 5.0)] * 200)
    found = fp.evaluate(model, {"s": "b", "t": "b", "elsewhere": "a"}, discount=1)
    assert found.value.low < (-5 + 2 * 5) / 3 and found.value.high > 5
    assert 'never shows in state "s"' in found.notes[0]
    with pytest.raises(fp.InputError, match='action "c"'):
        fp.evaluate(model, {"s": "c"}, discount=1)


@pytest.mark.parametrize("option", [{"discount": 2}, {"confidence": 90}, {"method": "best"}, {"seed": -1}])
def test_bad_options_are_named(option):
    with pytest.raises(fp.InputError, match=next(iter(option))):
        fp.plan(one_step([("s", "a", 1)]), **{"discount": 0.9} | option)


def test_a_missing_discount_is_explained():
    with pytest.raises(fp.InputError, match="give discount=, what a reward"):
        fp.plan(one_step([("s", "a", 1)]))


def test_a_known_model_is_sent_to_solve():
    with pytest.raises(fp.InputError, match="use solve"):
        fp.plan(world(0), discount=0.9)


@pytest.mark.parametrize("discount", [0, 0.5, 1])
def test_a_log_of_one_row(discount):
    advice = fp.plan(one_step([("s", "a", 3)]), discount=discount)
    assert advice.policy.action("s") == "a"
    assert advice.value.low < 3 < advice.value.high < np.inf


def test_tictactoe_advice_never_takes_a_taken_cell(shared):
    model = fp.learn(shared / "data/tictactoe/tictactoe.csv.gz")
    advice = fp.plan(model, discount=1)
    assert fp.solve(model.mdp, discount=1).value(".........") == pytest.approx(0.973392, abs=1e-6)
    cells = {
        (board, board[int(move[1]) - 1]) for board, rule in advice.policy.to_dict().items() for move in rule
    }
    assert len(cells) == 1893 and {cell for _, cell in cells} == {"."}
    assert advice.logged_value.high < advice.value.low < advice.value.estimate < 1


def test_forbidding_all_that_the_start_state_shows_keeps_the_figures_sane():
    lap = [("a", "run", 1, "a", False), ("a", "run", 0, "b", False), ("b", "fix", -3, "a", False)]
    advice = fp.plan(steps(lap * 3), discount=0.9, forbid="run")
    assert advice.policy.to_dict() == {"b": {"fix": 1}}
    assert not advice.model_free and -30 <= advice.value.estimate <= 10


def test_an_action_that_was_merely_spared_a_disaster_does_not_replace_a_precaution():
    rows = [("mild", "run", 1.0)] * 500 + [("mild", "run", 1000.0)] * 3
    rows += [("worn", "replace", 50.0)] * 300 + [("worn", "run", 2.0)] * 10
    assert fp.plan(one_step(rows, "cost"), discount=1).policy.probabilities("worn") == {"replace": 1}


def test_without_a_choice_the_gain_is_exactly_nothing():
    advice = fp.plan(
        steps([("a", "go", 0, "b", False)] + [("b", "go", r, "end", True) for r in (0, 1, 1, 1)]), discount=1
    )
    assert advice.gain == (0, 0, 0) and advice.value == advice.logged_value


@pytest.mark.parametrize("seed", range(5))
def test_counts_are_the_rows_of_a_cut_log_without_next_state(seed):
    rng, rows = np.random.default_rng(seed), 600
    states, actions = rng.integers(6, size=rows), rng.integers(2, size=rows)
    log = {"episode": np.arange(rows) // 5, "state": states, "action": actions}
    advice = fp.plan(fp.learn(log | {"reward": rng.normal(size=rows), "done": [False] * rows}), discount=0.9)
    for table in (advice.columns(), advice.try_next(12).columns()):
        pairs = zip(table["state"], table["action"], strict=True)
        assert table["count"].tolist() == [((states == s) & (actions == a)).sum() for s, a in pairs]
    assert advice.columns()["state_count"].tolist() == [
        (states == s).sum() for s in advice.columns()["state"]
    ]


def test_a_change_that_pays_only_with_another_gets_a_part_of_the_gain():
    """Going on is bad under the habit, which mostly falls at the ledge, and good once it climbs."""
    steps = [("foot", "stay", 1, "end")] * 500
    for action, reward, count in (("fall", -10, 400), ("climb", 5, 100)):
        steps += [("foot", "go", 0, "ledge"), ("ledge", action, reward, "end")] * count
    episodes = [steps[i : i + 1] for i in range(500)] + [steps[i : i + 2] for i in range(500, 1500, 2)]
    rows = [row for i in np.random.default_rng(0).permutation(1000) for row in episodes[i]]
    log = dict(
        zip(("state", "action", "reward", "next_state"), map(list, zip(*rows, strict=True)), strict=True)
    )
    table = fp.plan(fp.learn(log), discount=1).to_frame().set_index("state")
    assert table["action"].to_dict() == {"foot": "go", "ledge": "climb"}
    # The gain is 5 - (-3). Leaving out the change at the foot would lose 2, and that at the ledge 12.
    assert table["gain"].to_dict() == pytest.approx({"foot": 8 * 2 / 14, "ledge": 8 * 12 / 14}, abs=0.15)


@pytest.mark.parametrize("endings", [{}, {"terminal": ["sold"]}])
def test_an_episode_that_ends_in_one_step_is_part_of_the_habit_without_a_done_column(endings):
    episodes = [[("new", "sell", 10, "sold")], [("new", "keep", 0, "old"), ("old", "sell", 2, "sold")]]
    rows = [row for i in np.random.default_rng(0).permutation(400) for row in episodes[i % 2]]
    log = {
        name: [row[i] for row in rows] for i, name in enumerate(("state", "action", "reward", "next_state"))
    }
    advice = fp.plan(fp.learn(log, **endings), discount=1)
    assert advice.habit.probabilities("new") == {"sell": 0.5, "keep": 0.5}
    assert (advice.logged_value.estimate, advice.gain.estimate) == pytest.approx((6, 4), abs=0.1)
