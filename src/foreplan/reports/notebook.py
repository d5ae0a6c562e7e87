"""A result as a notebook shows it: its summary, and the first rows of its table."""

from html import escape
from typing import Any

import numpy as np

from foreplan.reports.model_facts import rule
from foreplan.reports.views import is_a, number, shown
from foreplan.support.arrays import Columns

_MOST_ROWS = 10
_MOST_COLUMNS = 14
_MOST_TEXT = 5_000


def as_html(result: Any) -> str:
    """Escaped, and under 100 kB. It needs neither matplotlib nor pandas."""
    text = repr(result)
    text = text if len(text) <= _MOST_TEXT else text[:_MOST_TEXT] + "…"
    if is_a(result, "SearchResult") and result.game is not None:
        text += "\n\n" + result.game.picture(result.position)
    columns, caption = _table_of(result)
    # These classes keep a notebook's MathJax from reading $x$ as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f'<pre style="white-space: pre-wrap">{escape(text)}</pre>{_table(columns, caption)}</div>'
    )


def _table_of(result: Any) -> tuple[Columns, str]:
    """Nothing is computed that the result has put off, such as a bias or the values of later steps."""
    if is_a(result, "Solution"):
        states = result.mdp.states[:_MOST_ROWS]
        rules = [
            "" if terminal else rule(result.policy, state)
            for state, terminal in zip(states, result.mdp.terminal, strict=False)
        ]
        worth = "gain" if is_a(result, "AverageSolution") else "cost" if result.mdp.minimise else "value"
        table = {"state": result.mdp.states.array, "action": np.array(rules, object), worth: result.values}
        return table, "Step 0. " * is_a(result, "HorizonSolution")
    if is_a(result, "StepPolicy"):
        return result.at(0).columns(), "Step 0. "
    if is_a(result, "Agent"):
        return {name: column[::-1] for name, column in result.history.columns().items()}, "Latest first. "
    return result.columns() if hasattr(result, "columns") and not is_a(result, "Backup") else {}, ""


def _table(columns: Columns, caption: str) -> str:
    names = [name for name in columns if name != "state_columns"]
    if not names or not (count := len(columns[names[0]])):
        return ""
    caption += f"{_MOST_ROWS} of {count:,} rows. " * (count > _MOST_ROWS)
    caption += f"{_MOST_COLUMNS} of {len(names):,} columns." * (len(names) > _MOST_COLUMNS)
    names = names[:_MOST_COLUMNS]
    head = "".join(f"<th>{_cell(name)}</th>" for name in names)
    rows = zip(*(columns[name][:_MOST_ROWS].tolist() for name in names), strict=True)
    body = "".join(f"<tr>{''.join(f'<td>{_cell(cell)}</td>' for cell in row)}</tr>" for row in rows)
    note = f"<small>{caption.strip()}</small>" * bool(caption)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{note}"


def _cell(cell: Any) -> str:
    return "" if cell is None else escape(number(cell, 6) if isinstance(cell, float) else shown(cell, 60))
