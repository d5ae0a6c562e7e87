from enum import Enum
from fractions import Fraction

import pytest

from foreplan.core.mdp import MDP
from foreplan.support.errors import InputError


def rows(mdp):
    return list(zip(*(column.tolist() for column in mdp.columns().values()), strict=True))


def test_only_what_can_be_reached_is_listed():
    def bet(cash, stake):
        yield Fraction(1, 4), cash + stake, stake
        yield 0.75, cash - stake, 0
        yield 0, 99, 0

    mdp = MDP.from_function(2, lambda cash: [2] if 0 < cash < 4 else [], bet)
    assert mdp.states == [2, 4, 0] and mdp.start.tolist() == [1, 0, 0]
    assert rows(mdp) == [(2, 2, 4, 0.25, 2), (2, 2, 0, 0.75, 0)]


def test_done_ends_the_episode_and_no_outcomes_forbid_a_listed_action():
    Move = Enum("Move", "ON OFF")

    def outcomes(state, move):
        return [(1, (state[0] + 1,), 3, state == (1,))] if move is Move.ON else []

    mdp = MDP.from_function({(0,): 0.5, (1,): 0.5}, Move, outcomes, minimise=True)
    assert rows(mdp) == [((0,), Move.ON, (1,), 1, 3, False), ((1,), Move.ON, (1,), 1, 3, True)]
    assert mdp.rewards.tolist() == [-3, -3]


@pytest.mark.parametrize("terminal", [3, [3, 77], lambda state: state == 3])
def test_terminal_states_are_not_explored(terminal):
    mdp = MDP.from_function(0, ["on"], lambda state, _: [(1, state + 1, 0)], terminal=terminal)
    assert mdp.terminal.tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        (lambda state, _: [("next", 1.0, 0)], "in that order"),
        (lambda state, _: [(state + 1, 1.0, 0)], "in that order"),
        (lambda state, _: [(1.0, 0, "next")], "in that order"),
        (lambda state, _: (1.0, 0, 0), "1.0 is not an outcome"),
        (lambda state, _: [(1.0, 0)], "is not an outcome"),
        (lambda state, _: [(1.0, [0], 0)], "unhashable"),
        (lambda state, _: None, "not a list"),
        (lambda state, _: [], "no outcomes"),
        (lambda state, _: [(1, state + 1, 0)], "more than 50 states"),
    ],
)
def test_mistakes_are_named(outcomes, message):
    with pytest.raises(InputError, match=message):
        MDP.from_function(0, lambda _: ["on"], outcomes, max_states=50)


def test_a_distribution_that_is_cut_off_is_refused_with_the_way_out():
    with pytest.raises(InputError, match="give its last outcome the rest"):
        MDP.from_function(0, ["wait"], lambda *_: [(0.5**sold, 0, sold) for sold in range(1, 20)])
