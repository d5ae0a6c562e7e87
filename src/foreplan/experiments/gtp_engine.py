"""A player of Go behind the commands of the Go Text Protocol."""

import math
import warnings
from collections.abc import Iterable
from time import perf_counter
from typing import Any

import numpy as np

from foreplan.adapters.gtp_lines import GAME_COMMANDS, Handler, colour, decimal, vertex, whole
from foreplan.adapters.sgf import read_sgf
from foreplan.experiments.clock import Clock
from foreplan.experiments.go_players import GoPlayer, final_status
from foreplan.experiments.gtp_board import FreeBoard, handicap_points, most_fixed_stones
from foreplan.experiments.players import RESIGN
from foreplan.support.errors import InputError, Notice
from foreplan.worlds.go.game import MOST_KOMI, Go

_SIZES = range(5, 20)
_LEAST_SECONDS = 1e-3


class Engine:
    """Each public method is a command. One that is refused changes nothing.

    The player is compiled and made ready by the commands that set up a game, before any clock runs.
    """

    def __init__(self, player: GoPlayer, *, seed: int = 0) -> None:
        self._player, self._seed = player, seed
        self._budget, self._may_resign = dict(player.budget), player.may_resign
        self._clocks, self._komi = (Clock(), Clock()), 7.5
        self._counting: dict[int, float] = {}  # the seconds that judging a board of each size takes
        self._has_searched = False
        self._made: FreeBoard | None = None

    @property
    def commands(self) -> dict[str, Handler]:
        return {name: getattr(self, name.replace("-", "_")) for name in GAME_COMMANDS}

    @property
    def _board(self) -> FreeBoard:
        return self._made or self._use(FreeBoard(_game(_SIZES[-1], self._komi)))

    def _use(self, board: FreeBoard) -> FreeBoard:
        if board.game.size not in self._counting:
            self._rehearse(board.game)
        self._seed += self._has_searched  # so that the games of a series differ
        self._player.new_game(board.game, 0, self._seed)
        self._made, self._has_searched = board, False
        return board

    def _rehearse(self, game: Go) -> None:
        """Run all that a move may need, and time the one part that no budget limits."""
        start = game.start()
        self._player.new_game(game, 0, self._seed)
        self._player.budget = {"simulations": 20}
        self._player.choose(start, game.actions(start))
        game.step(start, game.pass_action)
        if not self._counting:
            final_status(Go(_SIZES[0]), Go(_SIZES[0]).start())
        before = perf_counter()
        final_status(game, start)
        self._counting[game.size] = perf_counter() - before

    def _begin(self, game: Go) -> None:
        self._use(FreeBoard(game))
        for clock in self._clocks:
            clock.reset()

    def boardsize(self, size: str) -> None:
        if size.isascii() and size.isdigit() and not (len(size) < 10 and int(size) in _SIZES):
            raise InputError("unacceptable size")
        self._begin(_game(whole(size), self._komi))

    def clear_board(self) -> None:
        self._begin(self._board.game)

    def komi(self, points: str) -> None:
        """Sabaki sends it before the size, so it makes no board."""
        self._komi = decimal(points)
        if self._made is not None:
            self._made.game = _game(self._made.game.size, self._komi)
            self._use(self._made)

    def set_random_seed(self, seed: str) -> None:
        self._seed, self._has_searched = whole(seed), False
        self._use(self._board)

    def play(self, who: str, where: str) -> None:
        self._board.play(colour(who), vertex(where, self._board.game.size))

    def undo(self) -> None:
        self._board.undo()

    def genmove(self, who: str) -> str:
        mover, board, before = colour(who), self._board, perf_counter()
        if (action := self._choose(mover)) is not RESIGN:
            board.play(mover, action)
        self._clocks[mover].charge(perf_counter() - before)
        return self._text([action])

    def reg_genmove(self, who: str) -> str:
        """For regression tests: the answer does not depend on what was searched before."""
        mover = colour(who)
        self._player.new_game(self._board.game, 0, self._seed)
        return self._text([self._choose(mover)])

    def _choose(self, mover: int) -> Any:
        board, player, budget = self._board, self._player, dict(self._budget)
        game, state = board.game, board.game.with_turn(board.state, mover)
        share = self._clocks[mover].share(game.size**2 - board.n_stones)
        counting = self._counting[game.size]
        # With no time to count the board, it plays on as if the other had not passed, and does not resign.
        if hurried := share < 2 * counting:
            state = (
                game.with_turn(game.with_turn(state, 1 - mover), mover) if game.has_passed(state) else state
            )
        if share < math.inf:
            share -= 0 if hurried else counting
            budget["seconds"] = min(budget["seconds"] or math.inf, max(share, _LEAST_SECONDS))
        player.budget, player.may_resign, self._has_searched = budget, self._may_resign and not hurried, True
        return player.choose(state, game.actions(state))

    def _text(self, actions: Iterable[Any]) -> str:
        return " ".join("resign" if one is RESIGN else self._board.game.action_text(one) for one in actions)

    def showboard(self) -> str:
        return "\n" + self._board.game.picture(self._board.state)

    def final_score(self) -> str:
        game = self._board.game
        lead = final_status(game, self._board.state).lead + (game.komi - self._komi)
        return f"{'BW'[int(lead < 0)]}+{abs(lead):.12g}" if lead else "0"

    def final_status_list(self, status: str) -> str:
        """One chain a line."""
        from scipy.ndimage import label

        if status not in ("alive", "dead", "seki"):
            raise InputError("syntax error")
        stones = self._board.game.stones(self._board.state)
        dead, seki, _ = final_status(self._board.game, self._board.state)
        statuses = np.full(stones.size, "alive")
        statuses[list(seki)], statuses[list(dead)] = "seki", "dead"
        lines = []
        for side in (1, -1):
            chains, count = label((stones == side) & (statuses == status).reshape(stones.shape))
            lines += [self._text(np.flatnonzero(chains == chain + 1).tolist()) for chain in range(count)]
        return "\n".join(lines)

    def loadsgf(self, path: str, before_move: str | None = None) -> None:
        last = None if before_move is None else max(whole(before_move) - 1, 0)
        try:
            record = read_sgf(path)
            komi = self._komi if record.komi is None else record.komi
            board = FreeBoard(_game(record.size, komi), record.setup)
            for move in record.moves[:last]:
                board.play(*move)
        except InputError as error:
            warnings.warn(f"loadsgf: {error}", Notice, stacklevel=1)
            raise InputError("cannot load file") from None
        self._komi = komi
        self._use(board)

    def fixed_handicap(self, count: str) -> str:
        if not 2 <= whole(count) <= most_fixed_stones(self._board.game.size):
            raise InputError("invalid number of stones")
        return self.place_free_handicap(count)

    def place_free_handicap(self, count: str) -> str:
        """The protocol lets an engine place fewer stones than it is asked for."""
        if not 2 <= whole(count) < (size := self._board.game.size) ** 2:
            raise InputError("invalid number of stones")
        placed = self._text(handicap_points(size, min(whole(count), most_fixed_stones(size) or 4)))
        self.set_free_handicap(*placed.split())
        return placed

    def set_free_handicap(self, *vertices: str) -> None:
        game = self._board.game
        points = [vertex(word, game.size) for word in vertices]
        if self._board.n_stones:
            raise InputError("board not empty")
        if not 2 <= len(set(points) - {-1, game.pass_action}) == len(points) < game.size**2:
            raise InputError("bad vertex list")
        self._use(FreeBoard(game, [(0, point) for point in points]))

    def time_settings(self, main: str, period: str, stones: str) -> None:
        self._set_clocks(_seconds(main), _seconds(period), whole(stones))

    def kgs_time_settings(self, system: str, *values: str) -> None:
        match system, values:
            case "none", ():
                self._set_clocks(math.inf, 0, 0)
            case "absolute", (main,):
                self._set_clocks(_seconds(main), 0, 0)
            case "canadian", (main, period, stones):
                self.time_settings(main, period, stones)
            case "byoyomi", (main, period, periods):
                self._set_clocks(_seconds(main), _seconds(period) * bool(whole(periods)), 1, japanese=True)
            case _:
                raise InputError("syntax error")

    def _set_clocks(self, main: float, period: float, stones: int, *, japanese: bool = False) -> None:
        # The first is the protocol's way to say that there is no limit, and the second can mean nothing else.
        if (period and not stones) or not (main or period):
            main = math.inf
        settings = main, period, stones if period else 0, japanese
        self._clocks = Clock(*settings), Clock(*settings)
        _ = self._board  # compiles now, if no game was set up

    def time_left(self, who: str, seconds: str, stones: str) -> None:
        self._clocks[colour(who)].tell(decimal(seconds), whole(stones))
        _ = self._board


def _game(size: int, komi: float) -> Go:
    """The protocol has an engine accept any komi."""
    return Go(size, komi=min(max(komi, -MOST_KOMI), MOST_KOMI))


def _seconds(word: str) -> float:
    if (seconds := decimal(word)) < 0:
        raise InputError("syntax error")
    return seconds
