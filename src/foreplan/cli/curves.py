"""What `foreplan train` shows and writes. None of it depends on the clock or on the number of workers."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import foreplan as fp
from foreplan.cli.records import policy_record, strict
from foreplan.cli.runs import Run
from foreplan.cli.text import aligned, paragraphs
from foreplan.reports import run_facts as facts
from foreplan.support.arrays import Columns
from foreplan.support.words import counted, printable

_MOST_ROWS = 20


def columns(runs: Sequence[Run]) -> Columns:
    tables = [{"seed": np.full(len(run.history), run.seed)} | run.history.columns() for run in runs]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _figures(run: Run) -> dict[str, float | None]:
    return {
        "steps": run.steps,
        "episodes": len(run.history),
        "recent_return": facts.recent_return(run.history),
        "value": run.value,
        "optimal_value": run.optimal_value,
    }


def record(runs: Sequence[Run]) -> str:
    first = runs[0]
    rows = [
        {"seed": run.seed, **_figures(run), "fell_back": run.fell_back, "stopped_early": run.stopped_early}
        for run in runs
    ]
    problem = {"agent": first.agent, "discount": first.discount, "minimise": first.minimise}
    policy = policy_record(first.policy) if isinstance(first.policy, fp.Policy) else None
    return json.dumps(problem | {"runs": strict(rows), "policy": policy}, allow_nan=False)


def summary(name: str, runs: Sequence[Run]) -> str:
    title, rows, notes = _overview(name, runs)
    return paragraphs([title], aligned(rows, ">" * len(rows[0])), notes)


def report(name: str, runs: Sequence[Run], path: Path) -> None:
    from foreplan.reports.pages import write_page
    from foreplan.reports.pages_of_runs import training_page

    title, rows, notes = _overview(name, runs)
    notes += ["Training was stopped early; this is what was learned until then."] * any(
        run.stopped_early for run in runs
    )
    total = "cost" if runs[0].minimise else "return"
    write_page(training_page(title, [run.history for run in runs], rows, notes, total=total), path)


def _overview(name: str, runs: Sequence[Run]) -> tuple[str, list[list[str]], list[str]]:
    """The title, the table and the notes."""
    first, figures = runs[0], [list(_figures(run).values()) for run in runs]
    worth, total = ("cost", "cost") if first.minimise else ("value", "return")
    titles = ["steps", "episodes", f"recent {total}", f"policy's {worth}", f"optimal {worth}"]
    rows = [[str(run.seed)] for run in runs[:_MOST_ROWS]] + [["median"]] * (len(runs) > 1)
    header = ["seed"]
    for title, column in zip(titles, zip(*figures, strict=True), strict=True):
        if known := [cell for cell in column if cell is not None]:
            header.append(title)
            for row, cell in zip(rows, [*column[:_MOST_ROWS], float(np.median(known))], strict=False):
                row.append(facts.figure(cell))
    notes = []
    if len(runs) > _MOST_ROWS:
        notes.append(f"The median is of all {len(runs):,} seeds; --json lists them.")
    if titles[2] in header:
        notes.append(facts.of_recent(total))
    else:
        notes.append("No episode ended; --episode-steps N cuts them, which gives a learning curve.")
    if titles[3] in header:
        notes.append(f"The {worth}s are exact: discounted, from the start, and with no limit on the steps.")
    if fallen := sum(run.fell_back for run in runs):
        notes.append(f"The model misled, so {counted(fallen, 'agent')} fell back on model-free learning.")
    title = printable(f"{first.agent} on {name}, at discount {first.discount:.15g}")
    return title, [header, *rows], notes
