"""Models given as functions: enumerate what can be reached from the start."""

from array import array
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np

from foreplan.core.build import from_outcomes
from foreplan.core.labels import Label, Labels, quoted
from foreplan.core.mdp import MDP
from foreplan.core.normalise import MAX_ENTRIES, WIDEST_ROUNDING_GAP, Origin
from foreplan.support.errors import InputError
from foreplan.support.options import NUMBER

FORM = "(probability, next_state, reward) or (probability, next_state, reward, done), in that order"
ENDED = -1
USUAL_STATES = 1_000_000
_OUTCOMES_EACH, _PARTS_EACH = 100, 250  # that are allowed in all, for each state that is
_LARGEST_LABEL = 20_000  # parts
_STRIDE = 8  # one new state in so many is measured
_CUT_TAIL = "Look for a missing outcome; where a distribution is cut off, give its last outcome the rest"


class Outcomes:
    """Collects outcomes written as in Gymnasium's tables, and numbers the labels as they appear."""

    def __init__(
        self, states: Iterable[Label], actions: Iterable[Label] = (), room: int = MAX_ENTRIES
    ) -> None:
        """With `room` for so many states, whatever else a model holds is bounded in proportion."""
        self.states, self._room, self._parts = list(states), room, 0
        self._state_codes = {state: code for code, state in enumerate(self.states)}
        self._action_codes = {action: code for code, action in enumerate(dict.fromkeys(actions))}
        self._sources, self._choices, self._ends = array("I"), array("I"), array("q")  # for each pair
        self._successors, self._probabilities, self._rewards = array("i"), array("d"), array("d")

    def add(self, source: int, action: Label, outcomes: Any, *, may_be_empty: bool = False) -> None:
        """Add one pair. A plainly wrong sum is refused at once, before its "states" are explored."""
        try:
            listed = iter(outcomes)
        except TypeError:
            raise self._refusal(source, action, f"the outcomes are {outcomes!r}, not a list") from None
        successors, probabilities, codes = self._successors, self._probabilities, self._state_codes
        first, total, outcome = len(successors), 0.0, None
        for outcome in islice(listed, self._room):
            try:
                probability, successor, reward, done = outcome if len(outcome) == 4 else (*outcome, False)
                probabilities.append(probability)
                self._rewards.append(reward)
                if done not in (False, True):
                    raise ValueError("done must be True or False")
                code = ENDED if done or not probability else codes.get(successor)
            except (TypeError, ValueError, OverflowError) as error:
                raise self._refusal(source, action, f"{outcome!r} is not an outcome ({error})") from None
            successors.append(self._new_state(successor) if code is None else code)
            total += probabilities[-1]
        if len(successors) == first:
            if may_be_empty:
                return
            raise self._refusal(source, action, "the action is allowed but has no outcomes")
        if len(successors) - first == self._room and next(listed, None) is not None:
            place = f"state {quoted(self.states[source])}, action {quoted(action)}"
            raise _endless(f"{place} has more than {self._room:,} outcomes")
        if len(successors) > self._room * _OUTCOMES_EACH:
            raise _endless(f"the model has more than {self._room * _OUTCOMES_EACH:,} outcomes")
        if not abs(total - 1) <= WIDEST_ROUNDING_GAP:
            problem = f"the probabilities sum to {total:.15g}, not 1; the last outcome was {outcome!r}"
            raise self._refusal(source, action, problem)
        try:
            self._choices.append(self._action_codes.setdefault(action, len(self._action_codes)))
        except TypeError:
            raise InputError(
                f"an action must be hashable, like a number or a tuple, not {action!r}"
            ) from None
        self._sources.append(source)
        self._ends.append(len(successors))

    def _new_state(self, state: Label) -> int:
        code = self._state_codes[state] = len(self.states)
        self.states.append(_plain(state))
        if code % _STRIDE == 0:
            self._parts += _STRIDE * (parts := _parts_of(state))
            if parts > _LARGEST_LABEL:
                raise InputError(
                    f"after {code:,} states, one has over {_LARGEST_LABEL:,} items, characters or digits. "
                    "Put a bound on whatever keeps growing, and keep the way to a state out of the state"
                )
            if self._parts > self._room * _PARTS_EACH:
                most = self._room * _PARTS_EACH
                raise _endless(f"the first {code:,} states hold over {most:,} items, characters or digits")
        return code

    def _refusal(self, source: int, action: Label, problem: str) -> InputError:
        place = f"state {quoted(self.states[source])}, action {quoted(action)}"
        return InputError(f"{place}: {problem}. Each outcome is {FORM}")

    def to_mdp(self, states: Labels, **options: Any) -> MDP:
        """`states` stands for `self.states`; the options are those of `from_outcomes`."""
        successors, counts = np.asarray(self._successors), np.diff(self._ends, prepend=0).astype(np.intp)
        return from_outcomes(
            states,
            Labels(list(map(_plain, self._action_codes)), "action"),
            np.repeat(self._sources, counts),
            np.repeat(self._choices, counts),
            np.where(successors == ENDED, len(states), successors),
            self._probabilities,
            self._rewards,
            **options,
        )


def from_function(
    start: Any,
    actions: Callable[[Any], Iterable[Label]] | Iterable[Label],
    outcomes: Callable[[Any, Any], Iterable[Any]],
    *,
    terminal: Callable[[Any], bool] | Iterable[Label] | None,
    minimise: bool,
    max_states: int,
) -> MDP:
    """See `MDP.from_function`."""
    if not callable(outcomes):
        raise InputError(f"outcomes must be a function of a state and an action that gives a list of {FORM}")
    try:
        starts = dict(start) if isinstance(start, Mapping) else {_plain(start): 1.0}
    except TypeError:
        raise InputError(
            f"start must be {{state: probability}} or one hashable state, such as a tuple, not {start!r}"
        ) from None
    if not (isinstance(max_states, NUMBER) and max_states >= 1):
        raise InputError(f"max_states must be a number, at least 1, not {max_states!r}")
    room = int(min(max(max_states, USUAL_STATES), MAX_ENTRIES))
    is_fixed = isinstance(actions, Iterable)  # a class, such as an Enum, is callable too
    if not (is_fixed or callable(actions)):
        raise InputError(f"actions must be a list or a function of the state, not {actions!r}")
    fixed = list(islice(actions, room + 1)) if isinstance(actions, Iterable) else []
    found = Outcomes(starts, fixed, room)
    is_terminal = _predicate(terminal)
    ending = []
    for source, state in enumerate(found.states):  # the list grows as it is read
        ending.append(bool(is_terminal(state)))
        if ending[-1]:
            continue
        allowed = actions(state) if callable(actions) and not is_fixed else fixed
        if not isinstance(allowed, Iterable):
            raise InputError(
                f"the actions of state {quoted(state)} are {allowed!r}; give a list, empty if it is terminal"
            )
        for count, action in enumerate(allowed):
            if count == room:
                raise _endless(f"state {quoted(state)} has more than {room:,} actions")
            found.add(source, action, outcomes(state, action), may_be_empty=is_fixed)
            if len(found.states) > max_states:
                latest = quoted(found.states[-1])
                raise _endless(f"more than {max_states:,} states can be reached; the latest is {latest}")
    return found.to_mdp(
        Labels(found.states, "state"),
        start=starts,
        terminal=None if terminal is None else ending,
        minimise=minimise,
        origin=Origin(hint=_CUT_TAIL),
    )


def _endless(sign: str) -> InputError:
    return InputError(f"{sign}. Put a bound on whatever keeps growing, or raise max_states")


def _parts_of(label: Any) -> int:
    """About how many items, characters and digits it has. Counting stops past the limit."""
    count, waiting = 0, [label]
    while waiting and count <= _LARGEST_LABEL:
        part = waiting.pop()
        if isinstance(part, int):
            count += part.bit_length() * 3 // 10
        elif isinstance(part, str | bytes):
            count += len(part)
        elif isinstance(part, tuple | frozenset):
            count += len(part)
            waiting += part
        elif isinstance(part, Fraction):
            waiting += part.numerator, part.denominator
        elif is_dataclass(part):
            waiting.append(tuple(getattr(part, field.name) for field in fields(part) if field.compare))
    return count


def _predicate(terminal: Any) -> Callable[[Any], Any]:
    if callable(terminal):
        return terminal  # type: ignore[no-any-return]
    if terminal is None:
        return lambda _: False
    if isinstance(terminal, str) or not isinstance(terminal, Iterable):
        terminal = [terminal]
    # A tuple may be one state or several.
    return {*terminal, *([terminal] if isinstance(terminal, tuple) else [])}.__contains__


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label
