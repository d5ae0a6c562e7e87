"""A user's named tuple, compiled, as a problem."""

import inspect
from collections import namedtuple
from collections.abc import Iterator
from itertools import count
from types import CodeType
from typing import Any, TypeVar

import numpy as np

from foreplan.core.engines import engine
from foreplan.core.plain_simulator import Edits, method_of, read_traits, start_of
from foreplan.core.simulator import Kit, Problem, overwrite
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import CompileError, add_method, by_kind, compile_fault, users_kernel
from foreplan.support.errors import InputError
from foreplan.support.hashing import key_of
from foreplan.support.options import check_whole
from foreplan.support.pinning import pinned

Class = TypeVar("Class", bound=type)

_USUAL_ACTIONS = 1024
_SERIALS = count()  # Numba tells named tuples apart by name, and a notebook defines one name many times


def compiled(simulator: Class) -> Class:
    """Mark a simulator, written as a `NamedTuple`, for searchers to compile with Numba.

    Its fields and states are numbers, tuples of numbers or arrays, and its actions are whole numbers below
    `n_actions`, 1,024 unless it says otherwise. Called from Python, its methods stay as they are.
    """
    if not (isinstance(simulator, type) and issubclass(simulator, tuple) and hasattr(simulator, "_fields")):
        raise InputError("@compiled goes on a class that derives from typing.NamedTuple")
    members = {name: member for name, member in vars(simulator).items() if not name.startswith("__")}
    methods = {
        name: member
        for name, member in members.items()
        if inspect.isfunction(member) and name not in ("_replace", "_asdict")
    }
    # Kernels get a twin of the simulator, in which the class attributes and properties in use are fields too.
    used = {name for method in methods.values() for name in _names_in(method.__code__)}
    constants = [
        name
        for name, member in members.items()
        if name in used
        and name not in simulator._fields
        and not (callable(member) or isinstance(member, classmethod) or name.startswith("_"))
    ]
    serial = next(_SERIALS)
    twin = namedtuple(f"{simulator.__name__}_{serial}", [*simulator._fields, *constants])  # type: ignore[misc]
    for name, method in methods.items():
        kernel = users_kernel(method)
        setattr(twin, name, method)  # for NUMBA_DISABLE_JIT
        add_method(twin, name, kernel)
        add_method(simulator, name, kernel)  # for when it is a field of another
    simulator._foreplan_twin = twin  # type: ignore[attr-defined]
    simulator._foreplan_engine = _engine_class(set(methods), serial)  # type: ignore[attr-defined]
    return simulator


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _settle(state: Any, after: Any) -> Any:
    """The search counts no references, so an array goes into the state that it has, and not to the search."""
    return after


def _settle_array(state: Any, after: Any) -> None:
    if after.shape != state.shape:
        raise InputError("step changed the shape of the state; in a compiled simulator it must stay the same")
    overwrite(state, after)
    for at in range(state.size):
        if abs(1.0 * state.flat[at] - after.flat[at]) > 1e-6 * abs(1.0 * after.flat[at]) + 1e-30:
            raise InputError("the next state does not fit the dtype of the start; give start that of step")


def _next(state: Any, settled: Any) -> Any:
    """The next state, from what `_settle` returned."""
    return settled


by_kind(_settle, array=_settle_array, other=lambda state, after: after)
by_kind(_next, splice=True, array=lambda state, settled: state, other=lambda state, settled: settled)


@users_kernel
def _read(state: Any, result: Any) -> tuple[Any, float, bool]:
    reward = np.float64(result[1])
    if not abs(reward) < 1e140:
        raise InputError("a reward must be a number below 1e140 in size, and not NaN")
    return _settle(state, result[0]), reward, len(result) == 3 and bool(result[-1])


@users_kernel
def _step(simulator: Any, state: Any, action: int, dice: Any) -> tuple[Any, float, bool]:
    return _read(state, simulator.step(state, action, dice))


@users_kernel
def _outcome(simulator: Any, state: Any, action: int, which: int) -> tuple[float, tuple[Any, float, bool]]:
    item = simulator.outcomes(state, action)[which]
    return float(item[0]), _read(state, item[1:])


class _Glue:
    """The engine's methods, in terms of the user's. Each after the first two serves an optional one."""

    def fill_actions(self: Any, state: Any, out: Ints) -> int:
        count = 0
        for action in self.simulator.actions(state):
            if not 0 <= action < len(out) or count == len(out):
                raise InputError(
                    "a compiled simulator's actions must be distinct, from 0, and below its n_actions"
                )
            out[count] = action
            count += 1
        return count

    def advance(self: Any, state: Any, action: int, dice: Any) -> tuple[Any, float, bool]:
        settled, reward, done = _step(self.simulator, state, action, dice)
        return _next(state, settled), reward, done

    def side(self: Any, state: Any) -> int:
        player = self.simulator.player(state)
        if player != 0 and player != 1:
            raise InputError("player(state) must be 0 for the first player or 1 for the second")
        return -1 if player else 1

    def state_key(self: Any, state: Any) -> int:
        return key_of(self.simulator.key(state))

    def draw_action(self: Any, state: Any, kit: Kit) -> int:
        count = self.fill_actions(state, kit.actions)
        if count == 0:
            return -1
        action = np.int64(self.simulator.playout(state, kit.dice))
        for at in range(count):
            if kit.actions[at] == action:
                return action  # type: ignore[return-value]
        raise InputError("the simulator's playout chose an action that is not legal")

    def fill_prior(self: Any, state: Any, actions: Ints, count: int, out: Floats) -> None:
        weights = self.simulator.prior(state)
        for at in range(count):
            out[at] = weights[actions[at]]
            if not 0 <= out[at] < np.inf:
                raise InputError("the weights of the simulator's prior must be 0 or more")

    def leaf_value(self: Any, state: Any) -> float:
        value = float(self.simulator.value(state))
        if not abs(value) < 1e140:
            raise InputError("the simulator's value must be a number below 1e140 in size, and not NaN")
        return value

    def count_outcomes(self: Any, state: Any, action: int) -> int:
        count, total = 0, 0.0
        for item in self.simulator.outcomes(state, action):
            count, total = count + 1, total + (item[0] if item[0] >= 0 else np.nan)
        if not abs(total - 1) <= 1e-6:
            raise InputError("the probabilities that outcomes lists must be 0 or more and sum to 1")
        return count

    def outcome(self: Any, state: Any, action: int, which: int, dice: Any) -> tuple[float, Any, float, bool]:
        probability, (settled, reward, done) = _outcome(self.simulator, state, action, which)
        return probability, _next(state, settled), reward, done


_SERVES = {
    "fill_actions": "actions",
    "advance": "step",
    "side": "player",
    "state_key": "key",
    "draw_action": "playout",
    "fill_prior": "prior",
    "leaf_value": "value",
    "count_outcomes": "outcomes",
    "outcome": "outcomes",
}


def _engine_class(methods: set[str], serial: int) -> type:
    owner = namedtuple(f"Engine_{serial}", ["simulator"])  # type: ignore[misc]
    glued = {name for name, served in _SERVES.items() if served in methods}
    for name in glued:
        setattr(owner, name, vars(_Glue)[name])
    return engine(owner, users=glued - {"advance", "outcome"})


class CompiledProblem(Problem):
    compiled = True

    def __init__(self, simulator: Any) -> None:
        read_traits(self, simulator)
        twin = simulator._foreplan_twin
        fields = (_as_field(simulator, name) for name in twin._fields)
        self.simulator, self.twin = simulator, twin(*fields)
        self.engine = simulator._foreplan_engine(self.twin)
        self.has_changed = Edits(lambda: list(self.twin))  # type: ignore[method-assign]
        self.n_actions = getattr(simulator, "n_actions", _USUAL_ACTIONS)
        check_whole("the simulator's n_actions", self.n_actions)
        self.has_prior, self.has_value = (
            method_of(simulator, name) is not None for name in ("prior", "value")
        )
        self._pattern = start_of(simulator, np.random.default_rng(0))
        is_array = isinstance(self._pattern, np.ndarray) and self._pattern.dtype.kind in "biuf"
        if not (is_array or _is_numbers(self._pattern)):
            raise InputError(
                f"{type(simulator).__name__}.start gave {self._pattern!r}; a compiled simulator's state is a "
                "number, a tuple of numbers or one array of numbers"
            )
        self._compile()

    def _compile(self) -> None:
        """One method at a time, so that a failure can be named."""
        kit = self.kit(0)
        calls: list[tuple[str, Any, tuple[Any, ...]]] = [
            ("step", self.engine.advance, (0, kit.dice)),
            ("actions", self.engine.fill_actions, (kit.actions,)),
            ("player", self.engine.side, ()),
            ("key", self.engine.state_key, ()),
            ("playout", self.engine.draw_action, (kit,)),
            ("prior", self.engine.fill_prior, (kit.actions, 0, kit.weights)),
            ("value", self.engine.leaf_value, ()),
            ("outcomes", self.engine.outcome, (0, 0, kit.dice)),
        ]
        for name, method, arguments in calls:
            try:
                pinned(method.__func__, self.engine, self._like(self._pattern), *arguments)
            except CompileError as error:
                raise InputError(
                    f"Numba cannot compile {type(self.simulator).__name__}.{name}: {compile_fault(error)}. "
                    "Without @compiled it runs as plain Python"
                ) from None
        self._check_types()

    def _check_types(self) -> None:
        """A start of whole numbers would round the fractions that come later."""
        advance: Any = self.engine.advance.__func__
        for signature in getattr(advance, "nopython_signatures", ()):  # none with NUMBA_DISABLE_JIT
            given, returned = signature.args[1], signature.return_type[0]
            if signature.args[0] == advance.typeof_pyval(self.engine) and given != returned:
                raise InputError(
                    f"{type(self.simulator).__name__}.start gives {self._pattern!r}, of type {given}, but "
                    f"step gives states of type {returned}; make them the same, as by writing 0.0 for 0"
                )

    def start(self, kit: Kit) -> Any:
        return self._like(start_of(self.simulator, kit.dice))

    def root(self, state: Any, kit: Kit) -> Any:
        return self.start(kit) if state is None else self._like(state)

    def scratch(self) -> Any:
        return self._like(self._pattern) if isinstance(self._pattern, np.ndarray) else None

    def _like(self, state: Any) -> Any:
        """Of the same type as the start, which the search was compiled for."""
        try:
            return _converted(state, self._pattern)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"the state {state!r} is not of the same form as the start, {self._pattern!r}"
            ) from None


def _is_numbers(state: Any) -> bool:
    if isinstance(state, tuple):
        return all(map(_is_numbers, state))
    return isinstance(state, int | float | np.number | np.bool_)


def _as_field(simulator: Any, name: str) -> Any:
    """A list becomes an array, as Numba would convert it anew for each call."""
    value = getattr(simulator, name)
    if isinstance(value, list) and all(map(_is_numbers, value)):
        return np.array(value)
    if value is None or isinstance(value, int | float | str | tuple | np.ndarray | np.generic):
        return value
    raise InputError(
        f"{type(simulator).__name__}.{name} is a {type(value).__name__}; the fields and attributes of a "
        "compiled simulator are numbers, tuples or arrays"
    )


def _converted(state: Any, pattern: Any) -> Any:
    if isinstance(pattern, tuple):
        parts = [_converted(*pair) for pair in zip(state, pattern, strict=True)]
        return type(pattern)(*parts) if hasattr(pattern, "_fields") else tuple(parts)
    converted = (
        np.array(state, pattern.dtype, order="C") if isinstance(pattern, np.ndarray) else type(pattern)(state)
    )
    exact = np.asarray(pattern).dtype.kind == "f" or np.array_equal(converted, state)
    if np.shape(converted) != np.shape(pattern) or not exact:
        raise ValueError
    return converted
