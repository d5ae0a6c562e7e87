"""What is said of a model and its solution, in a terminal and on a page alike."""

import numpy as np

from foreplan.core.labels import label_text, quoted
from foreplan.core.mdp import MDP
from foreplan.core.policy import Policy
from foreplan.solvers.solution import AverageSolution, HorizonSolution, Solution
from foreplan.support.arrays import Flags, Ints
from foreplan.support.words import counted, number, printable, rounded_up

_FEW = 10  # how many entries of a longer list are shown


def title(solution: Solution, *, optimal: bool | None) -> str:
    """`optimal` is None where it is not known whether the policy was found or given."""
    name = {True: "Optimal policy", False: "The given policy", None: "A policy"}[optimal]
    return f"{name} {_criterion(solution)}"


def claim(solution: Solution, *, optimal: bool | None) -> str:
    proven = "gains" if isinstance(solution, AverageSolution) else "values"
    where = f", in the {proven} and in what the policy loses" if optimal else f" in the {proven}"
    return f"Proven error at most {rounded_up(solution.error_bound)}{where}."


def start(solution: Solution) -> list[str]:
    if solution.start_value is None:
        return []
    worth = "cost" if solution.mdp.minimise else "value"
    if isinstance(solution, AverageSolution):
        worth = f"{'cost' if solution.mdp.minimise else 'reward'} for each step"
    return [f"Expected {worth} from the start: {number(solution.start_value)}"]


def remarks(solution: Solution) -> list[str]:
    steps = ["This is step 0; --output FILE writes every step."] * isinstance(solution, HorizonSolution)
    return [*steps, *terminal_states(solution.mdp)]


def state_rows(solution: Solution, positions: Ints) -> list[list[str]]:
    """A header, and then each state with its actions and numbers."""
    numbers = {"cost" if solution.mdp.minimise else "value": solution.values}
    if isinstance(solution, AverageSolution):
        numbers = solution.gain_and_bias
    rows = [["state", "action", *numbers]]
    for position in positions:
        state, cells = solution.mdp.states[position], (column[position] for column in numbers.values())
        rows.append([label_text(state), rule(solution.policy, state), *map(number, cells)])
    return rows


def _criterion(solution: Solution) -> str:
    discounted = f"at discount {solution.discount:.15g}"
    if isinstance(solution, HorizonSolution):
        steps = f"over {counted(solution.horizon, 'step')}"
        return steps if solution.discount == 1 else f"{steps} {discounted}"
    if isinstance(solution, AverageSolution):
        return f"by average {'cost' if solution.mdp.minimise else 'reward'}"
    return discounted


def rule(policy: Policy, state: object) -> str:
    """The action in a state, or the likeliest few with their shares."""
    likeliest = sorted(policy.probabilities(state).items(), key=lambda choice: -choice[1])
    if len(likeliest) == 1:
        return label_text(likeliest[0][0])
    shares = [f"{label_text(action)} {100 * probability:.3g}%" for action, probability in likeliest[:4]]
    return ", ".join(shares) + (", ..." if len(likeliest) > 4 else "")


def terminal_states(mdp: MDP, unknown: Flags | None = None, *, ending: str = "") -> list[str]:
    """Listed because a mistyped next state becomes one. A log's `unknown` states are no endings."""
    if unknown is None:
        return _listing(mdp, mdp.terminal, "terminal state", ending)
    cut = _listing(mdp, unknown, "state", " where the log stops and what follows is unknown")
    return _listing(mdp, mdp.terminal & ~unknown, "terminal state", ending) + cut


def _listing(mdp: MDP, flags: Flags, noun: str, rest: str) -> list[str]:
    states = np.flatnonzero(flags)
    if len(states) == 0:
        return []
    names = ", ".join(quoted(mdp.states[position]) for position in states[:_FEW])
    more = f" and {len(states) - _FEW:,} more (--json lists all)" if len(states) > _FEW else ""
    return [printable(f"{counted(len(states), noun)}{rest}: {names}{more}")]


def size(mdp: MDP) -> str:
    return f"{counted(mdp.n_states, 'state')} and {counted(mdp.n_pairs, 'state-action pair')}"
