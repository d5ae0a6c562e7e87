"""Policies, values and counts over one or two columns of the state."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import NDArray

from foreplan.reports.canvas import BLUE, COLOURS, GREY, INK, legend, resize
from foreplan.reports.views import Column, View, chosen, column_of, counts_of, mesh, number, shown, view_of
from foreplan.support.arrays import Floats, Ints

_MOST_NAMES = 24  # along an axis
_MOST_CELLS = 200
_MOST_WRITTEN = 150  # cells that show their number


class Axis(NamedTuple):
    name: str
    places: Ints  # each state's cell, or -1 if it is left out
    size: int
    ticks: list[str] | None  # one for each cell; None on a scale of numbers
    span: tuple[float, float]
    ordered: bool = True


def draw_policy(
    ax: Axes, result: Any, *, x: Any = None, y: Any = None, at: Any = None, step: int = 0
) -> None:
    view = view_of(result, step, x, y, at)
    axes = _axes(view, x, y, view.weights)
    ax.set_title(f"Policy{view.remark}")
    if len(axes) == 2:
        _commonest_actions(ax, view, *axes)
        return
    actions, table = _by_action(view, axes[0])
    totals = _sums(axes[0].places[view.sources], view.weights, axes[0].size)
    shares = np.divide(table, totals, out=np.full(table.shape, np.nan), where=totals > 0)
    _states_by_actions(ax, axes[0], actions, shares, "share", cmap="Blues", vmin=0, vmax=1)


def draw_values(
    ax: Axes, result: Any, *, x: Any = None, y: Any = None, at: Any = None, step: int = 0
) -> None:
    _numbers(ax, view_of(result, step, x, y, at), x, y)


def draw_coverage(ax: Axes, result: Any, *, x: Any = None, y: Any = None) -> None:
    view = counts_of(result)
    axes = _axes(view, x, y, view.weights)
    ax.set_title("Rows in the log (blank: none)")
    if len(axes) == 2:
        cells = _joined(*axes)[view.sources]
        table = _sums(cells, view.weights, axes[0].size * axes[1].size).reshape(axes[1].size, -1)
    else:
        actions, table = _by_action(view, axes[0])
    style = {"cmap": "viridis_r", "norm": LogNorm(1, max(table.max(), 10))}
    table = np.where(table > 0, table, np.nan)
    if len(axes) == 2:
        _image(ax, axes[0], axes[1], table, "rows", **style)
    else:
        _states_by_actions(ax, axes[0], actions, table, "rows", **style)


def draw_uncertainty(
    ax: Axes, result: Any, *, x: Any = None, y: Any = None, at: Any = None, action: Any = None
) -> None:
    model, steps = getattr(result, "fitted", result), result.transitions
    ends, measures = (steps.states.min(axis=0), steps.states.max(axis=0)), getattr(result, "measures", None)
    states, view = mesh(steps.names, *ends, x, y, at, measures, side=16)
    actions = list(model.actions) if action is None else [action]
    errors = np.array([max(model.uncertainty(state, one) for one in actions) for state in states])
    _numbers(ax, replace(view, values=errors, worth="standard error / noise"), x, y)
    which = "the least known action" if action is None else shown(action)
    ax.set_title(f"Uncertainty of {which} (blank: unknown){view.remark}")


def _numbers(ax: Axes, view: View, x: Any, y: Any) -> None:
    """States that share a cell give it their mean."""
    assert view.values is not None
    axes, known = _axes(view, x, y, None), np.isfinite(view.values)
    infinite = int(np.isinf(view.values).sum())
    ax.set_title(
        f"{view.worth.capitalize()}{view.remark}" + f" ({infinite:,} infinite, not drawn)" * bool(infinite)
    )
    cells, size = (_joined(*axes), axes[0].size * axes[1].size) if len(axes) == 2 else axes[0][1:3]
    counts = _sums(cells, known, size)
    means = _sums(cells, np.where(known, view.values, 0), size) / np.where(counts > 0, counts, np.nan)
    first = axes[0]
    if len(axes) == 2:
        _image(ax, first, axes[1], means.reshape(axes[1].size, -1), view.worth, cmap="viridis")
    elif first.ordered:
        middles = np.linspace(*first.span, 2 * size + 1)[1::2]
        ax.plot(middles[counts > 0], means[counts > 0], color=BLUE, marker="o" * (size <= 40), markersize=3)
        _label(ax.xaxis, first)
        ax.set_ylabel(view.worth)
    else:
        resize(ax, 6.4, 1.3 + 0.22 * size)
        bars = ax.barh(np.arange(size), np.nan_to_num(means), color=BLUE)
        ax.bar_label(bars, ["" if np.isnan(mean) else number(mean) for mean in means], padding=3, fontsize=8)
        _label(ax.yaxis, first)
        ax.set(xlabel=view.worth, ylim=first.span[::-1], xmargin=0.15)


def _axes(view: View, x: Any, y: Any, weights: NDArray[Any] | None) -> list[Axis]:
    columns = view.columns
    logged = view.states is None and not view.remark and len(view.sources) > 0 and view.values is None
    drawn = [columns[place] for place in chosen([column.name for column in columns], x, y)]
    # Scattered measurements need cells wide enough to hold a few.
    most = int(np.clip(len(drawn[0].cells) ** 0.5 / 2, 8, 48)) if logged else _MOST_CELLS
    owners = view.sources if weights is not None else np.arange(len(drawn[0].cells))
    axes = [_axis(column, owners, weights, most) for column in drawn]
    if len(columns) > len(drawn) and "\nat " not in view.remark:
        axes[0] = axes[0]._replace(name=f"{axes[0].name} (other columns pooled)")
    return axes


def _axis(column: Column, owners: NDArray[Any], weights: NDArray[Any] | None, most: int) -> Axis:
    """Of too many plain labels, those with the most and the least weight are kept."""
    name, cells = shown(column.name, 40), column.cells
    if column.labels is None:
        real = np.isfinite(cells)
        distinct = np.unique(cells[real])
        low, high, gaps = distinct[0], distinct[-1], np.diff(distinct)
        if len(distinct) <= 12:
            ticks = [f"{value:.10g}" if value % 1 == 0 else number(value) for value in distinct]
            places = np.where(real, np.searchsorted(distinct, cells), -1)
            return Axis(name, places, len(ticks), ticks, (-0.5, len(ticks) - 0.5))
        steps = (distinct - low) / gaps.min()
        if steps[-1] < _MOST_CELLS and np.allclose(steps, steps.round(), atol=1e-3):  # one cell a number
            low, high, most = low - gaps.min() / 2, high + gaps.min() / 2, round(steps[-1]) + 1
        else:
            most = min(most, len(distinct))
        shares = (np.where(real, cells, low) - low) / (high - low)
        places = np.minimum(shares * most, most - 1).astype(np.int64)
        return Axis(name, np.where(real, places, -1), most, None, (low, high))
    kept = np.arange(count := len(column.labels))
    if not column.ordered:
        totals = _sums(cells[owners], np.ones(len(owners)) if weights is None else weights, count)
        kept = np.flatnonzero(totals) if totals.any() else kept
        if (count := len(kept)) > _MOST_NAMES:
            order, half = kept[np.argsort(-totals[kept].round(6), kind="stable")], _MOST_NAMES // 2
            even = np.isclose(totals[order[0]], totals[order[-1]])
            spread = kept[np.linspace(0, count - 1, _MOST_NAMES).astype(int)]
            kept = spread if even else np.append(order[:half], order[-half:])
            name += f"\n({'an even spread:' if even else 'commonest and rarest'} {_MOST_NAMES} of {count:,})"
    places = np.full(len(column.labels) + 1, -1)
    places[kept] = np.arange(len(kept))
    ticks = [shown(column.labels[at]) for at in kept]
    return Axis(name, places[cells], len(kept), ticks, (-0.5, len(kept) - 0.5), column.ordered)


def _sums(cells: NDArray[Any], weights: NDArray[Any], size: int) -> Floats:
    return np.bincount(cells + 1, weights, size + 1)[1:].astype(float)


def _joined(across: Axis, up: Axis) -> Ints:
    return np.where((across.places < 0) | (up.places < 0), -1, up.places * across.size + across.places)


def _by_action(view: View, states: Axis) -> tuple[Axis, Floats]:
    """The weights, as actions x cells."""
    column = column_of("action", list(view.actions))
    if len(view.actions) <= 12 or np.isnan(column.cells).any():
        few = len(view.actions) <= 12
        column = Column("action", np.arange(len(view.actions)), list(view.actions), ordered=few)
    actions = _axis(column, view.choices, view.weights, _MOST_CELLS)
    cells = _joined(
        states._replace(places=states.places[view.sources]),
        actions._replace(places=actions.places[view.choices]),
    )
    return actions, _sums(cells, view.weights, states.size * actions.size).reshape(actions.size, -1)


def _states_by_actions(ax: Axes, states: Axis, actions: Axis, table: Floats, name: str, **style: Any) -> None:
    if states.ordered:
        resize(ax, 6.4, min(1.9 + 0.25 * actions.size, 4.6))
        _image(ax, states, actions, table, name, **style)
    else:  # names read best down the side
        resize(ax, min(4.2 + 0.5 * actions.size, 8), 1.9 + 0.2 * states.size)
        _image(ax, actions, states, table.T, name, **style)
        ax.invert_yaxis()


def _commonest_actions(ax: Axes, view: View, across: Axis, up: Axis) -> None:
    cells, count = _joined(across, up)[view.sources], len(view.actions)
    keys, entries = np.unique((cells * count + view.choices)[cells >= 0], return_inverse=True)
    keys = keys[np.argsort(-np.bincount(entries, view.weights[cells >= 0]), kind="stable")]
    filled, firsts = np.unique(keys // count, return_index=True)
    best, table = keys[firsts] % count, np.full((up.size, across.size), np.nan)
    used, often = np.unique(best, return_counts=True)
    if len(used) > len(COLOURS) and (amounts := column_of("action", list(view.actions))).labels is None:
        table.flat[filled] = amounts.cells[best]
        _image(ax, across, up, table, "action", cmap="viridis")
        return
    named = np.sort(used[np.argsort(-often, kind="stable")[: len(COLOURS)]])
    codes = np.full(count, len(named))
    codes[named] = np.arange(len(named))
    table.flat[filled] = codes[best]
    colours = [COLOURS[at] for at in (named if count <= len(COLOURS) else range(len(named)))] + [GREY]
    _image(ax, across, up, table, None, cmap=ListedColormap(colours), vmin=-0.5, vmax=len(colours) - 0.5)
    names = [shown(view.actions[at]) for at in named.tolist()] + ["(others)"] * (len(used) > len(named))
    legend(ax, [Patch(color=colour) for colour in colours[: len(names)]], names, "likeliest action")


def _image(ax: Axes, across: Axis, up: Axis, table: Floats, name: str | None, **style: Any) -> None:
    extent = (*across.span, *up.span)
    image = ax.imshow(table, origin="lower", aspect="auto", interpolation="none", extent=extent, **style)
    _label(ax.xaxis, across)
    _label(ax.yaxis, up)
    if name is None:
        return
    if table.size > _MOST_WRITTEN or across.size > 12 or across.ticks is None or up.ticks is None:
        bar = ax.figure.colorbar(image, ax=ax, label=name)
        if "norm" in style:
            bar.ax.yaxis.set(
                major_locator=LogLocator(subs=(1, 3) if np.nanmax(table, initial=1) < 1e4 else (1,)),
                major_formatter=FuncFormatter(lambda value, _: number(value)),
                minor_formatter=NullFormatter(),
            )
        return
    colours = image.to_rgba(np.ma.masked_invalid(table))
    for row, place in np.argwhere(np.isfinite(table)):
        value, ink = table[row, place], ink_on(colours[row, place])
        if name != "share" or value > 0:
            text = f"{100 * value:.3g}%" if name == "share" else number(value, 3)
            ax.text(place, row, text, ha="center", va="center", fontsize=8, color=ink)


def ink_on(colour: Any) -> str:
    return INK if np.dot(colour[:3], (0.3, 0.59, 0.11)) > 0.5 else "white"


def _label(side: Any, axis: Axis) -> None:
    side.set_label_text(axis.name)
    if axis.ticks is None:
        side.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        kept = range(0, axis.size, -(-axis.size // _MOST_NAMES))
        ticks = [axis.ticks[at] for at in kept]
        slanted = side.axis_name == "x" and max(map(len, ticks)) * len(ticks) > 40
        side.set_ticks(
            kept, ticks, **({"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {})
        )
