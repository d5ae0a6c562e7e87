"""The textbook's results, computed afresh."""

from collections.abc import Callable

from foreplan.experiments.textbook import exact, go, mazes, searches
from foreplan.experiments.textbook.result import Reproduction

QUICK: dict[str, Callable[[], Reproduction]] = {
    "gridworld": exact.grid_values,
    "ab": exact.ab_example,
    "dyna-maze": mazes.dyna_maze,
    "blocking-maze": mazes.blocking_maze,
    "shortcut-maze": mazes.shortcut_maze,
    "prioritized-sweeping": mazes.prioritized_sweeping,
    "search": searches.three_searches,
    "dyna-2": searches.dyna_2_and_its_parts,
}
WHEN_NAMED = {"go": go.against_gnu_go}
