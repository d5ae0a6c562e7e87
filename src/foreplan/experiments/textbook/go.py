"""Dyna-2 and its rivals in 9x9 Go, against GNU Go."""

import os
import shlex
import shutil
from pathlib import Path
from typing import Any

from foreplan.experiments.match import match
from foreplan.experiments.textbook.result import Chart, Claim, Reproduction, table_of
from foreplan.support.errors import InputError
from foreplan.worlds.go.game import Go

_RULES = "--mode gtp --chinese-rules --capture-all-dead --positional-superko --level 10 --seed {seed}"
_PLAYERS = {
    "td-learning": "hardly wins",
    "uct:simulations=1000": "behind Dyna-2",
    "td-search:simulations=1000": "behind Dyna-2",
    "dyna-2:simulations=1000": "leads these four",
    "default:simulations=3000": "69% (MoGo)",
    "default:simulations=10000": "82% (MoGo)",
}


def against_gnu_go(folder: Path, games: int, **options: Any) -> Reproduction:
    """The games are kept in `folder`, so that a run can go on later. The options are those of `match`."""
    program = shutil.which("gnugo", path=os.pathsep.join(["/usr/games", os.environ.get("PATH", "")]))
    if program is None:
        raise InputError("this needs GNU Go; on Debian or Ubuntu, install it with: apt-get install gnugo")
    rows, claims = [], []
    for player, published in _PLAYERS.items():
        records = folder / player.replace(":", "-").replace("=", "-")
        played = match(
            Go(), player, f"gtp:{shlex.quote(program)} {_RULES}", games=games, records=records, **options
        )
        if played.interrupted:
            raise KeyboardInterrupt
        rows.append((player.replace(":simulations=", ", "), *played.score, games - len(played.failures)))
        claims.append(Claim(rows[-1][0], "{:.0%} ({:.0%} to {:.0%})".format(*played.score), published))
    table = table_of(("player", "score", "low", "high", "games"), rows)
    source = "Silver, Sutton and Mueller (2008); Gelly and Silver (2007), against GNU Go 3.7.10"
    return Reproduction("9x9 Go against GNU Go", source, claims, table, Chart("player", "score"))
