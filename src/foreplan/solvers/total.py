"""Total reward without a discount.

Graph analysis folds away the loops that cost nothing, refuses those that pay, and sets aside the states
that cannot avoid paying for ever. In what is left, every policy arrives or loses without limit.
"""

from collections.abc import Callable

import numpy as np

from foreplan.solvers.answer import Answer, loosest_tolerance, require
from foreplan.solvers.arriving import solve_arriving
from foreplan.solvers.graph import Inflow, approach, end_components, inflow_of, only_groups, safe_pairs
from foreplan.solvers.iteration import Job
from foreplan.solvers.loops import best_gains, fold
from foreplan.solvers.system import NO_PAIR, System, positions, restricted
from foreplan.support.arrays import Floats, Indices
from foreplan.support.errors import InputError

Namer = Callable[[int], str]  # a state as a message names it


def solve_total(system: System, job: Job, name: Namer, start: Floats | None = None) -> Answer:
    system = system._replace(ends=True)
    inflow = inflow_of(system)
    component, inside = end_components(system, inflow, system.rewards == 0, job.watch)
    folded = fold(system, inflow.owners, component, inside, np.zeros(component.max() + 1))
    rest = folded.system
    rest_inflow = inflow if rest is system else inflow_of(rest)
    _refuse_paying_loops(rest, rest_inflow, job, name)

    safe = positions(safe_pairs(rest, rest_inflow, ~rest.acting(), job.watch))
    core = rest if len(safe) == len(rest.rewards) else restricted(rest, safe)
    acting = core.acting()
    if start is not None:
        start = np.where(acting & np.isfinite(start), start, 0.0)
    answer = solve_arriving(core, job, start)
    require(answer.bound, job.tol or loosest_tolerance(core, answer.values))

    doomed = ~acting & rest.acting()
    chosen = np.full(system.size, NO_PAIR)
    chosen[acting] = safe[answer.chosen[acting]]
    if doomed.any():
        # Every action is worth minus infinity here, but one that may get out is the sensible choice.
        way_out = approach(rest, rest_inflow, np.ones(len(rest.rewards), np.bool_), ~doomed)
        chosen[doomed] = np.where(way_out == NO_PAIR, rest.first_pair[:-1], way_out)[doomed]
    staying = np.full(system.size, NO_PAIR)
    np.minimum.at(staying, inflow.owners[inside], positions(inside))
    values = np.where(doomed, -np.inf, answer.values)[folded.rename]
    return Answer(values, folded.unfold(system, inflow, inside, chosen, staying), answer.bound, answer.method)


def _refuse_paying_loops(system: System, inflow: Inflow, job: Job, name: Namer) -> None:
    """Every loop that is left must be proven to lose."""
    if not (system.rewards > 0).any():
        return
    component, inside = end_components(system, inflow, np.ones(len(system.rewards), np.bool_), job.watch)
    suspects = np.unique(component[inflow.owners[inside & (system.rewards > 0)]])
    if len(suspects) == 0:
        return
    component = only_groups(component, suspects)
    inside &= component[inflow.owners] >= 0
    # A rough answer usually settles the sign.
    for width in (1e-3 * system.rewards[inside].max(), 0.0):
        gains = best_gains(system, component, inside, job, width)
        if (gains.high < 0).all():
            return
        if (gains.low > 0).any():
            break
    worst = int(np.argmax(np.where(gains.high < 0, -np.inf, gains.low)))
    state = name(_on_loop(system, inflow, np.where(component == worst, gains.chosen, NO_PAIR), job))
    way_out = "use a discount below 1 (`solve` also takes a horizon, or the average reward)"
    if gains.low[worst] > 0:
        raise InputError(
            f"at discount 1 the total is unbounded: {state} is on a loop that pays for ever; {way_out}"
        )
    raise InputError(
        f"at discount 1 the total never settles: {state} is on a loop whose gains and losses cancel, "
        f"as in +1, -1, +1, ...; {way_out}"
    )


def _on_loop(system: System, inflow: Inflow, chosen: Indices, job: Job) -> int:
    """The best-paid state among those that the policy keeps returning to."""
    taken = np.zeros(len(system.rewards), np.bool_)
    taken[chosen[chosen != NO_PAIR]] = True
    recurring = end_components(system, inflow, taken, job.watch)[1]
    return int(inflow.owners[np.argmax(np.where(recurring, system.rewards, -np.inf))])
