"""Logs whose rows must be put in order or linked up before they can be counted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.core.coding import Coding, Part
from foreplan.core.labels import Labels, label_text, united
from foreplan.models.layout import LogColumns
from foreplan.models.record import EARLY_NAMES, Ends, Groups, Kept, Record, compact, take, thin
from foreplan.models.trail import TRAIL_ROWS
from foreplan.support.arrays import Flags, Floats, Ints
from foreplan.support.errors import InputError
from foreplan.support.tables import Column, Table
from foreplan.support.times import Readings, read_times


@dataclass(frozen=True, eq=False)
class Rows:
    """One entry for each row, in the order of the table."""

    states: Labels
    actions: Labels
    names: Labels  # of the episodes
    sources: Ints
    choices: Ints  # -1 for a row that holds only a final state
    successors: Ints | None
    rewards: Floats
    done: Flags
    episodes: Ints | None
    times: Floats | None

    def take(self, rows: slice) -> "Rows":
        arrays: dict[str, Any] = {
            name: column[rows] for name, column in vars(self).items() if isinstance(column, np.ndarray)
        }
        return replace(self, **arrays)


@dataclass(frozen=True, eq=False)
class Cells:
    """A table that has been read and checked, before the bins and the way to read its dates are known."""

    parts: list[Part]  # if there are next states, each follows its state
    actions: Labels
    names: Labels
    choices: Ints
    rewards: Floats
    done: Flags
    episodes: Ints | None
    readings: Readings

    def rows(self, coding: Coding, times: Floats | None) -> Rows:
        sources, states = coding.states(self.parts)
        after = None
        if len(sources) > len(self.choices):
            sources, after = sources[::2], np.where(sources[1::2] < 0, sources[::2], sources[1::2])
        labels = states, self.actions, self.names
        return Rows(*labels, sources, self.choices, after, self.rewards, self.done, self.episodes, times)


def read_cells(table: Table, log: LogColumns, binned: Sequence[bool]) -> Cells:
    linked = bool(log.next_state)
    (choices,), actions = table.labels(log.action, optional=None if linked else log.action)
    done = table.flags(log.done) if log.done else np.zeros(len(choices), np.bool_)
    afters: Sequence[Column | None] = [*log.next_state] or [None] * len(binned)
    parts = [_part(table, *column, done) for column in zip(log.state, afters, binned, strict=True)]
    final = choices < 0
    rewards = table.numbers(log.reward, optional=bool(final.any()) or (table.is_part and not linked))
    if final.all():
        raise InputError(f'{table.name}: column "{log.action.name}" is empty; a log needs actions')
    table.refuse_rows(log.reward, np.isnan(rewards) & ~final, "it must be a finite number")
    table.refuse_rows(log.reward, abs(rewards) >= 1e140, "that is too large; use another unit")
    advice = "a row without an action holds only a final state; put this on the step that earned it"
    table.refuse_rows(log.reward, final & (abs(rewards) > 0), advice)
    episodes, names = None, [""]
    if log.episode:
        (episodes,), names = table.labels(log.episode)
    readings = read_times(table, log.time) if log.time else {}
    labels = Labels(actions, "action"), Labels(list(map(label_text, names)), "episode")
    return Cells(parts, *labels, choices, rewards, done, episodes, readings)


def _part(table: Table, now: Column, after: Column | None, binned: bool, done: Flags) -> Part:
    columns = [now, after] if after else [now]
    cells: Sequence[NDArray[Any]]
    if binned:
        cells, labels = [table.numbers(column, optional=column is after) for column in columns], None
    else:
        cells, labels = table.labels(*columns, optional=after)
    if after:
        advice = 'fill it in or, if the episode ends here, mark the row true in a column "done"'
        table.refuse_rows(after, (np.isnan(cells[1]) if binned else cells[1] < 0) & ~done, advice)
    return Part(np.stack(cells, axis=1).ravel(), labels)


def pool(tables: Sequence[Rows]) -> Rows:
    """The rows of several tables, as if they were one."""

    def recoded(kind: str, *fields: str) -> list[Any]:
        labels, places = united([getattr(rows, kind) for rows in tables])
        return [labels, *(joined(name, [np.append(new, -1) for new in places]) for name in fields)]

    def joined(name: str, codes: Sequence[Ints] = ()) -> Any:
        columns = [getattr(rows, name) for rows in tables]
        if any(column is None for column in columns):
            return None
        return np.concatenate([new[old] for new, old in zip(codes, columns, strict=False)] or columns)

    if len(tables[0].states):
        states, sources, successors = recoded("states", "sources", "successors")
    else:  # measurements have no labels, and share their numbering
        states, sources, successors = tables[0].states, joined("sources"), joined("successors")
    (actions, choices), (names, episodes) = recoded("actions", "choices"), recoded("names", "episodes")
    rewards, done, times = map(joined, ("rewards", "done", "times"))
    return Rows(states, actions, names, sources, choices, successors, rewards, done, episodes, times)


def link(rows: Rows, terminal: Sequence[Any] = ()) -> tuple[Ints, Flags, Ints, Flags]:
    """The order of events; and in it, which rows start an episode, their next states or -1, and `done`."""
    keys = [key for key in (rows.times, rows.episodes) if key is not None]
    order = np.lexsort(keys) if keys else np.arange(len(rows.sources))
    sources, acts, done = rows.sources[order], rows.choices[order] >= 0, rows.done[order]
    opens = np.arange(len(order)) == 0
    if rows.episodes is not None:
        opens[1:] = np.diff(rows.episodes[order]) != 0
    if rows.successors is None:
        done |= np.isin(sources, rows.states.find_all(terminal))
        # A final state is kept with its episode even if the step before it is marked done.
        opens[1:] |= (done[:-1] & acts[1:]) | ~acts[:-1]
        closes = np.append(opens[1:], True)
        done[:-1] |= ~closes[:-1] & ~acts[1:] & rows.done[order[1:]]
        successors = np.where(closes, np.where(done, sources, -1), np.roll(sources, -1))
    else:
        successors = rows.successors[order]
        opens[1:] |= done[:-1] if rows.episodes is not None else done[:-1] | (sources[1:] != successors[:-1])
    return order, opens, successors, done


def record_rows(rows: Rows, terminal: Sequence[Any] = (), *, among: int = 0) -> tuple[Record, Ends]:
    """The record of some rows, and the first row of each episode name.

    If they are `among` more rows, no more of them are kept than the trail of all those has room for.
    """
    length = len(rows.sources)
    order, opens, successors, done = link(rows, terminal)
    sources, choices = rows.sources[order], rows.choices[order]
    episodes = np.zeros(length, np.int8) if rows.episodes is None else rows.episodes[order]
    times = np.broadcast_to(0.0, length) if rows.times is None else rows.times[order]
    renamed = np.append(True, episodes[1:] != episodes[:-1])
    acts = choices >= 0
    groups = np.where(acts, acts.cumsum() - 1, -1)
    names = np.array(list(rows.names), object)

    def ends(flags: Flags) -> Ends:
        at = np.flatnonzero(flags)
        return Ends(names[episodes[at]], groups[at], sources[at], done[at], order[at], times[at])

    heads, tails = ends(renamed), ends(np.append(renamed[1:], True) & acts & ~done)
    runs = order[opens][opens.cumsum() - 1]
    at = np.flatnonzero(acts & thin(runs, TRAIL_ROWS / max(acts.sum(), among)))
    gaps = np.append(True, np.diff(at) != 1) | opens[at]
    runs = order[at][gaps][gaps.cumsum() - 1]
    kept = Kept(groups[at], rows.rewards[order[at]], order[at], runs, opens[at], times[at])
    kept = take(kept, np.argsort(runs, kind="stable"))
    steps = slice(None) if acts.all() else acts
    latest = np.flatnonzero(acts & (times == times[acts].max()))
    one, none = np.broadcast_to(1, acts.sum()), np.broadcast_to(0.0, acts.sum())
    record = Record(
        rows.states,
        rows.actions,
        Groups(
            sources[steps],
            choices[steps],
            successors[steps],
            done[steps],
            one,
            rows.rewards[order][steps],
            none,
        ),
        np.bincount(sources[opens & acts], minlength=len(rows.states)),
        kept,
        tails,
        names[:EARLY_NAMES].tolist(),
        int(groups[latest[order[latest].argmax()]]),
        length,
    )
    return compact(record, heads)
