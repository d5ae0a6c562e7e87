"""A problem with a default policy, a prior or a leaf evaluator that is written in Python."""

import inspect
from bisect import bisect
from collections.abc import Callable, Mapping
from itertools import accumulate
from types import SimpleNamespace
from typing import Any

import numpy as np

from foreplan.core.policy import Policy
from foreplan.core.simulator import ENGINE_METHODS, Kit, Problem, finite, weights_of
from foreplan.support.arrays import Floats, Ints
from foreplan.support.errors import InputError


class Guided:
    """Stands in for a problem, and replaces parts of its engine. It always runs in Python."""

    compiled = False

    def __init__(self, inner: Problem, policy: Any, prior: Any, evaluator: Any) -> None:
        self._inner, self._rng = inner, np.random.default_rng(0)
        self._replaced: dict[str, Any] = {}
        if policy is not None:
            self._policy, self._replaced["draw_action"] = _as_policy(policy), self._draw_action
        if prior is not None:
            self._prior = _as_function(prior, "probabilities", "prior")
            self._replaced["fill_prior"] = self._fill_prior
            self.has_prior = True
        if evaluator is not None:
            self._evaluator = _as_function(evaluator, "value", "evaluator")
            self._replaced["leaf_value"] = self._value
            self.has_value = True

    @property
    def engine(self) -> SimpleNamespace:
        own = {name: getattr(self._inner.engine, name, None) for name in ENGINE_METHODS}
        return SimpleNamespace(**(own | self._replaced))

    def __getattr__(self, name: str) -> Any:
        if name == "_inner":  # a copy is asked for attributes before it has any
            raise AttributeError(name)
        return getattr(self._inner, name)

    def kit(self, seed: int, stream: int = 0) -> Kit:
        self._rng = np.random.default_rng([seed, stream])
        return self._inner.kit(seed, stream)

    def _draw_action(self, state: Any, kit: Kit) -> int:
        inner = self._inner
        legal: list[int] = kit.actions[: inner.engine.fill_actions(state, kit.actions)].tolist()
        if not legal:
            return -1
        if self._policy is None:
            return legal[int(self._rng.random() * len(legal))]
        chosen = self._policy(inner.shown(state), self._rng)
        if isinstance(chosen, Mapping):
            sums = list(
                accumulate(weights_of(chosen, [inner.label(action) for action in legal], "the policy"))
            )
            return legal[bisect(sums, self._rng.random() * sums[-1])]
        if (action := inner.number(chosen)) not in legal:
            raise InputError(
                f"the policy chose {chosen!r}, which is not legal in state {inner.shown(state)!r}"
            )
        return action

    def _fill_prior(self, state: Any, actions: Ints, count: int, out: Floats) -> None:
        labels = [self._inner.label(action) for action in actions[:count].tolist()]
        out[:count] = weights_of(self._prior(self._inner.shown(state)), labels, "the prior")

    def _value(self, state: Any) -> float:
        return self._inner.sign * finite(self._evaluator(self._inner.shown(state)), "the evaluator's value")


def _as_policy(policy: Any) -> Callable[[Any, np.random.Generator], Any] | None:
    if isinstance(policy, str) and policy == "uniform":
        return None
    if callable(policy) and _takes_rng(policy):
        return policy  # type: ignore[no-any-return]
    rule = _as_function(policy, "probabilities", "policy")
    return lambda state, _: rule(state)


def _takes_rng(policy: Callable[..., Any]) -> bool:
    try:
        inspect.signature(policy).bind("state", "rng")
    except TypeError:
        return False
    except ValueError:  # a built-in that does not say
        pass
    return True


def _as_function(given: Any, method: str, what: str) -> Callable[[Any], Any]:
    """`method` is the one by which a `Policy` or a `Solution` answers for a state."""
    if callable(given):
        return given  # type: ignore[no-any-return]
    if isinstance(given, Mapping):
        return lambda state: _entry(given, state, what)
    if hasattr(given, method) and isinstance(given, Policy) == (method == "probabilities"):
        return getattr(given, method)  # type: ignore[no-any-return]
    kind = "a Policy" if method == "probabilities" else "a Solution"
    raise InputError(f"the {what} must be a function, a dict by state or {kind}, not {given!r}")


def _entry(table: Mapping[Any, Any], state: Any, what: str) -> Any:
    if state not in table:
        raise InputError(f"the {what} has no entry for state {state!r}")
    return table[state]
