import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from foreplan.cli import main
from foreplan.support.extras import PACKAGES, install_command

ROOT = Path(__file__).parents[2]


def test_each_hint_installs_what_its_extra_declares():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(declared["all"][0].removeprefix("foreplan[").removesuffix("]").split(",")) == set(PACKAGES)
    for extra in PACKAGES:
        assert shlex.split(install_command(extra)) == ["pip", "install", *declared[extra]]


@pytest.mark.filterwarnings("ignore:invalid escape sequence")  # in sgfmill, until it is byte-compiled
@pytest.mark.parametrize(
    ("module", "extra", "line"),
    [
        ("matplotlib", "plot", "reproduce ab --output results"),
        ("pyspiel", "openspiel", "match openspiel:chess random random"),
        ("minari", "minari", "plan some/data-v0 --discount 0.9"),
        ("distributed", "dask", "match tic-tac-toe random random --scheduler unused"),
    ],
)
def test_a_missing_extra_is_one_message_and_status_2(module, extra, line, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "foreplan.support.cluster", raising=False)
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    out, err = capsys.readouterr()
    assert (stop.value.code, out) == (2, "")
    (message,) = err.splitlines()
    assert message.endswith(install_command(extra))
