"""What is said of a sweep, in a terminal and on a page alike."""

from collections.abc import Sequence

import numpy as np

from foreplan.experiments.sweep_result import MEASURES, Sweep, shown
from foreplan.experiments.training_run import Run
from foreplan.reports import run_facts as facts
from foreplan.support.words import counted, printable

_MOST_ROWS = 20


def described(result: Sweep, name: str | None) -> tuple[str, list[list[str]], list[str]]:
    """The title, the table and the notes. `name` is the environment's, if it is known."""
    agent, discount = if_shared(result, "agent"), if_shared(result, "discount")
    title = f"{agent or 'Agents'}{f' on {name}' if name else ''}"
    title += "" if discount is None else f", at discount {discount:.15g}"
    return printable(title), *(_by_setting(result) if result.varied else _by_seed(result.runs))


def if_shared(result: Sweep, name: str) -> object:
    values = {getattr(run, name) for run in result.runs}
    return values.pop() if len(values) == 1 else None


def _by_setting(result: Sweep) -> tuple[list[list[str]], list[str]]:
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
    note = f"Means across seeds, with {100 * result.confidence:g}% intervals where the seeds differ."
    if all(len(runs) == 1 for runs in result.by_setting.values()):
        note = "One seed cannot tell a difference from chance; --seeds 10 gives intervals."
    return rows, [note]


def _by_seed(runs: Sequence[Run]) -> tuple[list[list[str]], list[str]]:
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
    return [header, *rows], notes
