"""Which columns of a log hold what, and the options that every later batch is read with."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from foreplan.core.coding import Edges, checked_bins
from foreplan.core.labels import label_from_json
from foreplan.core.steps import ALIASES, StepColumns, claim_named, find_column, find_payment, require_column
from foreplan.support import stored
from foreplan.support.errors import InputError
from foreplan.support.tables import Column, Table, option
from foreplan.support.textfiles import plain_name

_SINGLE_ROLES = ("action", "episode", "reward", "cost", "done")


@dataclass(frozen=True)
class Options:
    """What the user said about the log."""

    named: dict[str, str | None]  # the column for each role that has just one
    state: list[str] = field(default_factory=list)
    next_state: list[str] = field(default_factory=list)
    time: str | None = None
    terminal: list[Any] | None = None
    last_row: str | None = None
    carry_on: bool | None = None
    encoding: str | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        if self.last_row not in (None, "ending", "cut"):
            raise InputError(f'{option("last_row")} is "ending" or "cut", not {self.last_row!r}')
        if self.carry_on not in (None, True, False):
            raise InputError(f"{option('carry_on')} is true or false, not {self.carry_on!r}")
        if self.next_state and len(self.next_state) != max(len(self.state), 1):
            raise InputError(
                f"{option('next_state')} needs one column for each column of the state, in the same order"
            )

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> "Options":
        """From what `asdict` gave. Anything else is one of `stored.MALFORMED`."""
        options = cls(**given)
        names = [options.named[role] for role in _SINGLE_ROLES]
        for name in (*names, options.time, options.sheet):
            stored.typed(name, str | int | None)
        stored.typed(options.encoding, str | None)
        stored.texts(options.state + options.next_state)
        terminal = stored.typed(options.terminal, list | None)
        named = dict(zip(_SINGLE_ROLES, names, strict=True))
        return replace(options, named=named, terminal=terminal and list(map(label_from_json, terminal)))

    def for_batch(self, **given: Any) -> "Options":
        """With those of a later batch's own that are not None."""
        return replace(self, **{name: one for name, one in given.items() if one is not None})


@dataclass(frozen=True)
class Shape:
    """What the log turned out to have."""

    minimise: bool
    has_next_state: bool
    has_done: bool
    has_episode: bool

    @classmethod
    def from_json(cls, given: dict[str, Any]) -> "Shape":
        return cls(**{name: stored.typed(flag, bool) for name, flag in given.items()})

    def check(self, other: "Shape", name: str) -> None:
        """Refuse a further table, `other`, that would mean something else."""
        if other.minimise != self.minimise:
            held = ("rewards", "costs")
            raise InputError(
                f"{name}: this has {held[other.minimise]} and the log so far has {held[self.minimise]}; "
                "use one of them throughout"
            )
        # With next states, episodes show without their names.
        for role in ("next_state", "done", *["episode"] * (not self.has_next_state)):
            if (has := getattr(other, f"has_{role}")) != getattr(self, f"has_{role}"):
                raise InputError(
                    f"{name}: this has {'a' if has else 'no'} column for {role} and the log so far has "
                    f"{'none' if has else 'one'}; give every table the same columns"
                )


@dataclass(frozen=True)
class LogColumns:
    state: list[Column]
    next_state: list[Column]  # as many, or none
    action: Column
    reward: Column
    done: Column | None
    episode: Column | None
    time: Column | None
    minimise: bool

    @property
    def shape(self) -> Shape:
        return Shape(self.minimise, bool(self.next_state), bool(self.done), bool(self.episode))

    def as_steps(self) -> StepColumns | None:
        """The columns of a log in which each row is a whole step as it stands."""
        if len(self.next_state) != 1 or self.time:
            return None
        return StepColumns(
            self.state[0], self.action, self.next_state[0], self.reward, self.minimise, self.done
        )


def find_log_columns(table: Table, options: Options, *, paid: bool = True) -> LogColumns:
    """Unless `paid`, no column is read for the rewards, and they are 0."""
    named = options.named
    state, after = _claim(table, "state", options.state), _claim(table, "next_state", options.next_state)
    time = None if options.time is None else table.require("time", options.time)
    claim_named(table, named)
    state = state or [table.require("state", aliases=ALIASES["state"])]
    action = require_column(table, named, "action")
    reward, minimise = find_payment(table, named) if paid else (Column("reward", "'0'"), False)
    done, episode = find_column(table, named, "done"), find_column(table, named, "episode")
    return LogColumns(
        state, after or _next_columns(table, state), action, reward, done, episode, time, minimise
    )


def match_bins(bins: Any, state: list[Column]) -> list[int | Edges | None]:
    """For each of the state's columns, what the option `bins` says."""
    if not isinstance(bins, Mapping | None):
        raise InputError(f'bins must name its columns, as in {{"age": 10}}, and not be {bins!r}')
    names = [column.name for column in state]
    found: list[int | Edges | None] = [None] * len(names)
    for name, given in (bins or {}).items():
        places = [at for at, other in enumerate(names) if plain_name(other) == plain_name(str(name))]
        if not places:
            raise InputError(
                f'there are bins for "{name}", but the state is in {names}; add it with {option("state")}'
            )
        found[names.index(name) if name in names else places[0]] = checked_bins(name, given)
    return found


def _claim(table: Table, role: str, names: list[str]) -> list[Column]:
    if len(names) == 1:
        return [table.require(role, names[0])]
    return [table.require(f"{role} part {number}", name) for number, name in enumerate(names, 1)]


def _next_columns(table: Table, state: list[Column]) -> list[Column]:
    def usual(name: str) -> tuple[str, ...]:
        return f"next_{name}", f"{name}_next"

    if len(state) == 1:
        column = table.find("next_state", aliases=(*usual(state[0].name), *ALIASES["next_state"]))
        return [column] if column else []
    found = [
        table.find(f"next_state part {number}", aliases=usual(column.name))
        for number, column in enumerate(state, 1)
    ]
    if any(found) and not all(found):
        raise InputError(
            f'{table.name}: there is a column "{next(filter(None, found)).name}" but no '
            f'"next_{state[found.index(None)].name}"; name them all with {option("next_state")}'
        )
    return list(filter(None, found))
