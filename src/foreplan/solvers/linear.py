"""Evaluate one policy: BiCGSTAB, preconditioned by an incomplete factorisation that follows its flow."""

import math
from typing import NamedTuple

import numpy as np

from foreplan.solvers.backup import back_up
from foreplan.solvers.policy_chain import Chain
from foreplan.solvers.system import NO_PAIR, System, outcomes_of, prefetch_outcomes
from foreplan.support.arrays import Floats, Indices
from foreplan.support.compiled import bare_kernel, inlined, prefetch
from foreplan.support.watch import Watch

RELAXATION = 0.85  # the share of the dropped fill-in that goes to the diagonal; 1 diverges on queues
_LARGEST_DIRECT = 3_000  # states; beyond this a tangled model's complete factors could fill the memory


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

    def __init__(self, system: System, order: Indices, watch: Watch, relaxation: float = RELAXATION) -> None:
        """Rows that sum to over 1, as in a chain turned round, need `relaxation` 0 for positive pivots."""
        self._relaxation = relaxation
        self._system, self._base, self._watch, size = system, order, watch, system.size
        self._last, self._main = np.full(size, NO_PAIR), np.arange(size, dtype=np.uint32)
        self._order, self._position = np.empty(size, np.uint32), np.empty(size, np.uint32)
        self._entries = 0
        bounds = np.empty(size + 1, np.uint32), np.empty(size + 1, np.uint32)
        self._factors = _Factors(*bounds, np.empty(0, np.uint32), np.empty(0), np.empty(size))
        self._residual, self._vectors = np.empty(size), np.empty(size)
        self._budget = 100 + int(math.sqrt(size))
        self.may_factorise = size <= _LARGEST_DIRECT  # completely, should BiCGSTAB fail
        self._factorises = False

    def improve(self, values: Floats, chosen: Indices, ideal: float, *, rough: float = 0.0) -> bool:
        """Shrink the policy's residual by the factor `ideal`, or only by about `rough` if that is costly.

        Works in place. Returns whether it succeeded; if it got nowhere, the values are as they were.
        """
        if self._factorises:
            return _solve_directly(self._system, values, chosen)
        system, core = self._system, self._factorise(values, chosen)
        # No row past the core has an upper entry, or is named by one, so substitution alone solves those.
        if len(self._vectors) < 5 * core:
            self._vectors = np.empty(0)  # let go first
            self._vectors = np.empty(5 * min(2 * core, system.size))
        residual, vectors, scalars = (
            self._residual[:core],
            self._vectors[: 5 * core].reshape(5, core),
            np.zeros(3),
        )
        _start(self._factors, residual, vectors, scalars)
        rough = rough if ideal < rough / 20 and core > system.size / 8 else 0.0
        batch = 3 if core > 2_000 else 10
        steps, shrunk, enough = 0, float(scalars[0] != 0), rough or ideal
        while enough < shrunk < 1e8 and steps < self._budget:
            self._watch.tick()
            shrunk = _iterate(self._factors, residual, vectors, scalars, batch, enough)
            steps += batch
            if rough and steps >= 6:
                enough = 10 * rough  # steps now cost more than a new policy
        if not shrunk <= enough:
            self._budget = min(2 * self._budget, 20_000)
            if self.may_factorise:
                self._factorises = steps >= 100  # an early breakdown may not happen again
                return _solve_directly(system, values, chosen)
        if shrunk < 1:
            _add_correction(self._factors, vectors[0], scalars[0], self._residual, self._order, values)
        return shrunk <= enough

    def _factorise(self, values: Floats, chosen: Indices) -> int:
        self._entries += _find_main_successors(self._system, chosen, self._last, self._main)
        _order_by_flow(self._base, self._main, self._order, self._position)
        if self._entries > len(self._factors.weights):
            room = min(self._entries + self._entries // 8, len(self._system.successors))
            self._factors = self._factors._replace(columns=np.empty(room, np.uint32), weights=np.empty(room))
        spare = self._vectors[: self._system.size]
        return _factorise(
            self._system,
            chosen,
            self._order,
            self._position,
            values,
            self._factors,
            self._residual,
            spare,
            self._relaxation,
        )


@bare_kernel
def _find_main_successors(system: System, chosen: Indices, last: Indices, main: Indices) -> int:
    """Update where each state nearly always goes, or itself. Returns the change in the number of outcomes."""
    added = np.int64(0)
    for state, pair in enumerate(chosen):
        if pair == last[state]:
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
def _order_by_flow(base: Indices, main: Indices, order: Indices, position: Indices) -> None:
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
def _factorise(
    system: System,
    chosen: Indices,
    order: Indices,
    position: Indices,
    values: Floats,
    factors: _Factors,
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
                successor, weight = (
                    system.successors[outcome],
                    system.discount * system.probabilities[outcome],
                )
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
def _fill_in(factors: _Factors, upper_sums: Floats, relaxation: float, column: int, row: int) -> float:
    """The upper entries of row `column`, as far as they go to the pivot of `row`.

    One that leads straight back counts in full, which makes a birth-death chain exact.
    """
    entry = np.uint64(factors.last_upper[np.uint64(column + 1)])
    back = (entry < factors.last_upper[column]) & (
        factors.columns[min(entry, np.uint64(len(factors.columns) - 1))] == row
    )
    return relaxation * upper_sums[column] + (1 - relaxation) * (factors.weights[entry] if back else 0.0)  # type: ignore[no-any-return]


@inlined
def _plus_entries(factors: _Factors, total: float, first: int, last: int, vector: Floats) -> float:
    entry = np.uint64(first)
    while entry < np.uint64(last):
        total += factors.weights[entry] * vector[factors.columns[entry]]
        entry += np.uint64(1)
    return total


@bare_kernel
def _solve_upper(factors: _Factors, given: Floats, found: Floats) -> None:
    for step in range(len(given)):
        row, bounds = np.uint64(len(given) - 1 - step), factors.last_upper
        found[row] = _plus_entries(factors, given[row], bounds[np.uint64(row + 1)], bounds[row], found)


@inlined
def _shadow(row: int) -> float:
    """A fixed irregular vector to test against. It needs no memory, and no model shares its pattern."""
    return ((row * 2654435761) & 0xFFFF) * (1 / 65536) - 0.5


@bare_kernel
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


@bare_kernel
def _start(factors: _Factors, residual: Floats, vectors: Floats, scalars: Floats) -> None:
    """Sets `scalars` to the residual's scale, and then its scaled square and product with the shadow."""
    solution, direction, bounds = vectors[0], vectors[1], factors.first_lower
    scale = square = rho = 0.0
    for row in range(len(residual)):
        residual[row] = _plus_entries(factors, residual[row], bounds[row], bounds[row + 1], residual)
        scale = max(scale, abs(residual[row]))
    shrink = 1 / scale
    for row in range(len(residual)):
        solution[row] = 0.0
        direction[row] = residual[row] = value = residual[row] * shrink
        square, rho = square + value * value, rho + value * _shadow(row)
    scalars[0], scalars[1], scalars[2] = scale, square, rho


@bare_kernel
def _step(
    solution: Floats, residual: Floats, size: float, move: Floats, effect: Floats
) -> tuple[float, float]:
    square = rho = 0.0
    for row in range(len(solution)):
        solution[row] += size * move[row]
        residual[row] = value = residual[row] - size * effect[row]
        square, rho = square + value * value, rho + value * _shadow(row)
    return square, rho


@bare_kernel
def _iterate(
    factors: _Factors, residual: Floats, vectors: Floats, scalars: Floats, steps: int, enough: float
) -> float:
    """Up to `steps` steps of BiCGSTAB. Returns the residual as a share of the first; NaN on a breakdown."""
    solution, direction, moved, turned, spare = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    shrunk = 1.0
    for _ in range(steps):
        alpha = scalars[2] / _multiply(factors, direction, spare, moved)[0]
        shrunk = math.sqrt(_step(solution, residual, alpha, direction, moved)[0] / scalars[1])
        if not shrunk > enough:
            break
        along, square = _multiply(factors, residual, spare, turned)[1:]
        omega = along / square
        square, rho = _step(solution, residual, omega, residual, turned)
        shrunk = math.sqrt(square / scalars[1])
        beta, scalars[2] = rho / scalars[2] * alpha / omega, rho
        for row in range(len(direction)):
            direction[row] = residual[row] + beta * (direction[row] - omega * moved[row])
        if not shrunk > enough:
            break
    return shrunk


@bare_kernel
def _add_correction(
    factors: _Factors, solution: Floats, scale: float, correction: Floats, order: Indices, values: Floats
) -> None:
    """Past the core, `correction` still holds the residual."""
    _solve_upper(factors, solution, correction)
    bounds = factors.first_lower
    for row, state in enumerate(order):
        if row < len(solution):
            correction[row] *= scale
        else:
            correction[row] = _plus_entries(
                factors, correction[row], bounds[row], bounds[row + 1], correction
            )
        values[state] += correction[row]


def _solve_directly(system: System, values: Floats, chosen: Indices) -> bool:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    chain = Chain(system).of(chosen)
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
