"""What a log shows, for a person who must decide."""

import textwrap
from collections.abc import Iterable
from typing import Any

import foreplan as fp
from foreplan.cli.text import aligned, paragraphs
from foreplan.core.applying import Applied
from foreplan.core.labels import label_text
from foreplan.reports import log_facts as facts
from foreplan.reports.model_facts import terminal_states
from foreplan.support.arrays import Columns
from foreplan.support.words import counted, number, printable

_CHANGES = 10
_CASES = 25
_WIDTH = 100


def of_advice(advice: "fp.Advice", try_next: Columns) -> str:
    return _briefing(advice, "Advice", "the advice", _changes(advice), _gather(try_next))


def of_estimate(estimate: "fp.Estimate") -> str:
    return _briefing(estimate, "The given policy", "the policy")


def _briefing(result: "fp.Advice | fp.Estimate", title: str, name: str, *details: list[str]) -> str:
    mdp = result.model.mdp
    intervals = facts.intervals(result, name, minimise=mdp.minimise)
    failure = [] if result.check.passed else [facts.FAILED, *map(str, result.check.findings)]
    return paragraphs(
        wrapped(failure),
        [f"{title} at discount {result.discount:.15g}, {facts.source(result)}"],
        wrapped([result.verdict]),
        aligned(facts.interval_rows(intervals, result.confidence), "<>>"),
        *details,
        [
            *terminal_states(mdp, result.model.unknown),
            *wrapped(note for note in result.notes if note not in failure),
        ],
    )


def wrapped(sentences: Iterable[str]) -> list[str]:
    breaks: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return [line for text in sentences for line in textwrap.wrap(printable(text), _WIDTH, **breaks)]


def _changes(advice: "fp.Advice") -> list[str]:
    changes = facts.changes(advice, _CHANGES)
    left = changes.left
    more = [f"... and {left:,} smaller changes; --output FILE writes every state"] if left else []
    return [changes.title, *aligned(changes.rows, changes.sides), *more, *filter(None, [changes.caveat])]


def _gather(table: Columns) -> list[str]:
    if not table or not len(table["state"]):
        return []
    return [facts.GATHER, *aligned(facts.trial_rows(table), "<<>")]


def of_cases(applied: Applied) -> str:
    table = applied.columns()
    cells = [column[:_CASES].tolist() for column in table.values()]
    rows = [list(map(_cell, row)) for row in zip(*cells, strict=True)]
    left = len(applied) - len(rows)
    more = [f"... and {counted(left, 'more row')}; --output FILE writes them all"] if left else []
    return paragraphs([*aligned([list(table), *rows], "<" * len(table)), *more])


def _cell(cell: Any) -> str:
    return "" if cell is None else number(cell) if isinstance(cell, float) else label_text(cell)
