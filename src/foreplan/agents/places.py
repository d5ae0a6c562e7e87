"""Where an agent acts: a model that runs compiled, or any Gymnasium environment."""

import math
from typing import Any

import gymnasium

from foreplan.adapters.spaces import Numbering, mask_flags
from foreplan.core.labels import Labels
from foreplan.core.mdp import MDP
from foreplan.core.world import World, world_of
from foreplan.support.errors import InputError
from foreplan.worlds import WORLDS
from foreplan.worlds.tabular import TabularEnv

_MOST_PAIRS = 50_000_000
_ENDLESS_CUT = 1_000  # steps


def made(source: Any) -> Any:
    """The environment that a name or a fitted model stands for; anything else as it is."""
    if isinstance(source, str):
        try:
            return WORLDS[source]() if source in WORLDS else gymnasium.make(source)
        except (gymnasium.error.Error, ImportError) as error:
            raise InputError(f'Gymnasium cannot make "{source}": {error}') from None
    if isinstance(source, type):
        raise InputError(f"{source.__name__} is a class; call it, as in {source.__name__}()")
    is_model = not isinstance(source, gymnasium.Env) and callable(getattr(source, "env", None))
    return source.env() if is_model else source


def no_action_at(observation: Any) -> InputError:
    return InputError(
        f"the action mask at observation {observation!r} allows no action, yet the episode goes on"
    )


class Place:
    """States and actions as positions, and one of `world` and `env` to act in."""

    def __init__(self, source: Any) -> None:
        source = made(source)
        self.env: Any = None
        self.mdp: MDP | None = None
        if isinstance(source, gymnasium.Env):
            self.env = source
            self._observations = Numbering(source.observation_space, "observation")
            self._actions = Numbering(source.action_space, "action")
            self.states, self.actions = self._observations.labels, self._actions.labels
            has_own_step = getattr(source.step, "__func__", None) is not TabularEnv.step
            if not has_own_step and type(source).reset is TabularEnv.reset:
                self.mdp = self.env.mdp
        elif isinstance(mdp := getattr(source, "mdp", source), MDP):
            self.mdp = mdp
            self.states: Labels = mdp.states  # type: ignore[no-redef]
            self.actions: Labels = mdp.actions  # type: ignore[no-redef]
        else:
            raise InputError(
                "an agent acts in one Gymnasium environment or its id, an MDP, or a learned model, "
                f"not a {type(source).__name__}"
                + '; learn it with model="gaussian", and give the agent model.fitted.env()'
                * hasattr(source, "measures")
            )
        if (pairs := len(self.states) * len(self.actions)) > _MOST_PAIRS:
            raise InputError(f"there are {pairs:,} states times actions; a table holds {_MOST_PAIRS:,}")
        self._world = world_of(self.mdp) if self.mdp is not None and self.env is None else None
        self.minimise = self._world is not None and self.mdp is not None and self.mdp.minimise

    @property
    def sign(self) -> int:
        """Turns an agent's values into the user's, which may be costs, and back."""
        return -1 if self.minimise else 1

    def world(self) -> tuple[World, float]:
        """The compiled world, and for how many more steps it holds."""
        if self._world is not None:
            return self._world, math.inf
        changes = [step - self.env.clock for step in self.env.phases if step > self.env.clock]
        return self.env.world, min(changes, default=math.inf)

    def is_endless(self) -> bool:
        """Whether it is known that no episode ever ends."""
        return self.mdp is not None and not (
            self.mdp.terminal.any() or self.mdp.successors.max() == self.mdp.n_states
        )

    def usual_cut(self) -> int | None:
        """An MDP may hold an agent for ever, and has no time limit of its own."""
        return _ENDLESS_CUT if self._world is not None else None

    def state(self, observation: Any) -> int:
        return (
            self.states.index(observation) if self.env is None else self._observations.position(observation)
        )

    def is_terminal(self, state: int) -> bool:
        """As far as is known: a Python environment says so only with a step."""
        return self.mdp is not None and bool(self.mdp.first_pair[state] == self.mdp.first_pair[state + 1])

    def choice(self, action: Any) -> int:
        return self.actions.index(action) if self.env is None else self._actions.position(action)

    def action(self, choice: int) -> Any:
        return self.actions[choice] if self.env is None else self._actions.member(choice)

    def mask(self, info: Any, observation: Any) -> Any:
        """The allowed actions as flags, or None if the environment does not say."""
        if not info or (mask := info.get("action_mask")) is None:
            return None
        return mask_flags(mask, len(self.actions), observation)
