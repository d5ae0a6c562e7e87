"""What a log of measurements shows, as text and as JSON."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from foreplan.cli.briefings import wrapped
from foreplan.cli.records import strict
from foreplan.cli.text import aligned, paragraphs
from foreplan.reports import log_facts as facts
from foreplan.support.errors import InputError
from foreplan.support.words import printable

if TYPE_CHECKING:
    from foreplan.advice.measured import MeasuredEstimate
    from foreplan.models.held_out import HeldOut


def briefing(result: "MeasuredEstimate", title: str) -> str:
    model, errors = result.model, _errors(result)
    return paragraphs(
        [printable(f"{title} at discount {result.discount:.15g}, {facts.measured_source(result)}")],
        wrapped([result.verdict]),
        aligned(facts.interval_rows(result.intervals, result.confidence), "<>>"),
        ["In the logged states:", *aligned(facts.share_rows(result), "<>>")],
        [f"The model ({model.recipe.kind}):", *map(printable, repr(errors).splitlines())] if errors else [],
        wrapped(result.notes),
    )


def record(result: "MeasuredEstimate") -> str:
    model, errors = result.model, _errors(result)
    intervals = {name: getattr(result, name) for name in ("value", "logged_value", "gain")}
    found = {
        "policy": {"columns": model.measures.columns, "shares": facts.shares(result)},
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
