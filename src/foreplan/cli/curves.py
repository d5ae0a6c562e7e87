"""What `foreplan train` shows and writes. None of it depends on the clock or on the number of workers."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import foreplan as fp
from foreplan.cli.records import policy_record, strict
from foreplan.cli.text import aligned, paragraphs
from foreplan.experiments.sweep_result import MEASURES, Sweep, shown
from foreplan.experiments.training_run import Run
from foreplan.reports import run_facts as facts
from foreplan.support.words import counted, printable

_MOST_ROWS = 20


def record(result: Sweep) -> str:
    first = result.runs[0]
    rows = [
        ({"setting": run.setting} if result.varied else {})
        | {"seed": run.seed, **run.figures, "fell_back": run.fell_back, "stopped_early": run.stopped_early}
        for run in result.runs
    ]
    problem = {name: _if_shared(result, name) for name in ("agent", "discount", "minimise")}
    policy = policy_record(first.policy) if isinstance(first.policy, fp.Policy) else None
    found = problem | {"runs": strict(rows), "policy": policy}
    if result.varied:
        settings = [
            {"setting": runs[0].setting, "seeds": len(runs)}
            | {name: interval._asdict() for name, interval in result.intervals[setting].items()}
            for setting, runs in result.by_setting.items()
        ]
        found |= {"confidence": result.confidence, "settings": strict(settings)}
    return json.dumps(found, allow_nan=False)


def _if_shared(result: Sweep, name: str) -> object:
    values = {getattr(run, name) for run in result.runs}
    return values.pop() if len(values) == 1 else None


def _comparison(name: str, result: Sweep) -> tuple[str, list[list[str]], list[str]]:
    """As `_overview`, with a row for each setting."""
    worth, total = ("cost", "cost") if result.runs[0].minimise else ("value", "return")
    titles = dict(zip(MEASURES, ("steps", "episodes", f"recent {total}", f"policy's {worth}"), strict=True))
    known = [one for one in MEASURES if any(one in found for found in result.intervals.values())]
    rows = [[*result.varied, "seeds", *(titles[one] for one in known)]]
    for setting, runs in result.by_setting.items():
        found = result.intervals[setting]
        cells = [shown(found[one]) if one in found else "" for one in known]
        rows.append(
            [*(printable(str(runs[0].setting[key])) for key in result.varied), str(len(runs)), *cells]
        )
    agent, discount = _if_shared(result, "agent"), _if_shared(result, "discount")
    title = f"{agent or 'Agents'} on {name}" + ("" if discount is None else f", at discount {discount:.15g}")
    note = f"Means across seeds, with {100 * result.confidence:g}% intervals where the seeds differ."
    if all(len(runs) == 1 for runs in result.by_setting.values()):
        note = "One seed cannot tell a difference from chance; --seeds 10 gives intervals."
    return printable(title), rows, [note]


def summary(name: str, result: Sweep) -> str:
    title, rows, notes = _comparison(name, result) if result.varied else _overview(name, result.runs)
    return paragraphs([title], aligned(rows, ">" * len(rows[0])), notes)


def report(name: str, result: Sweep, path: Path) -> None:
    from foreplan.reports.pages import write_page
    from foreplan.reports.pages_of_runs import sweep_page, training_page

    if result.varied:
        return write_page(sweep_page(result, *_comparison(name, result)), path)
    runs = result.runs
    title, rows, notes = _overview(name, runs)
    notes += ["Training was stopped early; this is what was learned until then."] * any(
        run.stopped_early for run in runs
    )
    total = "cost" if runs[0].minimise else "return"
    write_page(training_page(title, [run.history for run in runs], rows, notes, total=total), path)


def _overview(name: str, runs: Sequence[Run]) -> tuple[str, list[list[str]], list[str]]:
    """The title, the table and the notes."""
    first, figures = runs[0], [list(run.figures.values()) for run in runs]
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
