import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from foreplan.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))

    @property
    def refusal(self):
        """The one message of a run that was given bad input."""
        assert (self.status, self.out) == (2, "")
        (message,) = self.err.splitlines()
        return message


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, in a folder with log.csv, model.csv and habit.csv."""
    for name in ("log", "model", "habit"):
        shutil.copy(Path(__file__).parents[2] / f"examples/maintenance_{name}.csv", tmp_path / f"{name}.csv")
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *map(str, more)])
        return Run(stop.value.code, *capsys.readouterr())

    return run
