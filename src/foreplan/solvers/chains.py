"""Where one policy goes: its recurrent classes, expected visits and long-run distribution.

A chain is a system with at most one pair for each state. Probability flows forwards by the same
equation by which value flows back, so the backup and the linear solver serve on the chain turned round.
"""

import math
from collections.abc import Iterable

import numpy as np

from foreplan.solvers.backup import q_values
from foreplan.solvers.graph import approach, components, inflow_of
from foreplan.solvers.horizon import repeat_backups
from foreplan.solvers.iteration import Iteration, Job
from foreplan.solvers.linear import Evaluator
from foreplan.solvers.sweeps import outward_order, sweep
from foreplan.solvers.system import NO_PAIR, System, positions, restricted
from foreplan.support.arrays import Flags, Floats, Indices, Ints
from foreplan.support.errors import ToleranceError
from foreplan.support.watch import Watch

_ACCURACY = 1e-6  # the most that the errors of all states may add up to, as a share of the total


def recurrent_classes(chain: System) -> Ints:
    """For each state its closed class, counted from 0; or -1 if it is transient or terminal."""
    component, sources = components(chain, chain.size)[0], _sources(chain)
    closed = np.zeros(component.max() + 1, np.bool_)
    closed[component[sources]] = True
    closed[component[sources[component[sources] != component[chain.successors]]]] = False
    return np.where(closed, np.cumsum(closed) - 1, -1)[component]


def visits(chain: System, start: Floats, watch: Watch) -> Floats:
    """Expected discounted visits. Arriving in a terminal state is one visit."""
    reached = _reachable(chain, start)
    endless = reached & (recurrent_classes(chain) >= 0) if chain.discount == 1 else np.zeros_like(reached)
    return np.where(endless, np.inf, _checked_flow(_only(chain, reached & ~endless), start, watch))


def visits_within(stages: Iterable[tuple[System, int]], start: Floats, watch: Watch) -> Floats:
    """Expected discounted visits under each chain for its number of steps, and arrivals at the last."""
    total, now = np.zeros(len(start) + 1), np.append(start, 0.0)
    for chain, steps in stages:
        for block in repeat_backups(_turned(chain, np.zeros(len(start))), now, steps, watch):
            total, now = total + now + block.values[:-1].sum(axis=0), block.values[-1]
    return np.asarray(total[:-1] + np.where(chain.acting(), 0.0, now[:-1]))


def long_run(chain: System, start: Floats, watch: Watch) -> Floats:
    """The share of time in each state. Terminal states keep what arrives in them."""
    component, terminal = recurrent_classes(chain), ~chain.acting()
    reached = _reachable(chain, start)
    recurrent = reached & (component >= 0)
    passing = reached & ~recurrent & ~terminal
    # With one place to settle in, the way there does not matter.
    if len(np.unique(component[recurrent])) + np.count_nonzero(reached & terminal) == 1:
        arrived = (reached & ~passing) / np.count_nonzero(reached & ~passing)
    elif passing.any():
        arrived = _checked_flow(_only(chain, passing), start, watch, counted=~passing)
    else:
        arrived = start
    shares = np.where(terminal, arrived, 0.0)
    if recurrent.any():
        classes = np.unique(component[recurrent], return_inverse=True)[1]
        within = _stationary(_only(chain, recurrent), np.flatnonzero(recurrent), classes, watch)
        shares[recurrent] = within * np.bincount(classes, arrived[recurrent])[classes]
    return shares


def _stationary(chain: System, members: Ints, classes: Ints, watch: Watch) -> Floats:
    """Each member's share of its class, which follows its visits between returns to one of them."""
    everywhere = np.zeros(chain.size)
    everywhere[members] = 1.0
    for horizon in (1e3, 1e6):
        # Returns to a rare state take too long to count, so a discounted run first looks for a busy one.
        busy = flow(chain._replace(discount=1 - 1 / horizon), everywhere, watch, 1e-2)[0][members]
        order = np.lexsort((-busy, classes))
        anchors = np.zeros(chain.size, np.bool_)
        anchors[members[order[np.flatnonzero(np.diff(classes[order], prepend=-1))]]] = True
        leaving = _only(chain, anchors)
        first_steps = np.bincount(leaving.successors, leaving.probabilities, chain.size).astype(np.float64)
        counts, errors = _flow_with_errors(_only(chain, ~anchors), first_steps, watch)
        totals = np.bincount(classes, counts[members])
        if (error := np.max(2 * np.bincount(classes, errors[members]) / totals)) <= _ACCURACY:
            break
    _require(error)
    return np.asarray(counts[members] / totals[classes])


def _checked_flow(chain: System, start: Floats, watch: Watch, counted: Flags | None = None) -> Floats:
    """With `counted`, only those states, all of them without pairs, need be accurate."""
    if counted is None:
        counts, errors = _flow_with_errors(chain, start, watch)
        _require(errors.sum() / counts.sum())
    else:  # a stray unit of flow arrives just once
        counts, residuals = flow(chain, start, watch)
        _require(residuals.sum())
    return counts


def _flow_with_errors(chain: System, start: Floats, watch: Watch) -> tuple[Floats, Floats]:
    """The visits, and each state's part in their total error: its residual times the visits to follow."""
    counts, residuals = flow(chain, start, watch)
    if chain.discount < 1:
        return counts, residuals / (1 - chain.discount)
    timed = chain._replace(rewards=np.ones(len(chain.rewards)), reward_error=0.0, ends=True)
    # Values that a backup raises by under a half are at least half of the expected steps.
    steps = Iteration(timed, Job(None, "auto", watch), lambda _: 0.25).run()
    if not steps.high + timed.rounding(steps.size) <= 0.5:
        return counts, np.full(chain.size, np.inf)
    return counts, residuals * (1 + 2 * steps.values)


def flow(chain: System, start: Floats, watch: Watch, share: float = 0.0) -> tuple[Floats, Floats]:
    """Solve visits = start + discount * inflow, to a residual of `share`, or as far as rounding allows."""
    turned, counts = _turned(chain, start), np.append(start, 0.0)
    order = outward_order(turned, counts)[0]
    evaluator = Evaluator(turned, order, watch, relaxation=0.0)
    chosen = np.append(np.arange(chain.size, dtype=np.uint32), NO_PAIR)
    record, failures = math.inf, 0
    while True:
        np.maximum(counts, 0.0, out=counts)
        residuals = np.abs(q_values(turned, counts) - counts[:-1])
        noise = chain.rounding(counts[:-1])  # type: ignore[arg-type]
        residual, goal = residuals.sum(), max(share * start.sum(), np.sum(noise) / 8)
        failures, record = failures + (not residual < record / 2), min(record, residual)
        if residual <= goal or failures > 4:
            return counts[:-1], residuals + noise
        watch.note = f"residual {residual:.2g}"
        wanted = max(goal / residual / 10, 1e-9)
        if not evaluator.improve(counts, chosen, wanted):
            # Sweeps cannot diverge, and carry the flow on to where the linear solver can take over.
            for way in [order, order[::-1].copy()] * (25 << failures):
                watch.tick()
                sweep(turned, way, counts, chosen, 0.0)


def _require(error: float) -> None:
    if not error <= _ACCURACY:
        raise ToleranceError(
            f"where the policy goes cannot be computed to {_ACCURACY:g} in double precision, because it "
            "takes too long to end or to mix; sample episodes instead"
        )


def _sources(chain: System) -> Indices:
    """For each outcome, the state that it leaves."""
    return np.repeat(chain.owners(), np.diff(chain.first_outcome))


def _only(chain: System, states: Flags) -> System:
    """The chain in which all other states are terminal."""
    return restricted(chain, positions(states[chain.owners()]))


def _turned(chain: System, start: Floats) -> System:
    """Each state has one pair, which pays `start` and lists what flows in. A spare state comes last."""
    return System.of_matrix(chain.matrix().T.tocsr(), start, chain.discount)


def _reachable(chain: System, start: Floats) -> Flags:
    turned, starts = _turned(chain, start), np.append(start > 0, False)
    ways = approach(turned, inflow_of(turned), np.ones(chain.size, np.bool_), starts)
    return np.asarray(starts | (ways != NO_PAIR))[:-1]
