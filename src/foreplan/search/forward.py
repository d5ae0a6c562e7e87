"""Forward search: try every action to a fixed depth, over all outcomes or over samples of them."""

import math
import warnings
from time import perf_counter
from typing import Any

import numpy as np

from foreplan.search.lookahead import FRAME, MOVE, Plan, compiled_walk, open_frame, walk
from foreplan.search.memo import ENTRY, FEWEST_ENTRIES, MOST_ENTRIES, line_from, move_entries, slot_of
from foreplan.search.result import SearchResult
from foreplan.search.searcher import Budget, Findings, Searcher, no_proofs
from foreplan.support.arrays import Ints
from foreplan.support.errors import InputError, Notice
from foreplan.support.hashing import mix
from foreplan.support.options import check_whole
from foreplan.support.random import below, reseed

_MOST_DEPTH = 10_000
_USUAL_STEPS = 200_000
_MOST_COMPILED_STEPS, _MOST_PLAIN_STEPS = 100_000_000, 2_000_000  # for a depth without a budget
_LONGEST_LINE = 42
_TIE = 1e-13  # values that differ by this share differ by rounding


class _ForwardSearch(Searcher):
    """A "simulation" is one step of the simulator."""

    def __init__(self, simulator: Any, depth: int | None, width: int, **options: Any) -> None:
        if depth is not None:
            check_whole("the depth", depth)
        super().__init__(simulator, **options)
        problem = self.problem
        if width == 0 and not problem.lists_outcomes:
            raise InputError(
                "Expectimax needs every outcome of an action, and this simulator only samples them. Use "
                "SparseSampling, or add outcomes(state, action), or deterministic = True if it has no chance"
            )
        if depth is None:
            self._reach()
        elif min(depth, self.horizon or depth) > _MOST_DEPTH:
            raise InputError(f"a forward search looks at most {_MOST_DEPTH:,} steps ahead, not {depth:,}")
        self.depth, self._width, self._budgeted = depth, int(width), False
        self._last = 1 if self.discount == 0 else self.horizon or math.inf  # no later step counts
        self._deepest = int(min(depth or _visible_steps(self.discount), self._last))
        self._frames, self._moves = np.zeros(64, FRAME), np.zeros(2 * problem.n_actions + 1024, MOVE)
        self._held: Any = [None] * len(self._frames)
        self._walk, memo = walk, np.zeros(1, ENTRY)
        self._in_kernel = problem.compiled and hasattr(compiled_walk, "compile")  # not if NUMBA_DISABLE_JIT
        if self._in_kernel:
            start = problem.start(problem.kit(0))
            self._held = np.array([0 if isinstance(start, tuple) else start] * len(self._frames))
            stack = self._held, self._frames, self._moves
            self._walk = self._compile(compiled_walk, *stack, memo, self._plan(1, 0), 0, 0)
        # Load the small kernels now, and not on the clock.
        move_entries(memo, memo)
        reseed(self.kit.words, slot_of(memo, mix(0, below(self.kit.rng, 1))))

    def search(
        self,
        state: Any = None,
        *,
        simulations: int | None = None,
        seconds: float | None = None,
        time_limit: float | None = None,
    ) -> SearchResult:
        """With a budget, deepen until it is spent, `depth` is reached or the answer is exact.

        The answer is that of the last depth that was finished, `result.depth`. Without a budget, `depth` is
        finished, or refused after 100 million steps (2 million in Python). With neither, 200,000 steps.
        """
        self._budgeted = (simulations, seconds, time_limit) != (None, None, None)
        if not self._budgeted:
            most = _MOST_COMPILED_STEPS if self.problem.compiled else _MOST_PLAIN_STEPS
            simulations = most if self.depth else _USUAL_STEPS
        return super().search(state, simulations=simulations, seconds=seconds, time_limit=time_limit)

    def _plan(self, depth: int, salt: int) -> Plan:
        final = depth == self._last  # then the same steps left have another value, so they need other tags
        width = 1 if self._width and self.problem.deterministic else self._width
        return Plan(depth, width, self.discount, float(self.problem.best_return), final, 2 * salt + final)

    def _search(self, root: Any, legal: Ints, budget: Budget) -> Findings:
        run = _Deepening(self, root, legal, budget)
        budget.spend(run.advance)
        if not run.finished and self.depth is not None:
            if not self._budgeted:
                raise InputError(
                    f"depth {self.depth} takes over {budget.done:,} steps of the simulator; give a smaller "
                    "depth, or seconds= or simulations= to go as deep as that allows"
                )
            warnings.warn(
                f"The budget ran out before depth {self.depth}; this is the answer of depth {run.reached}.",
                Notice,
                stacklevel=4,
            )
        return run.findings()


class _Deepening:
    """One search: a walk for each depth in turn, which share what they remember."""

    def __init__(self, owner: _ForwardSearch, root: Any, legal: Ints, budget: Budget) -> None:
        self.owner, self.root, self.legal, self.budget = owner, root, legal, budget
        self.side, self.salt = owner.problem.engine.side(root), int(below(owner.kit.rng, 2**31))
        self.memo, self.filled, self.growing_took = np.zeros(FEWEST_ENTRIES, ENTRY), 0, 0.0
        self.reached, self.finished, self.answer = 0, False, np.zeros(0, MOVE)
        self.lead = np.zeros(len(legal), np.int64)  # for how many depths in a row each action has been a best
        owner._held[0] = 0 if owner._in_kernel and isinstance(root, tuple) else root
        owner._moves["visits"][: len(legal)] = 0
        self._begin(owner._deepest if owner.depth and not owner._budgeted else 1)

    def _begin(self, depth: int) -> None:
        self.plan, self.level, frame = self.owner._plan(depth, self.salt), 0, self.owner._frames[0]
        open_frame(frame, self.owner._moves, 0, self.legal, len(self.legal), self.side)
        frame["tag"] = mix(self.salt, depth)

    def advance(self, count: int) -> int:
        owner, left = self.owner, count
        while left and not self.finished:
            most = min(left, len(self.memo) // 8)
            self._make_room()
            stack = owner._held, owner._frames, owner._moves
            self.level, taken, filled = owner._walk(
                owner.problem.engine, self.root, owner.kit, *stack, self.memo, self.plan, self.level, most
            )
            left, self.filled = left - taken, self.filled + filled
            if owner._frames[0]["at"] == len(self.legal):
                self.answer, self.reached = owner._moves[: len(self.legal)].copy(), self.plan.depth
                values = self.side * self.answer["value"]
                self.lead = (self.lead + 1) * (values >= values.max() - _TIE * abs(values.max()))
                settled = self.answer["exact"].all() or self._unbeatable(self.answer).any()
                self.finished = bool(settled) or self.reached == owner._deepest
                if not self.finished:
                    self._begin(self.reached + 1)
            if self.budget.seconds_left <= 0:
                break
        return count - left

    def _make_room(self) -> None:
        owner = self.owner
        if self.level + 1 == len(owner._frames):
            owner._frames = np.concatenate([owner._frames] * 2)
            owner._held = np.concatenate([owner._held] * 2) if owner._in_kernel else owner._held * 2
        if owner._frames[self.level]["last"] + len(owner.kit.actions) > len(owner._moves):
            owner._moves = np.concatenate([owner._moves] * 2)
        crowded = 3 * self.filled > len(self.memo) and len(self.memo) < MOST_ENTRIES
        if crowded and self.budget.seconds_left > 8 * self.growing_took:
            before, old, self.memo = perf_counter(), self.memo, np.zeros(2 * len(self.memo), ENTRY)
            move_entries(old, self.memo)
            self.growing_took = perf_counter() - before

    def _unbeatable(self, moves: Any) -> Any:
        return moves["exact"] & (self.side * moves["value"] >= self.plan.best_return)

    def findings(self) -> Findings:
        owner, moves = self.owner, self.answer
        latest = owner._moves[: len(self.legal)]
        if self.reached == 0:
            moves, tried = latest.copy(), owner._frames[0]["at"]
            moves["value"][tried:], moves["exact"][tried:], moves["follow"][tried:] = np.nan, False, 0
        values = self.side * moves["value"]
        # Of equal actions, the one that gets there soonest: a free loop is worth as much, but never arrives.
        order = np.lexsort((-values, -self.lead, ~self._unbeatable(moves)))
        sampled = self.plan.width and not owner.problem.deterministic
        proven = no_proofs(self.legal) if sampled else moves["exact"][order]
        best = moves[order[0]]
        line = [int(best["action"]), *line_from(self.memo, int(best["follow"]), _LONGEST_LINE - 1)]
        return Findings(self.legal[order], latest["visits"][order], values[order], proven, line, self.reached)


def _visible_steps(discount: float) -> int:
    """Later rewards are lost in rounding."""
    return (
        min(_MOST_DEPTH, 1 + int(math.log(1e-16) / math.log(discount))) if 0 < discount < 1 else _MOST_DEPTH
    )


class Expectimax(_ForwardSearch):
    """The best expected return over the next `depth` steps, with the second player, if any, minimising it.

    `evaluator` values the states where it stops, which otherwise count as 0. A value is `proven` if it rests
    on no such state. Up to 2 million values are remembered by state and steps left, so a small model can be
    searched deeply. A simulator that does not list its outcomes is refused.
    """

    def __init__(
        self,
        simulator: Any,
        *,
        depth: int | None = None,
        discount: float | None = None,
        horizon: int | None = None,
        evaluator: Any = None,
    ) -> None:
        super().__init__(simulator, depth, 0, discount=discount, horizon=horizon, evaluator=evaluator, seed=0)


class SparseSampling(_ForwardSearch):
    """Expectimax over `width` samples of each action (Kearns, Mansour and Ng), or one if there is no chance.

    The work does not depend on the number of states. The values converge to expectimax's as `width` grows;
    with few samples they favour the player who chooses. With chance, none is `proven`.
    """

    def __init__(
        self,
        simulator: Any,
        *,
        depth: int | None = None,
        width: int = 16,
        discount: float | None = None,
        horizon: int | None = None,
        evaluator: Any = None,
        seed: int = 0,
    ) -> None:
        check_whole("the width", width)
        super().__init__(
            simulator, depth, width, discount=discount, horizon=horizon, evaluator=evaluator, seed=seed
        )
