from dataclasses import replace

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from linear_systems import OFFSETS, ROOTS, SLOPES, steps_of, system
from scipy.stats import chi2, multivariate_normal

import foreplan as fp
from foreplan.core.labels import Labels


def draws(model, state, action, count):
    problem = model.as_problem()
    kit = problem.kit(0)
    root = problem.root(state, kit)
    steps = [problem.engine.advance(root.copy(), problem.number(action), kit.dice) for _ in range(count)]
    return np.array([[*problem.shown(after), reward, done] for after, reward, done in steps])


def test_it_recovers_a_linear_system_and_its_regions_cover():
    model, new = fp.GaussianModel().fit(system(20_000)), system(1_500, seed=1)
    for at, action in enumerate(["up", "down"]):
        slopes, offset = model.coefficients(action)
        assert slopes == pytest.approx(SLOPES[at], abs=0.01) and offset == pytest.approx(
            OFFSETS[at], abs=0.01
        )
        assert model.predict([2, 0], action).covariance == pytest.approx(ROOTS[at] @ ROOTS[at].T, rel=0.06)
        assert model.predict([2, 0], action).reward == pytest.approx(2 + at)
    inside = []
    for state, choice, after in zip(new.states, new.choices, new.next_states, strict=True):
        guess = model.predict(state, new.actions[choice])
        error = after - guess.next_state
        inside.append(error @ np.linalg.solve(guess.covariance, error) < chi2.ppf(0.9, 2))
    score = model.held_out()
    assert np.mean(inside) == pytest.approx(0.9, abs=0.025) and score.coverage == pytest.approx(
        0.9, abs=0.015
    )
    out = system(20_000).take(slice(4, None, 5))
    noise = out.next_states - np.einsum("sij,sj->si", SLOPES[out.choices], out.states) - OFFSETS[out.choices]
    densities = [multivariate_normal(cov=root @ root.T).logpdf(noise) for root in ROOTS]
    least = -np.choose(out.choices, densities).mean()
    assert score.log_loss == pytest.approx(least, abs=0.005) and score.log_loss < score.baseline_log_loss
    assert len(score.to_frame()) == 5


def test_the_fit_and_its_uncertainty_are_those_of_the_textbook():
    steps = system(200)
    model, up = fp.GaussianModel().fit(steps), steps.take(steps.choices == 0)
    inputs, row = np.column_stack([np.ones(len(up)), up.states]), np.array([1, 5, -3])
    weights = np.linalg.lstsq(inputs, up.next_states)[0]
    guess = model.predict(row[1:], "up")
    assert guess.next_state == pytest.approx(row @ weights)
    assert guess.covariance == pytest.approx(np.cov((up.next_states - inputs @ weights).T, bias=True))
    assert guess.uncertainty**2 == pytest.approx(row @ np.linalg.solve(inputs.T @ inputs, row))


@pytest.mark.parametrize("features", [None, fp.TileCoding(4, 3), lambda state: np.sin(state)])
def test_draws_follow_the_prediction(features):
    steps = system(2_000)
    ended = steps.next_states[:, 0] > 1
    steps = replace(steps, terminated=ended, rewards=steps.rewards + 10 * ended)
    model = fp.GaussianModel(features).fit(steps)
    guess, drawn = model.predict([3, 0], "down"), draws(model, [3, 0], "down", 4_000)
    assert drawn.mean(axis=0)[:2] == pytest.approx(guess.next_state, abs=0.02)
    assert np.cov(drawn[:, :2].T) == pytest.approx(guess.covariance, rel=0.12)
    assert drawn[:, 3].mean() == pytest.approx(guess.ending, abs=0.05) and 0.3 < guess.ending < 0.7
    assert drawn[:, 2] == pytest.approx(4 + 10 * drawn[:, 3], abs=0.05)


@pytest.mark.parametrize("kind", [fp.GaussianModel, fp.LinearModel])
def test_step_by_step_and_updates_and_files_equal_the_batch(kind, tmp_path):
    steps = system(300)
    batch, parts, single = (kind(fp.RadialBasis(4)) for _ in range(3))
    batch.fit(steps), parts.fit(steps.take(slice(100))).update(steps.take(slice(100, None)))
    for at in range(300):
        action = steps.actions[steps.choices[at]]
        single.observe(steps.states[at], action, steps.rewards[at], steps.next_states[at], False, True)
        if at == 50:
            single.predict([0, 0], action)
    single.save(tmp_path / "model.npz")
    for model in parts, single, fp.load_model(tmp_path / "model.npz"):
        assert model.predict([1, 1], "up").next_state == pytest.approx(batch.predict([1, 1], "up").next_state)
        assert model.held_out().squared_error == pytest.approx(batch.held_out().squared_error)


@pytest.mark.parametrize("kind", [fp.GaussianModel, fp.LinearModel])
def test_constant_collinear_and_badly_scaled_columns(kind):
    def widened(states):
        return np.column_stack([states * [1e9, 1e-9], 3 * states[:, 0] + 1e4, np.full(len(states), 0.1)])

    steps, state = system(500), np.array([[1.0, -1.0]])
    wide = kind().fit(
        steps_of(widened(steps.states), steps.choices, steps.rewards, widened(steps.next_states))
    )
    plain, guess = kind().fit(steps).predict(state[0], "up"), wide.predict(widened(state)[0], "up")
    assert guess.next_state == pytest.approx(widened(plain.next_state[None])[0], rel=1e-6, abs=0)
    assert guess.uncertainty == pytest.approx(plain.uncertainty)
    for never_seen in [0, 0, 1, 0], [0, 0, 0, 1]:
        assert wide.uncertainty(widened(state)[0] + never_seen, "up") == np.inf
    assert "nan" not in repr(wide.held_out())


def test_many_features_are_shrunk_and_still_cover():
    steps = system(600)
    steps = replace(steps, next_states=steps.next_states + np.sin(2 * steps.states))
    tiled, plain = (
        fp.GaussianModel(features).fit(steps).held_out() for features in (fp.TileCoding(8, 6), None)
    )
    assert tiled.log_loss < plain.log_loss - 1 and 0.83 < tiled.coverage < 0.97


@pytest.mark.parametrize(
    "ends",
    [
        lambda after, choices: np.abs(after).max(axis=1) > 1.8,
        lambda after, choices: (after**2).sum(axis=1) + after.prod(axis=1) > 5,
        lambda after, choices: (choices == 1) & (after[:, 1] > 1),
    ],
    ids=["box", "curve", "action"],
)
def test_endings_that_are_not_linear(ends):
    steps = system(2_000)
    model = fp.GaussianModel().fit(replace(steps, terminated=ends(steps.next_states, steps.choices)))
    new, rule = system(2_000, seed=1), model.drawing().chance.rule
    places, truth = np.hstack([new.states, new.next_states]), ends(new.next_states, new.choices)
    found = np.array([rule.ending_chance(*each) for each in zip(places, new.choices, strict=True)])
    assert np.abs(found - truth).sum() < 0.07 * truth.sum()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_simulation_that_runs_away_is_held_and_never_gains(sign):
    states = np.linspace(1, 2, 50)[:, None]
    rewards = states[:, 0] if sign > 0 else states[:, 0] - 3
    env = fp.GaussianModel().fit(steps_of(states, np.zeros(50, int), rewards, 3 * states)).env()
    env.reset(seed=0)
    after, reward, ended, *_ = [env.step(0) for _ in range(900)][-1]
    assert (after[0], reward, ended) == (11, rewards.min(), sign > 0)


def test_an_action_never_taken_is_never_simulated():
    model = fp.GaussianModel().fit(replace(system(200), actions=Labels(["up", "down", "jump"], "action")))
    assert set(fp.MCTS(model, discount=0.5).search([0, 0], simulations=200).actions) == {"up", "down"}
    assert model.uncertainty([0, 0], "jump") == np.inf
    env = model.env()
    assert env.reset()[1]["action_mask"].tolist() == [1, 1, 0]
    for ask in lambda: env.step(2), lambda: model.predict([0, 0], "jump"):
        with pytest.raises(fp.InputError, match='"jump" was never taken'):
            ask()


def test_a_searcher_follows_updates_and_minimises_costs():
    steps = replace(system(200), minimise=True)
    model = fp.GaussianModel().fit(steps)
    searcher = fp.MCTS(model, discount=0.0)
    found = searcher.search([1, 0], simulations=50)
    assert (found.action, found.value) == ("down", pytest.approx(-2))
    model.update(replace(steps, rewards=steps.rewards - 4 * steps.choices))
    assert searcher.search([1, 0], simulations=50).action == "up"
    with pytest.raises(fp.InputError, match="start in many states"):
        searcher.search()


@pytest.mark.filterwarnings("ignore:.*(infinity|render)")
def test_search_in_the_model_keeps_the_pole_up():
    env = gymnasium.make("CartPole-v1")
    model = fp.GaussianModel().fit(env, steps=2_000, seed=0)
    check_env(model.env(), skip_render_check=True)
    searcher, observation = fp.MCTS(model, discount=0.99), env.reset(seed=1)[0]
    for _ in range(200):  # random actions last about 22 steps
        observation, _, fell, _, _ = env.step(searcher.search(observation, simulations=200).action)
        assert not fell


@pytest.mark.filterwarnings("ignore::foreplan.Notice")
def test_a_log_that_hides_the_last_state_of_an_episode():
    rng, rows = np.random.default_rng(0), []
    for episode in range(60):
        wear = rng.uniform()
        while wear < 5:
            rows.append((episode, wear, "run", 1.0, (wear := wear + 1 + 0.01 * rng.normal()) >= 5))
    log = pd.DataFrame(rows, columns=["episode", "wear", "action", "reward", "done"])
    model = fp.GaussianModel().fit(log, state=["wear"])
    assert model.predict({"wear": 4.5}, "run").next_state == pytest.approx([5.5], abs=0.01)
    assert [model.predict([wear], "run").ending for wear in (3.5, 4.5)] == [0, 1]


def test_refusals_leave_the_model_as_it_was(tmp_path):
    model = fp.GaussianModel().fit(steps := system(100))
    for ask, words in [
        (lambda: model.fit(gymnasium.make("Pendulum-v1")), "DiscretizeAction"),
        (lambda: model.fit(replace(steps, actions=Labels(list(np.arange(100) / 7), "action"))), "discretise"),
        (lambda: model.update(gymnasium.make("CartPole-v1"), steps=10), "x0, x1 and rewards"),
        (lambda: model.observe([0, np.nan], "up", 0, [0, 0]), "finite"),
        (lambda: model.predict([0, 0, 0], "up"), "2 numbers"),
        (lambda: fp.GaussianModel().predict([0], 0), "call fit"),
        (lambda: fp.GaussianModel(np.sin).fit(steps).save(tmp_path / "m.npz"), "own function"),
        (lambda: fp.GaussianModel(fp.TileCoding(16, 60)).fit(system(8_000)), "coarser"),
    ]:
        with pytest.raises(fp.InputError, match=words):
            ask()
    assert "100 steps" in repr(model)


def test_data_that_never_show_the_goal_are_pointed_out():
    with pytest.warns(fp.Notice, match="nothing to aim for"):
        fp.GaussianModel().fit(gymnasium.make("MountainCar-v0"), steps=300).env()


@pytest.mark.filterwarnings("ignore::foreplan.Notice")
def test_a_files_numbered_actions_keep_their_numbers_in_the_environment(tmp_path):
    rows = [f"{at},{at / 7},{action},{action},{at / 7},0" for at, action in enumerate([1, 0, -1] * 30)]
    (tmp_path / "log.csv").write_text("\n".join(["episode,x,action,reward,next_x,done", *rows]))
    env = fp.GaussianModel().fit(tmp_path / "log.csv", state="x").env()
    env.reset(seed=0)
    assert [env.step(action)[1] for action in (-1, 0, 1)] == pytest.approx([-1, 0, 1], abs=1e-3)


def test_a_dict_of_observations_is_one_vector_in_the_order_of_its_keys():
    plain, box = gymnasium.make("MountainCar-v0"), gymnasium.spaces.Box(-2, 2, (1,))
    space = gymnasium.spaces.Dict(speed=box, place=box)
    named = gymnasium.wrappers.TransformObservation(plain, lambda s: {"speed": s[1:], "place": s[:1]}, space)
    found = fp.GaussianModel().fit(named, steps=200).predict({"speed": [0.0], "place": [-0.5]}, 2)
    speed = 0.001 - 0.0025 * np.cos(-1.5)
    assert found.next_state == pytest.approx([speed - 0.5, speed], abs=5e-5)
