"""Play two players against each other."""

import os
import warnings
from functools import partial
from typing import Any

from foreplan.experiments.lineup import is_program, names_of, player_in
from foreplan.experiments.match_records import files_of, store_of
from foreplan.experiments.match_result import FailedGame, MatchResult, PlayedGame
from foreplan.experiments.players import Player
from foreplan.experiments.referee import Referee
from foreplan.search.problems import problem_of
from foreplan.search.searcher import Searcher
from foreplan.support.errors import InputError, Notice
from foreplan.support.options import check_confidence, check_seed, check_whole
from foreplan.support.resuming import resume
from foreplan.support.watch import Watch
from foreplan.support.workers import check_workers, spread
from foreplan.worlds.go.game import Go

_RUNS_A_WORKER = 16  # enough for the workers to finish at about the same time
_RUNS_ON_AN_EXECUTOR = 1_000  # whose size is unknown


def match(
    game: Any,
    first: Any,
    second: Any,
    *,
    games: int = 100,
    simulations: int | None = None,
    seconds: float | None = None,
    opening: int = 0,
    max_moves: int | None = None,
    confidence: float = 0.9,
    seed: int = 0,
    workers: int = 1,
    executor: Any = None,
    records: str | os.PathLike[str] | None = None,
    move_timeout: float | None = None,
    progress: bool | None = None,
) -> MatchResult:
    """Play with alternating seats, and give the score of `first` with an interval.

    A player is a text such as "random" or "mcts:simulations=1000,rave=true"; a searcher's class, or any
    function of (game, seed) that makes one; a function of (state) or (state, rng) that gives an action; or a
    `Player`. A searcher that is already made plays as it is, with its own generator and what it has learned,
    in one process.

    `simulations` and `seconds` are the budget for a move, of searchers that have none of their own. With
    `opening`, each pair of games begins with that many random moves. One seed gives one result for any number
    of workers, unless there is a time budget or threads. Ctrl-C returns the finished games. An illegal move
    is an `InputError`. `executor` is an Executor, a Dask client or a scheduler's address.

    Go has players of its own, such as "default", and "gtp:COMMAND" is any GTP program, which has
    `move_timeout` seconds for a reply. A game in which it breaks down goes to `failures`, unscored.
    The folder `records` keeps each game as it ends; the same match then plays only those that are missing.
    """
    for name, number, least in (("games", games, 1), ("opening", opening, 0)):
        check_whole(name, number, least)
    check_seed(seed)
    check_workers(workers, executor)
    check_confidence(confidence)
    if opening and games % 2:
        raise InputError(f"each opening is played from both seats, so games must be even, not {games}")
    if (problem := problem_of(game)).players != 2:
        raise InputError(
            "a match needs a game of two players, and this problem has one; "
            "a simulator of two says whose turn it is with player(state)"
        )
    max_moves = problem.longest if max_moves is None else max_moves
    check_whole("max_moves", max_moves)
    if opening >= max_moves:
        raise InputError(
            f"an opening of {opening} moves leaves none to play in a game of at most {max_moves}"
        )
    if first is second and isinstance(first, Player | Searcher):
        raise InputError("one object cannot take both seats; make a second one")

    budget = {"simulations": simulations, "seconds": seconds}
    if move_timeout is not None and not (is_program(first) or is_program(second)):
        raise InputError('move_timeout (--move-timeout) is for a player that is named as "gtp:COMMAND"')
    players = player_in(game, first, budget, move_timeout), player_in(game, second, budget, move_timeout)
    names = names_of((first, second), players)
    referee = Referee(game, players, names, int(seed), opening, max_moves)
    size = games
    if workers > 1 or executor is not None:
        _check_portable(first, second)
        size = -(-games // (workers * _RUNS_A_WORKER if executor is None else _RUNS_ON_AN_EXECUTOR))
    runs = [range(games)[at : at + size] for at in range(0, games, size)]
    with Watch("playing", progress=progress) as watch:

        def show(done: int) -> None:
            watch.note = f"{done:,} of {games:,} games"
            watch.tick()

        if records is None:
            by_run, interrupted = spread(referee, runs, workers=workers, executor=executor, show=show)
            played: list[Any] = [one for run in by_run for one in run]
        else:
            played, interrupted = resume(
                referee.one,
                {f"game-{number + 1:04}": number for number in range(games)},
                store_of(records, referee, first, second, budget),
                workers=workers,
                executor=executor,
                show=show,
                is_finished=lambda one: isinstance(one, PlayedGame),
                beside=partial(files_of, referee),
            )
    finished = tuple(one for one in played if isinstance(one, PlayedGame))
    failures = tuple(one for one in played if isinstance(one, FailedGame))
    result = MatchResult(*names, finished, float(confidence), opening, interrupted, failures)
    for caveat in _caveats(result, game, max_moves, problem.deterministic):
        warnings.warn(caveat, Notice, stacklevel=2)
    return result


def _check_portable(*players: Any) -> None:
    for player in players:
        if isinstance(player, Searcher):
            raise InputError(
                "a searcher that is already made plays in one process; give workers=1, or have one made "
                f"for each game with functools.partial({type(player).__name__}, ...)"
            )


def _caveats(result: MatchResult, game: Any, max_moves: int, deterministic: bool) -> list[str]:
    count, caveats = len(result.games), []
    if result.interrupted:
        caveats.append(f"Ctrl-C stopped the match; the {count:,} finished games are kept.")
    if failures := result.failures:
        caveats.append(
            f"{len(failures):,} of the games failed, and count for neither player. "
            f"With records (--records), the same match retries them. The first was {failures[0]}."
        )
    longer = result.opening + 2
    vary = f"Vary them with random first moves, as in opening={longer} (--opening {longer})."
    if result.only_repeats:
        caveats.append(
            f"The players repeated one game from each seat, so the interval counts it once. {vary}"
        )
    elif deterministic and result.distinct < count / 2:
        caveats.append(
            f"Only {result.distinct:,} of the {count:,} games differ: few lines of play were tried. {vary}"
        )
    if decided := sum(
        len(one.moves) <= result.opening and not one.resigned for one in result.games if result.opening
    ):
        caveats.append(f"{decided:,} games ended within the random opening; shorten it.")
    if cut := sum(one.cut for one in result.games):
        by = "area, without the dead stones" if isinstance(game, Go) else "their rewards so far"
        caveats.append(
            f"{cut:,} of the games were cut after {max_moves:,} moves, and scored by {by}; "
            "max_moves (--max-moves) sets the limit."
        )
    return caveats
