"""The table-lookup model: how often each transition happened, and what it paid on average."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.core.build import from_outcomes, pair_keys, some_states, terminal_flags
from foreplan.core.coding import PLAIN, Coding, column_names
from foreplan.core.labels import Labels, look_alikes
from foreplan.core.mdp import MDP
from foreplan.core.steps import Steps
from foreplan.models.batches import Log, read_log, tell_assumptions
from foreplan.models.endings import find_endings
from foreplan.models.layout import Options, Shape
from foreplan.models.measured_log import MeasurementsFound, expect_labels
from foreplan.models.record import take
from foreplan.models.rows import Rows, record_rows
from foreplan.models.storage import open_log, save_log
from foreplan.models.tally import Tally, make_tally
from foreplan.models.trail import Trail, make_trail
from foreplan.support.archives import archive_kind, is_archive
from foreplan.support.arrays import Columns, Flags, Floats
from foreplan.support.errors import InputError
from foreplan.support.output import to_frame
from foreplan.support.shown import Shown
from foreplan.support.tables import option

if TYPE_CHECKING:
    import pandas as pd

    from foreplan.models.expectation import LinearModel
    from foreplan.models.gaussian import GaussianModel
    from foreplan.models.measured import MeasuredModel


@dataclass(eq=False, repr=False)
class CountModel(Shown):
    """What a log shows. The values of `mdp` overrate its own best policy: they are no forecast."""

    mdp: MDP  # the plain counted model
    tally: Tally  # counts, reward sums and spreads, and episode starts
    unknown: Flags  # for each state: the log was cut short before showing what follows it
    assumptions: tuple[str, ...]
    usable: Flags  # for each entry of the tally: it counts towards `mdp`
    trail: Trail
    coding: Coding  # the state's columns and bins
    log: Log  # what `update` adds to and `save` writes

    @staticmethod
    def from_steps(steps: Steps, rewards: Floats, starts: Flags, *, minimise: bool = False) -> "CountModel":
        """Count transitions that are already coded, in the order of events. `starts` marks first steps."""
        episodes = np.cumsum(starts) - starts[0]
        names = Labels(range(episodes[-1] + 1), "episode")
        labels = steps.states, steps.actions, names
        rows = Rows(
            *labels, steps.sources, steps.choices, steps.successors, rewards, steps.done, episodes, None
        )
        record = record_rows(rows)[0]
        record = replace(record, tails=take(record.tails, slice(0)), early=[])  # the names mean nothing
        options = Options(dict.fromkeys(["action", "episode", "reward", "cost", "done"]))
        return _model(Log(options, Shape(minimise, True, True, True), PLAIN, record))

    def update(
        self,
        source: Any,
        *,
        carry_on: bool | None = None,
        encoding: str | None = None,
        sheet: str | int | None = None,
    ) -> "CountModel":
        """Add more of the log, read with the same columns and bins, and return this same model.

        On bad input nothing changes. No array is written to, so `copy.copy(model)` keeps the model as it was.
        """
        options = self.log.options.for_batch(carry_on=carry_on, encoding=encoding, sheet=sheet)
        model = _model(read_log(_tables(source), options, earlier=self.log))
        tell_assumptions(model.assumptions, known=self.assumptions)
        self.__dict__ = model.__dict__
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a Parquet file for `load_model`. An older file is replaced whole or not at all."""
        save_log(self.log, path)

    @property
    def n_rows(self) -> int:
        return int(self.tally.counts.sum())

    @property
    def n_episodes(self) -> int:
        return int(self.tally.starts.sum())

    def columns(self) -> Columns:
        """One row for each distinct transition."""
        tally = self.tally
        successors = tally.states.array[tally.successors]
        return {
            "state": tally.states.array[tally.sources],
            "action": tally.actions.array[tally.choices],
            "next_state": np.where(tally.blind, None, successors) if tally.blind.any() else successors,  # type: ignore[call-overload]
            "done": tally.done,
            "count": tally.counts,
            "cost" if self.mdp.minimise else "reward": tally.reward_sums / tally.counts,
        }

    def to_frame(self) -> "pd.DataFrame":
        return to_frame(self.columns())

    def __repr__(self) -> str:
        return (
            f"CountModel({self.n_rows:,} rows, {self.n_episodes:,} episodes, "
            f"{self.mdp.n_states:,} states, {self.mdp.n_pairs:,} state-action pairs)"
        )


def learn(
    source: Any,
    *,
    state: str | Sequence[str] | None = None,
    action: str | None = None,
    reward: str | Callable[[Any, Any], float] | None = None,
    next_state: str | Sequence[str] | None = None,
    episode: str | None = None,
    done: str | None = None,
    cost: str | Callable[[Any, Any], float] | None = None,
    time: str | None = None,
    bins: Mapping[str, int | Sequence[float]] | None = None,
    terminal: Any = None,
    last_row: str | None = None,
    carry_on: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    continuous: bool | str | Sequence[str] | None = None,
    model: str | None = None,
    features: Any = None,
    effects: Mapping[Any, Any] | None = None,
) -> "CountModel | MeasuredModel":
    """Count a log with one row for each step: a file, a data frame, a dict of columns, or a list of them.

    The options name the columns, where they are not simply called that. A state over several columns is
    a tuple, and `bins` cuts numeric ones, by a count or by edges. Rows are ordered by `time` if it is
    given. `terminal` lists the states that end an episode. In a log without next states, `last_row` says
    whether an episode's last row is an "ending" or a "cut". `carry_on` says whether an episode's name in
    a later table continues that episode. A state allows only the actions seen in it. The same log gives
    the same model, bit for bit. Whatever had to be assumed is in `assumptions`, and is told as a `Notice`.

    That gives a `CountModel`. States that hold fractions and hardly repeat are measurements, and give a
    `MeasuredModel`; `continuous` settles it, as True, False or the columns that are. Only for measurements:
    `model` is "neighbours", "gaussian" or "linear", the last two over `features`; `reward` or `cost` may be
    a function of state and action; and `effects` gives actions a next state, or a function for it.
    """
    named: dict[str, Any] = dict(action=action, episode=episode, reward=reward, cost=cost, done=done)
    listed = None if terminal is None else _listed(terminal, max(len(column_names(state)), 1))
    columns = column_names(state), column_names(next_state), time
    options = Options(named, *columns, listed, last_row, carry_on, encoding, sheet)
    source = _tables(list(source) if isinstance(source, Iterator) else source)
    needs = any(one is not None for one in (model, features, effects)) or callable(reward) or callable(cost)
    labelled = bool(bins) or (continuous is not None and not continuous)
    if labelled and (needs or continuous):
        raise InputError(
            "bins and continuous=False make the states labels, but the other options are for measurements; "
            "leave out one or the other"
        )
    found: CountModel | MeasuredModel | None = None
    if not (needs or continuous or (_observed(source) and not labelled)):
        with suppress(MeasurementsFound):
            alone = not isinstance(source, list) or len(source) == 1
            vet = None if labelled or terminal is not None else partial(expect_labels, alone=alone)
            log = read_log(source, options, bins=bins, vet=vet)
            if isinstance(terminal, tuple) and terminal in log.record.states:  # one column may hold tuples
                log = replace(log, options=replace(options, terminal=[terminal]))
            found = _model(log if labelled else replace(log, notes=log.notes + _rarely_repeated(log)))
    if found is None:
        from foreplan.models.measured import learn_measured

        found = learn_measured(source, options, continuous, model, features, effects)
    tell_assumptions(found.assumptions)
    return found


def _rarely_repeated(log: Log) -> list[str]:
    """Whole numbers may be names or amounts, so they stay labels unless the user says otherwise."""
    states = log.record.states
    if not 500 < log.record.length < 2 * len(states):
        return []
    cells = (cell for state in states[:50] for cell in (state if isinstance(state, tuple) else [state]))
    if not all(str(cell).lstrip("-").replace(".", "", 1).isdigit() for cell in cells):
        return []
    return [
        f"Most states are seen only once. If these numbers are amounts, say so with {option('continuous')}."
    ]


def load_model(path: str | os.PathLike[str]) -> "CountModel | MeasuredModel | LinearModel | GaussianModel":
    """The model that `save` wrote. Any other file, and a newer format, is refused."""
    if is_archive(path):
        from foreplan.models.fitted_storage import load_fitted
        from foreplan.models.measured import MeasuredModel
        from foreplan.models.measured_storage import KIND

        return MeasuredModel.load(path) if archive_kind(path) == KIND else load_fitted(path)
    with open_log(path) as log:
        return _model(log)


def _tables(source: Any) -> Any:
    from foreplan.adapters.minari_log import as_log

    return as_log(source)


def _observed(source: Any) -> bool:
    from foreplan.adapters.minari_log import measured_columns

    return bool(measured_columns(source))


def _listed(terminal: Any, n_parts: int) -> list[Any]:
    one_tuple = (
        n_parts > 1 and isinstance(terminal, tuple) and not any(isinstance(x, tuple) for x in terminal)
    )
    is_one = one_tuple or isinstance(terminal, str) or not hasattr(terminal, "__iter__")
    labels = [terminal] if is_one else terminal
    plain = (label.tolist() if isinstance(label, np.generic | np.ndarray) else label for label in labels)
    return [tuple(label) if isinstance(label, list) else label for label in plain]


def _model(log: Log) -> CountModel:
    tally, entries = make_tally(log.record)
    trail = make_trail(log.record, tally, entries)
    ending = terminal_flags(tally.states, log.options.terminal)
    endings = find_endings(tally, log.shape, terminal=ending, last_row=log.options.last_row)
    tally, usable = endings.tally, endings.usable
    assumptions = [*endings.assumptions, *look_alikes(tally.states, tally.actions), *log.notes]
    acted = np.bincount(tally.sources, minlength=len(tally.states)) > 0
    if ending is not None and (ending & acted).any():
        usable = usable & ~ending[tally.sources]
        assumptions.append(
            f"Rows that act in the terminal {some_states(tally.states, ending & acted)} are left out."
        )
    if not usable.any():
        raise InputError(
            "the log shows no step from a state that is not terminal; list fewer terminal states"
        )
    mdp = _counted_mdp(
        tally, usable, acted if ending is None else acted & ~ending, minimise=log.shape.minimise
    )
    return CountModel(mdp, tally, endings.unknown, tuple(assumptions), usable, trail, log.coding, log)


def weighted_counts(tally: Tally, usable: Flags) -> Floats:
    """The counts of the usable entries, where steps that went on also stand for those that went on unseen.

    Leaving the last rows of cut episodes out altogether would overstate the chance of an ending.
    """
    pairs = np.unique(pair_keys(tally.sources, tally.choices, len(tally.actions)), return_inverse=True)[1]
    onward = usable & ~tally.done
    unseen, seen = (np.bincount(pairs, tally.counts * rows) for rows in (tally.blind & ~tally.done, onward))
    return np.asarray(tally.counts * (1 + onward * (unseen / np.maximum(seen, 1))[pairs]))[usable]


def _counted_mdp(tally: Tally, usable: Flags, acting: Flags, *, minimise: bool) -> MDP:
    _, pairs = np.unique(pair_keys(tally.sources, tally.choices, len(tally.actions)), return_inverse=True)
    kept = pairs[usable]
    counts = weighted_counts(tally, usable)
    visits = np.bincount(kept, counts)[kept]
    means = (tally.reward_sums / tally.counts)[usable]
    # A row that was cut short does not show what follows, but its reward still counts.
    mean_of_all = (np.bincount(pairs, tally.reward_sums) / np.bincount(pairs, tally.counts))[kept]
    shift = mean_of_all - np.bincount(kept, counts * means)[kept] / visits
    successors = np.where(tally.done & acting[tally.successors], len(tally.states), tally.successors)
    return from_outcomes(
        tally.states,
        tally.actions,
        tally.sources[usable],
        tally.choices[usable],
        successors[usable],
        counts / visits,
        means + shift,
        start=tally.starts / tally.starts.sum(),
        minimise=minimise,
    )
