import copy
import itertools
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import foreplan as fp
from foreplan.worlds import AliasedCorridor, BlockingMaze, DynaMaze, Maze, RiverSwim, ShortcutMaze

NORTH, SOUTH, EAST, WEST = range(4)
NAMED = [DynaMaze, BlockingMaze, ShortcutMaze, RiverSwim, AliasedCorridor]


def marked(maze, mark):
    rows = maze.picture().splitlines()
    return {(row, column) for row, line in enumerate(rows) for column, at in enumerate(line) if at == mark}


def shortest(mdp):
    return round(np.log(fp.solve(mdp, discount=0.9, tol=1e-12).start_value) / np.log(0.9)) + 1


@pytest.mark.parametrize("kind", NAMED)
def test_gymnasiums_checker_has_nothing_to_say(kind):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(kind())
        check_env(made := gymnasium.make(f"foreplan.worlds:foreplan/{kind.__name__}-v0", render_mode="ansi"))
        check_env(Maze("S.\n#G", slip=0.5))
    made.reset(seed=0)
    assert type(made) is kind
    assert made.render().count("@") == 1
    assert copy.deepcopy(made).step(1)[:3] == pickle.loads(pickle.dumps(made)).step(1)[:3] == made.step(1)[:3]


def test_the_dyna_maze_is_the_books():
    maze = DynaMaze()
    assert marked(maze, "#") == {(1, 2), (2, 2), (3, 2), (0, 7), (1, 7), (2, 7), (4, 5)}
    assert (maze.shape, marked(maze, "G"), maze.cell(maze.reset()[0])) == ((6, 9), {(0, 8)}, (2, 0))
    assert shortest(maze.mdp) == 14
    assert [maze.observation(*maze.cell(state)) for state in range(47)] == list(range(47))
    walk = Maze(DynaMaze().picture(), step_reward=1)
    assert fp.evaluate(walk.mdp, "uniform", discount=1).start_value == pytest.approx(868.7, abs=0.05)


@pytest.mark.parametrize(
    ("kind", "step", "before", "after", "paths"),
    [
        (BlockingMaze, 1000, range(8), range(1, 9), [10, 16]),
        (ShortcutMaze, 3000, range(1, 9), range(1, 8), [16, 10]),
    ],
)
def test_walls_move_at_their_step(kind, step, before, after, paths):
    maze = kind()
    assert maze.cell(maze.reset()[0]) == (5, 3)
    for _ in range(step - 1):
        maze.step(SOUTH)
    assert marked(maze, "#") == {(3, column) for column in before}
    with pytest.warns(fp.Notice, match=f"changes at step {step:,}"):
        assert fp.MDP.from_gymnasium(maze) is maze.mdp
    maze.reset()
    maze.step(SOUTH)
    assert marked(maze, "#") == {(3, column) for column in after}
    assert [shortest(mdp) for mdp in maze.phases.values()] == paths


def test_an_agent_caught_in_a_new_wall_steps_out_and_cannot_return():
    maze = BlockingMaze(change_at=7)
    maze.reset()
    cells = [maze.cell(maze.step(move)[0]) for move in [EAST] * 5 + [NORTH, NORTH, WEST, NORTH, SOUTH]]
    assert cells[-4:] == [(3, 8), (3, 8), (2, 8), (2, 8)]


def test_slipping_and_rewards_by_hand():
    maze = Maze("S G", slip=0.2, step_reward=-1, goal_reward=3)
    # East arrives with probability 0.8, so a quarter of a step is wasted on average.
    assert fp.solve(maze.mdp, discount=1).start_value == pytest.approx(3 - 0.25)
    assert fp.evaluate(maze.mdp, {0: NORTH}, discount=1).start_value == pytest.approx(3 - 9)


def test_scaling_up():
    assert Maze("S#\n.G", scale=2).picture() == "S.##\n..##\n..GG\n..GG"
    assert DynaMaze(scale=3).mdp.n_states == 47 * 9


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("S.\n.x\nG.", {}, '"x" in row 1, column 1'),
        ("S.\nG", {}, "1 cells in row 1, but 2"),
        ("", {}, "no start"),
        ("S.", {}, "no goal"),
        ("S#\n#G", {}, "row 0, column 0 off from every goal"),
        (["SG"], {}, "must be text"),
        ("SG", {"slip": 2}, "slip"),
        ("SG", {"step_reward": float("nan")}, "step_reward"),
        ("SG", {"scale": 10**6}, "the most is"),
        ("SG", {"changes": {5: "S.G"}}, "from step 5 must keep"),
        ("SG", {"render_mode": "human"}, "ansi"),
    ],
)
def test_a_bad_maze_is_refused(text, options, message):
    with pytest.raises(fp.InputError, match=message):
        Maze(text, **options)


@pytest.mark.parametrize("cell", [(1, 2), (-1, 0), (0, 9)])
def test_only_open_cells_have_observations(cell):
    with pytest.raises(fp.InputError, match=r"wall|outside"):
        DynaMaze().observation(*cell)


def test_river_swim_against_its_matrix():
    up = 0.3 * np.eye(6, k=1) + 0.6 * np.eye(6) + 0.1 * np.eye(6, k=-1)
    up[0, 0], up[5, 4:] = 0.7, (0.7, 0.3)
    values = np.linalg.solve(np.eye(6) - 0.95 * up, [0, 0, 0, 0, 0, 3000])
    best = fp.solve(RiverSwim().mdp, discount=0.95, tol=1e-6)
    assert best.values == pytest.approx(values)
    assert best.start_value == pytest.approx(values[1:3].mean())
    assert fp.evaluate(RiverSwim(20).mdp, [0] * 20, discount=0.95).value(0) == pytest.approx(100)


@pytest.mark.parametrize("length", [1, 3])
def test_the_aliased_corridor_misleads_a_counted_model(length):
    env, rows, earned = AliasedCorridor(length), [], {}
    for rule in itertools.product((0, 1), repeat=length + 1):
        state, over, earned[rule] = env.reset()[0], False, 0
        while not over:
            after, reward, over, _, _ = env.step(rule[state])
            rows.append((state, rule[state], reward, after, over))
            state, earned[rule] = after, earned[rule] + 0.95**state * reward
    names = "state", "action", "reward", "next_state", "done"
    with pytest.warns(fp.Notice, match="no episode column"):
        model = fp.learn(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)))
    planned = fp.solve(model.mdp, discount=0.95).policy
    assert earned[tuple(map(planned.action, range(length + 1)))] == 0.1
    assert max(earned.values()) == earned[(1,) * (length + 1)] == pytest.approx(0.95**length)
    with pytest.raises(fp.InputError, match="no table"):
        fp.MDP.from_gymnasium(env)


@pytest.mark.parametrize("wrap", [lambda env: env, gymnasium.wrappers.OrderEnforcing])
def test_an_agents_policy_fits_the_worlds_model(wrap):
    maze = DynaMaze()
    agent = fp.QLearning(wrap(maze), discount=0.95, step_size=1, exploration=1)
    agent.train(steps=40_000)
    assert fp.evaluate(maze.mdp, agent.policy, discount=0.95).start_value == pytest.approx(0.95**13)
