"""Models given as functions: enumerate what can be reached from the start."""

from array import array
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from foreplan.core.build import from_outcomes
from foreplan.core.labels import Label, Labels, quoted
from foreplan.core.mdp import MDP
from foreplan.core.normalise import WIDEST_ROUNDING_GAP, Origin
from foreplan.support.errors import InputError

FORM = "(probability, next_state, reward) or (probability, next_state, reward, done), in that order"
ENDED = -1
_CUT_TAIL = "Look for a missing outcome; where a distribution is cut off, give its last outcome the rest"


class Outcomes:
    """Collects outcomes written as in Gymnasium's tables, and numbers the labels as they appear."""

    def __init__(self, states: Iterable[Label], actions: Iterable[Label] = ()) -> None:
        self.states = list(states)
        self._state_codes = {state: code for code, state in enumerate(self.states)}
        self._action_codes = {action: code for code, action in enumerate(dict.fromkeys(actions))}
        self._sources, self._choices, self._successors = array("q"), array("q"), array("q")
        self._probabilities, self._rewards = array("d"), array("d")

    def add(self, source: int, action: Label, outcomes: Any, *, may_be_empty: bool = False) -> None:
        """Add one pair. A plainly wrong sum is refused at once, before its "states" are explored."""
        if not isinstance(outcomes, Iterable):
            raise self._refusal(source, action, f"the outcomes are {outcomes!r}, not a list")
        total, outcome = 0.0, None
        for outcome in outcomes:
            try:
                probability, successor, reward, done = outcome if len(outcome) == 4 else (*outcome, False)
                self._probabilities.append(probability)
                self._rewards.append(reward)
                if done not in (False, True):
                    raise ValueError("done must be True or False")
                self._successors.append(ENDED if done or not probability else self._code(successor))
            except (TypeError, ValueError) as error:
                raise self._refusal(source, action, f"{outcome!r} is not an outcome ({error})") from None
            total += self._probabilities[-1]
            self._sources.append(source)
            self._choices.append(self._action_codes.setdefault(action, len(self._action_codes)))
        if outcome is None:
            if not may_be_empty:
                raise self._refusal(source, action, "the action is allowed but has no outcomes")
        elif not abs(total - 1) <= WIDEST_ROUNDING_GAP:
            problem = f"the probabilities sum to {total:.15g}, not 1; the last outcome was {outcome!r}"
            raise self._refusal(source, action, problem)

    def _code(self, state: Label) -> int:
        code = self._state_codes.get(state)
        if code is None:
            code = self._state_codes[state] = len(self.states)
            self.states.append(_plain(state))
        return code

    def _refusal(self, source: int, action: Label, problem: str) -> InputError:
        place = f"state {quoted(self.states[source])}, action {quoted(action)}"
        return InputError(f"{place}: {problem}. Each outcome is {FORM}")

    def to_mdp(self, states: Labels, **options: Any) -> MDP:
        """`states` stands for `self.states`; the options are those of `from_outcomes`."""
        successors = np.asarray(self._successors)
        return from_outcomes(
            states,
            Labels(list(map(_plain, self._action_codes)), "action"),
            self._sources,
            self._choices,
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
    # A class, such as an Enum, is callable too.
    is_fixed = isinstance(actions, Iterable)
    fixed = list(actions) if isinstance(actions, Iterable) else []
    found = Outcomes(starts, fixed)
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
        for action in allowed:
            found.add(source, action, outcomes(state, action), may_be_empty=is_fixed)
        if len(found.states) > max_states:
            raise InputError(
                f"more than {max_states:,} states can be reached; the latest is {quoted(found.states[-1])}. "
                "Put a bound on whatever keeps growing, or raise max_states"
            )
    return found.to_mdp(
        Labels(found.states, "state"),
        start=starts,
        terminal=None if terminal is None else ending,
        minimise=minimise,
        origin=Origin(hint=_CUT_TAIL),
    )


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
