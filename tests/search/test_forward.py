from functools import cache

import pytest
from stock_rooms import MODEL, Listed, Sampled, Shelf

import foreplan as fp
from foreplan.search import forward

GAME = fp.worlds.TicTacToe()


def by_hand(stock, steps, leaf=lambda stock: 0.0):
    """{order: its value}"""
    values = {state: leaf(state) for state in range(4)}
    for _ in range(steps):
        q = {
            state: {
                order: sum(
                    p * (reward + 0.8 * values[after]) for p, after, reward in Listed().outcomes(state, order)
                )
                for order in range(4 - state)
            }
            for state in range(4)
        }
        values = {state: max(q[state].values()) for state in q}
    return q[stock]


@cache
def minimax(state, action):
    """For the player who takes the action."""
    after, reward, done = GAME.step(state, action)
    return abs(reward) if done else -max(minimax(after, reply) for reply in GAME.actions(after))


@pytest.mark.parametrize("source", [MODEL, Listed()], ids=["compiled", "plain"])
@pytest.mark.parametrize("steps", [1, 3, 150])
def test_a_horizon_gives_the_exact_values(source, steps):
    result = fp.Expectimax(source, discount=0.8, horizon=steps).search(1)
    assert result.q == pytest.approx(by_hand(1, steps))
    assert result.value == pytest.approx(fp.solve(MODEL, discount=0.8, horizon=steps).start_value)
    assert (result.depth, result.proven.all()) == (steps, True)


def test_deepening_comes_to_q_star_and_proves_nothing():
    result = fp.Expectimax(MODEL, discount=0.8).search(0)
    assert result.q == pytest.approx(by_hand(0, 1, fp.solve(MODEL, discount=0.8).value))
    assert result.depth > 100
    assert not result.proven.any()


def test_an_evaluator_counts_at_the_depth_but_not_at_the_horizon():
    assert fp.Expectimax(Listed(), depth=3, evaluator=float).search().q == pytest.approx(by_hand(1, 3, float))
    assert fp.Expectimax(Listed(), horizon=3, evaluator=float).search().q == pytest.approx(by_hand(1, 3))


def test_a_memo_that_overflows_loses_only_time(monkeypatch):
    monkeypatch.setattr(forward, "FEWEST_ENTRIES", 8)
    monkeypatch.setattr(forward, "MOST_ENTRIES", 8)
    assert fp.Expectimax(MODEL, discount=0.8, depth=5).search(1).q == pytest.approx(by_hand(1, 5))


def test_tic_tac_toe_is_never_lost():
    searcher, seen = fp.Expectimax(GAME), set()

    def play(state, me):
        if (state, me) in seen or not (actions := GAME.actions(state)):
            return
        seen.add((state, me))
        if GAME.player(state) == me:
            result = searcher.search(state)
            assert result.proven[0]
            assert (
                result.value == minimax(state, result.action) == max(minimax(state, a) for a in actions) >= 0
            )
            actions = [result.action]
        for action in actions:
            play(GAME.step(state, action)[0], me)

    play(GAME.start(), 0)
    play(GAME.start(), 1)


def test_the_main_line_is_the_forced_win():
    state = GAME.position("12")
    result = fp.SparseSampling(GAME).search(state)
    for action in result.main_line:
        state, reward, done = GAME.step(state, action)
    assert (result.depth, len(result.main_line), reward, done) == (5, 5, 1, True)


@pytest.mark.parametrize(("source", "state"), [(MODEL, 1), (Sampled(), 1), (Shelf(), [1])])
def test_sparse_sampling_comes_near_and_repeats(source, state):
    one, two = (fp.SparseSampling(source, discount=0.8, horizon=3, width=300).search(state) for _ in range(2))
    assert one.q == two.q == pytest.approx(by_hand(1, 3), abs=0.6)
    assert not one.proven.any()


def test_a_depth_that_is_not_reached_is_never_passed_off(monkeypatch):
    searcher = fp.Expectimax(Listed(), depth=50)
    with pytest.warns(fp.Notice, match="before depth 50"):
        result = searcher.search(simulations=200)
    assert result.simulations == result.visits.sum() == 200
    assert result.q == pytest.approx(by_hand(1, result.depth))
    monkeypatch.setattr(forward, "_MOST_PLAIN_STEPS", 100)
    with pytest.raises(fp.InputError, match="depth 50 takes over 100 steps"):
        searcher.search()


def test_too_small_a_budget_leaves_actions_untried():
    result = fp.Expectimax(Listed()).search(simulations=4)
    assert (result.depth, result.action, result.value) == (0, 0, by_hand(1, 1)[0])
    assert all(value != value for value in result.values[1:])


def test_refusals():
    with pytest.raises(fp.InputError, match="SparseSampling"):
        fp.Expectimax(Sampled())
    with pytest.raises(fp.InputError, match="at most 10,000"):
        fp.Expectimax(Listed(), depth=10**6)
    with pytest.raises(fp.InputError, match="width"):
        fp.SparseSampling(Sampled(), width=0)


@pytest.mark.parametrize("kind", [fp.Expectimax, fp.SparseSampling])
@pytest.mark.parametrize("order", [("stay", "go"), ("go", "stay")])
def test_a_free_loop_does_not_put_off_the_prize(kind, order):
    class Corridor:
        deterministic = True

        def start(self):
            return 0

        def actions(self, place):
            return order if place < 5 else ()

        def step(self, place, action, rng):
            return (place, 0) if action == "stay" else (place + 1, int(place == 4))

    for place in range(5):
        found = kind(Corridor()).search(place, simulations=500)
        assert (found.action, found.q) == ("go", {"go": 1, "stay": 1})
