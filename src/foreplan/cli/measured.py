"""What a log of measurements shows, as text and as JSON."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.advice.wording import number_form
from foreplan.cli.briefings import wrapped
from foreplan.cli.records import strict
from foreplan.cli.text import aligned, counted, paragraphs, printable
from foreplan.core.labels import label_text
from foreplan.support.errors import InputError

if TYPE_CHECKING:
    from foreplan.advice.measured import MeasuredEstimate
    from foreplan.models.held_out import HeldOut

_SAMPLE = 20_000  # logged states, over which the actions' shares are counted


def briefing(result: "MeasuredEstimate", title: str) -> str:
    model, form = result.model, number_form(result.intervals.values())
    source = f"from {counted(model.n_rows, 'step')} in {counted(model.n_episodes, 'episode')}"
    source += f", over {', '.join(model.measures.columns)}"
    intervals = [["", "estimate", f"{100 * result.confidence:.10g}% interval"]] * bool(result.intervals)
    for name, (estimate, low, high) in result.intervals.items():
        intervals.append([name, f"{estimate:{form}}", f"{low:{form}} to {high:{form}}"])
    shares = [
        [action, f"{one['habit']:.0%}", f"{one['policy']:.0%}"] for action, one in _shares(result).items()
    ]
    errors = _errors(result)
    return paragraphs(
        [printable(f"{title} at discount {result.discount:.15g}, {source}")],
        wrapped([result.verdict]),
        aligned(intervals, "<>>") if intervals else [],
        ["In the logged states:", *aligned([["action", "habit", "policy"], *shares], "<>>")],
        [f"The model ({model.recipe.kind}):", *map(printable, repr(errors).splitlines())] if errors else [],
        wrapped(result.notes),
    )


def record(result: "MeasuredEstimate") -> str:
    model, errors = result.model, _errors(result)
    intervals = {name: getattr(result, name) for name in ("value", "logged_value", "gain")}
    found = {
        "policy": {"columns": model.measures.columns, "shares": _shares(result)},
        **{name: interval and interval._asdict() for name, interval in intervals.items()},
        "refusal": result.refusal or None,
        "kept_habit": result.kept_habit or None,
        "confidence": result.confidence,
        "verdict": result.verdict,
        "model": model.recipe.kind,
        "held_out": errors and {name: np.asarray(score).tolist() for name, score in vars(errors).items()},
        "notes": result.notes,
        "assumptions": model.assumptions,
        "discount": result.discount,
        "minimise": model.transitions.minimise,
    }
    return json.dumps(strict(found), allow_nan=False)


def _errors(result: "MeasuredEstimate") -> "HeldOut | None":
    with suppress(InputError):  # too few steps to hold some out
        return result.model.held_out()
    return None


def _shares(result: "MeasuredEstimate") -> dict[str, dict[str, Any]]:
    steps = result.model.transitions
    states = steps.states[np.random.default_rng(0).permutation(len(steps))[:_SAMPLE]]
    taken = {"habit": steps.choices, "policy": result.choices(states)}
    return {
        label_text(action): {name: (choices == at).mean() for name, choices in taken.items()}
        for at, action in enumerate(steps.actions)
    }
