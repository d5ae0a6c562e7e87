"""A basis as the features of TD search: each action has its own copy of the state's features."""

from typing import Any, NamedTuple

import numpy as np

from foreplan.core.bases import MOST_FEATURES, Basis
from foreplan.core.simulator import Problem
from foreplan.core.vectors import as_states
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import inlined, with_methods
from foreplan.support.errors import InputError

_STEPS = 2_000  # at random, to find the bounds that nothing else gives


@inlined
def _for_action(rows: Ints, count: int, size: int, action: int) -> int:
    if (action + 1) * size > MOST_FEATURES:
        raise InputError("the features times the actions are more than 4,194,304; choose coarser features")
    for at in range(count):
        rows[at] += action * size
    return count


@with_methods
class BasisCoder(NamedTuple):
    encoder: Any
    size: int

    def fill_features(self, state: Any, action: int, purpose: int, rows: Ints, amounts: Floats) -> int:
        return _for_action(rows, self.encoder.encode(state, rows, amounts), self.size, action)


class ShownCoder:
    """In Python, from the state as the user sees it."""

    def __init__(self, problem: Problem, basis: Basis) -> None:
        self._problem, self._basis = problem, basis

    def fill_features(self, state: Any, action: int, purpose: int, rows: Ints, amounts: Floats) -> int:
        vector = as_states([self._problem.shown(state)], len(self._basis.low))[0]
        return _for_action(rows, self._basis.encode_one(vector, rows, amounts), self._basis.size, action)


def coder_of(problem: Problem, basis: Basis) -> tuple[BasisCoder | ShownCoder, Basis]:
    """Bounds are the basis's own, else those of the environment's space, else the range of the data.

    The data are a learned model's steps, or random ones in any other simulator.
    """
    low, high, states = problem.measured() if hasattr(problem, "measured") else (None, None, None)
    start = problem.start(problem.kit(0))
    if states is None:
        states = _vectors(_wander(problem) if basis.needs_states(low, high) else [problem.shown(start)])
    basis = basis.fitted(low, high, states)
    if problem.compiled and basis.encoder is not None and _is_vector(start, problem.shown(start)):
        return BasisCoder(basis.encoder, basis.size), basis
    return ShownCoder(problem, basis), basis


def _is_vector(state: Any, shown: Any) -> bool:
    """Whether a kernel can index the engine's state, and finds there what the user sees."""
    if isinstance(state, tuple):
        return len(set(map(type, state))) == 1 and np.ndim(state[0]) == 0 and state == shown
    return isinstance(state, np.ndarray) and state.ndim == 1 and np.array_equal(state[: len(shown)], shown)


def _wander(problem: Problem) -> list[Any]:
    kit, engine = problem.kit(0), problem.engine
    seen: list[Any] = []
    state, over, length = None, True, 0
    for _ in range(_STEPS):
        if over or length == problem.longest or (action := engine.draw_action(state, kit)) < 0:
            state, over, length = engine.fork(problem.start(kit)), False, 0
        else:
            (state, _, over), length = engine.advance(state, action, kit.dice), length + 1
        seen.append(_vectors([problem.shown(state)])[0].copy())
    return seen


def _vectors(states: list[Any]) -> Floats:
    try:
        return as_states(states, np.size(states[0]))
    except ValueError:
        raise InputError(
            f"a basis needs states that are vectors of finite numbers, not {states[0]!r}; "
            "give a function of a state and an action instead"
        ) from None
