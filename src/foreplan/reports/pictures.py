"""Which pictures a result has. Matplotlib is imported only when one is drawn."""

from importlib import import_module
from importlib.util import find_spec
from inspect import signature
from typing import TYPE_CHECKING, Any

from foreplan.reports.views import is_a, view_of
from foreplan.support.errors import InputError
from foreplan.support.extras import missing_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Each is drawn by the function `draw_<kind>(ax, result, **options)` of a module.
_HOMES = {
    "grid": "grids",
    "policy": "maps",
    "values": "maps",
    "coverage": "maps",
    "uncertainty": "maps",
    "intervals": "curves",
    "curve": "curves",
    "score": "curves",
    "tree": "trees",
    "backup": "trees",
    "board": "boards",
}


def kinds(result: Any) -> list[str]:
    """The pictures that apply, the default first. A "backup" of a solution or of advice needs `state=`."""
    if isinstance(result, list | tuple | dict):
        return ["curve"] if _are_runs(result) else []
    if is_a(result, "Solution", "Policy", "Agent"):
        view = view_of(result)
        curve = ["curve"] * (is_a(result, "Agent") and len(result.history) > 0)
        maps = ["grid"] * (view.grid is not None) + ["policy"] + ["values"] * (view.values is not None)
        return curve + maps + ["backup"] * is_a(result, "Solution")
    if is_a(result, "MeasuredModel") and result.fitted is not None:
        return ["coverage", "uncertainty"]
    if is_a(result, "MeasuredEstimate"):
        return ["intervals"] * bool(result.intervals) + ["policy", "coverage"]
    if is_a(result, "SearchResult"):
        return ["tree"] + ["board"] * (result.game is not None)
    fixed = {
        "Estimate": ["intervals", "policy", "coverage", "backup"],
        "FeaturePolicy": ["policy"],
        "CountModel": ["coverage"],
        "MeasuredModel": ["coverage"],
        "FittedModel": ["coverage", "uncertainty"],
        "History": ["curve"],
        "Sweep": ["curve"],
        "Episodes": ["curve"],
        "MatchResult": ["score"],
        "Backup": ["backup"],
        "Game": ["board"],
    }
    return next((found for name, found in fixed.items() if is_a(result, name)), [])


def _are_runs(given: Any) -> bool:
    groups = given.values() if isinstance(given, dict) else [given]
    lists = [group if isinstance(group, list | tuple) else [group] for group in groups]
    return bool(lists) and all(runs and all(is_a(run, "History", "Agent") for run in runs) for runs in lists)


def plot(result: Any, kind: str | None = None, *, ax: "Axes | None" = None, **options: Any) -> "Figure":
    """Draw a result, on `ax` or on a new figure that pyplot does not know of. `title=` replaces the title.

    `kinds(result)` lists the pictures. A list of histories or agents, or {name: such a list}, gives learning
    curves with bands. `state=` without a kind asks for that state's backup diagram.
    """
    if is_a(result, "Sweep"):
        result, options = result.curves, {"confidence": result.confidence} | options
    if not (offered := kinds(result)):
        raise InputError(
            f"there is no picture of this {type(result).__name__}; plot takes a solution, a policy, advice, "
            "a learned model, an agent, histories, a search's result, a match or a built-in game"
        )
    kind = kind or ("backup" if "state" in options and "backup" in offered else offered[0])
    if kind not in offered:
        raise InputError(f"this {type(result).__name__} has no picture {kind!r}; it has {', '.join(offered)}")
    need_matplotlib()
    from foreplan.reports.canvas import drawing

    draw = getattr(import_module(f"foreplan.reports.{_HOMES[kind]}"), f"draw_{kind}")
    title = options.pop("title", None)
    known = [*list(signature(draw).parameters)[2:], "title"]
    if strange := [name for name in options if name not in known]:
        raise InputError(f'the picture "{kind}" has no option {strange[0]}; it has {", ".join(known)}')
    with drawing(ax) as (figure, axes):
        draw(axes, result, **options)
        if title is not None:
            axes.set_title(title)
    return figure


def as_svg(figure: "Figure") -> str:
    """An `<svg>` element, the same each time. Text stays text, so a browser shows it with its own fonts."""
    from foreplan.reports.canvas import svg_of

    return svg_of(figure)


def need_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise missing_extra("plot", "drawing a picture")
