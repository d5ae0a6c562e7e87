"""States that are vectors of measurements, and their bounds."""

from typing import Any

import numpy as np

from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError

MOST_MEASUREMENTS = 1024
ENDLESS = 1e9  # a bound beyond this stands for none


def vector_of(state: Any) -> Floats:
    """The numbers in an array, or in nested tuples and dicts, whose keys are taken in sorted order."""
    if isinstance(state, dict | tuple):
        parts = [state[name] for name in sorted(state)] if isinstance(state, dict) else state
        return np.concatenate([vector_of(part) for part in parts])
    return np.asarray(state, np.float64).ravel()


def as_states(states: Any, measurements: int) -> Floats:
    """Finite numbers, as states x measurements."""
    try:
        nested = isinstance(states, list) and states and isinstance(states[0], dict | tuple)
        table = np.ascontiguousarray([*map(vector_of, states)] if nested else states, np.float64)
        table = table.reshape(len(table), measurements)
    except (TypeError, ValueError):
        shown = states[0] if isinstance(states, list) and len(states) == 1 else states
        raise InputError(f"a state must be {measurements} numbers, not {shown!r}") from None
    if not np.isfinite(table).all():
        raise InputError(f"a state must be finite, not {table[~np.isfinite(table).all(axis=1)][0].tolist()}")
    return table


def bounds_from(low: Any, high: Any, states: Floats | None) -> tuple[Floats, Floats]:
    given = [np.ravel(np.asarray(np.nan if bound is None else bound, float)) for bound in (low, high)]
    count = max(map(len, given)) if states is None else states.shape[1]
    if count > MOST_MEASUREMENTS or any(len(bound) not in (1, count) for bound in given):
        raise InputError(
            f"low and high need a number for each of the {count:,} measurements, up to {MOST_MEASUREMENTS:,}"
        )
    low, high = (np.broadcast_to(bound, count).copy() for bound in given)
    if states is not None and len(states):
        least, most = states.min(axis=0), states.max(axis=0)
        margin = np.where((states == states.round()).all(axis=0), 0.0, 0.05 * (most - least))
        low = np.where(np.abs(low) < ENDLESS, low, least - margin)
        high = np.where(np.abs(high) < ENDLESS, high, most + margin)
    if not (np.isfinite(high - low) & (low <= high)).all():
        raise InputError(
            f"features need finite bounds, with low no more than high; they are {low} and {high}"
        )
    return low, high
