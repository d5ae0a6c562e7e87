import dataclasses
import io
import subprocess
import sys
import warnings
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import foreplan as fp
from foreplan.core.labels import Labels
from foreplan.reports import canvas
from foreplan.reports.pictures import as_svg, kinds

pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")
ODD = ["<script>", "$x$", "_x", r"$\nope$", "日本語"]


def texts(figure):
    root = ElementTree.fromstring(as_svg(figure))
    return [node.text for node in root.iter("{http://www.w3.org/2000/svg}text")]


def cells(figure):
    return np.ma.filled(figure.axes[0].images[-1].get_array().astype(float), np.nan)


def policy_of(states, actions, choices):
    first = np.arange(len(states) + 1)
    return fp.Policy(
        Labels(states, "state"), Labels(actions, "action"), first, np.array(choices), np.ones(len(states))
    )


def test_the_gridworld_shows_the_textbook_values():
    solution = fp.solve(fp.worlds.gridworld(), discount=0.9)
    assert texts(solution.plot())[:5] == ["22.0", "24.4", "22.0", "19.4", "17.5"]
    assert as_svg(solution.plot()) == as_svg(solution.plot())
    assert any("1 \xd7 (10 + 0.9 \xd7 16.02) = 24.42" in text for text in texts(solution.plot(state=(1, 0))))


@pytest.mark.parametrize("source", ["lake", "cliff", "maze"])
def test_following_the_arrows_leads_to_the_goal(source):
    mdp, place, goal = {
        "lake": lambda: (fp.MDP.from_gymnasium("FrozenLake-v1", is_slippery=False), (0, 0), (3, 3)),
        "cliff": lambda: (fp.MDP.from_gymnasium("CliffWalking-v1"), (0, 3), (11, 3)),
        "maze": lambda: (fp.worlds.Maze("S#G\n...").mdp, (0, 0), (2, 0)),
    }[source]()
    quiver = fp.solve(mdp, discount=0.9).plot().axes[0].collections[-1]
    steps = {
        (round(x + u / 2), round(y + v / 2)): np.sign([u, v])
        for x, y, u, v in zip(quiver.X, quiver.Y, quiver.U, quiver.V, strict=True)
    }
    path = [place]
    while path[-1] != goal and len(path) < 20:
        path.append(tuple(path[-1] + steps[path[-1]]))
    assert len(path) - 1 == {"lake": 6, "cliff": 13, "maze": 4}[source]


def test_maps_put_numbers_in_order_even_from_text():
    states = [f"{x},{y}" for x in (10, 9, 100) for y in (1, 0)]
    figure = policy_of(states, ["a", "b"], [0, 1, 0, 0, 1, 1]).plot()
    assert cells(figure).tolist() == [[0, 1, 1], [0, 0, 1]]
    assert texts(figure)[:3] == ["9", "10", "100"]


def test_coverage_counts_the_rows_of_each_bin():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 201))
    log = {"x": x[:-1], "y": y[:-1], "next_x": x[1:], "next_y": y[1:], "action": [0] * 200, "reward": x[1:]}
    model = fp.learn(log, state=["x", "y"], bins={"x": [-1, 1], "y": [0]})
    expected = np.histogram2d(y[:-1], x[:-1], [[-9, 0, 9], [-9, -1, 1, 9]])[0]
    assert cells(model.plot()).tolist() == expected.tolist()
    measured = fp.learn(log, state=["x", "y"], continuous=True, model="gaussian")
    assert np.nansum(cells(measured.plot())) == 200
    errors = cells(measured.plot("uncertainty"))
    assert errors[8, 8] < errors[0, 0] / 2


def test_a_policy_over_features_is_cut_where_asked():
    basis = fp.Fourier().fitted(np.zeros(3), np.ones(3))
    weights = np.random.default_rng(0).normal(size=(basis.size, 2))
    policy = fp.FeaturePolicy(("a", "b", "c"), Labels([0, 1], "action"), basis, weights)
    drawn = cells(policy.plot(x="c", y="a", at={"b": 0.2}))
    spots = [(row, column) for row in range(0, 64, 9) for column in range(0, 64, 9)]
    assert [drawn[spot] for spot in spots] == [policy.action([a / 63, 0.2, c / 63]) for a, c in spots]


def test_the_band_is_students_interval():
    returns = np.random.default_rng(0).normal(size=(4, 6))
    runs = [fp.History(row, np.full(6, 2), np.arange(2, 14, 2)) for row in returns]
    ax = fp.plot(runs, points=3).axes[0]
    means = returns.reshape(4, 3, 2).mean(axis=2)
    assert ax.lines[0].get_xydata() == pytest.approx(np.column_stack([[1.5, 3.5, 5.5], means.mean(axis=0)]))
    corners = ax.collections[0].get_paths()[0].vertices
    band = corners[corners[:, 0] == 3.5, 1]
    assert (band.min(), band.max()) == pytest.approx(
        stats.ttest_1samp(means[:, 1], 0).confidence_interval(0.9)
    )
    assert fp.plot(runs, x="steps", points=3).axes[0].lines[0].get_ydata() == pytest.approx(
        means.mean(axis=0)
    )


def test_labels_show_as_typed():
    policy = policy_of(ODD, ODD, range(5))
    runs = {name: fp.History(np.ones(1), np.ones(1), np.ones(1)) for name in ODD}
    for figure in policy.plot(), policy.plot(ax=Figure().add_subplot()), fp.plot(runs):
        assert set(ODD) <= set(texts(figure))
    html = policy._repr_html_()
    assert "<td>&lt;script&gt;</td>" in html and "<script>" not in html


def test_an_installed_font_supplies_missing_glyphs():
    if canvas._font_with("語") is None:
        pytest.skip("no font with Japanese is installed")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        policy_of(ODD, ["修理"], [0] * 5).plot().savefig(png := io.BytesIO())
    assert png.getvalue().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", [int, "s{}".format, lambda n: divmod(n, 300)])
def test_many_states_stay_small(name):
    policy = policy_of(list(map(name, range(100_000))), list("abc"), np.arange(100_000) // 40_000)
    assert len(as_svg(policy.plot())) < 60_000
    assert len(policy._repr_html_()) < 3_000


def test_a_search_keeps_its_tree_and_board():
    game = fp.worlds.ConnectFour()
    searcher, position = fp.MCTS(game), game.position("4453")
    result = searcher.search(position, simulations=3_000)
    drawn = texts(result.plot())
    # Searched again from the kept tree, the reply's own result has the same counts, from the other side.
    reply = searcher.search(game.step(position, result.action)[0], simulations=1)
    _, action, visits, value, *_ = result.top[0]
    assert visits == pytest.approx(reply.visits.max(), abs=1)
    assert value == pytest.approx(-reply.q[action], abs=0.02)
    assert f"{action + 1:.0f}: {value:.3g}  n={visits:,.0f}" in drawn
    assert texts(result.plot()) == drawn
    discs = result.plot("board").axes[0].patches
    assert {
        disc.center for disc in discs if disc.get_facecolor()[0] > 0.8 > 0.3 > disc.get_facecolor()[1]
    } == {(3, 0), (4, 0)}


def test_refusals_name_the_way_out(monkeypatch):
    policy = fp.Policy.everywhere("a")
    assert kinds(3) == kinds([]) == []
    for options, words in (
        ({"kind": "tree"}, "it has policy"),
        ({"z": 1}, "no option z"),
        ({"x": "q"}, "no column"),
    ):
        with pytest.raises(fp.InputError, match=words):
            policy.plot(**options)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match='pip install "matplotlib>='):
        policy.plot()


def test_a_notebook_view_loads_no_extra():
    code = (
        "import sys, foreplan as fp; fp.plot; fp.Policy.everywhere('a')._repr_html_();"
        "assert not {'matplotlib', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("scale", [1, 1e-5, 1e-3, 1e5, 1e9])
def test_values_stay_inside_their_cells(scale):
    grid = fp.worlds.gridworld()
    scaled = dataclasses.replace(grid, rewards=grid.rewards * scale)
    figure = fp.evaluate(scaled, "uniform", discount=0.9).plot()
    figure.draw_without_rendering()
    ax = figure.axes[0]
    assert len(ax.texts) == 25
    assert max(text.get_window_extent().width for text in ax.texts) < ax.get_window_extent().width / 5
