"""The page of a search."""

import math
from collections.abc import Sequence

from foreplan.core.labels import label_text
from foreplan.reports.pages_parts import Aside, Page, Part, Picture, Table, left_out
from foreplan.search.result import SearchResult
from foreplan.support.words import counted

_MOST_ACTIONS = 25


def search_page(result: SearchResult, *, moves: Sequence[str] = (), state: str | None = None) -> Page:
    """`moves` are the actions as people write them, and `state` names what was searched."""
    moves = moves or list(map(result.game.action_text if result.game else label_text, result.actions))
    worth = "cost" if result.minimise else "value"
    values = ["unknown" if math.isnan(value) else f"{value:.4g}" for value in result.values]
    rows = [["action", "visits", worth, ""]]
    for at, move in enumerate(moves[:_MOST_ACTIONS]):
        rows.append([move, f"{result.visits[at]:,}", values[at], "proven" * bool(result.proven[at])])
    actions: list[Part] = [Table(rows, "<>><"), Aside(f"Each {worth} is for whoever acts now.")]
    actions += left_out(len(moves) - _MOST_ACTIONS, "more action")
    sections: dict[str, Sequence[Part]] = {
        "The position": [Picture(result, "board", "The board that was searched.")] if result.game else [],
        "Action by action": actions,
        "What was looked at": [Picture(result, "tree", "The first actions, with the expected play in blue.")],
    }
    source = f"From {counted(result.simulations, 'simulation')}, at discount {result.discount:g}"
    source += f", over {counted(result.horizon, 'step')}." if result.horizon else "."
    headline = f"The search chooses {moves[0]}" + ("." if state is None else f" in state {state}.")
    trust = "That is proven." if result.proven[0] else "That is an estimate, with no bound on its error."
    verdict = [f"Its {worth} is {values[0]}. {trust}"]
    return Page("The best action now", source, headline, verdict, sections)
