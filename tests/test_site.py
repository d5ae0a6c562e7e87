"""The manual builds as a site, and lists what the product has."""

import re
from pathlib import Path

import pytest
from typer.main import get_command

import foreplan as fp
from foreplan.cli import app

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_site_builds_without_a_broken_link_and_needs_no_network(tmp_path):
    build = pytest.importorskip("mkdocs.commands.build").build
    load_config = pytest.importorskip("mkdocs.config").load_config
    build(load_config(str(ROOT / "mkdocs.yml"), strict=True, site_dir=str(tmp_path)))
    reference = (tmp_path / "reference.html").read_text(encoding="utf-8")
    assert fp.solve.__doc__.splitlines()[0] in reference
    for built in tmp_path.glob("*.html"):
        fetched = r'<(?:script|link|img)\b[^>]*\b(?:src|href)="(?:https?:)?//[^"]*'
        assert re.findall(fetched, built.read_text(encoding="utf-8")) == []


def test_the_reference_lists_exactly_the_public_names():
    listed = set(re.findall(r"`([\w.]+)`", page("reference.md")))
    assert listed == {*fp.__all__, *(f"worlds.{name}" for name in fp.worlds.__all__)}


def test_the_manual_lists_exactly_the_commands():
    listed = set(re.findall(r"^\| `foreplan (\w+)", page("cli.md"), re.MULTILINE))
    assert listed == set(get_command(app).commands)
