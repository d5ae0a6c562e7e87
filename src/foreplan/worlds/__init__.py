"""Built-in problems."""

from collections.abc import Callable

from foreplan.core.mdp import MDP
from foreplan.worlds.grids import gridworld

WORLDS: dict[str, Callable[[], MDP]] = {"gridworld": gridworld}

__all__ = ["WORLDS", "gridworld"]
