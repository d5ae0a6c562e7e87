"""What is said of a log, in a terminal and on a page alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.advice import wording
from foreplan.advice.wording import number_form
from foreplan.core.labels import label_text
from foreplan.reports.model_facts import size
from foreplan.support.arrays import Columns, Ints
from foreplan.support.intervals import Interval
from foreplan.support.words import counted

if TYPE_CHECKING:
    from foreplan.advice.estimate import Estimate
    from foreplan.advice.measured import MeasuredEstimate
    from foreplan.advice.plan import Advice

FAILED = "The model failed its check."
GATHER = "More data would help most here:"
_SAMPLE = 20_000  # logged states, over which the actions' shares are counted


@dataclass(frozen=True)
class Changes:
    title: str
    count: int = 0  # of changed states
    rows: Sequence[Sequence[str]] = ()  # the header first
    sides: str = ""
    caveat: str = ""
    switches: Sequence[Sequence[str]] = ()  # all changes, summed by the habit and what replaces it

    @property
    def left(self) -> int:
        return self.count - len(self.rows[1:])


def source(result: "Estimate") -> str:
    return f"from {counted(result.model.n_rows, 'row')} with {size(result.model.mdp)}"


def measured_source(result: "MeasuredEstimate") -> str:
    model = result.model
    steps = f"from {counted(model.n_rows, 'step')} in {counted(model.n_episodes, 'episode')}"
    return f"{steps}, over {', '.join(model.measures.columns)}"


def intervals(result: "Estimate | MeasuredEstimate", name: str, *, minimise: bool) -> dict[str, Interval]:
    """Those that there are, by their titles. `name` is what the policy is called."""
    return wording.named(result.value, result.logged_value, result.gain, minimise=minimise, policy=name)


def interval_rows(named: dict[str, Interval], confidence: float) -> list[list[str]]:
    """With a header, unless there are none."""
    form, header = number_form(named.values()), ["", "estimate", f"{100 * confidence:.10g}% interval"]
    rows = [
        [title, f"{estimate:{form}}", f"{low:{form}} to {high:{form}}"]
        for title, (estimate, low, high) in named.items()
    ]
    return [header, *rows] if rows else []


def changes(advice: "Advice", most: int) -> Changes:
    """One row for each changed state, the largest gains first."""
    table = advice.columns()
    likeliest: dict[Any, int] = {}
    gains: dict[int, float] = {}  # by the row of the state's likeliest action
    for row in np.argsort(-table["probability"], kind="stable").tolist():
        first = likeliest.setdefault(table["state"][row], row)
        if table["changed"][row]:
            gains[first] = gains.get(first, 0.0) + table["gain"][row]
    changed = sorted(gains, key=gains.__getitem__, reverse=True)
    if not changed:
        return Changes("The advice is to keep the habit in every state.")
    form = number_form([advice.value, advice.logged_value, advice.gain])
    if not float(f"{gains[changed[0]]:{form}}".replace(",", "")):  # each of many states adds little
        form = "z.2g"
    switches = _switches(table, gains, form)
    gain = "saving" if advice.model.mdp.minimise else "gain"
    rows = [["state", "habit", "advice", "times tried", "sure", gain]]
    for row in changed[:most]:
        cell = {name: column[row] for name, column in table.items()}
        rows.append(
            [
                label_text(cell["state"]),
                _choice(cell["habit"], cell["habit_share"]) + ", forbidden" * bool(cell["forced"]),
                _choice(cell["action"], cell["probability"], as_before=cell["action"] == cell["habit"]),
                f"{cell['count']:,} of {cell['state_count']:,}",
                "forced" if cell["forced"] else percent(cell["sureness"]),
                f"{gains[row]:{form}}",
            ]
        )
    title = f"The advice departs from the habit in {len(changed):,} of {counted(len(likeliest), 'state')}:"
    if advice.check.passed:
        header = ["habit", "advice", "states", gain]
        return Changes(title, len(changed), rows, "<<<>>>", switches=[header, *switches])
    why = f"How sure each change is, and its {gain}, are left out: they would rest on the failed model."
    return Changes(title, len(changed), [row[:4] for row in rows], "<<<>", why)


def _switches(table: Columns, gains: dict[int, float], form: str) -> list[list[str]]:
    found: dict[tuple[Any, Any], list[float]] = {}
    for row, gain in gains.items():
        found.setdefault((table["habit"][row], table["action"][row]), []).append(gain)
    return [
        [
            label_text(habit),
            label_text(action) + " (in another share)" * bool(action == habit),
            f"{len(each):,}",
            f"{sum(each):{form}}",
        ]
        for (habit, action), each in sorted(found.items(), key=lambda switch: -sum(switch[1]))
    ]


def _choice(action: Any, share: float, *, as_before: bool = False) -> str:
    if share > 1 - 1e-9:
        return label_text(action) + " (always)" * bool(as_before)
    return f"{label_text(action)} ({percent(share)})"


def percent(chance: float) -> str:
    """Never rounded to a certainty."""
    return ">99%" if chance > 0.99 else "<1%" if chance < 0.01 else f"{chance:.0%}"


def trial_rows(table: Columns) -> list[list[str]]:
    entries = zip(*(table[name].tolist() for name in ("state", "action", "count")), strict=True)
    rows = [[label_text(state), label_text(action), f"{count:,}"] for state, action, count in entries]
    return [["state", "action", "times tried"], *rows]


def sampled_choices(result: "MeasuredEstimate") -> tuple[Ints, Ints]:
    """Some of the log's steps, and the policy's choice in each."""
    steps = result.model.transitions
    sample = np.random.default_rng(0).permutation(len(steps))[:_SAMPLE]
    return sample, result.choices(steps.states[sample])


def shares(result: "MeasuredEstimate") -> dict[str, dict[str, Any]]:
    """How often the habit and the policy take each action, in the logged states."""
    steps = result.model.transitions
    taken = {"habit": steps.choices, "policy": sampled_choices(result)[1]}
    return {
        label_text(action): {name: (choices == at).mean() for name, choices in taken.items()}
        for at, action in enumerate(steps.actions)
    }


def share_rows(result: "MeasuredEstimate") -> list[list[str]]:
    rows = [[action, f"{one['habit']:.0%}", f"{one['policy']:.0%}"] for action, one in shares(result).items()]
    return [["action", "habit", "policy"], *rows]
