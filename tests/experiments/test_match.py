import signal
from functools import partial

import pytest

import foreplan as fp

GAME = fp.worlds.TicTacToe()


def lowest(state):
    return GAME.actions(state)[0]


class CallTheCoin:
    """The first player calls a coin, once."""

    def start(self):
        return "toss"

    def player(self, state):
        return 0

    def actions(self, state):
        return [0, 1] if state == "toss" else []

    def step(self, state, action, rng):
        return "over", 1 if rng.integers(2) == action else -1


class Witness(fp.Player):
    def __init__(self, interrupt_in=None):
        self.heard, self.seats, self.closed, self.interrupt_in = [], [], 0, interrupt_in

    def new_game(self, game, seat, seed):
        self.heard.append([])
        self.seats.append(seat)

    def choose(self, state, actions):
        if len(self.seats) == self.interrupt_in:
            signal.raise_signal(signal.SIGINT)
        return actions[-1]

    def hear(self, seat, action):
        self.heard[-1].append(action)

    def close(self):
        self.closed += 1


def test_random_play_gives_the_known_odds_for_each_seat():
    result = fp.match(GAME, "random", "random", games=1000)
    odds = 737 / 1260, 160 / 1260, 363 / 1260  # of the player who begins
    assert [count / 500 for count in result.by_seat[0]] == pytest.approx(odds, abs=0.06)
    assert [count / 500 for count in result.by_seat[1]] == pytest.approx(odds[::-1], abs=0.06)
    assert result.score.low < 0.5 < result.score.high < result.score.low + 0.06


def test_each_row_replays_to_its_score():
    for row in fp.match(GAME, "random", "random", games=30).to_frame().itertuples():
        *before, last = row.moves.split()
        _, reward, done = GAME.step(GAME.position(before), int(last) - 1)
        assert done
        assert row.score == (1 + reward * (-1) ** row.seat) / 2


def test_workers_and_the_form_of_a_player_do_not_change_the_games():
    named = fp.match(GAME, "Monte_Carlo:simulations=200,horizon=9", "random", games=12, seed=3)
    maker = partial(fp.MonteCarloSearch, horizon=9)
    assert fp.match(GAME, maker, "random", games=12, seed=3, simulations=200, workers=2).games == named.games
    assert fp.match(GAME, maker, "random", games=12, seed=4, simulations=200).games != named.games
    assert named.score.low > 0.5


def test_a_made_searcher_plays_itself():
    searcher = fp.MonteCarloSearch(GAME)
    before = searcher.kit.rng.copy()
    assert fp.match(GAME, searcher, "random", games=12, simulations=200).score.low > 0.5
    assert (searcher.kit.rng != before).any()
    with pytest.raises(fp.InputError, match=r"partial\(MonteCarloSearch"):
        fp.match(GAME, searcher, "random", workers=2)


@pytest.mark.parametrize("caller", ["monte-carlo:simulations=2", lambda state, rng: rng.integers(2)])
def test_no_player_sees_the_matchs_coin(caller):
    wins, _, losses = fp.match(CallTheCoin(), caller, "random", games=300).by_seat[0]
    assert wins + losses == 150
    assert 55 < wins < 95


def test_repeated_games_count_once():
    with pytest.warns(fp.Notice, match="repeated one game"):
        result = fp.match(GAME, lowest, lowest, games=100)
    assert (result.distinct, result.tally) == (2, (50, 0, 50))
    assert result.score == pytest.approx((0.5, 1 - 0.95**0.5, 0.95**0.5))


def test_an_opening_is_played_from_both_seats_and_counts_once():
    result = fp.match(GAME, lowest, lowest, games=40, opening=3)
    assert [game.actions for game in result.games[::2]] == [game.actions for game in result.games[1::2]]
    assert result.distinct > 30
    assert result.score.low == pytest.approx(0.05 ** (1 / 20) / 2)


def test_ctrl_c_keeps_the_finished_games_and_closes_the_players():
    witness = Witness(interrupt_in=4)
    with pytest.warns(fp.Notice, match="3 finished games"):
        result = fp.match(GAME, witness, "random", seed=1)
    assert result.interrupted
    assert (witness.seats, witness.closed) == ([0, 1, 0, 1], 1)
    assert [list(game.actions) for game in result.games] == witness.heard[:3]


def test_cut_games_are_told():
    with pytest.warns(fp.Notice, match="6 of the games were cut after 4 moves"):
        assert fp.match(GAME, "random", "random", games=6, max_moves=4).tally == (0, 6, 0)


@pytest.mark.parametrize(
    ("player", "options", "message"),
    [
        (lambda state: 9, {}, "game 1, move 1: <lambda> chose 9, which is not legal"),
        (lambda game: fp.MCTS(game), {}, r"must take \(game, seed\)"),
        ("mtcs", {}, "not a player; the players are random, mcts"),
        ("mcts:1000", {}, "NAME=VALUE"),
        ("mcts:depth=3", {}, "mcts has no option depth"),
        ("mcts:rave=no", {}, "true or false"),
        ("mcts:seconds=soon", {}, "seconds must be a positive number"),
        (3, {}, "a player is a text"),
        ("random", {"games": 0}, "games must be a whole number"),
        ("random", {"games": 3, "opening": 2}, "must be even"),
        ("random", {"opening": 9}, "leaves none to play"),
        ("random", {"confidence": 95}, "between 0 and 1"),
    ],
)
def test_refusals(player, options, message):
    with pytest.raises(fp.InputError, match=message):
        fp.match(GAME, player, "random", **options)


def test_a_problem_of_one_player_is_refused():
    with pytest.raises(fp.InputError, match="two players"):
        fp.match(fp.worlds.gridworld(), "random", "random")


class SharedPrize(CallTheCoin):
    """Returns that sum to 1, as in OpenSpiel's constant-sum games: the first player takes all or nothing."""

    deterministic = True

    def utility_sum(self):
        return 1.0

    def step(self, state, action, rng):
        return "over", action


def test_nothing_of_a_shared_prize_is_a_loss():
    for game in fp.match(SharedPrize(), "random", "random", games=20).games:
        assert game.score == game.actions[0] ^ game.seat


def test_a_searcher_without_a_seed_can_play():
    maker = partial(fp.Expectimax, depth=1)
    assert all(game.score for game in fp.match(SharedPrize(), maker, "random", games=20).games[::2])
