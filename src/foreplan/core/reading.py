"""Models and policies given as tables."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.core.build import from_outcomes, some_states, terminal_flags
from foreplan.core.labels import Labels, look_alikes
from foreplan.core.mdp import MDP
from foreplan.core.normalise import Origin
from foreplan.core.policy_table import open_policy
from foreplan.core.steps import find_step_columns, header_names, read_steps, require_column
from foreplan.support.archives import is_archive
from foreplan.support.arrays import Flags, Ints
from foreplan.support.errors import Notice
from foreplan.support.tables import Table, open_table

if TYPE_CHECKING:
    from foreplan.core.feature_policy import FeaturePolicy
    from foreplan.core.policy import Policy
    from foreplan.core.policy_steps import StepPolicy


def read_mdp(
    source: Any,
    *,
    state: str | None = None,
    action: str | None = None,
    next_state: str | None = None,
    probability: str | None = None,
    reward: str | None = None,
    cost: str | None = None,
    done: str | None = None,
    terminal: Any = None,
    start: Any = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> MDP:
    """Read a model from a file or a data frame with one row for each outcome.

    The columns are state, action, next_state, probability, and reward or cost; the options of those
    names rename them. Rows where an optional column `done` is true end the episode, and need no next
    state. Repeated rows add up. A state that appears only as a next state is terminal; if `terminal` is
    given, any other such state is refused. `start` is a state or {state: probability}.
    """
    named = {"state": state, "action": action, "next_state": next_state, "probability": probability}
    named |= {"reward": reward, "cost": cost, "done": done}
    with open_table(source, expected=header_names(named), encoding=encoding, sheet=sheet) as table:
        columns = find_step_columns(table, named)
        chance = require_column(table, named, "probability")
        steps = read_steps(table, columns)
        states, codes = _acting_first(steps.states, steps.sources)
        sources, successors = codes[steps.sources], codes[steps.successors]
        probabilities, rewards = table.numbers(chance), table.numbers(columns.reward)
        origin = _origin(table)
        ending = terminal_flags(states, terminal)
        if ending is not None:
            _tell_ignored(states, ending, sources[(successors != sources) | (rewards != 0)], origin)
        mdp = from_outcomes(
            states,
            steps.actions,
            sources,
            steps.choices,
            np.where(steps.done, len(states), successors),
            probabilities,
            rewards,
            start=start,
            terminal=ending,
            minimise=columns.minimise,
            origin=origin,
        )
        for word in look_alikes(states, steps.actions):
            warnings.warn(origin.say(word), Notice, stacklevel=2)
        if table.unused:
            warnings.warn(origin.say(f"columns not used: {_unused(table)}"), Notice, stacklevel=2)
        return mdp


def read_policy(
    source: Any,
    *,
    state: str | None = None,
    action: str | None = None,
    probability: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> "Policy | StepPolicy | FeaturePolicy":
    """Read a policy from a table with the columns state, action and, unless it is deterministic, probability.

    With a column `step` it is a `StepPolicy`, and `state_columns` restores what `apply` needs. Other
    columns are ignored, and a row with an empty action marks a terminal state. A `.npz` file gives the
    `FeaturePolicy` that was saved in it.
    """
    if is_archive(source):
        from foreplan.core.feature_files import load_policy

        return load_policy(source)
    with open_policy(source, state, action, probability, encoding, sheet) as given:
        return given.checked()


def _acting_first(labels: Labels, sources: Ints) -> tuple[Labels, Ints]:
    """The states in the order of their first rows, then the terminal ones; and the new positions."""
    first_row = np.full(len(labels), len(sources))
    np.minimum.at(first_row, sources, np.arange(len(sources)))
    order = np.argsort(first_row, kind="stable")
    return Labels(list(map(list(labels).__getitem__, order.tolist())), "state"), np.argsort(order)


def _unused(table: Table) -> str:
    return ", ".join(f'"{name}"' for name in table.unused)


def _origin(table: Table) -> Origin:
    unused = _unused(table)
    hint = (
        f"Not used: {unused}. If that tells versions of the model or parts of the state apart, keep one "
        "version or join it to the state; otherwise look for a missing, repeated or mistyped row"
    )
    return Origin(table.name, table.place, hint if unused else "")


def _tell_ignored(states: Labels, ending: Flags, busy_sources: Ints, origin: Origin) -> None:
    ignored = ending & (np.bincount(busy_sources, minlength=len(states)) > 0)
    if ignored.any():
        message = f"the rows of the terminal {some_states(states, ignored)} were ignored"
        warnings.warn(origin.say(message), Notice, stacklevel=3)
