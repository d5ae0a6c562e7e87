"""Values and policy arrows on a world's own grid."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from foreplan.reports.canvas import resize
from foreplan.reports.maps import ink_on
from foreplan.reports.views import View, is_a, view_of
from foreplan.support.arrays import Flags

_STEPS = {"↑": (0, -1), "↓": (0, 1), "→": (1, 0), "←": (-1, 0), "?": (0, 0)}
_WIDEST_WRITTEN = 14
_WIDEST_ARROWS = 40


def draw_grid(ax: Axes, result: Any, *, step: int = 0, ties: bool = False) -> None:
    """With `ties`, a solution also shows each action that is as good as its own, within the error bound."""
    view = view_of(result, step)
    grid, values = view.grid, view.values
    assert grid is not None and values is not None
    side, placed = max(grid.width, grid.height), grid.cells[:, 0] >= 0
    inches = min(0.75, 6.5 / grid.width, 5.2 / grid.height)
    written = side <= _WIDEST_WRITTEN
    resize(
        ax, max(inches * grid.width + (0.3 if written else 1.2), 3.4), max(inches * grid.height + 0.5, 1.5)
    )
    table = np.full((grid.height, grid.width), np.nan)
    table[grid.cells[placed, 1], grid.cells[placed, 0]] = values[placed]
    walls = np.ones(table.shape)
    walls[grid.cells[placed, 1], grid.cells[placed, 0]] = 0
    ax.imshow(walls, cmap="Greys", vmin=-0.1, vmax=1.3, interpolation="none")
    image = ax.imshow(table, cmap=colormaps["YlGnBu"], interpolation="none")
    colours = image.to_rgba(np.ma.masked_invalid(values))
    inks = np.array([ink_on(colour if colour[3] else (1, 1, 1)) for colour in colours[: _WIDEST_ARROWS**2]])
    ax.set(
        xticks=[],
        yticks=[],
        title=f"{view.worth.capitalize()}{' and policy' * (side <= _WIDEST_ARROWS)}{view.remark}",
    )
    ax.spines[:].set_visible(False)
    if not written:
        ax.figure.colorbar(image, ax=ax, label=view.worth, shrink=0.8)
    if side > _WIDEST_ARROWS:
        return
    ax.hlines(np.arange(grid.height - 1) + 0.5, -0.5, grid.width - 0.5, color="white", linewidth=0.6)
    ax.vlines(np.arange(grid.width - 1) + 0.5, -0.5, grid.height - 0.5, color="white", linewidth=0.6)
    sources, choices, weights = _moves(view, result, step, ties)
    acting = placed & ~_endings(view)
    sources, choices, weights = (part[acting[sources]] for part in (sources, choices, weights))
    moves = np.array([_STEPS[arrow] for arrow in grid.arrows])[choices] * (0.5 + weights[:, None] / 2)
    alone = np.bincount(sources, minlength=len(values))[sources, None] == 1
    reach = 0.26 if written else 0.42
    tails = grid.cells[sources] + (0, 0.14 * written) - alone * moves * reach * 0.8
    arrows = moves * reach * np.where(alone, 1.6, 1)
    shape: Any = {
        "width": 0.035 if written else 0.07,
        "headwidth": 4,
        "headlength": 3.6,
        "headaxislength": 3.3,
    }
    ax.quiver(
        *tails.T, *arrows.T, color=inks[sources], angles="xy", scale_units="xy", scale=1, units="xy", **shape
    )
    largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1.0
    decimals = max(2 - int(np.floor(np.log10(largest))), 0)
    form = f"z.{decimals}f" if 1e-3 <= largest < 1e6 else "z.2g"
    for state in np.flatnonzero(placed & written):
        (x, y), acts = grid.cells[state], acting[state]
        text = "end" if not acts else "?" if np.isnan(values[state]) else f"{values[state]:{form}}"
        size = min(9, 16 * inches, 95 * inches / len(text))
        ax.text(x, y - 0.28 * acts, text, ha="center", va="center", color=inks[state], fontsize=size)


def _endings(view: View) -> Flags:
    """Terminal states, and those where any action ends the episode for nothing, as in a lake's holes."""
    assert view.values is not None
    if (mdp := view.mdp) is None:
        return np.zeros(len(view.values), np.bool_)
    owners = np.repeat(mdp.pair_states, np.diff(mdp.first_outcome))
    going = np.bincount(owners, mdp.successors < mdp.n_states, mdp.n_states)
    return np.asarray(going + np.bincount(mdp.pair_states, mdp.rewards != 0, mdp.n_states) == 0)


def _moves(view: View, result: Any, step: int, ties: bool) -> tuple[Any, Any, Any]:
    if not (ties and is_a(result, "Solution")) or is_a(result, "AverageSolution"):
        return view.sources, view.choices, view.weights
    assert view.values is not None
    q = result.q_at(step) if is_a(result, "HorizonSolution") else result.q
    level = np.isclose(q, view.values[:, None], rtol=1e-12, atol=2 * result.error_bound) & np.isfinite(q)
    level[view.sources, view.choices] = True
    sources, choices = level.nonzero()
    return sources, choices, np.ones(len(sources))
