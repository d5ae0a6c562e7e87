import csv
import json

import pytest

from foreplan.cli import main
from foreplan.experiments.textbook import mazes


@pytest.fixture
def ours(tmp_path, capsys, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(mazes, "_SEEDS", 20)

    def run(name):
        with pytest.raises(SystemExit) as stop:
            main(["reproduce", name, "--output", str(tmp_path / "new"), "--json"])
        assert not stop.value.code
        assert (tmp_path / "new" / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert len(list(csv.reader((tmp_path / "new" / f"{name}.csv").read_text().splitlines()))) > 3
        return [float(claim["ours"].rstrip("%")) for claim in json.loads(capsys.readouterr().out)[name]]

    return run


def test_the_exact_results(ours):
    assert ours("gridworld") == [8.8, 25, 24.4, 25, 25]
    assert ours("ab") == [0.75, 0.75, 0, 0.75]


def test_the_mazes(ours):
    assert ours("dyna-maze") == pytest.approx([25, 5, 3], rel=0.35)
    plain, curious = ours("blocking-maze")
    assert plain < curious
    plain, curious = ours("shortcut-maze")
    assert plain < 10 and curious > 90
    assert min(ours("prioritized-sweeping")) >= 5


def test_the_searches(ours):
    simple, tree, differences = ours("search")
    assert max(tree, differences) < simple / 3


def test_an_unknown_name_lists_the_known_ones(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    with pytest.raises(SystemExit) as stop:
        main(["reproduce", "chess", "--output", str(tmp_path)])
    assert stop.value.code == 2 and "gridworld, ab" in capsys.readouterr().err
