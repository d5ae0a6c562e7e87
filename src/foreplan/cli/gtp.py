"""`foreplan gtp`."""

import sys
from contextlib import redirect_stdout
from functools import cache, partial
from typing import Annotated

from typer import Option

import foreplan as fp
from foreplan.adapters.gtp_lines import GAME_COMMANDS, Handler, answer, serve
from foreplan.cli import options
from foreplan.cli.groups import given
from foreplan.support.options import check_number, check_seed, check_whole

_PLAYER = "default, uct, td-search, dyna-2 or td-learning, with any options, as uct:exploration=0.5."


def gtp(
    *,
    simulations: Annotated[
        int | None, Option(metavar="N", help="The most for a move; 10,000 if there is no budget or clock.")
    ] = None,
    seconds: Annotated[float | None, Option(metavar="SECONDS", help="The longest for a move.")] = None,
    player: Annotated[str, Option(metavar="NAME", help=_PLAYER)] = "default",
    seed: options.Seed = None,
    threads: Annotated[
        int | None, Option(metavar="N", help="For default and uct: search N trees at once.")
    ] = None,
    resign: Annotated[bool, Option(help="Whether to give up a hopeless game.")] = True,
) -> None:
    """Play Go by the Go Text Protocol on standard input and output, as Sabaki and GoGui expect."""
    check_seed(seed := seed or 0, "--seed")
    for name, number in given(simulations=simulations, threads=threads).items():
        check_whole(f"--{name}", number)
    if seconds is not None:
        check_number("--seconds", seconds, 0.001)

    @cache
    def engine() -> dict[str, Handler]:
        """Made late, since the imports take seconds, and a controller first asks only who is there."""
        from foreplan.experiments.gtp_engine import Engine
        from foreplan.experiments.lineup import go_player

        chosen = go_player(player, {"simulations": simulations, "seconds": seconds}, **given(threads=threads))
        chosen.may_resign = resign
        return Engine(chosen, seed=seed).commands

    if player != "default":
        engine()  # a wrong name or option is refused here, not in a reply
    commands: dict[str, Handler] = {"name": lambda: "foreplan", "version": lambda: fp.__version__}
    commands |= {name: partial(lambda *words: answer(engine(), *words), name) for name in GAME_COMMANDS}
    replies = sys.stdout.buffer
    with redirect_stdout(sys.stderr):  # a stray print would be taken for a reply
        serve(commands, sys.stdin.buffer, replies)
