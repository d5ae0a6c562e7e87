"""Results as a short summary for a person to read."""

import math

import numpy as np

import foreplan as fp
from foreplan.cli.text import aligned, paragraphs
from foreplan.core.labels import label_text
from foreplan.reports import model_facts as facts
from foreplan.support.arrays import Ints

_WHOLE_TABLE = 25  # the most rows that are shown in full
_FEW = 10  # how many entries of a longer list are shown
_WIDEST_GRID = 20
_ARROWS = {"north": "↑", "south": "↓", "west": "←", "east": "→"}


def of_optimum(solution: "fp.Solution") -> str:
    return _of_solution(solution, optimal=True)


def of_evaluation(solution: "fp.Solution") -> str:
    return _of_solution(solution, optimal=False)


def _of_solution(solution: "fp.Solution", *, optimal: bool) -> str:
    mdp = solution.mdp
    if mdp.grid is not None and max(mdp.grid) <= _WIDEST_GRID:
        body = _grids(solution, *mdp.grid)
    else:
        acting = np.flatnonzero(~mdp.terminal)
        rows = facts.state_rows(solution, _shown(acting))
        body = aligned(rows, "<<" + ">" * (len(rows[0]) - 2)) + _omitted(acting)
    notes = [*facts.remarks(solution), *facts.start(solution), facts.claim(solution, optimal=optimal)]
    return paragraphs([f"{facts.title(solution, optimal=optimal)}, for {facts.size(mdp)}"], body, notes)


def _grids(solution: "fp.Solution", width: int, height: int) -> list[str]:
    """The values, then the moves. A cell that is not a state is a wall, #."""
    mdp = solution.mdp
    largest = np.abs(solution.values[np.isfinite(solution.values)]).max(initial=0)
    decimals = 2 - math.floor(math.log10(largest)) if 0 < largest < 1 else 1
    values = [["#"] * width for _ in range(height)]
    moves = [["#"] * width for _ in range(height)]
    cells = mdp.states if mdp.cells is None else mdp.cells.tolist()
    arrows = _ARROWS if mdp.cells is None else dict(zip("0123", "↑↓→←", strict=True))
    for state, (x, y), value, terminal in zip(mdp.states, cells, solution.values, mdp.terminal, strict=True):
        if x < 0:
            continue
        values[y][x] = f"{value:z.{decimals}f}"
        actions = [] if terminal else map(label_text, solution.policy.probabilities(state))
        moves[y][x] = "".join(arrows.get(action, f"({action})") for action in actions) or "."
    return [*aligned(values, ">" * width), "", *aligned(moves, ">" * width)]


def _shown(states: Ints) -> Ints:
    return states if len(states) <= _WHOLE_TABLE else states[:_FEW]


def _omitted(states: Ints) -> list[str]:
    left = len(states) - len(_shown(states))
    return [f"... and {left:,} more states; --output FILE writes them all"] if left else []
