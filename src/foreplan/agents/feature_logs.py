"""A log of measurements as the steps of an agent."""

from typing import Any

import numpy as np

from foreplan.agents.feature_places import FeaturePlace
from foreplan.core.transitions import Transitions
from foreplan.learning.remembered import Remembered
from foreplan.models.measured_log import read_transitions
from foreplan.support.errors import InputError


def steps_of(source: Any, place: FeaturePlace) -> Remembered:
    """Columns go by name if the environment has the same ones, and otherwise by their order."""
    log = _transitions(source)
    if len(log.names) != len(place.low):
        raise InputError(
            f"the log's states have {len(log.names)} measurements, and the observations {len(place.low)}"
        )
    log = log if log.next_known is None else log.take(log.next_known | log.terminated)
    choices = np.array([place.actions.index(action) for action in log.actions])
    events, states, _ = steps = Remembered.empty(len(log), len(place.low), len(place.actions))
    named = set(log.names) == set(place.states)
    order = list(map(log.names.index, place.states)) if named else slice(None)
    states[:, 0], states[:, 1] = log.states[:, order], log.next_states[:, order]
    events["reward"], events["action"] = log.rewards, choices[log.choices]
    events["terminated"] = log.terminated
    breaks = (log.states[1:] != log.next_states[:-1]).any(axis=1) | (np.diff(log.episodes) != 0)
    events["truncated"] = np.append(breaks, True)[: len(log)] & ~log.terminated
    return steps


def _transitions(log: Any) -> Transitions:
    given = getattr(log, "transitions", log)
    if hasattr(given, "tally"):
        raise InputError("this model counts labels; learn the log with continuous=True")
    try:
        return given if isinstance(given, Transitions) else read_transitions(given)
    except InputError as error:
        if "state=" not in str(error):
            raise
        raise InputError(f"{error}. For an agent, pass it learn(log, state=[...], continuous=True)") from None
