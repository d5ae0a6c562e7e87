"""Results as a short summary for a person to read."""

import math

import numpy as np

import foreplan as fp
from foreplan.cli.text import aligned, paragraphs
from foreplan.core.labels import label_text
from foreplan.reports import model_facts as facts
from foreplan.reports.views import view_of
from foreplan.support.arrays import Ints

_WHOLE_TABLE = 25  # the most rows that are shown in full
_FEW = 10  # how many entries of a longer list are shown
_WIDEST_GRID = 20


def of_solution(solution: "fp.Solution", *, optimal: bool) -> str:
    mdp = solution.mdp
    if mdp.grid is not None and max(mdp.grid) <= _WIDEST_GRID:
        body = _grids(solution)
    else:
        acting = np.flatnonzero(~mdp.terminal)
        rows = facts.state_rows(solution, _shown(acting))
        body = aligned(rows, "<<" + ">" * (len(rows[0]) - 2)) + _omitted(acting)
    notes = [*facts.remarks(solution), *facts.start(solution), facts.claim(solution, optimal=optimal)]
    return paragraphs([f"{facts.title(solution, optimal=optimal)}, for {facts.size(mdp)}"], body, notes)


def _grids(solution: "fp.Solution") -> list[str]:
    """The values, then the moves. A cell that is not a state is a wall, #."""
    mdp, grid = solution.mdp, view_of(solution).grid
    assert grid is not None
    width, height, cells = grid.width, grid.height, grid.cells.tolist()
    largest = np.abs(solution.values[np.isfinite(solution.values)]).max(initial=0)
    decimals = 2 - math.floor(math.log10(largest)) if 0 < largest < 1 else 1
    values = [["#"] * width for _ in range(height)]
    moves = [["#"] * width for _ in range(height)]
    arrows = {action: arrow for action, arrow in zip(mdp.actions, grid.arrows, strict=False) if arrow != "?"}
    for state, (x, y), value, terminal in zip(mdp.states, cells, solution.values, mdp.terminal, strict=True):
        if x < 0:
            continue
        values[y][x] = f"{value:z.{decimals}f}"
        actions = [] if terminal else solution.policy.probabilities(state)
        moves[y][x] = "".join(arrows.get(action, f"({label_text(action)})") for action in actions) or "."
    return [*aligned(values, ">" * width), "", *aligned(moves, ">" * width)]


def _shown(states: Ints) -> Ints:
    return states if len(states) <= _WHOLE_TABLE else states[:_FEW]


def _omitted(states: Ints) -> list[str]:
    left = len(states) - len(_shown(states))
    return [f"... and {left:,} more states; --output FILE writes them all"] if left else []
