"""Runs the `python` and `console` blocks of each page in order, in a folder that holds examples/.

Output that a page shows must match, with `...` for any text. `sh` blocks install or benchmark, and
are not run. A block opened as ```csv title="name.csv" is written to that file.
"""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from foreplan.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_command(command, capsys):
    """The exit status and what a terminal would show."""
    words = shlex.split(command.replace("\\\n", " "), comments=True)
    if words[0] == "foreplan" and not re.search(r"[|<>&;*$]", command):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(words[1:])
        out, err = capsys.readouterr()
        return stop.value.code, err + out
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = ["bash", "-o", "pipefail", "-c", command]
    result = subprocess.run(shell, capture_output=True, text=True, env=os.environ | {"PATH": path})
    return result.returncode, re.sub("notice: compiling.*\n", "", result.stderr) + result.stdout


def check_console(block, capsys):
    assert block.startswith("$ "), f"a console block starts with a prompt:\n{block}"
    for command, shown in COMMAND.findall(block):
        status, printed = run_command(command, capsys)
        assert status == (2 if shown.startswith("error:") else 0), f"{command}\n{printed}"
        if shown.strip():
            assert doctest.OutputChecker().check_output(shown, printed, LOOSELY), f"{command}\n{printed}"


def check_python(block, names, page):
    if not block.startswith(">>>"):
        exec(compile(block, page.name, "exec"), names)
        return
    examples = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=LOOSELY)
    assert not runner.run(examples, out=report.append, clear_globs=False).failed, "".join(report)
    names.update(examples.globs)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, folder, capsys):
    text = page.read_text(encoding="utf-8")
    names = {"__name__": "__main__"}
    for language, file, block in BLOCK.findall(text):
        if file:
            (folder / file).write_text(block, encoding="utf-8")
        elif language == "python":
            check_python(block, names, page)
        elif language == "console":
            check_console(block, capsys)
    links = re.findall(r"\]\((?!\w+:)([^)#]+)", BLOCK.sub("", text))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readmes_first_command_prints_what_it_shows(folder, capsys):
    (_, _, setup), (_, _, shown), *_ = BLOCK.findall(PAGES[0].read_text(encoding="utf-8"))
    check_console(f"$ {setup.rpartition('.venv/bin/')[2]}{shown}", capsys)
