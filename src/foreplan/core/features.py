"""Features of a state and an action, in the form that TD search reads."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from foreplan.core.bases import MOST_FEATURES, Basis, basis_of
from foreplan.core.basis_coder import BasisCoder, coder_of
from foreplan.core.simulator import Problem
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import add_method, users_kernel, with_methods
from foreplan.support.errors import InputError

MOST_ACTIVE = 4096
LASTING, CONTRAST = 1, 2


class Coder(Protocol):
    """A named tuple in kernels, or any object in Python."""

    def fill_features(self, state: Any, action: int, purpose: int, rows: Ints, amounts: Floats) -> int:
        """Write the active features and their amounts, and return their number.

        `purpose` may be ignored. With `LASTING` they are for a long-term memory, which may have others. With
        `CONTRAST` they only rank the state's actions, so what all of those share may be left out.
        """


class Features(NamedTuple):
    coder: Coder
    total: int
    most_active: int = MOST_ACTIVE
    compiled: bool = True
    settings: dict[str, Any] = {}  # options of TD search that suit them  # noqa: RUF012
    # Where a long-term memory has other features: what its weights come to over the short-term one's.
    unshared: Callable[[Floats], Floats] | None = None
    weights: Callable[[], Floats] | None = None  # a long-term memory to start from


@with_methods
class NoFeatures(NamedTuple):
    def fill_features(self, state: Any, action: int, purpose: int, rows: Ints, amounts: Floats) -> int:
        return 0


class UsersFeatures(NamedTuple):
    """The `features` method of a compiled simulator: whole numbers name features, and floats are amounts."""

    simulator: Any
    n_features: int

    @users_kernel
    def fill_features(self, state: Any, action: int, purpose: int, rows: Ints, amounts: Floats) -> int:
        count = 0
        for item in self.simulator.features(state, action):
            if count == len(rows):
                raise InputError("features gave more than 4,096 at once")
            if isinstance(item, float):
                rows[count], amounts[count] = count, item
            else:
                rows[count], amounts[count] = item, 1.0
            if not (0 <= rows[count] < self.n_features and abs(amounts[count]) < 1e140):
                raise InputError(
                    "features must give whole numbers from 0 and below n_features, or finite amounts"
                )
            count += 1
        return count


add_method(UsersFeatures, "fill_features", UsersFeatures.fill_features)


class NamedFeatures:
    """A Python function of a state and an action. Its features are numbered as they turn up."""

    def __init__(self, problem: Problem, function: Callable[[Any, Any], Any]) -> None:
        self._problem, self._function = problem, function
        self.numbers: dict[Any, int] = {}

    def fill_features(self, state: Any, action: int, purpose: int, rows: Ints, amounts: Floats) -> int:
        given = _as_amounts(self._function(self._problem.shown(state), self._problem.label(action)))
        count, numbers = len(given), self.numbers
        found = [numbers.setdefault(name, len(numbers)) for name in given]
        if count > len(rows) or len(numbers) > MOST_FEATURES:
            raise InputError(
                f"there may be {MOST_FEATURES:,} features, and {len(rows):,} of them active at once"
            )
        rows[:count], amounts[:count] = found, list(given.values())
        return count


def _as_amounts(given: Any) -> Mapping[Any, float]:
    try:
        if isinstance(given, Mapping):
            amounts = given
        else:
            items = given.tolist() if isinstance(given, np.ndarray) else list(given)
            is_vector = any(isinstance(item, float | bool | np.floating | np.bool_) for item in items)
            amounts = dict(enumerate(items)) if is_vector else dict.fromkeys(items, 1.0)
            if len(amounts) < len(items) or isinstance(given, str):
                raise TypeError
        if sum(map(abs, amounts.values())) < 1e140:
            return amounts
    except TypeError:
        pass
    raise InputError(
        "features must give a list of the distinct names of the active features, {name: amount}, "
        f"or a vector of finite floats, not {given!r}"
    )


def features_of(problem: Problem, given: Any) -> Features | None:
    """The given function's or basis's, or else the simulator's own, if it has any."""
    if isinstance(given, Basis | str) or (isinstance(given, type) and issubclass(given, Basis)):
        coder, basis = coder_of(problem, basis_of(given))
        total = min(basis.size * problem.n_actions, MOST_FEATURES)
        # Measurements never repeat, so a short-term table would learn nothing.
        compiled, settings = isinstance(coder, BasisCoder), {"short_term": "features"}
        return Features(coder, total, basis.most_active, compiled, settings)
    simulator = getattr(problem, "simulator", None)
    own = getattr(simulator, "features", None)
    if given is None and callable(own) and hasattr(simulator, "_foreplan_engine"):
        count = int(getattr(simulator, "n_features", MOST_FEATURES))
        return Features(UsersFeatures(getattr(problem, "twin", None), count), count)
    if given is None and not callable(own):
        return getattr(problem, "features", None)
    if given is not None and not callable(given):
        raise InputError(f"features must be a basis, or a function of a state and an action, not {given!r}")
    return Features(NamedFeatures(problem, given or own), MOST_FEATURES, compiled=False)  # type: ignore[arg-type]
