"""BiCGSTAB on equations that `factors` has preconditioned."""

import math

import numpy as np

from foreplan.solvers.factors import Factors
from foreplan.support.arrays import Floats, Indices
from foreplan.support.compiled import bare_kernel, inlined


@inlined
def _plus_entries(factors: Factors, total: float, first: int, last: int, vector: Floats) -> float:
    entry = np.uint64(first)
    while entry < np.uint64(last):
        total += factors.weights[entry] * vector[factors.columns[entry]]
        entry += np.uint64(1)
    return total


@bare_kernel
def _solve_upper(factors: Factors, given: Floats, found: Floats) -> None:
    for step in range(len(given)):
        row, bounds = np.uint64(len(given) - 1 - step), factors.last_upper
        found[row] = _plus_entries(factors, given[row], bounds[np.uint64(row + 1)], bounds[row], found)


@inlined
def _shadow(row: int) -> float:
    """A fixed irregular vector to test against. It needs no memory, and no model shares its pattern."""
    return ((row * 2654435761) & 0xFFFF) * (1 / 65536) - 0.5


@bare_kernel
def _multiply(factors: Factors, given: Floats, spare: Floats, product: Floats) -> tuple[float, float, float]:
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
def start(factors: Factors, residual: Floats, vectors: Floats, scalars: Floats) -> None:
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
def iterate(
    factors: Factors, residual: Floats, vectors: Floats, scalars: Floats, steps: int, enough: float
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
def add_correction(
    factors: Factors, solution: Floats, scale: float, correction: Floats, order: Indices, values: Floats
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
