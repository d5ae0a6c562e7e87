"""The boards of the built-in games."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from foreplan.reports.canvas import INK, resize
from foreplan.reports.views import is_a

_MOST_MARKED = 9
_BEST = "#00855f"


def draw_board(ax: Axes, result: Any, *, state: Any = None) -> None:
    """Of a game in `state`, which may be written as moves; or of a search, with its best moves' values."""
    search = result if is_a(result, "SearchResult") else None
    game = result.game if search else result
    state = (
        search.position if search else game.position(state or "") if isinstance(state, str | None) else state
    )
    # The text picture is the one account of a position that all games give.
    rows = [
        [mark for mark in line.split() if mark in (".", "X", "O")]
        for line in game.picture(state).splitlines()
    ]
    go, dropped = is_a(game, "Go"), is_a(game, "ConnectFour")
    marks = np.array((rows[:-1] if go or dropped else rows)[::-1])  # row 0 is the bottom
    height, width = marks.shape
    inches = min(0.55 if width > 3 else 0.9, 5.5 / width)
    resize(ax, max(inches * width + 0.5, 3.6), inches * height + 0.8)
    ax.set(xlim=(-0.5, width - 0.5), ylim=(-0.5, height - 0.5), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    if go:
        ax.set_facecolor("#e3c27e")
        ax.hlines(range(height), 0, width - 1, color=INK, linewidth=0.6, zorder=0)
        ax.vlines(range(width), 0, height - 1, color=INK, linewidth=0.6, zorder=0)
        ax.set_xticks(range(width), [game.action_text(column)[0] for column in range(width)])
        ax.set_yticks(range(height), [str(row + 1) for row in range(height)])
    elif dropped:
        ax.set_facecolor("#27548a")
        ax.set_xticks(range(width), list(map(game.action_text, range(width))))
    else:
        ax.hlines([0.5, 1.5], -0.5, 2.5, color=INK)
        ax.vlines([0.5, 1.5], -0.5, 2.5, color=INK)
    colours = {"X": INK, "O": "white"} if go else {"X": "#d1342f", "O": "#f6c431", ".": "white"}
    for (row, column), mark in np.ndenumerate(marks):
        if (go or dropped) and mark in colours:
            radius, colour = 0.46 if go else 0.42, colours[str(mark)]
            ax.add_patch(Circle((column, row), radius, facecolor=colour, edgecolor=INK, linewidth=0.5))
        elif mark != ".":
            ax.text(column, row, str(mark), ha="center", va="center", fontsize=30, color=INK)
    players = ("Black", "White") if go else ("Red", "Yellow") if dropped else ("X", "O")
    title = f"{players[game.player(state)]} to move" if game.actions(state) else "The game is over"
    if search:
        title += f"; the search picks {game.action_text(search.action)}"
        for action, value in zip(search.actions[:_MOST_MARKED], search.values, strict=False):
            row, column = divmod(action, width)
            if dropped:
                row = int((marks[:, column] != ".").sum())
            if row < height and not np.isnan(value):  # a pass has no point
                spot, best = (column, row if go or dropped else height - 1 - row), action == search.action
                ax.add_patch(Circle(spot, 0.42, color=_BEST if best else "#d5eee4"))
                size, ink = min(9, 17 * inches), "white" if best else INK
                ax.text(*spot, f"{value:.2f}", ha="center", va="center", fontsize=size, color=ink)
    ax.set_title(title)
