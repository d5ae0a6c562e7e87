"""The page of a policy in a known model."""

import numpy as np

from foreplan.reports import model_facts
from foreplan.reports.pages_parts import Aside, Page, Part, Picture, Points, Table, left_out
from foreplan.solvers.solution import AverageSolution, Solution

_STATES = 100


def solution_page(solution: Solution, *, optimal: bool | None = None) -> Page:
    mdp = solution.mdp
    acting = np.flatnonzero(~mdp.terminal)
    rows = model_facts.state_rows(solution, acting[:_STATES])
    table: list[Part] = [Table(rows, "<<" + ">" * (len(rows[0]) - 2))]
    table += left_out(len(acting) - _STATES, "more state")
    table.append(Aside(_meaning(solution)))
    start, claim = model_facts.start(solution), model_facts.claim(solution, optimal=optimal)
    headline, *verdict = [*start, claim]
    assumed = ["The model is taken as exact: the bound covers the computation, and no fault in the model."]
    sections: dict[str, list[Part]] = {
        "At a glance": [Picture(solution, None, "The policy and what it is worth.")],
        "State by state": table,
        "What was assumed": [Points([*assumed, *model_facts.remarks(solution)])],
    }
    source = f"For {model_facts.size(mdp)}."
    return Page(model_facts.title(solution, optimal=optimal), source, headline, verdict, sections)


def _meaning(solution: Solution) -> str:
    worth = "cost" if solution.mdp.minimise else "reward"
    if isinstance(solution, AverageSolution):
        return (
            f"The gain is the long-run {worth} for each step. "
            "The bias is the extra total from starting in that state."
        )
    return f"Each number is the total {worth} to expect from that state on, when the policy is followed."
