import copy
import enum
from collections import deque, namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

import foreplan as fp
from foreplan.support.hashing import key_of

Pair = namedtuple("Pair", "log")
Colour = enum.Enum("Colour", "RED BLUE")


@dataclass(slots=True)
class Record:
    log: list


class Knot:
    def __init__(self):
        self.log, self.owner, self.colour, self.rule = [0], self, Colour.RED, lambda: 0


# A start, and the way to the cell that step changes in place.
FORMS = {
    "list": (lambda: [0], lambda state: state),
    "dict": (lambda: {0: 0}, lambda state: state),
    "deque": (lambda: deque([0]), lambda state: state),
    "array": (lambda: np.zeros(2), lambda state: state),
    "nested": (lambda: ("a", {"log": [0]}), lambda state: state[1]["log"]),
    "named tuple": (lambda: Pair([0]), lambda state: state.log),
    "dataclass": (lambda: Record([0]), lambda state: state.log),
    "cyclic object": (Knot, lambda state: state.log),
}


class Climb:
    """Reach 4 exactly, for 10; each step costs 1."""

    deterministic = True

    def __init__(self, start, cell):
        self.start, self.cell = start, cell

    def actions(self, state):
        return {"walk", ("jump", 3)} if self.cell(state)[0] < 4 else ()

    def step(self, state, action, rng):
        self.cell(state)[0] += 1 if action == "walk" else action[1]
        return state, 10 * (self.cell(state)[0] == 4) - 1


@pytest.mark.parametrize("form", FORMS)
def test_a_state_that_changes_in_place_is_searched_on_copies(form):
    climb = Climb(*FORMS[form])
    state = climb.start()
    climb.cell(state)[0] = 2
    assert fp.Expectimax(climb).search(state).q == {"walk": 8, ("jump", 3): -1}
    assert fp.MonteCarloSearch(climb).search(state, simulations=400).value == pytest.approx(3, abs=1.5)
    assert climb.cell(state)[0] == 2
    assert key_of(copy.deepcopy(state)) == key_of(state) != key_of(climb.start())
    assert fp.check_simulator(climb, steps=20).most_actions == 2


def test_keys_follow_content():
    assert key_of((np.int64(3), {"a": 1, "b": 2})) == key_of((3, {"b": 2, "a": 1}))
    assert key_of(np.array([[1], [2]], object)) == key_of(np.array([[1], [2]], object))
    different = [-1, -2, np.zeros((2, 3)), np.zeros((3, 2)), Colour.RED, Colour.BLUE, (1, (2,)), ((1,), 2)]
    assert len(set(map(key_of, different))) == len(different)


def test_an_exception_reaches_the_user_as_it_is():
    with pytest.raises(KeyError, match="log"):
        fp.MonteCarloSearch(Climb(lambda: {}, lambda state: state["log"])).search()
