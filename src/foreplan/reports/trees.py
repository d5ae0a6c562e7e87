"""A search's tree and a state's backup diagram, both growing to the right."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from foreplan.reports.backups import Backup
from foreplan.reports.canvas import BLUE, GREY, INK, resize
from foreplan.reports.views import number, shown
from foreplan.reports.why import why
from foreplan.support.errors import InputError
from foreplan.support.options import check_whole


@dataclass
class _Node:
    text: str
    weight: float = 0.0  # from 0 to 1: how thick the line to it is
    chosen: bool = False
    marker: str = "o"  # as in the textbook, an open circle is a state and a dot is an action
    children: list["_Node"] = field(default_factory=list)


def draw_tree(ax: Axes, result: Any) -> None:
    """Values are those of the player who is to move at the root."""
    total = max(int(result.visits.sum()), 1)
    name = result.game.action_text if result.game else lambda action: action

    def node(action: Any, visits: float, value: float, proven: bool) -> _Node:
        worth = "not tried" if np.isnan(value) else number(value, 3) + " proven" * bool(proven)
        return _Node(
            f"{shown(name(action), 16)}: {worth}" + f"  n={visits:,.0f}" * bool(visits),
            min(visits / total, 1),
            marker=".",
        )

    top = np.zeros((0, 6)) if result.top is None else result.top
    most = 5 if len(top) else 12
    rows = zip(result.actions[:most], result.visits, result.values, result.proven, strict=False)
    root = _Node("", children=[node(*row) for row in rows])
    root.children[0].chosen = True
    nodes, depths, chance = list(root.children), [0] * len(root.children), False
    for (parent, _, visits, value, proven, drawn), action in zip(top, result.top_actions, strict=True):
        above, child = nodes[int(parent)], node(action, visits, value, proven)
        depths.append(depth := depths[int(parent)] + 1)
        expected = depth < len(result.main_line) and action == result.main_line[depth]
        child.chosen, chance = above.chosen and expected, chance or bool(drawn)
        above.children.append(child)
        nodes.append(child)
    if (more := len(result.actions) - most) > 0:
        visits = result.visits[most:].sum()
        root.children.append(
            _Node(f"{more:,} more" + f"  n={visits:,}" * bool(visits), visits / total, marker="")
        )
    _draw(ax, root, [1.0] * (max(depths) + 1), 1.9)
    ax.set_title(
        f"Search of {result.simulations:,} simulations" + " (below chance: its likeliest outcome)" * chance
    )
    shared = bool((top[:, 2] > result.visits.max()).any())  # states met again share their counts
    whose = " for the player to move now" * bool(result.game)
    ax.set_xlabel(f"action: value{whose}  n=visits" + ", by any path to that state" * shared)


def draw_backup(
    ax: Axes, result: Any, *, state: Any = None, step: int = 0, actions: int = 4, outcomes: int = 4
) -> None:
    check_whole("actions", actions)
    check_whole("outcomes", outcomes)
    if state is None and not isinstance(result, Backup):
        raise InputError('a backup diagram is of one state: plot("backup", state=...)')
    backup = result if isinstance(result, Backup) else why(result, state, step)
    root = _Node("")
    for branch in backup.branches[:actions]:
        share = f" ({100 * branch.share:.3g}%)" * (0 < branch.share < 1)
        text = f"{shown(branch.action, 22)}: {number(branch.value)}{share}"
        root.children.append(action := _Node(text, branch.share, branch.share > 0, "."))
        for line in backup.lines(branch, outcomes, 4):
            sums = f"{line.working} = " * bool(line.working) + number(line.amount)
            text = f"{shown(line.name, 26)}:  {sums.replace('*', chr(0xD7))}"
            action.children.append(_Node(text, line.probability, action.chosen, "o" * bool(line.working)))
    if (more := len(backup.branches) - actions) > 0:
        root.children.append(
            _Node(f"{more:,} more", sum(one.share for one in backup.branches[actions:]), marker="")
        )
    _draw(ax, root, [1.0, 2.1], 2.2)
    ax.set_title(f"State {shown(backup.state, 40)}: {backup.worth} {number(backup.value)}")
    ax.set_xlabel(
        backup.total(actions, 4)
        .replace("*", chr(0xD7))
        .replace(" from what the log does not show here", " (unseen)")
    )


def _draw(ax: Axes, root: _Node, widths: list[float], inches: float) -> None:
    """Each leaf has a row, each level a column, and a node's text stands on the line that leads to it."""
    lefts, rows = np.append(0, np.cumsum(widths)), 0

    def place(node: _Node, level: int) -> float:
        nonlocal rows
        below = [place(child, level + 1) for child in node.children]
        row = (below[0] + below[-1]) / 2 if below else (rows := rows + 1)
        left = lefts[level]
        for child, own in zip(node.children, below, strict=True):
            right, colour = lefts[level + 1], BLUE if child.chosen else GREY
            ax.plot(
                [left, left + 0.15, right], [row, own, own], color=colour, linewidth=0.6 + 2.2 * child.weight
            )
            ink = BLUE if child.chosen else INK
            ax.annotate(
                child.text, (left + 0.18, own), (0, 3.5), textcoords="offset points", fontsize=8, color=ink
            )
        if node.marker:
            fill = "white" if node.marker == "o" else INK
            ax.plot(left, row, node.marker, color=INK, markerfacecolor=fill, markersize=8, zorder=3)
        return row

    place(root, 0)
    resize(ax, max(inches * lefts[-1] + 0.3, 4.6), 0.9 + 0.26 * rows)
    ax.set(xticks=[], yticks=[], xlim=(-0.06, lefts[-1] + 0.06), ylim=(rows + 0.5, 0))
    ax.spines[:].set_visible(False)
