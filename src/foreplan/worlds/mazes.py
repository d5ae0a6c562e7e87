"""Mazes drawn as text, and the three of Sutton and Barto's chapter 8."""

import dataclasses
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.core.build import from_outcomes
from foreplan.core.labels import Labels, quoted
from foreplan.core.mdp import MDP
from foreplan.support.arrays import Ints
from foreplan.support.errors import InputError
from foreplan.support.options import check_whole
from foreplan.worlds.built_in import MOST_CELLS, check_rewards
from foreplan.worlds.grids import MOVES
from foreplan.worlds.tabular import TabularEnv

Drawing = NDArray[np.str_]  # rows x columns of single characters
_LEGEND = "draw S for a start, G for a goal, # for a wall and . for an open cell"
_MOST_IN_ALL = 5 * MOST_CELLS  # over the drawings of a maze that changes
_SIDEWAYS = np.array([[2, 3], [2, 3], [0, 1], [0, 1]])  # of each of MOVES


class Maze(TabularEnv):
    """A maze drawn with S (start), G (goal), # (wall) and . (open), one line a row; spaces are ignored.

    Actions 0 to 3 go north, south, east and west; a wall or an edge leaves the agent where it is.
    Observations number the open cells in reading order: see `observation` and `cell`. Reaching a goal pays
    `goal_reward` and ends the episode, and any other step pays `step_reward`. With probability `slip` a
    move goes to one side instead. `scale=k` makes each cell k by k.

    `changes` is {step: drawing}, for walls that move once so many steps have been taken in all. An agent
    caught in a new wall can step out of it. A drawing in which a start cannot reach a goal is refused.
    """

    _drawings: dict[int, Drawing]
    _cells: Ints  # the row and column of each observation
    _numbers: Ints  # the observation in each cell, or -1

    def __init__(
        self,
        text: str,
        *,
        slip: float = 0.0,
        step_reward: float = 0.0,
        goal_reward: float = 1.0,
        scale: int = 1,
        changes: Mapping[int, str] | None = None,
        render_mode: str | None = None,
    ) -> None:
        check_whole("scale", scale)
        if not (isinstance(slip, Real) and 0 <= slip <= 1):
            raise InputError(f"slip must be a probability, from 0 to 1, not {slip!r}")
        check_rewards(step_reward=step_reward, goal_reward=goal_reward)
        if not isinstance(changes, Mapping | None):
            raise InputError(f"changes must be {{step: drawing}}, not a {type(changes).__name__}")
        first = _read(text, "the maze", scale)
        if (count := 1 + len(changes or {})) * first.size * scale**2 > _MOST_IN_ALL:
            raise InputError(f"the maze's {count:,} drawings have over {_MOST_IN_ALL:,} cells in all")
        drawings = {0: first}
        for step, later in (changes or {}).items():
            check_whole("the step of a change", step)
            drawings[step] = _read(later, name := f"the maze from step {step:,}", scale)
            if not np.array_equal(drawings[step] == "G", first == "G"):
                raise InputError(f"{name} must keep the size and the goals of the first drawing")
        self._drawings = {step: _scaled(drawing, scale) for step, drawing in drawings.items()}
        ever_open = np.any([drawing != "#" for drawing in self._drawings.values()], axis=0)
        self.shape: tuple[int, int] = ever_open.shape
        self._cells, self._numbers = np.argwhere(ever_open), np.full(self.shape, -1)
        self._numbers[ever_open] = np.arange(len(self._cells))
        rules = float(slip), float(step_reward), float(goal_reward)
        phases = {step: self._model(drawing, *rules) for step, drawing in self._drawings.items()}
        super().__init__(phases, render_mode=render_mode)

    def observation(self, row: int, column: int) -> int:
        """The observation in a cell, counted from 0 at the top left."""
        if row not in range(self.shape[0]) or column not in range(self.shape[1]):
            raise InputError(f"({row}, {column}) is outside the maze of {self.shape[0]} by {self.shape[1]}")
        if (number := int(self._numbers[int(row), int(column)])) < 0:
            raise InputError(f"({row}, {column}) is a wall, and has no observation")
        return number

    def cell(self, observation: int) -> tuple[int, int]:
        """The (row, column) of an observation."""
        row, column = self._cells[self.mdp.states.index(observation)].tolist()
        return row, column

    def picture(self) -> str:
        """The walls as they are now, with @ for the agent."""
        drawing = self._drawings[self._phase()].copy()
        if self._state >= 0:
            drawing[self.cell(self._state)] = "@"
        return "\n".join(map("".join, drawing.tolist()))

    def _model(self, drawing: Drawing, slip: float, step_reward: float, goal_reward: float) -> MDP:
        rows, columns = self._cells.T
        marks, own = drawing[rows, columns], np.arange(len(rows))
        entered = np.pad(np.where(drawing == "#", -1, self._numbers), 1, constant_values=-1)
        ahead = np.stack([entered[rows + 1 + down, columns + 1 + right] for right, down in MOVES.values()], 1)
        ahead = np.where(ahead < 0, own[:, None], ahead)
        chances = np.array([1 - slip, slip / 2, slip / 2])
        moves = np.column_stack([np.arange(4), _SIDEWAYS])[:, chances > 0]
        acting = own[marks != "G"]
        sources, choices, successors, probabilities = np.broadcast_arrays(
            acting[:, None, None], np.arange(4)[:, None], ahead[acting][:, moves], chances[chances > 0]
        )
        rewards = np.where(marks[successors] == "G", goal_reward, step_reward)
        mdp = from_outcomes(
            Labels(range(len(own)), "state"),
            Labels(range(4), "action"),
            *(column.ravel() for column in (sources, choices, successors, probabilities, rewards)),
            start=(marks == "S") / np.count_nonzero(marks == "S"),
            grid=self.shape[::-1],
        )
        return dataclasses.replace(mdp, cells=np.where((marks == "#")[:, None], -1, self._cells[:, ::-1]))


def _read(text: Any, name: str, scale: int) -> Drawing:
    from scipy.ndimage import label

    if not isinstance(text, str):
        raise InputError(f"{name} must be text, not a {type(text).__name__}; {_LEGEND}")
    rows = ["".join(line.split()) for line in text.splitlines() if line.strip()]
    if (size := sum(map(len, rows)) * scale**2) > MOST_CELLS:
        raise InputError(f"{name} has {size:,} cells, and the most is {MOST_CELLS:,}")
    for row, marks in enumerate(rows):
        if strange := set(marks) - set("SG#."):
            column = min(map(marks.index, strange))
            raise InputError(f"{name} has {quoted(marks[column])} in row {row}, column {column}; {_LEGEND}")
        if len(marks) != len(rows[0]):
            raise InputError(f"{name} has {len(marks)} cells in row {row}, but {len(rows[0])} in row 0")
    drawing = np.array(list(map(list, rows)), "U1")
    for mark, meaning in (("S", "start"), ("G", "goal")):
        if not (drawing == mark).any():
            raise InputError(f"{name} has no {meaning}; {_LEGEND}")
    rooms = label(drawing != "#")[0]
    for row, column in np.argwhere((drawing == "S") & ~np.isin(rooms, rooms[drawing == "G"])):
        raise InputError(f"in {name}, walls cut the start in row {row}, column {column} off from every goal")
    return drawing


def _scaled(drawing: Drawing, scale: int) -> Drawing:
    """Walls and goals grow; a start stays one cell, the first of its block."""
    grown = np.where(drawing == "S", ".", drawing).repeat(scale, 0).repeat(scale, 1)
    grown[::scale, ::scale] = drawing
    return grown


def _barrier(row: str) -> str:
    return "\n".join(["........G", ".........", ".........", row, ".........", "...S....."])


class DynaMaze(Maze):
    """Example 8.1. The shortest path has 14 steps."""

    def __init__(self, *, scale: int = 1, slip: float = 0.0, render_mode: str | None = None) -> None:
        text = """
            .......#G
            ..#....#.
            S.#....#.
            ..#......
            .....#...
            .........
        """
        super().__init__(text, scale=scale, slip=slip, render_mode=render_mode)


class BlockingMaze(Maze):
    """Example 8.2. After `change_at` steps the gap on the right closes, and one on the left opens."""

    def __init__(self, *, change_at: int = 1_000, scale: int = 1, render_mode: str | None = None) -> None:
        check_whole("change_at", change_at)
        changes = {change_at: _barrier(".########")}
        super().__init__(_barrier("########."), changes=changes, scale=scale, render_mode=render_mode)


class ShortcutMaze(Maze):
    """Example 8.3. After `change_at` steps a shorter way opens on the right, and the old one stays."""

    def __init__(self, *, change_at: int = 3_000, scale: int = 1, render_mode: str | None = None) -> None:
        check_whole("change_at", change_at)
        changes = {change_at: _barrier(".#######.")}
        super().__init__(_barrier(".########"), changes=changes, scale=scale, render_mode=render_mode)
