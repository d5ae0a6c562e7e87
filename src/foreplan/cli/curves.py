"""What `foreplan train` shows and writes. None of it depends on the clock or on the number of workers."""

import json
from collections.abc import Sequence

import numpy as np

import foreplan as fp
from foreplan.cli.records import policy_record, strict
from foreplan.cli.runs import Run
from foreplan.cli.text import aligned, counted, paragraphs, printable
from foreplan.support.arrays import Columns

_RECENT = 100  # episodes
_MOST_ROWS = 20


def columns(runs: Sequence[Run]) -> Columns:
    tables = [{"seed": np.full(len(run.history), run.seed)} | run.history.columns() for run in runs]
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _figures(run: Run) -> dict[str, float | None]:
    """The recent return is over the last tenth of the episodes, so that a short run's start is left out."""
    recent = run.history.returns[-min(max(len(run.history) // 10, 1), _RECENT) :]
    return {
        "steps": run.steps,
        "episodes": len(run.history),
        "recent_return": float(recent.mean()) if len(recent) else None,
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


def _shown(figure: float | None) -> str:
    if figure is None:
        return ""
    return f"{figure:,.0f}" if abs(figure) >= 1_000 else f"{figure:z.4g}"


def summary(name: str, runs: Sequence[Run]) -> str:
    first, figures = runs[0], [list(_figures(run).values()) for run in runs]
    worth, total = ("cost", "cost") if first.minimise else ("value", "return")
    titles = ["steps", "episodes", f"recent {total}", f"policy's {worth}", f"optimal {worth}"]
    rows = [[str(run.seed)] for run in runs[:_MOST_ROWS]] + [["median"]] * (len(runs) > 1)
    header = ["seed"]
    for title, column in zip(titles, zip(*figures, strict=True), strict=True):
        if known := [cell for cell in column if cell is not None]:
            header.append(title)
            for row, cell in zip(rows, [*column[:_MOST_ROWS], float(np.median(known))], strict=False):
                row.append(_shown(cell))
    notes = []
    if len(runs) > _MOST_ROWS:
        notes.append(f"The median is of all {len(runs):,} seeds; --json lists them.")
    if titles[2] in header:
        notes.append(
            f"The recent {total} is the mean of the last episodes: undiscounted, and while exploring."
        )
    else:
        notes.append("No episode ended; --episode-steps N cuts them, which gives a learning curve.")
    if titles[3] in header:
        notes.append(f"The {worth}s are exact: discounted, from the start, and with no limit on the steps.")
    if fallen := sum(run.fell_back for run in runs):
        notes.append(f"The model misled, so {counted(fallen, 'agent')} fell back on model-free learning.")
    title = printable(f"{first.agent} on {name}, at discount {first.discount:.15g}")
    return paragraphs([title], aligned([header, *rows], ">" * len(header)), notes)
