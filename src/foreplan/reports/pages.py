"""A result as one HTML page that needs no network, no script and no other file."""

import os
import warnings
from base64 import b64encode
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from foreplan.reports.pages_parts import Aside, Page, Part, Picture
from foreplan.reports.views import is_a
from foreplan.support.errors import InputError, Notice
from foreplan.support.extras import install_command
from foreplan.support.output import atomic_write, check_page
from foreplan.support.words import printable

_LARGEST_DRAWING = 400_000  # bytes
_NO_FIGURES = f"Figures are left out; for them, {install_command('plot')}"
# For each class of result, the module and the function that make its page. Only that one is imported.
_MAKERS = {
    "Estimate": ("pages_of_logs", "estimate_page"),
    "MeasuredEstimate": ("pages_of_logs", "measured_page"),
    "Solution": ("pages_of_solutions", "solution_page"),
    "SearchResult": ("pages_of_searches", "search_page"),
    "MatchResult": ("pages_of_runs", "match_page"),
    "Sweep": ("pages_of_runs", "sweep_page"),
}


@dataclass(frozen=True)
class Drawing:
    encoded: str  # as an image of its own, in which nothing can run, and whose names and styles stay apart
    caption: str


def report(result: Any, path: str | os.PathLike[str], *, source: str | None = None) -> None:
    """Write a self-contained page, whole or not at all. `source` names the log, model or game in its title.

    `result` comes from `plan`, `solve`, `evaluate`, `search`, `sweep` or `match`, or is an agent, its history
    or a list of either, one for each seed. Without matplotlib, the page has no figures, and says so.
    """
    write_page(_page(result), check_page(path), source=source)


def _page(result: Any) -> Page:
    for kind, (module, maker) in _MAKERS.items():
        if is_a(result, kind):
            return getattr(import_module(f"foreplan.reports.{module}"), maker)(result)  # type: ignore[no-any-return]
    runs = result if isinstance(result, list | tuple) else [result]
    histories: list[Any] = [getattr(run, "history", run) for run in runs]
    if histories and all(is_a(history, "History") for history in histories):
        from foreplan.reports.pages_of_runs import histories_page

        return histories_page(histories)
    makers = "plan, solve, evaluate, train, search, sweep or match"
    raise InputError(f"a report takes what {makers} returns, not {type(result).__name__}")


def write_page(page: Page, path: str | os.PathLike[str], *, source: str | None = None) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    pages = Environment(
        loader=PackageLoader("foreplan.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=lambda cell: printable(cell) if isinstance(cell, str) else cell,
    )
    pages.tests["a"] = lambda part, name: type(part).__name__ == name
    text = pages.get_template("page.html").render(
        page=vars(page) | {"title": f"{page.title}: {source}" if source else page.title},
        sections={title: [_drawn(part) for part in parts if part] for title, parts in page.sections.items()},
        format=format,
        version=version("foreplan"),
    )
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def _drawn(part: Part) -> Part | Drawing:
    """A figure that is refused or too large is left out, with a word why."""
    if not isinstance(part, Picture):
        return part
    if find_spec("matplotlib") is None:
        warnings.warn(_NO_FIGURES, Notice, stacklevel=1)
        return Aside(_NO_FIGURES)
    from foreplan.reports.pictures import as_svg, plot

    try:
        svg = as_svg(plot(part.subject, part.kind, **part.options)).encode()
    except InputError as error:
        return Aside(f"A figure is left out: {error}.")
    if len(svg) > _LARGEST_DRAWING:
        return Aside("A figure is left out, to keep the page small; plot() draws it in Python.")
    return Drawing(b64encode(svg).decode(), part.caption)
