"""The table-lookup model: how often each transition happened, and what it paid on average."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.core.build import from_outcomes, pair_keys, some_states, terminal_flags
from foreplan.core.coding import Coding
from foreplan.core.labels import look_alikes
from foreplan.core.mdp import MDP
from foreplan.core.steps import find_column, find_step_columns, header_names
from foreplan.models.endings import find_endings
from foreplan.models.tally import Tally, tally_log
from foreplan.models.trail import Trail
from foreplan.support.arrays import Columns, Flags
from foreplan.support.errors import Notice
from foreplan.support.output import to_frame
from foreplan.support.tables import open_table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class CountModel:
    """What a log shows. The values of `mdp` overrate its own best policy: they are no forecast."""

    mdp: MDP  # the plain counted model
    tally: Tally  # counts, reward sums and spreads, and episode starts
    unknown: Flags  # for each state: the log was cut short before showing what follows it
    assumptions: tuple[str, ...]
    usable: Flags  # for each entry of the tally: it counts towards `mdp`
    trail: Trail
    coding: Coding | None

    @property
    def n_rows(self) -> int:
        return int(self.tally.counts.sum())

    @property
    def n_episodes(self) -> int:
        return int(self.tally.starts.sum())

    def columns(self) -> Columns:
        """One row for each distinct transition."""
        tally = self.tally
        return {
            "state": tally.states.array[tally.sources],
            "action": tally.actions.array[tally.choices],
            "next_state": tally.states.array[tally.successors],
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
    state: str | None = None,
    action: str | None = None,
    reward: str | None = None,
    next_state: str | None = None,
    episode: str | None = None,
    done: str | None = None,
    cost: str | None = None,
    terminal: Any = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> CountModel:
    """Count a log: a file, a data frame or a dict of columns, with one row for each step.

    The options name the columns, where they are not simply called that; `terminal` lists the states
    that end an episode. A state allows only the actions seen in it. The same log gives the same model,
    bit for bit. Whatever had to be assumed is in `assumptions`, and is told as a `Notice`.
    """
    named = {"state": state, "action": action, "next_state": next_state, "episode": episode}
    named |= {"reward": reward, "cost": cost, "done": done}
    with open_table(source, expected=header_names(named), encoding=encoding, sheet=sheet) as table:
        log = find_step_columns(table, named)
        episodes = find_column(table, named, "episode")
        tally, trail = tally_log(table, log, episodes)
    coding = Coding((log.state.name,), (None,))
    ending = terminal_flags(tally.states, terminal)
    endings = find_endings(tally, has_done=bool(log.done), has_episode=bool(episodes), terminal=ending)
    assumptions = [*endings.assumptions, *look_alikes(tally.states, tally.actions)]
    if not episodes:
        assumptions.append(
            "There is no episode column: an episode starts where a row's state is not the last row's next "
            f"state{', or after a row marked done' * bool(log.done)}."
        )
    acted = np.bincount(tally.sources, minlength=len(tally.states)) > 0
    usable = endings.usable
    if ending is not None and (ending & acted).any():
        usable = usable & ~ending[tally.sources]
        assumptions.append(
            f"Rows that act in the terminal {some_states(tally.states, ending & acted)} are left out."
        )
    mdp = _counted_mdp(tally, usable, acted if ending is None else acted & ~ending, minimise=log.minimise)
    for assumption in assumptions:
        warnings.warn(assumption, Notice, stacklevel=2)
    return CountModel(mdp, tally, endings.unknown, tuple(assumptions), usable, trail, coding)


def _counted_mdp(tally: Tally, usable: Flags, acting: Flags, *, minimise: bool) -> MDP:
    _, pairs = np.unique(pair_keys(tally.sources, tally.choices, len(tally.actions)), return_inverse=True)
    kept = pairs[usable]
    visits = np.bincount(kept, tally.counts[usable])[kept]
    # A row that was cut short does not show what follows, but its reward still counts.
    mean_of_all = (np.bincount(pairs, tally.reward_sums) / np.bincount(pairs, tally.counts))[kept]
    shift = mean_of_all - np.bincount(kept, tally.reward_sums[usable])[kept] / visits
    successors = np.where(tally.done & acting[tally.successors], len(tally.states), tally.successors)
    return from_outcomes(
        tally.states,
        tally.actions,
        tally.sources[usable],
        tally.choices[usable],
        successors[usable],
        tally.counts[usable] / visits,
        (tally.reward_sums / tally.counts)[usable] + shift,
        start=tally.starts / tally.starts.sum(),
        minimise=minimise,
    )
