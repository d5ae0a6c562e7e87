"""What all searchers share: the problem, the budget, and the form of the answer."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from numbers import Real
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from foreplan.core.simulator import Kit, Problem
from foreplan.search.problems import problem_of
from foreplan.search.result import SearchResult
from foreplan.support.arrays import Flags, Floats, Ints
from foreplan.support.errors import InputError, Notice
from foreplan.support.options import check_seed, check_share, check_whole
from foreplan.support.pinning import pinned
from foreplan.support.shown import Shown

UNLIMITED = 2**62
_USUAL_SIMULATIONS = 10_000
_BATCH_SECONDS = 0.02  # so that Ctrl-C is heard
_LEAST_SECONDS = 2e-4  # about what a search costs without any simulation
_NEGLIGIBLE = 1e-3  # a simulation stops where the discount has shrunk rewards to this
_MOST_STEPS = 1_000_000  # in one simulation


class Budget:
    """Hands out batches of simulations, sized so that none is long, or runs far past the deadline."""

    def __init__(self, simulations: int | None, seconds: float | None) -> None:
        if simulations is not None:
            check_whole("simulations", simulations)
        if seconds is not None and not (isinstance(seconds, Real) and 0 < seconds < math.inf):
            raise InputError(f"seconds must be a positive number, not {seconds!r}")
        self.started, self.done = perf_counter(), 0
        self.simulations = int(simulations or (_USUAL_SIMULATIONS if seconds is None else UNLIMITED))
        self.deadline = self.started + (math.inf if seconds is None else seconds)

    @property
    def seconds_left(self) -> float:
        return self.deadline - perf_counter()

    @property
    def is_early(self) -> bool:
        """Whether there is time for upkeep that takes a tenth as long as the search has so far."""
        return self.seconds_left >= (self.deadline - self.started) / 5

    def spend(self, run: Callable[[int], int]) -> None:
        """`run(count)` returns how many simulations it ran: fewer if there is nothing left to find."""
        batch, self.deadline = 1, max(self.deadline, perf_counter() + _LEAST_SECONDS)
        while batch > 0:
            before = perf_counter()
            ran = run(batch)
            now, self.done = perf_counter(), self.done + ran
            if ran < batch:
                return
            each, left = (now - before) / batch + 1e-9, self.deadline - now
            affordable = max(int(min(_BATCH_SECONDS, left / 2) / each), int(left > each / 2))
            batch = min(8 * batch, affordable, self.simulations - self.done)


class Findings(NamedTuple):
    """In the engine's terms: actions are numbers, the chosen one first, and values are the mover's."""

    actions: Ints
    visits: Ints
    values: Floats
    proven: Flags
    line: list[int]
    depth: int | None = None
    top: Floats | None = None  # as in the result


class Searcher(ABC):
    """Answers with the best action in a state. It never steps the real environment.

    `horizon` is the number of steps that count, from the state that is searched. Without one, a simulation is
    cut where the discount has shrunk rewards a thousandfold.
    """

    def __init__(
        self, simulator: Any, *, discount: float | None, horizon: int | None, seed: int, **guides: Any
    ) -> None:
        check_seed(seed)
        if horizon is not None:
            check_whole("the horizon", horizon)
        self.problem: Problem = problem_of(simulator).guided(**guides)
        self.discount = self.problem.discount if discount is None else check_share("the discount", discount)
        self.horizon, self.seed = horizon, int(seed)
        self.kit: Kit = self.problem.kit(self.seed)
        self._game = game if isinstance(game := getattr(self.problem, "game", None), Shown) else None

    def search(
        self,
        state: Any = None,
        *,
        simulations: int | None = None,
        seconds: float | None = None,
        time_limit: float | None = None,
    ) -> SearchResult:
        """Search until either budget is spent, or the answer is proven; with neither, 10,000 simulations.

        Without a state, it searches the start, or where the environment is now.
        `time_limit` is `seconds`, by the name that `solve` and `train` use.
        """
        if not (seconds is None or time_limit is None):
            raise InputError("seconds and time_limit are the same budget; give one")
        budget, problem = Budget(simulations, time_limit if seconds is None else seconds), self.problem
        root, legal = self._root(state)
        found = self._search(root, legal, budget)
        below = () if found.top is None else found.top[:, 1].astype(np.int64).tolist()
        return SearchResult(
            [problem.label(action) for action in found.actions.tolist()],
            found.visits,
            found.values * problem.sign + 0.0,
            found.proven,
            [problem.label(action) for action in found.line],
            budget.done,
            perf_counter() - budget.started,
            self.discount,
            self.horizon,
            bool(problem.sign < 0),
            found.depth,
            found.top,
            tuple(map(problem.label, below)),
            self._game,
            None if self._game is None else copy(root),
        )

    def _root(self, state: Any) -> tuple[Any, Ints]:
        root = self.problem.root(state, self.kit)
        if len(legal := self._legal(root)) == 0:
            what = "the game is over, so the state" if self._game else f"state {self.problem.shown(root)!r}"
            raise InputError(f"{what} is terminal: there is no action to take")
        return root, legal

    def _legal(self, state: Any) -> Ints:
        return self.kit.actions[: self.problem.engine.fill_actions(state, self.kit.actions)].copy()

    @abstractmethod
    def _search(self, root: Any, legal: Ints, budget: Budget) -> Findings:
        """`root` must be forked before it is advanced."""

    def _reach(self) -> int:
        """The most steps in a simulation."""
        if self.horizon is None and self.discount == 1 and self.problem.endless:
            raise InputError("no episode ends in this model; give a discount below 1, or a horizon")
        if self.horizon is not None:
            steps = self.horizon
        elif self.discount == 1:
            steps = self.problem.longest
        else:
            steps = 1 + int(math.log(_NEGLIGIBLE) / math.log(max(self.discount, _NEGLIGIBLE / 2)))
        if self.horizon is not None and steps > _MOST_STEPS:
            raise InputError(f"a simulation takes at most {_MOST_STEPS:,} steps; give a shorter horizon")
        return min(steps, _MOST_STEPS)

    def _tell_of_cuts(self, cut: int, simulations: int) -> None:
        """`cut` simulations reached `_reach()` steps, which matters only if nothing else makes them small."""
        if (
            self.horizon is None
            and self.discount ** self._reach() > 2 * _NEGLIGIBLE
            and cut > simulations / 2
        ):
            warnings.warn(
                f"Most simulations were cut after {self._reach():,} steps, so the values may be far off, "
                "or have no limit. Give a discount below 1, or a horizon.",
                Notice,
                stacklevel=4,
            )

    def _compile(self, kernel: Any, *arguments: Any) -> Any:
        """For a compiled problem, a function of (engine, root, kit, *arguments), made off the clock."""
        example = self.problem.start(self.problem.kit(0))
        self.problem.engine.fill_actions(example, self.kit.actions)
        self.problem.engine.side(example)
        self.problem.engine.state_key(example)
        if self.problem.has_prior:
            pinned(
                type(self.problem.engine).fill_prior,
                self.problem.engine,
                example,
                self.kit.actions,
                0,
                self.kit.weights,
            )
        entry = pinned(kernel, (self.problem.engine, example, self.kit, *arguments))
        return lambda *given: entry(given)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(discount={self.discount:g}, seed={self.seed})"


def no_proofs(actions: Ints) -> Flags:
    return np.zeros(len(actions), np.bool_)
