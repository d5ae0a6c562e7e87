"""An incomplete factorisation of one policy's equations, in an order that follows its flow."""

from typing import NamedTuple

import numpy as np

from foreplan.solvers.system import NO_PAIR, System, outcomes_of, prefetch_outcomes
from foreplan.support.arrays import Floats, Indices
from foreplan.support.compiled import bare_kernel, inlined, prefetch


class Factors(NamedTuple):
    """I - discount P as (I - lower) + (I - upper) + diagonal, each row divided by its pivot.

    Row i has its lower entries at `first_lower[i]:first_lower[i + 1]`. Upper entries fill the same
    arrays from the far end: `last_upper[i + 1]:last_upper[i]`.
    """

    first_lower: Indices
    last_upper: Indices
    columns: Indices
    weights: Floats
    diagonal: Floats


@bare_kernel
def find_main_successors(system: System, chosen: Indices, last: Indices, main: Indices) -> int:
    """Update where each state nearly always goes, or itself. Returns the change in the number of outcomes."""
    added = np.int64(0)
    for state, pair in enumerate(chosen):
        if pair == last[state] or pair == NO_PAIR:
            continue
        prefetch_outcomes(system, chosen[min(state + 8, len(chosen) - 1)])
        if last[state] != NO_PAIR:
            added -= np.int64(system.first_outcome[last[state] + 1] - system.first_outcome[last[state]])
        target, likeliest, leaving = np.uint32(state), 0.0, 0.0
        for outcome in outcomes_of(system, pair):
            successor = system.successors[outcome]
            probability = system.probabilities[outcome] * (successor != state)
            target = successor if probability > likeliest else target
            likeliest, leaving, added = max(likeliest, probability), leaving + probability, added + 1
        main[state], last[state] = target if likeliest > 0.77 * leaving else state, pair
    return int(added)


@bare_kernel
def order_by_flow(base: Indices, main: Indices, order: Indices, position: Indices) -> None:
    """The base order, with each state moved behind its main successor."""
    size, count = len(base), 0
    for state in range(size):
        position[state] = NO_PAIR
    for ahead, state in enumerate(base):
        prefetch(position, main[base[min(ahead + 8, size - 1)]])
        top = size  # the path waits at the end of `order`, which is still free
        while position[state] == NO_PAIR:
            top -= 1
            order[np.uint64(top)], position[state], state = state, 0, main[state]
        while top < size:
            order[np.uint64(count)] = waiting = order[np.uint64(top)]
            position[waiting], count, top = count, count + 1, top + 1


@bare_kernel
def factorise(
    system: System,
    chosen: Indices,
    order: Indices,
    position: Indices,
    values: Floats,
    factors: Factors,
    residual: Floats,
    upper_sums: Floats,
    relaxation: float,
) -> int:
    """Modified incomplete LU that changes only the diagonal. Fills `residual`, divided by the pivots.

    Returns the number of leading rows and columns that hold all the upper entries.
    """
    first_lower, last_upper, columns, weights, diagonal = factors
    lower, upper, one, size, core = np.uint64(0), np.uint64(len(columns)), np.uint64(1), len(order), 0
    first_lower[0], last_upper[0] = lower, upper
    for row in range(size):
        if row + 18 < size:
            prefetch(chosen, order[row + 18])
            prefetch(system.first_outcome, chosen[order[row + 12]])
            prefetch(system.rewards, chosen[order[row + 12]])
            prefetch_outcomes(system, chosen[order[row + 6]])
        pair, gain, own, fill, upper_sum = chosen[order[row]], -values[order[row]], 1.0, 0.0, 0.0
        lower_start, upper_start = lower, upper
        if pair != NO_PAIR:
            gain += system.rewards[pair]
            for outcome in outcomes_of(system, pair):
                successor = system.successors[outcome]
                weight = system.discount * system.probabilities[outcome]
                column, gain = position[successor], gain + weight * values[successor]
                if column < row:
                    columns[lower], weights[lower] = column, weight
                    lower += one
                    fill += weight * _fill_in(factors, upper_sums, relaxation, column, row)
                elif column > row:
                    upper -= one
                    columns[upper], weights[upper], core = column, weight, max(core, column + 1)
                    upper_sum += weight
                else:
                    own -= weight
        scale = 1 / (own - fill if row < core else own)
        first_lower[row + 1], last_upper[row + 1] = lower, upper
        upper_sums[row], diagonal[row], residual[row] = upper_sum * scale, own * scale - 2, gain * scale
        while lower_start < lower:
            weights[lower_start] *= scale
            lower_start += one
        while upper_start > upper:
            upper_start -= one
            weights[upper_start] *= scale
    return core


@inlined
def _fill_in(factors: Factors, upper_sums: Floats, relaxation: float, column: int, row: int) -> float:
    """The upper entries of row `column`, as far as they go to the pivot of `row`.

    One that leads straight back counts in full, which makes a birth-death chain exact.
    """
    entry = np.uint64(factors.last_upper[np.uint64(column + 1)])
    target = factors.columns[min(entry, np.uint64(len(factors.columns) - 1))]
    back = (entry < factors.last_upper[column]) & (target == row)
    return relaxation * upper_sums[column] + (1 - relaxation) * (factors.weights[entry] if back else 0.0)  # type: ignore[no-any-return]
