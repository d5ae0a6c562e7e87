"""A Gymnasium environment whose observations are read as vectors of measurements."""

from typing import Any

import gymnasium

from foreplan.adapters.spaces import Numbering, bounds_of
from foreplan.agents.places import Place, made
from foreplan.core.labels import Labels
from foreplan.core.vectors import MOST_MEASUREMENTS, vector_of
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError


class FeaturePlace(Place):
    """Its `states` are the names of the measurements."""

    def __init__(self, source: Any) -> None:
        self.env, self.mdp, self._world, self.minimise = made(source), None, None, False
        if not isinstance(self.env, gymnasium.Env):
            raise InputError(
                f"an agent with features acts in a Gymnasium environment, not a {type(self.env).__name__}; "
                "for an MDP, give it foreplan.worlds.TabularEnv({0: mdp})"
            )
        self._actions = Numbering(self.env.action_space, "action")
        self.low, self.high = bounds_of(self.env.observation_space)
        if len(self.low) > MOST_MEASUREMENTS:
            raise InputError(
                f"an observation has {len(self.low):,} numbers; features take up to {MOST_MEASUREMENTS:,}"
            )
        names = getattr(self.env.unwrapped, "names", ())
        known = isinstance(names, tuple) and len(names) == len(self.low)
        self.states = Labels(
            names if known else [f"state_{at}" for at in range(len(self.low))], "measurement"
        )
        self.actions = self._actions.labels

    def vector(self, observation: Any) -> Floats:
        try:
            vector = vector_of(observation)
            if len(vector) == len(self.low) and abs(vector @ vector) < 1e280:
                return vector
        except (TypeError, ValueError):
            pass
        raise InputError(f"the observation {observation!r} is not {len(self.low)} finite numbers")
