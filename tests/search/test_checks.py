import random
from typing import NamedTuple

import numpy as np
import pytest
from stock_rooms import Listed, Sampled, Shelf, sell

import foreplan as fp


class Nim:
    def start(self):
        return [7, 0]

    def actions(self, state):
        return range(1, min(state[0], 3) + 1)

    def player(self, state):
        return state[1]

    def step(self, state, take, rng):
        state[0], state[1] = state[0] - take, 1 - state[1]
        return state, (state[0] == 0) * (2 * state[1] - 1)


def altered(base, **members):
    return type("Mine", (base,), members)()


def own_stock(self, stock, order, rng):
    self.days = getattr(self, "days", 0) + 1
    return sell(stock, order, self.days % 3)


def pay_the_mover(self, state, take, rng):
    return [state[0] - take, 1 - state[1]], float(state[0] == take)


def skewed(self, stock, order):
    return [(share, *sell(stock, order, demand)) for demand, share in enumerate((0.6, 0.2, 0.2))]


FAULTS = [
    (Sampled, {"step": None}, "no method step"),
    (Sampled, {"step": lambda self, s, a: (s, 0)}, r"step\(self, state, action, rng\)"),
    (Sampled, {"start": lambda self: None}, "start returned None"),
    (Sampled, {"step": lambda self, s, a, rng: (s, 0, False, False, {})}, "without truncated"),
    (Nim, {"step": lambda self, s, a, rng: (0.0, s)}, "in that order"),
    (Sampled, {"step": lambda self, s, a, rng: (0.5, s)}, "in that order"),
    (Sampled, {"step": lambda self, s, a, rng: (s, False, 2.5)}, "in that order"),
    (Sampled, {"step": lambda self, s, a, rng: (s, np.nan)}, "step, in state 1, action .*reward is nan"),
    (Sampled, {"step": own_stock}, "changes self.days"),
    (Sampled, {"step": lambda self, s, a, rng: (s, random.random())}, "draws from random"),
    (Sampled, {"step": lambda self, s, a, rng: (s, np.random.default_rng().random())}, "chance from rng"),
    (Sampled, {"actions": lambda self, s: [0, 0]}, "twice"),
    (Sampled, {"actions": lambda self, s: [[0]]}, "hashable"),
    (Sampled, {"actions": lambda self, s: 3}, "list the actions"),
    (Sampled, {"start": lambda self: [random.Random(0)]}, "holds a random generator"),
    (Nim, {"player": lambda self, s: s.pop()}, "player, .* changed the state"),
    (Nim, {"player": lambda self, s: s[1] + 1}, "0 for the first player"),
    (Sampled, {"deterministic": True}, "remove deterministic"),
    (Nim, {"best_return": 0.5}, "a player got 1"),
    (Sampled, {"outcomes": skewed}, "make them agree"),
    (Sampled, {"outcomes": lambda self, s, a: [(0.9, s, 0)]}, "sum to 0.9"),
    (Nim, {"key": lambda self, s: s[0]}, "different players"),
    (Nim, {"step": pay_the_mover}, "whichever player"),
    (Nim, {"playout": lambda self, s, rng: 3}, "not legal"),
    (Nim, {"prior": lambda self, s: {1: -1}}, "prior.*0 or more"),
    (Nim, {"value": lambda self, s: None}, "value is None"),
    (Sampled, {"discount": 1}, "ended no episode"),
]


@pytest.mark.parametrize(("base", "members", "message"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_fault_is_explained(base, members, message):
    with pytest.raises(fp.InputError, match=message):
        fp.check_simulator(altered(base, **members), steps=200)


def test_sound_simulators_pass_and_are_described():
    report = fp.check_simulator(Nim(), steps=200)
    assert (report.players, report.chance, report.most_actions) == (2, False, 3)
    assert 3 < report.mean_length < 5
    assert "deterministic = True" in repr(report)
    assert report.to_frame()["players"].tolist() == [2]
    assert fp.check_simulator(Listed(), steps=100).chance
    assert fp.check_simulator(Shelf(), steps=100).compiled
    assert fp.check_simulator(fp.worlds.TicTacToe(), steps=200).notes == ()


def test_a_count_in_self_that_affects_nothing_is_no_fault():
    def step(self, stock, order, rng):
        self.calls = getattr(self, "calls", 0) + 1
        return Sampled.step(self, stock, order, rng)

    assert fp.check_simulator(altered(Sampled, step=step), steps=100).steps == 100


def test_an_exception_passes_through_with_its_place():
    with pytest.raises(ZeroDivisionError) as caught:
        fp.check_simulator(altered(Sampled, step=lambda self, s, a, rng: 1 / 0))
    assert "Mine.step, in state 1" in caught.value.__notes__[0]


def test_compiled_arithmetic_that_differs_is_found():
    @fp.compiled
    class Wraps(NamedTuple):
        def start(self):
            return 1

        def actions(self, state):
            return range(1)

        def step(self, state, action, rng):
            return (state + 1) * 2**62 % 1001, 0.0

    with pytest.raises(fp.InputError, match=r"compiled, but .* in Python"):
        fp.check_simulator(Wraps(), horizon=5, steps=5)
