"""What MkDocs adds to the pages: the docstrings, the changelog, and the names of example files."""

import inspect
import re
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

import foreplan as fp

_TITLED_BLOCK = re.compile(r'^```(\w+) title="(.+)"$', re.MULTILINE)


def on_files(files: Files, config: Any) -> None:
    text = (Path(config.docs_dir).parent / "CHANGELOG.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "changelog.md", content=text.replace("](docs/", "](")))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri == "reference.md":
        return _with_docstrings(markdown)
    return _TITLED_BLOCK.sub(r"`\2`:\n\n```\1", markdown)


def _with_docstrings(markdown: str) -> str:
    names = [*fp.__all__, *(f"worlds.{name}" for name in fp.worlds.__all__)]
    things = {name: attrgetter(name)(fp) for name in sorted(names, key=str.lower)}
    described = {name: thing for name, thing in things.items() if callable(thing)}
    for name in described:
        markdown = markdown.replace(f"`{name}`", f"[`{name}`](#fp.{name})")
    return "\n\n".join([markdown, "## From the docstrings", *map(_entry, described, described.values())])


def _entry(name: str, thing: Any) -> str:
    parts = [f'<h3 id="fp.{name}">fp.{name}</h3>', _described(name, thing)]
    if inspect.isclass(thing):
        for member in dir(thing):
            found = inspect.getattr_static(thing, member)
            function = found.fget if isinstance(found, property) else found
            function = found.func if isinstance(found, cached_property) else function
            is_ours = str(getattr(function, "__module__", "")).startswith("foreplan.")
            if is_ours and not member.startswith("_") and function.__doc__:
                parts.append(_described(f"{name}.{member}", getattr(thing, member)))
    return "\n\n".join(parts)


def _described(name: str, thing: Any) -> str:
    """As `help` shows it, since docstrings are plain text and not Markdown."""
    text = inspect.getdoc(thing) or ""
    return f"**`{name}{_parameters(thing)}`**" + (f"\n\n```text\n{text}\n```" if text else "")


def _parameters(thing: Any) -> str:
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, BaseException)):
        return ""
    parameters = inspect.signature(thing).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return str(inspect.Signature(plain))
