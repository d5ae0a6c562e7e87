"""`foreplan search`."""

from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import foreplan as fp
from foreplan.cli import options
from foreplan.cli.files import check_outputs, write
from foreplan.cli.groups import given, refuse
from foreplan.cli.options import ModelReading
from foreplan.cli.simulators import Columns, file_of, load_simulator
from foreplan.cli.sources import parse_setting
from foreplan.support.errors import InputError

_GAME = (
    "A built-in game (ConnectFour, Go, TicTacToe) or world, a model's table, a saved model, a Gymnasium id, "
    "an OpenSpiel game (openspiel:chess) or your own simulator (file.py:Class)."
)
_METHOD = "mcts, monte-carlo, td-search, dyna-2, expectimax or sparse-sampling."


@dataclass(frozen=True)
class Settings:
    """The commonest keywords of the searchers; --set reaches the rest."""

    discount: options.OptionalDiscount = None
    horizon: Annotated[int | None, Option(metavar="N", help="Count N steps from here.")] = None
    exploration: Annotated[float | None, Option(metavar="C", help="How widely to explore.")] = None
    tree_policy: Annotated[str | None, Option(metavar="NAME", help="For mcts: uct or epsilon-greedy.")] = None
    rave: Annotated[bool | None, Option(help="For mcts: share what is learned of an action.")] = None
    transpositions: Annotated[bool | None, Option(help="For mcts: one node for each state.")] = None
    threads: Annotated[int | None, Option(metavar="N", help="For mcts on a compiled simulator.")] = None
    max_memory: Annotated[float | None, Option(metavar="MB", help="For mcts: the most for its tree.")] = None
    depth: Annotated[int | None, Option(metavar="N", help="For expectimax and sparse-sampling.")] = None
    width: Annotated[int | None, Option(metavar="N", help="For sparse-sampling: samples an action.")] = None
    step_size: Annotated[float | None, Option(metavar="ALPHA", help="For td-search and dyna-2.")] = None
    trace_decay: Annotated[float | None, Option(metavar="LAMBDA", help="For td-search and dyna-2.")] = None


def search(
    name: Annotated[str, Argument(metavar="GAME", help=_GAME)],
    *,
    position: Annotated[
        str | None,
        Option(metavar="MOVES", help='The moves so far, as 4453 in Connect Four or "E5 C4" in Go.'),
    ] = None,
    label: Annotated[
        str | None,
        Option("--state", "--start", metavar="STATE", help="The state of a model, world or simulator."),
    ] = None,
    simulations: Annotated[
        int | None, Option(metavar="N", help="Stop after N simulations; 10,000 if there is no budget.")
    ] = None,
    seconds: Annotated[
        float | None, Option("--seconds", "--time-limit", metavar="SECONDS", help="Stop after this long.")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help=_METHOD)] = "mcts",
    settings: Settings,
    more: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any other option of the method.")
    ] = None,
    seed: options.Seed = None,
    output: options.Output = None,
    report: options.Report = None,
    as_json: options.Json = False,
    reading: Columns,
    probability: options.Probability = None,
    option: options.WorldSettings = None,
) -> None:
    """Find the best action from one position or state."""
    from foreplan.cli import positions
    from foreplan.cli.answers import Answer
    from foreplan.core.labels import label_text
    from foreplan.search.methods import method_named, searcher_maker
    from foreplan.search.searcher import Budget
    from foreplan.support.options import check_seed

    Budget(simulations, seconds)  # refuses a bad one before anything is compiled
    check_seed(seed := seed or 0, "--seed")
    if label is not None:
        refuse({"position": position}, "and --state both say where to start; give one")
    make = searcher_maker(method, _keywords(settings, more or []), _spelled)
    check_outputs({"--output": output, "--report": report}, inputs=[file_of(name)])

    with ExitStack() as stack:
        game, observation = load_simulator(name, reading, ModelReading(probability, option=option)), None
        if positions.is_environment(game):
            stack.enter_context(closing(game))
            if label is None:
                observation, _ = game.reset(seed=seed)
            else:  # an environment cannot be put in a state, but its model can
                game = fp.MDP.from_gymnasium(game)
        state = positions.state_of(game, position, label, seed)
        searcher = make(game, seed=seed)
        root = searcher.problem.root(state, searcher.kit)
        if not positions.is_environment(game):
            state = observation = searcher.problem.shown(root)  # a start may be drawn, so it is drawn once
        board = positions.picture_of(game, state)
        result = searcher.search(state, simulations=simulations, seconds=seconds)
        where = None if board else label_text(observation)
        answer = Answer(method_named(method) or method, searcher, root, board, where, result)
        write(answer.columns, output)
        if report is not None:
            from foreplan.reports.pages import write_page
            from foreplan.reports.pages_of_searches import search_page

            page = search_page(result, moves=answer.columns()["move"].tolist(), state=where)
            write_page(page, report, source=Path(name).name)
        print(answer.record() if as_json else answer.summary(), flush=True)


def _keywords(settings: Settings, more: list[str]) -> dict[str, Any]:
    keywords = given(**vars(settings))
    for setting in more:
        key, value = parse_setting(setting, "--set")
        if key in keywords:
            raise InputError(f"--set {setting}: {key} is given twice")
        keywords[key] = value
    return keywords


def _spelled(key: str) -> str:
    return f"--{key.replace('_', '-')}" if hasattr(Settings, key) else key
