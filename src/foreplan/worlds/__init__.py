"""Built-in problems. Importing this registers the environments with Gymnasium, as `foreplan/DynaMaze-v0`."""

from collections.abc import Callable

import gymnasium

from foreplan.core.mdp import MDP
from foreplan.worlds.aliased import AliasedCorridor
from foreplan.worlds.built_in import BuiltInEnv, registration
from foreplan.worlds.connect_four import ConnectFour
from foreplan.worlds.games import Game
from foreplan.worlds.go.game import Go
from foreplan.worlds.grids import gridworld
from foreplan.worlds.mazes import BlockingMaze, DynaMaze, Maze, ShortcutMaze
from foreplan.worlds.minefield import Minefield
from foreplan.worlds.river import RiverSwim
from foreplan.worlds.tabular import TabularEnv
from foreplan.worlds.tic_tac_toe import TicTacToe

_ENVIRONMENTS = (DynaMaze, BlockingMaze, ShortcutMaze, Maze, RiverSwim, AliasedCorridor)
for _kind in _ENVIRONMENTS:
    gymnasium.register(**registration(_kind))

WORLDS: dict[str, Callable[..., MDP | BuiltInEnv]] = {"gridworld": gridworld}
WORLDS |= {kind.__name__: kind for kind in _ENVIRONMENTS}
GAMES: dict[str, type[Game]] = {kind.__name__: kind for kind in (ConnectFour, Go, TicTacToe)}

__all__ = [
    "GAMES",
    "WORLDS",
    "AliasedCorridor",
    "BlockingMaze",
    "ConnectFour",
    "DynaMaze",
    "Go",
    "Maze",
    "Minefield",
    "RiverSwim",
    "ShortcutMaze",
    "TabularEnv",
    "TicTacToe",
    "gridworld",
]
