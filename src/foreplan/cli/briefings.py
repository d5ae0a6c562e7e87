"""What a log shows, for a person who must decide."""

import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np

import foreplan as fp
from foreplan.advice.wording import number_form
from foreplan.cli.summaries import size, terminal_states
from foreplan.cli.text import aligned, counted, number, paragraphs, printable
from foreplan.core.applying import Applied
from foreplan.core.labels import label_text
from foreplan.support.arrays import Columns

_CHANGES = 10
_CASES = 25
_WIDTH = 100


def of_advice(advice: "fp.Advice", try_next: Columns) -> str:
    return _briefing(advice, "Advice", "the advice", _changes(advice.columns(), advice), _gather(try_next))


def of_estimate(estimate: "fp.Estimate") -> str:
    return _briefing(estimate, "The given policy", "the policy")


def _briefing(result: "fp.Advice | fp.Estimate", title: str, name: str, *details: list[str]) -> str:
    mdp = result.model.mdp
    failure = [] if result.check.passed else ["The model failed its check.", *map(str, result.check.findings)]
    source = f"from {counted(result.model.n_rows, 'row')} with {size(mdp)}"
    return paragraphs(
        wrapped(failure),
        [f"{title} at discount {result.discount:.15g}, {source}"],
        wrapped([result.verdict]),
        _intervals(result, name),
        *details,
        [
            *terminal_states(mdp, result.model.unknown),
            *wrapped(note for note in result.notes if note not in failure),
        ],
    )


def wrapped(sentences: Iterable[str]) -> list[str]:
    breaks: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    return [line for text in sentences for line in textwrap.wrap(printable(text), _WIDTH, **breaks)]


def _intervals(result: "fp.Advice | fp.Estimate", name: str) -> list[str]:
    worth, gain = ("cost", "saving") if result.model.mdp.minimise else ("value", "gain")
    named = {f"{worth} of {name}": result.value, f"{worth} of the habit": result.logged_value}
    named[gain] = result.gain
    form = number_form(named.values())
    rows = [["", "estimate", f"{100 * result.confidence:.10g}% interval"]]
    for label, (estimate, low, high) in named.items():
        rows.append([label, f"{estimate:{form}}", f"{low:{form}} to {high:{form}}"])
    return aligned(rows, "<>>")


def _changes(table: Columns, advice: "fp.Advice") -> list[str]:
    """One line for each changed state, the largest gains first."""
    likeliest: dict[Any, int] = {}
    gains: dict[int, float] = {}  # by the row of the state's likeliest action
    for row in np.argsort(-table["probability"], kind="stable").tolist():
        first = likeliest.setdefault(table["state"][row], row)
        if table["changed"][row]:
            gains[first] = gains.get(first, 0.0) + table["gain"][row]
    changed = sorted(gains, key=gains.__getitem__, reverse=True)
    if not changed:
        return ["The advice is to keep the habit in every state."]
    form = number_form([advice.value, advice.logged_value, advice.gain])
    gain = "saving" if advice.model.mdp.minimise else "gain"
    rows = [["state", "habit", "advice", "times tried", "sure", gain]]
    for row in changed[:_CHANGES]:
        cell = {name: column[row] for name, column in table.items()}
        rows.append(
            [
                label_text(cell["state"]),
                _choice(cell["habit"], cell["habit_share"]) + ", forbidden" * bool(cell["forced"]),
                _choice(cell["action"], cell["probability"], as_before=cell["action"] == cell["habit"]),
                f"{cell['count']:,} of {cell['state_count']:,}",
                "forced" if cell["forced"] else _percent(cell["sureness"]),
                f"{gains[row]:{form}}",
            ]
        )
    title = f"The advice departs from the habit in {len(changed):,} of {counted(len(likeliest), 'state')}:"
    left = len(changed) - _CHANGES
    more = [f"... and {left:,} smaller changes; --output FILE writes every state"] if left > 0 else []
    if advice.check.passed:
        return [title, *aligned(rows, "<<<>>>"), *more]
    why = f"How sure each change is, and its {gain}, are left out: they would rest on the failed model."
    return [title, *aligned([row[:4] for row in rows], "<<<>"), *more, why]


def _choice(action: Any, share: float, *, as_before: bool = False) -> str:
    if share > 1 - 1e-9:
        return label_text(action) + " (always)" * bool(as_before)
    return f"{label_text(action)} ({_percent(share)})"


def _percent(chance: float) -> str:
    """Never rounded to a certainty."""
    return ">99%" if chance > 0.99 else "<1%" if chance < 0.01 else f"{chance:.0%}"


def _gather(table: Columns) -> list[str]:
    if not table or not len(table["state"]):
        return []
    entries = zip(*(table[name].tolist() for name in ("state", "action", "count")), strict=True)
    rows = [[label_text(state), label_text(action), f"{count:,}"] for state, action, count in entries]
    return ["More data would help most here:", *aligned([["state", "action", "times tried"], *rows], "<<>")]


def of_cases(applied: Applied) -> str:
    table = applied.columns()
    cells = [column[:_CASES].tolist() for column in table.values()]
    rows = [list(map(_cell, row)) for row in zip(*cells, strict=True)]
    left = len(applied) - len(rows)
    more = [f"... and {counted(left, 'more row')}; --output FILE writes them all"] if left else []
    return paragraphs([*aligned([list(table), *rows], "<" * len(table)), *more])


def _cell(cell: Any) -> str:
    return "" if cell is None else number(cell) if isinstance(cell, float) else label_text(cell)
