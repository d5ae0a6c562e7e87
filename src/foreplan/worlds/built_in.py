"""What the built-in environments share: a picture as text, and a Gymnasium spec however they are made."""

import math
from abc import ABC, abstractmethod
from numbers import Real
from typing import Any, Self

import gymnasium
from gymnasium.envs.registration import EnvSpec

from foreplan.support.errors import InputError

MOST_CELLS = 4_000_000  # of a maze, a river or a corridor


class BuiltInEnv(gymnasium.Env[int, int], ABC):
    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        """Gymnasium's checker makes an environment again from its spec, and warns if there is none."""
        env = super().__new__(cls)
        if cls.__module__.startswith("foreplan.worlds."):
            named = dict(zip(cls.__init__.__code__.co_varnames[1:], arguments, strict=False)) | options
            env.spec = EnvSpec(**registration(cls), kwargs=named)
        return env

    def __init__(self, render_mode: str | None) -> None:
        if render_mode not in (None, "ansi"):
            raise InputError(f'render_mode must be "ansi" or None, not {render_mode!r}')
        self.render_mode = render_mode

    @abstractmethod
    def picture(self) -> str:
        """The world as it is now."""

    def render(self) -> Any:
        return self.picture() if self.render_mode else None


def check_rewards(**rewards: Any) -> None:
    for name, reward in rewards.items():
        if not (isinstance(reward, Real) and math.isfinite(reward)):
            raise InputError(f"{name} must be a finite number, not {reward!r}")


def registration(kind: type) -> dict[str, Any]:
    """Without wrappers, which would keep an agent from running the world compiled."""
    return {
        "id": f"foreplan/{kind.__name__}-v0",
        "entry_point": f"{kind.__module__}:{kind.__name__}",
        "order_enforce": False,
        "disable_env_checker": True,
    }
