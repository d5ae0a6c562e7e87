"""What `foreplan train` shows and writes. None of it depends on the clock or on the number of workers."""

import json
from pathlib import Path

import foreplan as fp
from foreplan.cli.records import policy_record, strict
from foreplan.cli.text import aligned, paragraphs
from foreplan.experiments.sweep_result import Sweep
from foreplan.reports.sweep_facts import described, if_shared


def record(result: Sweep) -> str:
    first = result.runs[0]
    rows = [
        ({"setting": run.setting} if result.varied else {})
        | {"seed": run.seed, **run.figures, "fell_back": run.fell_back, "stopped_early": run.stopped_early}
        for run in result.runs
    ]
    problem = {name: if_shared(result, name) for name in ("agent", "discount", "minimise")}
    policy = policy_record(first.policy) if isinstance(first.policy, fp.Policy) else None
    found = problem | {"runs": strict(rows), "policy": policy, "interrupted": result.interrupted}
    if result.varied:
        settings = [
            {"setting": runs[0].setting, "seeds": len(runs)}
            | {name: interval._asdict() for name, interval in result.intervals[setting].items()}
            for setting, runs in result.by_setting.items()
        ]
        found |= {"confidence": result.confidence, "settings": strict(settings)}
    return json.dumps(found, allow_nan=False)


def summary(name: str, result: Sweep) -> str:
    title, rows, notes = described(result, name)
    return paragraphs([title], aligned(rows, ">" * len(rows[0])), notes)


def report(name: str, result: Sweep, path: Path) -> None:
    from foreplan.reports.pages import write_page
    from foreplan.reports.pages_of_runs import sweep_page

    write_page(sweep_page(result, name), path)
