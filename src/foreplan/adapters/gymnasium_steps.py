"""Step copies of an environment, and keep what each last showed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from foreplan.adapters.gymnasium_copies import Snapshot, borrowing, layers_of
from foreplan.adapters.gymnasium_model import name_of
from foreplan.adapters.spaces import Numbering, mask_flags
from foreplan.core.simulator import MOST_ACTIONS, finite
from foreplan.support.errors import InputError

UNKNOWN: Any = ...  # an environment does not keep its last observation


@dataclass(slots=True)
class Copy:
    env: Any
    observation: Any
    legal: list[int]  # empty once the episode is over
    path: int = 0  # a key for the way here, where the observation does not tell


class Stepper:
    """Actions are numbered. `borrowed` are the generators outside the environment that it draws from."""

    def __init__(self, env: Any) -> None:
        space = env.action_space
        if not _is_discrete(space):
            raise InputError(
                f"{name_of(env)}: a search lists the actions, and those of {space} are continuous or have no "
                "order; discretise them, as with gymnasium.wrappers.DiscretizeAction(env, bins=5)"
            )
        self.actions = Numbering(space, "action")
        if (count := len(self.actions.labels)) > MOST_ACTIONS:
            raise InputError(f"{name_of(env)} has {count:,} actions; a search takes up to {MOST_ACTIONS:,}")
        self.all = list(range(count))
        self.borrowed: list[Any] = []
        self.asks = any(callable(getattr(layer, "action_masks", None)) for layer in layers_of(env))
        self.masked = self.asks
        self._member: Callable[[int], Any] = self.actions.member
        if isinstance(space, spaces.Discrete):
            self._member = list(self.actions.labels).__getitem__

    def allowed(self, mask: Any, observation: Any) -> list[int]:
        return np.flatnonzero(mask_flags(mask, len(self.all), observation)).tolist()

    def legal(self, env: Any, observation: Any, info: Any) -> list[int]:
        mask = mask_in(observation, info)
        if mask is None and self.asks:
            mask = self._per_part(env.get_wrapper_attr("action_masks")())
        if mask is None:
            return self.all
        self.masked = True
        return self.allowed(mask, observation)

    def _per_part(self, mask: Any) -> Any:
        """For a MultiDiscrete space, `action_masks()` by custom joins the masks of the parts end to end."""
        space = self.actions.space
        is_flat = isinstance(space, spaces.MultiDiscrete) and not isinstance(mask, tuple)
        if is_flat and len(mask) == space.nvec.sum():
            return tuple(np.split(np.asarray(mask), np.cumsum(space.nvec)[:-1]))
        return mask

    def reset(self, env: Any, dice: np.random.Generator) -> Copy:
        observation, info = borrowing(self.borrowed, dice, partial(env.reset, seed=int(dice.integers(2**31))))
        # Seeding gave it new generators, which another copy trades for the dice.
        return Copy(Snapshot(env, dice)(), observation, self.legal(env, observation, info))

    def step(self, copy: Copy, action: int, dice: np.random.Generator) -> tuple[Copy, float, bool]:
        env, member = copy.env, self._member(action)
        observation, reward, terminated, truncated, info = (
            borrowing(self.borrowed, dice, partial(env.step, member)) if self.borrowed else env.step(member)
        )
        copy.observation = observation
        copy.legal = [] if terminated or truncated else self.legal(env, observation, info)
        return copy, finite(reward, "a reward"), not copy.legal


def mask_in(observation: Any, info: Any) -> Any:
    mask = info.get("action_mask") if info else None
    return observation.get("action_mask") if mask is None and type(observation) is dict else mask


def _is_discrete(space: Any) -> bool:
    if isinstance(space, spaces.Tuple):
        return all(map(_is_discrete, space))
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)


def plain(observation: Any) -> Any:
    """Equal observations in one form, whatever their types."""
    if isinstance(observation, np.ndarray | np.generic):
        return observation.tolist() if observation.size < 64 else (observation.shape, observation.tobytes())
    if isinstance(observation, tuple | list):
        return list(map(plain, observation))
    if isinstance(observation, Mapping):
        return [[name, plain(observation[name])] for name in sorted(observation)]
    return observation
