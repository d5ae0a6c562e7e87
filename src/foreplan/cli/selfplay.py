"""`foreplan selfplay`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import foreplan as fp
from foreplan.cli import options


def selfplay(
    *,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Write the weights here, as .npz.")
    ],
    games: Annotated[int, Option(metavar="N", help="Play N games.")] = 150_000,
    size: Annotated[int, Option(metavar="N", help="The size of the board.")] = 9,
    seed: options.Seed = None,
) -> None:
    """Learn the long-term memory of Go by TD learning, from nothing. The defaults make the shipped one."""
    from foreplan.support.output import check_output
    from foreplan.worlds.go.weights import no_weights, save_weights

    check_output(output, table=False)
    if output.suffix.lower() != ".npz":
        raise fp.InputError(f"--output {output}: end the name in .npz")
    game = fp.worlds.Go(size)
    learner = fp.Dyna2(game, weights=no_weights(size), seed=seed or 0)
    learner.train(episodes=games, simulations=0, progress=True)
    save_weights(output, learner.weights, size, games)
    print(f"Played {games:,} games; the first move is now {game.action_text(learner.act())}.")
