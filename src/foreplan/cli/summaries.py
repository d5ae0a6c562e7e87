"""Results as a short summary for a person to read."""

import math

import numpy as np

import foreplan as fp
from foreplan.cli.text import aligned, counted, number, paragraphs, printable, rounded_up
from foreplan.core.labels import label_text, quoted
from foreplan.support.arrays import Flags, Ints

_WHOLE_TABLE = 25  # the most rows that are shown in full
_FEW = 10  # how many entries of a longer list are shown
_WIDEST_GRID = 20
_ARROWS = {"north": "↑", "south": "↓", "west": "←", "east": "→"}


def of_optimum(solution: "fp.Solution") -> str:
    bound = rounded_up(solution.error_bound)
    claim = f"Proven error at most {bound}, in the {_proven(solution)} and in what the policy loses."
    return _of_solution(solution, f"Optimal policy {_criterion(solution)}", claim)


def of_evaluation(solution: "fp.Solution") -> str:
    claim = f"Proven error at most {rounded_up(solution.error_bound)} in the {_proven(solution)}."
    return _of_solution(solution, f"The given policy {_criterion(solution)}", claim)


def _criterion(solution: "fp.Solution") -> str:
    discounted = f"at discount {solution.discount:.15g}"
    if isinstance(solution, fp.HorizonSolution):
        steps = f"over {counted(solution.horizon, 'step')}"
        return steps if solution.discount == 1 else f"{steps} {discounted}"
    if isinstance(solution, fp.AverageSolution):
        return f"by average {'cost' if solution.mdp.minimise else 'reward'}"
    return discounted


def _proven(solution: "fp.Solution") -> str:
    return "gains" if isinstance(solution, fp.AverageSolution) else "values"


def _of_solution(solution: "fp.Solution", title: str, claim: str) -> str:
    mdp = solution.mdp
    worth = "cost" if mdp.minimise else "value"
    notes, numbers = terminal_states(mdp), {worth: solution.values}
    if isinstance(solution, fp.AverageSolution):
        worth, numbers = f"{'cost' if mdp.minimise else 'reward'} for each step", solution.gain_and_bias
    if isinstance(solution, fp.HorizonSolution):
        notes.insert(0, "This is step 0; --output FILE writes every step.")
    if solution.start_value is not None:
        notes.append(f"Expected {worth} from the start: {number(solution.start_value)}")
    if mdp.grid is not None and max(mdp.grid) <= _WIDEST_GRID:
        body = _grids(solution, *mdp.grid)
    else:
        acting = np.flatnonzero(~mdp.terminal)
        rows = [["state", "action", *numbers]]
        for position in _shown(acting):
            state, cells = mdp.states[position], [number(column[position]) for column in numbers.values()]
            rows.append([label_text(state), _choices(solution.policy, state), *cells])
        body = aligned(rows, "<<" + ">" * len(numbers)) + _omitted(acting)
    return paragraphs([f"{title}, for {size(mdp)}"], body, [*notes, claim])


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


def _choices(policy: "fp.Policy", state: object) -> str:
    likeliest = sorted(policy.probabilities(state).items(), key=lambda choice: -choice[1])
    if len(likeliest) == 1:
        return label_text(likeliest[0][0])
    shares = [f"{label_text(action)} {100 * probability:.3g}%" for action, probability in likeliest[:4]]
    return ", ".join(shares) + (", ..." if len(likeliest) > 4 else "")


def terminal_states(mdp: "fp.MDP", unknown: Flags | None = None) -> list[str]:
    """Listed because a mistyped next state becomes one. A log's `unknown` states are no endings."""
    if unknown is None:
        return _listing(mdp, mdp.terminal, "terminal state", "")
    cut = _listing(mdp, unknown, "state", " where the log stops and what follows is unknown")
    return _listing(mdp, mdp.terminal & ~unknown, "terminal state", "") + cut


def _listing(mdp: "fp.MDP", flags: Flags, noun: str, rest: str) -> list[str]:
    states = np.flatnonzero(flags)
    if len(states) == 0:
        return []
    names = ", ".join(quoted(mdp.states[position]) for position in states[:_FEW])
    more = f" and {len(states) - _FEW:,} more (--json lists all)" if len(states) > _FEW else ""
    return [printable(f"{counted(len(states), noun)}{rest}: {names}{more}")]


def size(mdp: "fp.MDP") -> str:
    return f"{counted(mdp.n_states, 'state')} and {counted(mdp.n_pairs, 'state-action pair')}"


def _shown(states: Ints) -> Ints:
    return states if len(states) <= _WHOLE_TABLE else states[:_FEW]


def _omitted(states: Ints) -> list[str]:
    left = len(states) - len(_shown(states))
    return [f"... and {left:,} more states; --output FILE writes them all"] if left else []
