"""`foreplan match`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import foreplan as fp
from foreplan.cli import options
from foreplan.cli.files import check_outputs, write, write_report
from foreplan.cli.groups import given
from foreplan.cli.options import ModelReading, Reading
from foreplan.cli.simulators import file_of, load_simulator, send_along
from foreplan.cli.text import aligned, paragraphs
from foreplan.support.words import counted, printable

_GAME = "ConnectFour, Go, TicTacToe, an OpenSpiel game (openspiel:chess) or your own (file.py:Class)."
_PLAYER = (
    "random, or a method of search with any options, as mcts:simulations=1000,rave=true. "
    'In Go also default, uct, td-search, dyna-2, td-learning, or a program, as "gtp:gnugo --mode gtp".'
)


def match(
    name: Annotated[str, Argument(metavar="GAME", help=_GAME)],
    first: Annotated[str, Argument(metavar="PLAYER", help=_PLAYER)],
    second: Annotated[str, Argument(metavar="OPPONENT", help="Named in the same way.")],
    *,
    games: Annotated[int | None, Option(metavar="N", help="Play N games; 100 unless given.")] = None,
    simulations: Annotated[
        int | None, Option(metavar="N", help="For each move of a player without a budget of its own.")
    ] = None,
    seconds: Annotated[
        float | None, Option(metavar="SECONDS", help="The same as a time: for a move, not for the match.")
    ] = None,
    opening: Annotated[
        int | None, Option(metavar="N", help="Begin each pair of games with the same N random moves.")
    ] = None,
    max_moves: Annotated[int | None, Option(metavar="N", help="Cut a game short here.")] = None,
    confidence: options.Confidence = None,
    seed: options.Seed = None,
    workers: Annotated[int, Option(metavar="N", help="Play up to N games at once, in processes.")] = 1,
    scheduler: options.Scheduler = None,
    option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A setting of the game, as size=9.")
    ] = None,
    size: Annotated[int | None, Option(metavar="N", help="Short for --option size=N.")] = None,
    komi: Annotated[float | None, Option(metavar="K", help="Short for --option komi=K.")] = None,
    records: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep each game here, with SGF for Go; resume from here.")
    ] = None,
    move_timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="The longest wait for a GTP program; 120 unless given.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write a row for each game.")
    ] = None,
    report: options.Report = None,
    as_json: options.Json = False,
) -> None:
    """Play two players against each other, with alternating colours. Ctrl-C keeps the finished games."""
    check_outputs({"--output": output, "--report": report}, inputs=[file_of(name)])
    option = [*(option or []), *(f"{key}={value}" for key, value in given(size=size, komi=komi).items())]
    game = load_simulator(name, Reading(), ModelReading(option=option or None))
    if scheduler is not None:
        send_along(name)
    settings = given(games=games, simulations=simulations, seconds=seconds, opening=opening, seed=seed)
    settings |= given(max_moves=max_moves, confidence=confidence, records=records, move_timeout=move_timeout)
    result = fp.match(game, first, second, workers=workers, executor=scheduler, progress=True, **settings)
    if result.games:  # an empty table must not replace an earlier match's
        write(result.columns, output)
        write_report(result, report, [name])
    if result.games or result.failures:
        print(_record(result) if as_json else _summary(name, result), flush=True)
    if result.interrupted:
        raise Exit(130)
    if result.failures:
        raise Exit(1)


def _record(result: "fp.MatchResult") -> str:
    return json.dumps(
        {
            "first": result.first,
            "second": result.second,
            "score": result.score._asdict() if result.games else None,
            "confidence": result.confidence,
            "games": len(result.games),
            **result.tally._asdict(),
            "by_seat": [tally._asdict() for tally in result.by_seat],
            "distinct": result.distinct,
            "opening": result.opening,
            "interrupted": result.interrupted,
            "failures": [vars(failure) for failure in result.failures],
        }
    )


def _summary(name: str, result: "fp.MatchResult") -> str:
    from foreplan.reports import run_facts as facts

    title = f"{result.first} against {result.second}, {counted(len(result.games), 'game')} of {name}"
    verdict, failed = (
        list(map(printable, lines)) for lines in (facts.match_verdict(result), facts.failures(result))
    )
    return paragraphs([printable(title)], aligned(facts.tally_rows(result), "<>>>"), verdict, failed)
