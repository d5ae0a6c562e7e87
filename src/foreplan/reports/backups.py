"""Why this action here? One state's actions, outcomes and numbers, which add up to its value."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from foreplan.core.labels import Label, Labels, quoted
from foreplan.reports.views import number
from foreplan.support.arrays import Columns, Floats
from foreplan.support.shown import Shown

if TYPE_CHECKING:
    import pandas as pd


class Line(NamedTuple):
    """An outcome, or several rolled into one, as it is shown."""

    name: str
    working: str
    amount: float
    probability: float


@dataclass(frozen=True, eq=False)
class Branch:
    """An action. Its arrays have an entry for each outcome, the likeliest first."""

    action: Label
    share: float  # the policy's probability of taking it
    value: float  # the sum of `amounts`, and `allowance`
    next_states: list[Label] = field(default_factory=list)  # None where the episode just ends
    probabilities: Floats = field(default_factory=lambda: np.zeros(0))
    rewards: Floats = field(default_factory=lambda: np.zeros(0))
    next_values: Floats = field(default_factory=lambda: np.zeros(0))
    amounts: Floats = field(default_factory=lambda: np.zeros(0))  # probability x (reward + discount x value)
    allowance: float = 0.0  # how far an estimate from a log is pulled away from the plain counts
    remark: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Backup(Shown):
    """`value` is the sum of each branch's `share` times its `value`, and `rest`. Costs stay costs."""

    state: Any
    value: float
    worth: str  # what the values are, such as "value", "cost" or "bias"
    discount: float
    branches: tuple[Branch, ...]  # those that the policy takes first, and then the best
    notes: tuple[str, ...]
    gain: float = 0.0  # taken off each reward, under the average criterion
    rest: float = 0.0  # the part of an estimate from a log that comes from no action seen here

    @property
    def headline(self) -> str:
        taken = [branch for branch in self.branches if branch.share > 0]
        if not taken:
            return f"State {quoted(self.state)} has no action to take."
        names = [quoted(one.action) + f" ({100 * one.share:.3g}%)" * (one.share < 1) for one in taken[:3]]
        rule = " or ".join(names) + f" or {len(taken) - 3:,} more" * (len(taken) > 3)
        worth = f"its {self.worth} is {number(self.value, 6)}"
        return f"In state {quoted(self.state)} the policy takes {rule}; {worth}."

    def lines(self, branch: Branch, most: int, digits: int = 6) -> list[Line]:
        """At most `most` outcomes, and the allowance. Their amounts add up to the branch's value."""
        count, lines = len(branch.amounts), []
        kept = count if count <= most else most - 1
        # A rare disaster matters more than a common outcome that is worth about the mean.
        mean = np.nan_to_num(branch.value, posinf=0, neginf=0)
        pull = np.abs(branch.amounts - branch.probabilities * mean)
        order = np.argsort(-pull, kind="stable")
        order = np.concatenate([order[order == 0], order[order != 0]])
        for at in np.sort(order[:kept]).tolist():
            chance, state = float(branch.probabilities[at]), branch.next_states[at]
            inner = number(branch.rewards[at], digits) + f" - {_operand(self.gain, digits)}" * bool(self.gain)
            if state is not None:
                factor = f"{self.discount:.10g} * " * (self.discount != 1)
                inner += f" + {factor}{_operand(branch.next_values[at], digits)}"
            name = "the end" if state is None else quoted(state)
            lines.append(Line(name, f"{number(chance, 4)} * ({inner})", float(branch.amounts[at]), chance))
        if len(others := order[kept:]):
            chance, amount = float(branch.probabilities[others].sum()), float(branch.amounts[others].sum())
            lines.append(Line(f"{len(others):,} other outcomes", f"chance {number(chance)}", amount, chance))
        return lines + [Line("allowance for thin data", "", branch.allowance, 0.0)] * bool(branch.allowance)

    def total(self, most: int, digits: int = 6) -> str:
        """How the actions add up to the state's value; empty if one action is all there is to it."""
        taken = [branch for branch in self.branches if branch.share > 0]
        if len(taken) <= 1 and not self.rest:
            return ""
        terms = [f"{number(one.share, digits)} * {_operand(one.value, digits)}" for one in taken[:most]]
        if others := taken[most:]:
            amount = sum(one.share * one.value for one in others)
            terms.append(f"{_operand(amount, digits)} from {len(others):,} other actions")
        terms += [f"{_operand(self.rest, digits)} from what the log does not show here"] * bool(self.rest)
        return f"{number(self.value, digits)} = {' + '.join(terms)}"

    def text(self, *, actions: int = 6, outcomes: int = 6) -> str:
        """With so many actions at most, and so many outcomes of each."""
        blocks = [self.headline]
        for branch in self.branches[:actions]:
            remarks = ", ".join(filter(None, ["taken" * (branch.share > 0), branch.remark]))
            head = f"{quoted(branch.action)}: {number(branch.value, 6)}" + f" ({remarks})" * bool(remarks)
            rows = [
                (number(line.amount, 6), f"= {line.working}" * bool(line.working), line.name)
                for line in self.lines(branch, outcomes)
            ]
            left, middle = (max((len(row[at]) for row in rows), default=0) for at in (0, 1))
            blocks.append("\n".join([head, *(f"  {a:>{left}} {b:<{middle}}  {c}" for a, b, c in rows)]))
        if (more := len(self.branches) - actions) > 0:
            blocks.append(f"... and {more:,} more action{'s' * (more > 1)}.")
        return "\n\n".join(filter(None, [*blocks, self.total(actions), "\n".join(self.notes)]))

    def columns(self) -> Columns:
        """A row for each action and outcome."""
        branches = self.branches
        counts = [len(branch.amounts) for branch in branches]

        def joined(name: str) -> Floats:
            return np.concatenate([np.zeros(0), *(getattr(branch, name) for branch in branches)])

        def repeated(name: str) -> Floats:
            return np.repeat([getattr(branch, name) for branch in branches], counts)

        return {
            "action": Labels([branch.action for branch in branches], "action").array.repeat(counts),
            "share": repeated("share"),
            "action_value": repeated("value"),
            "next_state": Labels([state for one in branches for state in one.next_states], "state").array,
            "probability": joined("probabilities"),
            "reward": joined("rewards"),
            "next_value": joined("next_values"),
            "amount": joined("amounts"),
        }

    def to_frame(self) -> "pd.DataFrame":
        from foreplan.support.output import to_frame

        return to_frame(self.columns())

    def to_dict(self) -> dict[str, Any]:
        """All of it, as plain lists and numbers."""
        keys, actions = ("next_state", "probability", "reward", "next_value", "amount"), []
        for one in self.branches:
            numbers = (
                part.tolist() for part in (one.probabilities, one.rewards, one.next_values, one.amounts)
            )
            outcomes = [
                dict(zip(keys, row, strict=True)) for row in zip(one.next_states, *numbers, strict=True)
            ]
            own = {name: getattr(one, name) for name in ("action", "share", "value", "allowance", "remark")}
            actions.append(own | {"outcomes": outcomes})
        names = "state", "value", "worth", "discount", "gain", "rest"
        return {name: getattr(self, name) for name in names} | {"actions": actions, "notes": list(self.notes)}

    def __repr__(self) -> str:
        return self.text()


def _operand(value: float, digits: int) -> str:
    return f"({number(value, digits)})" if value < 0 else number(value, digits)
