"""`foreplan reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from foreplan.cli import options
from foreplan.cli.groups import given, refuse
from foreplan.cli.text import aligned, paragraphs
from foreplan.support.errors import InputError
from foreplan.support.settings import plain_name

_NAME = (
    "gridworld, ab, dyna-maze, blocking-maze, shortcut-maze, prioritized-sweeping, search or dyna-2; "
    "all of those if none is named. Or go, which takes hours."
)


def reproduce(
    name: Annotated[str | None, Argument(metavar="[NAME]", help=_NAME)] = None,
    *,
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Write each figure and table here.")
    ],
    games: Annotated[int | None, Option(metavar="N", help="For go: the games of each player, 100.")] = None,
    workers: Annotated[int | None, Option(metavar="N", help="For go: play up to N games at once.")] = None,
    as_json: options.Json = False,
) -> None:
    """Compute the textbook's results afresh, and show each beside the published one."""
    import json

    from foreplan.reports.pictures import need_matplotlib
    from foreplan.support.output import write_table

    need_matplotlib()
    from foreplan.experiments.textbook import QUICK, WHEN_NAMED
    from foreplan.reports.reproductions import save_figure

    known = [*QUICK, *WHEN_NAMED]
    chosen = list(QUICK) if name is None else [each for each in known if plain_name(each) == plain_name(name)]
    if not chosen:
        raise InputError(f'there is no result "{name}"; they are {", ".join(known)}')
    if chosen[0] in QUICK:
        refuse(given(games=games, workers=workers), "is for go")
    try:
        (folder := output.expanduser()).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--output {output}: cannot be used as a folder: {error.strerror}") from None
    claims = {}
    for each in chosen:
        if each in QUICK:
            result = QUICK[each]()
        else:
            count = 100 if games is None else games
            result = WHEN_NAMED[each](
                folder / f"{each}-games", count, progress=True, **given(workers=workers)
            )
        write_table(result.table, folder / f"{each}.csv")
        save_figure(result.title, result.table, result.chart, folder / f"{each}.png")
        claims[each] = [claim._asdict() for claim in result.claims]
        if not as_json:
            lines = aligned([("", "ours", "published"), *result.claims], "<><")
            print(paragraphs([f"{result.title}: {result.source}", *lines]), end="\n\n", flush=True)
    print(json.dumps(claims) if as_json else f"The figures and tables are in {output}.")
