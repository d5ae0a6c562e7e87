"""Logs as they are kept, and learning in batches."""

from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import foreplan as fp
from foreplan.core.labels import Labels
from foreplan.core.steps import Steps
from foreplan.models import joining, rows, sampling
from foreplan.support import textfiles

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


def walks(episodes, seed=0, longest=12):
    """Episodes that start in state 0 and climb; about half end, and the rest are cut short."""
    rng, found = np.random.default_rng(seed), []
    for episode in range(episodes):
        state, length = 0, rng.integers(2, longest)
        for step in range(length):
            action = int(rng.integers(2))
            after = (state + action) % 4 + 1
            done = bool(step == length - 1 and rng.integers(2))
            found.append((episode, step, f"s{state}", action, round(rng.normal(), 3), f"s{after}", done))
            state = after
    return pd.DataFrame(found, columns=["episode", "t", "state", "action", "reward", "next_state", "done"])


def table(text, header):
    return pd.DataFrame([row.split() for row in text.split(",")], columns=header.split()).replace("-", "")


def counts(model):
    frame = model.to_frame().fillna("?")
    return {(s, a, t, done): n for s, a, t, done, n, _ in frame.itertuples(index=False)}


def assert_same(one, other):
    assert (one.tally.states, one.tally.actions) == (other.tally.states, other.tally.actions)
    for part in ("tally", "trail"):
        for name, value in vars(getattr(one, part)).items():
            if not isinstance(value, Labels):
                np.testing.assert_allclose(
                    value, getattr(getattr(other, part), name), atol=1e-12, err_msg=name
                )
    assert one.usable.tolist() == other.usable.tolist()
    pd.testing.assert_frame_equal(one.mdp.to_frame(), other.mdp.to_frame())


DROPPED = [[], ["episode"], ["done"], ["next_state"], ["next_state", "done"], ["next_state", "episode"]]


@pytest.mark.parametrize("dropped", DROPPED, ids=str)
@pytest.mark.parametrize("time", [None, "t"])
def test_batches_equal_one_log_wherever_it_is_split(tmp_path, dropped, time):
    log = walks(12).drop(columns=dropped).assign(t=lambda log: range(len(log)))
    whole = fp.learn(log, time=time)
    for cut in (14, len(log) - 1):
        fp.learn(log[:cut], time=time).save(tmp_path / "model.parquet")
        model = fp.load_model(tmp_path / "model.parquet")
        assert model.update(log[cut:]) is model
        assert_same(model, whole)
    assert_same(fp.learn([log[:9], log[9:40][log.columns[::-1]], log[40:]], time=time), whole)


@pytest.mark.parametrize("dropped", [[], ["next_state"], ["next_state", "done"]], ids=str)
def test_machines_carry_on_and_weekly_numbers_do_not(dropped):
    log = walks(40).drop(columns=dropped)
    weeks = [log[log.t < 2], log[log.t >= 2]]
    model = fp.learn(weeks)
    assert counts(model) == counts(fp.learn(log))
    assert model.n_episodes == model.trail.starts.sum() == model.trail.opens.sum() == 40
    assert fp.learn(weeks, carry_on=False).n_episodes == 40 + weeks[1].episode.nunique()
    again = walks(30, seed=1).drop(columns=dropped)
    model = fp.learn([log, again])
    assert_same(model, fp.learn(pd.concat([log, again.assign(episode=again.episode + 100)])))
    assert any("new episodes" in told and "carry_on" in told for told in model.assumptions)


def test_a_machine_may_miss_a_week():
    weeks = ["1 a go 0 b, 2 a go 0 b", "1 b go 0 a", "2 b go 0 a, 1 a go 0 b"]
    assert fp.learn([table(week, "episode state action reward next_state") for week in weeks]).n_episodes == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.assign(reward="x"), "finite number"),
        (lambda log: log.rename(columns={"reward": "cost"}), "has costs"),
        (lambda log: log.drop(columns="done"), "no column for done"),
        (lambda log: log.drop(columns="next_state"), "no column for next_state"),
    ],
)
def test_a_bad_batch_changes_nothing(change, message):
    model = fp.learn(walks(5))
    with pytest.raises(fp.InputError, match=f"table 2.*{message}"):
        model.update([walks(3, 1), change(walks(3, 2))])
    assert_same(model.update(walks(4, 3)), fp.learn([walks(5), walks(4, 3)]))


def test_a_file_named_twice_is_refused(tmp_path):
    walks(2).to_csv(tmp_path / "log.csv")
    with pytest.raises(fp.InputError, match="named twice"):
        fp.learn([tmp_path / "log.csv", str(tmp_path / "log.csv")])


def test_a_file_read_in_pieces_equals_its_sorted_rows(tmp_path, monkeypatch):
    log = walks(60).assign(t=lambda log: range(len(log)))
    log.to_csv(tmp_path / "log.csv", index=False)
    monkeypatch.setattr(textfiles, "PIECE_BYTES", 1024)
    model, by_time = fp.learn(tmp_path / "log.csv"), fp.learn(tmp_path / "log.csv", time="t")
    assert_same(model, by_time)
    assert model.trail.rewards.tolist() == log.reward.tolist()
    assert model.trail.starts.tolist() == (~log.episode.duplicated()).tolist()
    last = log.groupby("episode").last()
    assert model.log.record.tails.names.tolist() == list(map(str, last.index[~last.done]))


@pytest.mark.parametrize("way", ["file", "time", "batches", "endless"])
def test_the_trail_of_a_long_log_is_whole_episodes_evenly_spread(tmp_path, monkeypatch, way):
    for module in (sampling, rows, joining):
        monkeypatch.setattr(module, "TRAIL_ROWS", 8000)
    log = walks(6000).assign(reward=lambda log: range(len(log)), t=lambda log: log.reward)
    if way == "endless":
        log = log.assign(episode=0, done=False, state="a", next_state="a")
    log.to_csv(tmp_path / "log.csv", index=False)
    source = [log[log.episode < 1000], log[log.episode >= 1000]] if way == "batches" else tmp_path / "log.csv"
    trail = fp.learn(source, time="t" if way == "time" else None).trail
    assert 6000 < len(trail) < 9500
    assert np.histogram(trail.rewards, 4, (0, len(log)))[0].min() > len(trail) / 7
    assert trail.when == pytest.approx(trail.rewards / len(log), abs=0.02)
    assert (np.diff(trail.rewards) == 1)[~trail.opens[1:]].all()
    if way != "endless":
        kept = Counter(log.episode[trail.rewards.astype(int)])
        assert kept == log.groupby("episode").size()[list(kept)].to_dict()
        assert trail.starts.sum() == trail.opens.sum() == len(kept)


def test_shuffled_rows_in_several_files_are_put_in_order_by_time():
    log = walks(20)
    mixed = log.drop(columns="next_state").sample(frac=1, random_state=0)
    expected = Counter()
    for row, after in zip(log.itertuples(), log.groupby("episode").state.shift(-1), strict=True):
        expected[
            row.state, row.action, row.state if row.done else "?" if pd.isna(after) else after, row.done
        ] += 1
    assert counts(fp.learn(mixed, time="t")) == expected
    assert counts(fp.learn([mixed[:50], mixed[50:]], time="t")) == expected


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%Y-%m-%dT%H:%M:%SZ",
        "%d/%m/%Y",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M:%S",
        "%d-%b-%y",
        "%B %d, %Y",
        "%Y%m%d",
    ],
)
def test_dates_as_people_type_them(form):
    days = [5, 2, 0, 4, 1, 3]
    times = [(datetime(2023, 12, 1, 15) + timedelta(9 * day)).strftime(form) for day in days]
    model = fp.learn({"at": times, "state": ["a"] * 6, "action": ["go"] * 6, "reward": days}, time="at")
    assert model.trail.rewards.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("times", "rewards"),
    [
        (["2024-10-27 02:10+01:00", "2024-10-27 02:50+02:00"], [1, 0]),
        (["10", "9,5"], [1, 0]),
        (["10:05", "9:30"], [1, 0]),
        (["2024-10", "2024-09"], [1, 0]),
        (["02.01.2024", "01.02.2024"], [0, 1]),
        (pd.to_datetime(["2024-02-01", "2024-01-02"]), [1, 0]),
        (["01/02/2024", "02/01/2024"], "day first or the month first"),
        (["13/02/2024", "02/13/2024"], "row 2.*one order"),
        (["2024-01-01", "soon"], 'row 2.*"soon"'),
        (["24-03-31", "24-04-01"], 'row 1.*"24-03-31".*2024-03-31'),
        (["2024-01-01", ""], "row 2.*empty"),
    ],
)
def test_times_are_ordered_or_refused(times, rewards):
    log = pd.DataFrame({"at": times, "state": "a", "action": "go", "reward": [0, 1]})
    if isinstance(rewards, str):
        with pytest.raises(fp.InputError, match=rewards):
            fp.learn(log, time="at")
    else:
        assert fp.learn(log, time="at").trail.rewards.tolist() == rewards


def test_an_earlier_batch_settles_day_and_month():
    header = "at state action reward"
    model = fp.learn(table("30/01/2024 a go 0, 31/01/2024 a go 1", header), time="at")
    model.update(table("02/03/2024 a go 3, 03/02/2024 a go 2", header))
    assert model.trail.rewards.tolist() == [0, 1, 2, 3]


def test_a_state_over_several_columns_with_bins():
    log = table(
        "3 lo go 1 10 hi 0, 10 hi go 2 25 hi 0, 25 hi go 3 - - 1",
        "age wear action reward next_age next_wear done",
    )
    model = fp.learn(log, state=["Age", "wear"], bins={"age": [10, 20]})
    young, middle, old = ("<10", "lo"), ("10 to <20", "hi"), (">=20", "hi")
    assert counts(model) == {
        (young, "go", middle, False): 1,
        (middle, "go", old, False): 1,
        (old, "go", old, True): 1,
    }
    with pytest.raises(fp.InputError, match='no "next_wear"'):
        fp.learn(log.drop(columns="next_wear"), state=["age", "wear"])
    with pytest.raises(fp.InputError, match=r'row 3.*"next_age" is empty'):
        fp.learn(log.assign(done=0), state=["age", "wear"], bins={"age": 2})


def test_parts_of_a_state_that_differ_in_case_are_pointed_out():
    with pytest.warns(fp.Notice) as told:
        fp.learn(table("1 low go 0, 2 LOW go 0, 1 low go 0", "age wear action reward"), state=["age", "wear"])
    assert any('"low" and "LOW"' in str(notice.message) for notice in told)


@pytest.mark.parametrize("bins", [{"age": 1}, {"age": [2, 1]}, {"age": []}, {"age": 2.5}, {"size": 3}, 3])
def test_bad_bins_are_refused(bins):
    with pytest.raises(fp.InputError, match="bins"):
        fp.learn(table("1 go 1, 2 go 1", "age action reward"), state="age", bins=bins)


@pytest.mark.parametrize("seed", range(4))
def test_a_count_of_bins_shares_out_the_rows_of_all_files(seed):
    ages = np.sort(np.random.default_rng(seed).lognormal(seed, size=2000))
    log = pd.DataFrame({"age": ages, "action": "go", "reward": 0})
    model = fp.learn([log[:500], log[500:]], state="age", bins={"age": 5})
    (edges,) = model.coding.edges
    assert np.histogram(ages, [0, *edges, np.inf])[0] == pytest.approx([400] * 5, rel=0.06)
    assert model.update(log.assign(age=ages * 9)).coding.edges == (edges,)


HEADER = "episode state action reward"


def test_a_last_row_that_is_cut_is_no_exit_but_its_reward_counts():
    log = table("1 a go 1, 1 a go 1, 1 a go 7, 2 a go 1, 2 a go 5, 3 a go 3, 3 a quit 0", HEADER)
    model = fp.learn(log)
    assert fp.solve(model.mdp, discount=0.5).value("a") == pytest.approx(3 / (1 - 0.5))
    assert model.mdp.actions_in("a") == ["go"]
    assert any("last_row" in told for told in model.assumptions)
    ended = fp.learn(log, last_row="ending")
    assert fp.solve(ended.mdp, discount=0.5).value("a") == pytest.approx(3 / (1 - 0.5 * 4 / 6))


def test_a_step_that_is_always_last_is_an_ending():
    log = table("1 a go 1, 1 a sell 9, 2 a go 1, 2 a go 1, 2 a sell 9", HEADER)
    assert fp.solve(fp.learn(log).mdp, discount=0.5).value("a") == pytest.approx(9)
    assert fp.learn(log, last_row="cut").mdp.actions_in("a") == ["go"]


@pytest.mark.parametrize("rows", ["1 a go 1, 1 b go 2, 2 a go 1, 2 b go 2", "1 a go 1", "1 a go 1, 1 b - -"])
def test_cuts_that_were_asked_for_never_become_endings(rows):
    with pytest.raises(fp.InputError, match=r'--last-row.*"cut".*nothing is left.*--done'):
        fp.learn(table(rows, HEADER), last_row="cut")
    assert fp.learn(table(rows, HEADER), last_row="ending").mdp.actions_in("a") == ["go"]


def test_a_row_without_an_action_holds_the_final_state():
    log = table("1 a go 1, 1 won - -, 2 a go 1, 2 a go 1, 2 won - 0", HEADER)
    assert counts(fp.learn(log)) == {("a", "go", "a", False): 1, ("a", "go", "won", False): 2}
    assert counts(fp.learn([log[:1], log[1:]])) == counts(fp.learn(log))
    assert fp.learn(log.drop(columns="episode")).n_episodes == 2
    with pytest.raises(fp.InputError, match=r"row 2.*final state"):
        fp.learn(log.assign(reward=1))


def test_a_long_way_into_a_cut_is_no_exit():
    log = table(
        "a stay 1 a, a go 0 b, b go 0 c, c go 0 d, d go 0 e, e go 0 f", "state action cost next_state"
    )
    assert fp.learn(log).mdp.actions_in("a") == ["stay"]


def test_steps_in_memory_start_a_model():
    labels = Labels(range(3), "state"), Labels(["go"], "action")
    steps = Steps(*labels, *np.array([[0, 1, 0], [0, 0, 0], [1, 2, 1]]), np.array([False, True, False]))
    model = fp.CountModel.from_steps(steps, np.array([1.0, 5, 3]), np.array([True, False, True]))
    assert fp.solve(model.mdp, discount=0.5).start_value == pytest.approx(2 + 0.5 * 5)
    model.update({"state": [1], "action": ["go"], "reward": [1], "next_state": [2], "done": [1]})
    assert counts(model) == {(0, "go", 1, False): 2, (1, "go", 2, True): 2}
