"""Evaluate one policy: BiCGSTAB, preconditioned by an incomplete factorisation that follows its flow."""

import math
from typing import NamedTuple

import numpy as np

from foreplan.solvers.backup import back_up
from foreplan.solvers.system import NO_PAIR, System, chain_of, outcomes_of, prefetch_outcomes
from foreplan.support.arrays import Floats, Indices
from foreplan.support.compiled import inlined, kernel, prefetch
from foreplan.support.watch import Watch

_RELAXATION = 0.85  # the share of the dropped fill-in that goes to the diagonal; 1 diverges on queues
_LARGEST_DIRECT = 3_000  # states; beyond this a complete factorisation could fill the memory


class _Factors(NamedTuple):
    """I - discount P as (I - lower) + (I - upper) + diagonal, each row divided by its pivot.

    Row i has its lower entries at `first_lower[i]:first_lower[i + 1]`. Upper entries fill the same
    arrays from the far end: `last_upper[i + 1]:last_upper[i]`.
    """

    first_lower: Indices
    last_upper: Indices
    columns: Indices
    weights: Floats
    diagonal: Floats


class Evaluator:
    """Moves values towards those of one policy after another, reusing its memory."""

    def __init__(self, system: System, order: Indices, watch: Watch, relaxation: float = _RELAXATION) -> None:
        """Rows that sum to over 1, as in a chain turned round, need `relaxation` 0 for positive pivots."""
        self._system, self._base, self._watch, self._relaxation = system, order, watch, relaxation
        self.order = order  # of the last policy's flow
        self._vectors = np.empty((6, system.size))
        self._budget = 100 + int(math.sqrt(system.size))

    def improve(self, values: Floats, chosen: Indices, enough: float, ideal: float) -> bool:
        """Shrink the policy's residual by the factor `enough`, or `ideal` if that comes cheaply.

        Works in place. Returns whether it succeeded; if it got nowhere, the values are as they were.
        """
        system, vectors = self._system, self._vectors
        self.order, position, entries = _flow_order(system, chosen, self._base)
        factors = _factorise(
            system, chosen, self.order, position, entries, values, vectors[1], vectors[2], self._relaxation
        )
        scalars = _start(factors, vectors)
        if scalars[0] == 0:
            return True
        batch = max(3, 2_000_000 // (entries + 4 * system.size))
        steps, shrunk = 0, 1.0
        while enough < shrunk < 1e8 and steps < self._budget:
            shrunk = _iterate(factors, vectors, scalars, min(batch, self._budget), enough, ideal)
            steps += batch
            self._watch.tick()
        if not shrunk <= enough:
            self._budget = min(2 * self._budget, 20_000)
            if system.size <= _LARGEST_DIRECT:
                return _solve_directly(system, values, chosen)
        if shrunk < 1:
            _add_correction(factors, vectors, scalars[0], self.order, values)
        return shrunk <= enough


@kernel
def _flow_order(system: System, chosen: Indices, base: Indices) -> tuple[Indices, Indices, int]:
    """The base order, with each state moved behind the successor that it mostly goes to, if it has one.

    Also each state's position, and the number of outcomes of the chosen pairs.
    """
    size, entries = len(base), 0
    main = np.empty(size, np.uint32)
    for state in range(size):
        prefetch_outcomes(system, chosen[min(state + 12, size - 1)])
        target, likeliest, leaving = np.uint32(state), 0.0, 0.0
        if chosen[state] != NO_PAIR:
            for outcome in outcomes_of(system, chosen[state]):
                successor = system.successors[outcome]
                probability = system.probabilities[outcome] * (successor != state)
                target = successor if probability > likeliest else target
                likeliest, leaving, entries = max(likeliest, probability), leaving + probability, entries + 1
        main[state] = target if likeliest > 0.55 * leaving else state
    order, position, count = np.empty(size, np.uint32), np.full(size, NO_PAIR), 0
    for state in base:
        top = size  # the path waits at the end of `order`, which is still free
        while position[state] == NO_PAIR:
            top -= 1
            order[top], position[state], state = state, 0, main[state]
        for waiting in range(top, size):
            order[count], position[order[waiting]] = order[waiting], count
            count += 1
    return order, position, entries


@kernel
def _factorise(
    system: System,
    chosen: Indices,
    order: Indices,
    position: Indices,
    entries: int,
    values: Floats,
    residual: Floats,
    upper_sums: Floats,
    relaxation: float,
) -> _Factors:
    """Modified incomplete LU that changes only the diagonal. Fills `residual`, divided by the pivots."""
    size = len(order)
    first_lower, last_upper = np.empty(size + 1, np.uint32), np.empty(size + 1, np.uint32)
    columns, weights, diagonal = np.empty(entries, np.uint32), np.empty(entries), np.empty(size)
    first_lower[0], last_upper[0] = 0, entries
    lower, upper, one = np.uint64(0), np.uint64(entries), np.uint64(1)
    for row in range(size):
        if row + 18 < size:
            prefetch(chosen, order[row + 18])
            prefetch(system.first_outcome, chosen[order[row + 12]])
            prefetch(system.rewards, chosen[order[row + 12]])
            prefetch_outcomes(system, chosen[order[row + 6]])
        pair, gain, own, fill, upper_sum = chosen[order[row]], -values[order[row]], 1.0, 0.0, 0.0
        if pair != NO_PAIR:
            gain += system.rewards[pair]
            for outcome in outcomes_of(system, pair):
                successor, weight = (
                    system.successors[outcome],
                    system.discount * system.probabilities[outcome],
                )
                gain += weight * values[successor]
                column = position[successor]
                if column < row:
                    columns[lower], weights[lower], back = column, weight, 0.0
                    lower += one
                    first, last = np.uint64(last_upper[column + 1]), np.uint64(last_upper[column])
                    while first < last and last - first <= 8:  # searching a long row would cost too much
                        back += weights[first] * (columns[first] == row)
                        first += one
                    fill += weight * (back + relaxation * (upper_sums[column] - back))
                elif column > row:
                    upper -= one
                    columns[upper], weights[upper] = column, weight
                    upper_sum += weight
                else:
                    own -= weight
        scale = 1 / (own - fill)
        for entry in range(np.uint64(first_lower[row]), lower):
            weights[entry] *= scale
        for entry in range(upper, np.uint64(last_upper[row])):
            weights[entry] *= scale
        first_lower[row + 1], last_upper[row + 1] = lower, upper
        upper_sums[row], diagonal[row], residual[row] = upper_sum * scale, own * scale - 2, gain * scale
    return _Factors(first_lower, last_upper, columns, weights, diagonal)


@inlined
def _plus_entries(factors: _Factors, total: float, first: int, last: int, vector: Floats) -> float:
    entry = np.uint64(first)
    while entry < np.uint64(last):
        total += factors.weights[entry] * vector[factors.columns[entry]]
        entry += np.uint64(1)
    return total


@kernel
def _solve_upper(factors: _Factors, given: Floats, found: Floats) -> None:
    for step in range(len(given)):
        row, bounds = np.uint64(len(given) - 1 - step), factors.last_upper
        found[row] = _plus_entries(factors, given[row], bounds[np.uint64(row + 1)], bounds[row], found)


@inlined
def _shadow(row: int) -> float:
    """A fixed irregular vector to test against. It needs no memory, and no model shares its pattern."""
    return ((row * 2654435761) & 0xFFFF) * (1 / 65536) - 0.25


@kernel
def _multiply(factors: _Factors, given: Floats, spare: Floats, product: Floats) -> tuple[float, float, float]:
    """By the preconditioned matrix, at the cost of one pass (Eisenstat).

    Returns the product's inner products with the shadow, `given` and itself.
    """
    _solve_upper(factors, given, spare)
    with_shadow = with_given = square = 0.0
    for row in range(len(given)):
        half, bounds = spare[row], factors.first_lower
        total = given[row] + factors.diagonal[row] * half
        spare[row] = total = _plus_entries(factors, total, bounds[row], bounds[row + 1], spare)
        product[row] = total = total + half
        with_shadow += total * _shadow(row)
        with_given += total * given[row]
        square += total * total
    return with_shadow, with_given, square


@kernel
def _start(factors: _Factors, vectors: Floats) -> Floats:
    """Returns the residual's scale, and then its square and its product with the shadow, after scaling."""
    solution, residual, direction = vectors[0], vectors[1], vectors[2]
    scale = square = rho = 0.0
    for row in range(len(residual)):
        bounds = factors.first_lower
        residual[row] = _plus_entries(factors, residual[row], bounds[row], bounds[row + 1], residual)
        scale = max(scale, abs(residual[row]))
    shrink = 1 / scale
    for row in range(len(residual)):
        solution[row] = 0.0
        direction[row] = residual[row] = value = residual[row] * shrink
        square, rho = square + value * value, rho + value * _shadow(row)
    scalars = np.empty(3)
    scalars[0], scalars[1], scalars[2] = scale, square, rho
    return scalars


@kernel
def _step(
    solution: Floats, residual: Floats, size: float, move: Floats, effect: Floats
) -> tuple[float, float]:
    square = rho = 0.0
    for row in range(len(solution)):
        solution[row] += size * move[row]
        residual[row] = value = residual[row] - size * effect[row]
        square, rho = square + value * value, rho + value * _shadow(row)
    return square, rho


@kernel
def _iterate(
    factors: _Factors, vectors: Floats, scalars: Floats, steps: int, enough: float, ideal: float
) -> float:
    """Up to `steps` steps of BiCGSTAB. Returns the residual as a share of the first; NaN on a breakdown."""
    solution, residual, direction = vectors[0], vectors[1], vectors[2]
    moved, turned, spare = vectors[3], vectors[4], vectors[5]
    shrunk = 1.0
    for step in range(steps):
        goal = ideal if step < 1 else enough
        alpha = scalars[2] / _multiply(factors, direction, spare, moved)[0]
        shrunk = math.sqrt(_step(solution, residual, alpha, direction, moved)[0] / scalars[1])
        if not shrunk > goal:
            break
        _, along, square = _multiply(factors, residual, spare, turned)
        omega = along / square
        square, rho = _step(solution, residual, omega, residual, turned)
        shrunk = math.sqrt(square / scalars[1])
        if not shrunk > goal:
            break
        beta, scalars[2] = rho / scalars[2] * alpha / omega, rho
        for row in range(len(direction)):
            direction[row] = residual[row] + beta * (direction[row] - omega * moved[row])
    return shrunk


@kernel
def _add_correction(factors: _Factors, vectors: Floats, scale: float, order: Indices, values: Floats) -> None:
    correction = vectors[5]
    _solve_upper(factors, vectors[0], correction)
    for row, state in enumerate(order):
        values[state] += scale * correction[row]


def _solve_directly(system: System, values: Floats, chosen: Indices) -> bool:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    chain = chain_of(system, chosen)
    parts = chain.probabilities, chain.successors, chain.first_outcome[chain.first_pair]
    matrix = sparse.eye_array(chain.size) - chain.discount * sparse.csr_array(parts, shape=(chain.size,) * 2)
    try:
        correction = splu(matrix.tocsc()).solve(back_up(chain, values).best - values)
    except RuntimeError:  # singular to double precision
        return False
    solved = bool(np.isfinite(correction).all())
    if solved:
        values += np.where(chosen == NO_PAIR, 0.0, correction)
    return solved
