"""The columns that logs and models share: state, action, next state, reward or cost, and done."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from foreplan.core.labels import Labels
from foreplan.support.arrays import Flags, Ints
from foreplan.support.cells import empty_sql, flag_sql
from foreplan.support.errors import InputError, Notice
from foreplan.support.tables import Column, Table, option

ALIASES = {
    "state": ("idstatefrom", "idstate", "state_from", "from_state", "current_state", "from", "source", "s"),
    "action": ("idaction", "decision", "a"),
    "next_state": (
        *("idstateto", "state_to", "to_state", "state_next", "new_state", "successor"),
        *("next", "to", "target", "s_next", "next_s", "s_prime", "s2"),
    ),
    "probability": ("prob", "transition_probability", "p"),
    "reward": ("rewards", "payoff", "r"),
    "cost": ("costs",),
    "episode": ("episode_id",),
    "done": ("terminated", "is_done"),
}
_COST_WORDS = frozenset(("cost", "costs", "loss", "losses", "penalty", "expense", "expenses", "spend"))
_TURNING_WORDS = frozenset(
    ("neg", "negative", "minus", "saved", "saving", "savings", "avoided", "profit", "net")
)

# For each role that a reader knows, the column that the user named for it, or None.
Named = Mapping[str, str | None]


@dataclass(frozen=True)
class StepColumns:
    state: Column
    action: Column
    next_state: Column
    reward: Column
    minimise: bool  # `reward` holds costs
    done: Column | None


@dataclass(frozen=True, eq=False)
class Steps:
    """One entry for each row. A step that is done and names no next state repeats its own state."""

    states: Labels
    actions: Labels
    sources: Ints
    choices: Ints
    successors: Ints
    done: Flags


def header_names(named: Named) -> list[str]:
    """The names that tell a header from a title above it. A single letter is as likely to be a label."""
    usual = [name for role in named for name in (role, *ALIASES[role]) if len(name) > 1]
    return usual + [name for name in named.values() if name is not None]


def find_column(table: Table, named: Named, role: str) -> Column | None:
    return table.find(role, named[role], aliases=ALIASES[role])


def require_column(table: Table, named: Named, role: str) -> Column:
    return table.require(role, named[role], aliases=ALIASES[role])


def claim_named(table: Table, named: Named) -> None:
    """Take the columns that the user named first, so that none serves another role because of its name."""
    for role, name in named.items():
        if name is not None:
            table.require(role, name)


def find_step_columns(table: Table, named: Named) -> StepColumns:
    claim_named(table, named)
    state, action, after = (require_column(table, named, role) for role in ("state", "action", "next_state"))
    payment, minimise = find_payment(table, named)
    for note in cost_as_reward(payment, minimise=minimise):
        warnings.warn(note, Notice, stacklevel=2)
    return StepColumns(state, action, after, payment, minimise, find_column(table, named, "done"))


def find_payment(table: Table, named: Named) -> tuple[Column, bool]:
    """The column of rewards or costs, and whether it is costs. Of both, the user must name one."""
    roles = [role for role in ("reward", "cost") if named[role] is not None] or ["reward", "cost"]
    gain, loss = (find_column(table, named, role) if role in roles else None for role in ("reward", "cost"))
    if gain and loss:
        raise InputError(
            f'{table.name}: there is both a reward "{gain.name}" and a cost "{loss.name}". Choose one with '
            f"{option('reward')} or {option('cost')}, or put their difference in one column"
        )
    return gain or loss or table.require("reward"), loss is not None


def name_words(name: str) -> list[str]:
    """The words of a column's name, whether it is written "repair_cost" or "RepairCost"."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def cost_as_reward(column: Column, *, minimise: bool) -> list[str]:
    """A note, if a column that is named like a cost is to be maximised."""
    words = set(name_words(column.name))
    if minimise or not words & _COST_WORDS or words & _TURNING_WORDS:
        return []
    return [
        f'Column "{column.name}" is taken as a reward, so more of it counts as better. '
        f"If it is a cost, name it with {option('cost')} instead."
    ]


def read_steps(table: Table, columns: StepColumns, *, within: str | None = None) -> Steps:
    """Code the labels and `done`. `within` is as in `Table.labels`."""
    after = columns.next_state
    (sources, successors), states = table.labels(columns.state, after, within=within, optional=after)
    (choices,), actions = table.labels(columns.action, within=within)
    done = table.flags(columns.done, within=within) if columns.done else np.zeros(len(sources), np.bool_)
    nowhere = successors < 0
    if (nowhere & ~done).any():
        table.refuse(
            after,
            f"{empty_sql(after.sql)} AND NOT {flag_sql(columns.done.sql) if columns.done else 'false'}",
            'fill it in or, if the episode ends here, mark the row true in a column "done"',
        )
    successors[nowhere] = sources[nowhere]
    return Steps(Labels(states, "state"), Labels(actions, "action"), sources, choices, successors, done)
