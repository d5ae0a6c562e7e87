"""Loops that a policy can stay in for ever: what they pay for each step, and how to fold them away."""

import math
from dataclasses import dataclass, replace

import numpy as np

from foreplan.solvers.backup import back_up, q_values
from foreplan.solvers.graph import Inflow, approach
from foreplan.solvers.iteration import Iteration, Job
from foreplan.solvers.system import NO_PAIR, System, positions, restricted, select
from foreplan.support.arrays import Flags, Floats, Indices, Ints


@dataclass(frozen=True, eq=False)
class Gains:
    """For each end component, proven bounds on the best reward for each step. `chosen` earns `low`."""

    low: Floats
    high: Floats
    potentials: Floats  # for each state; the bias, up to a constant in each component
    chosen: Indices  # for each state, a pair inside its component, or NO_PAIR


def best_gains(system: System, component: Ints, inside: Flags, job: Job, width: float = 0.0) -> Gains:
    """Narrow the bounds to `width`, or as far as rounding allows. See `end_components` for the arguments.

    For any potentials h, the best gain lies between the least and greatest of (backup of h) - h (Odoni).
    Good potentials come from a discounted problem whose rewards are what the last ones left unexplained.
    A discount does not mind periodic loops, and each round shrinks the rest by mixing time / horizon.
    """
    pairs = positions(inside)
    # One loop over all states has just one offset, which an iteration that never ends ignores.
    whole = not system.ends and inside.all() and component.max() == 0
    loops = (system if whole else restricted(system, pairs))._replace(discount=1.0, ends=not whole)
    owners = loops.owners()
    members = np.flatnonzero(component >= 0)
    members = members[np.argsort(component[members], kind="stable")]
    firsts = np.flatnonzero(np.diff(component[members], prepend=-1))
    potentials, horizon, narrowest, failures = np.zeros(system.size), 1e4, math.inf, 0
    while True:
        backup = back_up(loops, potentials)
        gains = (backup.best - potentials)[members]
        sizes = np.maximum.reduceat((np.abs(backup.best) + np.abs(potentials))[members], firsts)
        slack = loops.rounding(2 * sizes) + loops.reward_error  # type: ignore[arg-type]
        low, high = np.minimum.reduceat(gains, firsts), np.maximum.reduceat(gains, firsts)
        spread = float((high - low).max())
        if spread < narrowest or narrowest == math.inf:
            chosen = np.where(component >= 0, pairs[np.minimum(backup.chosen, len(pairs) - 1)], NO_PAIR)
            result = Gains(low - slack, high + slack, potentials, chosen)
        if not spread < narrowest / 10:
            horizon, failures = min(100 * horizon, 1e12), failures + (not spread < narrowest / 2)
        narrowest = min(narrowest, spread)
        narrow = np.all(high - low <= np.maximum(width - 2 * slack, slack))
        if narrow or failures > 6 or not spread < math.inf:
            return result
        rest = q_values(loops, potentials) - potentials[owners] - ((low + high) / 2)[component[owners]]
        discounted = loops._replace(rewards=rest, discount=1 - 1 / horizon)
        goal = max(spread * 1e-4, width / 4)
        iteration = Iteration(discounted, replace(job, method="auto"), lambda _, goal=goal: goal)  # type: ignore[misc]
        step = iteration.run().best
        step[members] -= step[members[firsts]][component[members]]
        potentials = potentials + step


@dataclass(frozen=True, eq=False)
class Folded:
    """A system in which each end component is one state, with the pairs that leave it and one to stay.

    That state is the component's first; the others are left unused. Staying ends the episode.
    """

    system: System
    rename: Indices  # for each state of the whole system, the state that stands for it
    pairs: Indices  # for each pair, the one in the whole system, or NO_PAIR for staying

    def unfold(
        self, whole: System, inflow: Inflow, inside: Flags, chosen: Indices, staying: Indices
    ) -> Indices:
        """The policy of the whole system: walk to the state that the chosen exit starts from, or stay."""
        wanted = np.append(self.pairs, NO_PAIR)[np.minimum(chosen[self.rename], len(self.pairs))]
        leaves = wanted != NO_PAIR
        at_exit = np.zeros(whole.size, np.bool_)
        at_exit[inflow.owners[wanted[leaves]]] = True
        return np.where(at_exit, wanted, np.where(leaves, approach(whole, inflow, inside, at_exit), staying))


def fold(system: System, owners: Indices, component: Ints, inside: Flags, stay_rewards: Floats) -> Folded:
    """See `end_components` for the arguments. `stay_rewards` has a number for each component."""
    members, count = np.flatnonzero(component >= 0), len(stay_rewards)
    rename = np.arange(system.size, dtype=np.uint32)
    if count == 0:
        return Folded(system, rename, np.arange(len(inside), dtype=np.uint32))
    leaders = members[np.unique(component[members], return_index=True)[1]]
    rename[members] = leaders[component[members]]
    stays = system.first_outcome[-1] + np.arange(1, count + 1, dtype=np.uint32)
    widened = system._replace(
        first_outcome=np.append(system.first_outcome, stays),
        successors=np.append(system.successors, np.full(count, system.size - 1, np.uint32)),
        probabilities=np.append(system.probabilities, np.ones(count)),
        rewards=np.append(system.rewards, stay_rewards),
        ends=True,
    )
    kept = np.flatnonzero(np.append(~inside, np.ones(count, np.bool_)))
    new_owners = np.append(rename[owners], leaders)[kept]
    order = np.argsort(new_owners, kind="stable")
    pairs = kept[order].astype(np.uint32)
    first_pair = np.searchsorted(new_owners[order], np.arange(system.size + 1)).astype(np.uint32)
    folded = select(widened, pairs, first_pair, rename)
    return Folded(folded, rename, np.where(pairs < len(inside), pairs, NO_PAIR))
