import base64
import dataclasses
import json
import os
import re
import shutil
import subprocess
from html import unescape
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import sparse

import foreplan as fp
from foreplan.cli import main
from foreplan.reports import pages
from foreplan.reports.pages_parts import Ranges

EXAMPLES = Path(__file__).parents[2] / "examples"
ODD = ["<script>document.title='ran'</script>", "$x$", "東京", "{{ 7 * 7 }}", '"&amp;', "long" * 20]
pytestmark = pytest.mark.filterwarnings("ignore::foreplan.Notice")


class Read(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pieces, self.links = set(), [], []
        self.feed(Path(path).read_text(encoding="utf-8").partition("</style>")[2])
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.pieces.append(data)

    @property
    def drawn(self):
        figures = [ElementTree.fromstring(base64.b64decode(link.partition(",")[2])) for link in self.links]
        return [text.text for figure in figures for text in figure.findall(".//{*}text")]


@pytest.fixture
def page(tmp_path):
    def page(result):
        fp.report(result, tmp_path / "page.html")
        return Read(tmp_path / "page.html")

    return page


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(line):
        with pytest.raises(SystemExit) as stop:
            main([str(EXAMPLES / word) if word.startswith("maintenance") else word for word in line.split()])
        return stop.value.code, *capsys.readouterr()

    return command


def one_step_log(lead, *, pay="reward", states=ODD, rows=1200):
    """The habit mostly takes "old". "new" pays `lead` more, which may differ from row to row."""
    rng = np.random.default_rng(0)
    new = rng.random(rows) < 0.3
    return fp.learn(
        {
            "state": rng.choice(states, rows).tolist(),
            "action": np.where(new, "<b>new", "old").tolist(),
            pay: lead * new + rng.normal(size=rows),
            "next_state": ["end"] * rows,
            "done": [True] * rows,
        }
    )


@pytest.fixture(scope="module")
def advice():
    return fp.plan(one_step_log(3), discount=0.9)


def test_advice_says_what_to_change_with_labels_as_typed(page, advice):
    read = page(advice)
    assert "supports changing what is done in 6 states" in read.text
    assert advice.verdict in read.text and advice.notes[-1] in read.text
    assert {*ODD, "<b>new"} <= set(read.pieces)
    assert "script" not in read.tags and all(link.startswith("data:") for link in read.links)


def test_many_changes_are_summed_and_the_rest_is_named(page):
    found = fp.plan(one_step_log(3, states=range(30)), discount=0.9)
    text, total = page(found).text, found.columns()["gain"].sum()
    assert float(re.search(r"old <b>new 30 ([\d.]+)", text)[1]) == pytest.approx(total, abs=0.01)
    assert "5 smaller changes. --output" in text


def test_no_gain_is_never_sold_as_one(page):
    read = page(fp.plan(one_step_log(0), discount=0.9, method="counted"))
    assert "does not show that the advice is better" in read.text and "unproven" in read.text
    assert "What to change" not in read.text
    assert "does worse than the habit" in page(fp.evaluate(one_step_log(-3), "uniform", discount=0.9)).text


def test_costs_are_saved_and_not_gained(page):
    text = page(fp.plan(one_step_log(-3, pay="cost"), discount=0.9)).text
    assert "cost of the advice" in text and "lower costs are better" in text and "saving" in text
    assert not re.search(r"\b(gain|reward)\b", text)


def test_a_failed_check_comes_first_and_hides_what_rests_on_the_model(page):
    drifted = fp.plan(one_step_log(np.linspace(9, 0, 1200)), discount=0.9)
    read = page(drifted)
    assert read.text.index(drifted.check.findings[0]) < read.text.index(drifted.verdict)
    assert "may not last" in read.text and "supports changing" not in read.text
    assert "sure" not in read.pieces


def test_thin_data_is_counted(page):
    log = {"state": ["a"] * 33, "action": ["x"] * 30 + ["y"] * 3, "reward": [1] * 33}
    model = fp.learn(log | {"next_state": ["end"] * 33, "done": [True] * 33})
    text = page(fp.evaluate(model, "uniform", discount=0.9)).text
    assert "In 1 state, some action was tried fewer than 20 times" in text and "1 of the log's 2" in text
    assert "times tried a y 3" in text


def test_measurements_and_a_refused_estimate(page):
    rng = np.random.default_rng(0)
    heat, action = rng.random(400), rng.integers(2, size=400)
    log = {"heat": heat, "action": action, "reward": action * 1.0, "next_heat": heat, "done": [True] * 400}
    found = fp.evaluate(fp.learn(log, state="heat", continuous=True), lambda state: 1, discount=0.9)
    assert f"differs from the logged action in {(action == 0).mean():.0%}" in page(found).text
    text = page(dataclasses.replace(found, value=None, gain=None, refusal="it leaves the log")).text
    assert "cannot tell whether" in text and "it leaves the log" in text
    assert "value of the policy" not in text


def test_labels_show_as_typed_in_figures(page):
    pytest.importorskip("matplotlib")
    labels = ["<script>", "$x$", "東京"]
    model = {"state": labels, "action": labels, "next_state": labels, "probability": [1] * 3}
    read = page(fp.solve(fp.read_mdp(model | {"reward": [1, 2, 3]}), discount=0.5))
    assert set(labels) <= set(read.drawn)


def test_a_large_model_makes_a_small_page(page, tmp_path):
    states = np.arange(100_000)
    mdp = fp.MDP.from_pairs(states, states % 3, sparse.eye_array(len(states), format="csr"), states / 7)
    assert "99,900 more states. --output" in page(fp.solve(mdp, discount=0.5)).text
    assert (tmp_path / "page.html").stat().st_size < 600_000


def test_without_matplotlib_the_page_says_how_to_get_figures(page, monkeypatch):
    monkeypatch.setattr(pages, "find_spec", lambda name: None)
    read = page(fp.solve(fp.read_mdp(EXAMPLES / "maintenance_model.csv"), discount=0.9))
    assert 'pip install "matplotlib>=' in read.text and "State by state" in read.text and not read.links


def test_bars_are_to_scale():
    ranges = Ranges({"a": fp.Interval(2, 1, 4), "b": fp.Interval(1, -np.inf, 2)}, "g", 0.0)
    assert [ranges.place(value) for value in (-np.inf, 0, 2, 4)] == [0, 12, 50, 88]


@pytest.mark.parametrize(
    ("line", "shared"),
    [
        ("plan maintenance_log.csv --discount 0.95", "The log shows"),
        ("evaluate maintenance_log.csv --policy uniform --discount 0.95", "The log shows"),
        ("solve maintenance_model.csv --horizon 3", "Proven error"),
        ("evaluate maintenance_model.csv --policy uniform --discount 0.9", "Proven error"),
        ("train DynaMaze --discount 0.95 --agent dyna-q --episodes 5 --seeds 2", "The recent return"),
        ("match TicTacToe random random --games 30", "Score of"),
    ],
)
def test_each_command_writes_what_it_prints(command, line, shared):
    status, _, err = command(f"{line} --report missing/page.html")
    assert status == 2 and "does not exist" in err
    status, out, _ = command(f"{line} --report page.html")
    (printed,) = [text for text in out.splitlines() if text.startswith(shared)]
    assert status == 0 and printed in Read("page.html").text
    assert str(EXAMPLES) not in Read("page.html").text


def test_bad_requests_are_refused(command, tmp_path):
    assert "end the name of a report in .html" in command("plan none.csv --discount 0.9 --report a.csv")[2]
    with pytest.raises(fp.InputError, match="not dict"):
        fp.report({}, tmp_path / "page.html")
    assert list(tmp_path.iterdir()) == []


FRAME = """<iframe src="page.html" style="width: 360px; border: 0" onload="
const page = this.contentDocument, all = [page.documentElement, ...page.querySelectorAll('.table')];
document.body.textContent = JSON.stringify({
  title: page.title, text: page.body.innerText, scripts: page.scripts.length,
  overflow: Math.max(...all.map(part => part.scrollWidth - part.clientWidth))})"></iframe>"""


def test_a_browser_shows_the_labels_and_fits_a_phone(page, advice, tmp_path):
    if not (browser := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    page(advice)
    (tmp_path / "phone.html").write_text(FRAME)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    line = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    shown = subprocess.run(
        [*line, (tmp_path / "phone.html").as_uri()], capture_output=True, encoding="utf-8", timeout=120
    )
    seen = json.loads(unescape(re.search(r"<body>(.*)</body>", shown.stdout, re.DOTALL)[1]))
    assert (seen["title"], seen["scripts"], seen["overflow"]) == ("Advice from a log", 0, 0)
    assert [label for label in ODD if label not in seen["text"]] == []


@pytest.mark.parametrize("grid", [{"planning_steps": [0, 7]}, {}])
def test_a_sweep_has_a_page(page, grid):
    found = fp.sweep("DynaMaze", grid, agent="dyna-q", discount=0.95, episodes=3, seeds=2)
    read = page(found)
    assert "DynaQ, at discount 0.95" in read.text and len(read.links) == 1
    for runs in found.by_setting.values():
        assert f"{np.mean([run.figures['steps'] for run in runs]):,.0f}"[:-1] in read.text
    assert ("planning_steps=7" in read.drawn) == bool(grid)
    assert "shows their lengths" in read.text  # every episode of the maze returns 1


def test_a_bias_that_cannot_be_computed_leaves_the_gain_on_the_page(page):
    def outcomes(rung, _):  # the top takes about 2**200 steps to reach
        return [(1, rung, 2)] if rung == 200 else [(0.5, rung + 1, 0), (0.5, 0, 0)]

    solution = fp.solve(fp.MDP.from_function(0, ["climb"], outcomes), average=True)
    assert "Expected reward for each step from the start: 2 " in page(solution).text


def test_the_page_of_a_search_names_the_winning_move(page):
    game = fp.worlds.ConnectFour()
    assert "The search chooses 4." in page(fp.MCTS(game, seed=0).search(game.position("414141"))).text
