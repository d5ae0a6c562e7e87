"""Temporal-difference search."""

import math
from typing import Any

import numpy as np

from foreplan.core.features import NoFeatures, features_of
from foreplan.search.memories import (
    ABSENT,
    FEATURES,
    MOST_PAIRS,
    TABLE,
    Memory,
    emptied,
    new_memory,
    with_slots,
)
from foreplan.search.result import best_first
from foreplan.search.sarsa_episodes import (
    ENTRIES,
    FALLING,
    FIXED,
    Habits,
    Mind,
    in_python,
    run_episodes,
    score_root,
)
from foreplan.search.searcher import UNLIMITED, Budget, Findings, Searcher, no_proofs
from foreplan.support.arrays import Floats, Ints
from foreplan.support.errors import DivergenceError
from foreplan.support.options import check_share, check_whole
from foreplan.support.pinning import pinned

_TRACE_DECAY = 0.7
_EXPLORATION = 0.1  # where there are values to go by from the start
_LONGEST_LINE = 8


class TDSearch(Searcher):
    """Sarsa(lambda) on episodes from the current state. What it learns is kept between moves, until `forget`.

    `features(state, action)` gives the names of the active features, {name: amount} or a vector of floats.
    Without it the simulator's own are used, or if it has none, or with "table", one value for each pair.
    A table's values converge to Q*, unless `step_size` or `exploration` is given.
    With features, exploration is 0.1, and values are only as good as the features allow.

    After `greedy_steps` steps of a simulation, `default_policy` takes over, and learning goes on.
    """

    def __init__(
        self,
        simulator: Any,
        *,
        discount: float | None = None,
        horizon: int | None = None,
        features: Any = None,
        step_size: float | None = None,
        exploration: float | None = None,
        trace_decay: float | None = None,
        greedy_steps: int | None = None,
        default_policy: Any = None,
        seed: int = 0,
    ) -> None:
        super().__init__(simulator, discount=discount, horizon=horizon, seed=seed, policy=default_policy)
        tabular = isinstance(features, str) and features == "table"
        self._features = None if tabular else features_of(self.problem, features)
        self._coder = NoFeatures() if self._features is None else self._features.coder
        given = {
            "step_size": step_size,
            "exploration": exploration,
            "trace_decay": trace_decay,
            "greedy_steps": greedy_steps,
        }
        usual = {} if self._features is None else self._features.settings
        self._settings = usual | {name: value for name, value in given.items() if value is not None}
        self._mind = self._new_mind()
        legal = self.kit.actions
        self._run = self._ready(run_episodes, legal, legal, 0)
        self._score = self._ready(score_root, legal, 0)
        if self.problem.compiled:  # for the main line
            engine = self.problem.engine
            pinned(type(engine).advance, engine, self.problem.start(self.problem.kit(0)), 0, self.kit.dice)
            engine.fill_sensible(self.problem.start(self.problem.kit(0)), legal)

    def _new_mind(self) -> Mind:
        return self._mind_of(TABLE if self._features is None else FEATURES, False, None)

    def _mind_of(self, kind: int, lasting: bool, base: Memory | None, logistic: bool | None = None) -> Mind:
        problem, settings = self.problem, self._settings
        step_size, exploration = settings.get("step_size"), settings.get("exploration")
        if step_size is not None:
            check_share("step_size", step_size, above_zero=True)
        rule = FALLING if exploration is None and kind == TABLE else FIXED
        bare = rule == FALLING and base is None
        usual = 1.0 if bare else _EXPLORATION
        exploration = check_share("exploration", usual if exploration is None else exploration)
        check_whole("greedy_steps", greedy_steps := settings.get("greedy_steps", UNLIMITED))
        trace_decay = check_share("trace_decay", settings.get("trace_decay", _TRACE_DECAY))
        logistic = (kind == FEATURES if logistic is None else logistic) and problem.players == 2
        bound = problem.best_return if logistic and problem.best_return < math.inf else 0.0
        learner = new_memory(
            kind,
            self._features,
            fading=self.discount**problem.players * trace_decay,
            step_size=step_size,
            bound=bound,
            lasting=lasting,
            eager=bare and step_size is None and problem.deterministic and problem.players == 1,
        )
        base = new_memory(ABSENT) if base is None else base
        horizon = int(self.horizon or 0)
        habits = Habits(self.discount, rule, exploration, int(greedy_steps), horizon, self._reach())
        return Mind(learner, base, habits, np.zeros(len(self.kit.actions)))

    def _ready(self, function: Any, *arguments: Any) -> Any:
        """`function(root, mind, *arguments)`, in a kernel if the simulator and the features allow it."""
        if self.problem.compiled and (self._features is None or self._features.compiled):
            call = self._compile(ENTRIES[function.__name__], self._coder, self._mind, *arguments)
        else:
            call = in_python(function, self._mind, self.kit)
        return lambda root, mind, *given: call(self.problem.engine, root, self.kit, self._coder, mind, *given)

    def forget(self) -> None:
        """Empty the short-term memory."""
        self._mind = self._mind._replace(learner=emptied(self._mind.learner))

    def _search(self, root: Any, legal: Ints, budget: Budget) -> Findings:
        if self.problem.has_changed() or self._mind.learner.size[0] > MOST_PAIRS / 2:
            self.forget()
        visits, cuts = self._simulate(root, legal, budget)
        self._tell_of_cuts(cuts, budget.done)
        values = self._values(root, legal, self._mind, 0)
        order = self._ranked(root, legal, values, visits)
        line = self._main_line(root, int(legal[order[0]]), budget)
        return Findings(legal[order], visits[order], values[order], no_proofs(legal), line)

    def _ranked(self, state: Any, legal: Ints, values: Floats, visits: Ints) -> Ints:
        """Best first, but the sensible actions before all others, which simulations seldom try."""
        order, count = best_first(values, visits), self.problem.engine.fill_sensible(state, self.kit.actions)
        if count == len(legal):
            return order
        sensible = set(self.kit.actions[:count].tolist())
        return order[np.argsort([action not in sensible for action in legal[order].tolist()], kind="stable")]

    def _simulate(self, root: Any, legal: Ints, budget: Budget) -> tuple[Ints, int]:
        """The visits of each action, and how many simulations were cut."""
        visits, cuts = np.zeros(len(legal), np.int64), []

        def run(count: int) -> int:
            if budget.is_early:
                self._mind = self._mind._replace(learner=with_slots(self._mind.learner))
            cuts.append(self._run(root, self._mind, legal, visits, count)[0])
            return count

        try:
            budget.spend(run)
        except BaseException:
            self.forget()  # it holds half an episode
            raise
        return visits, sum(cuts)

    def _values(self, state: Any, legal: Ints, mind: Mind, depth: int) -> Floats:
        """NaN where a table, on its own, knows nothing."""
        self._score(state, mind, legal, depth)
        values = self.kit.weights[: len(legal)].copy()
        if not (np.abs(values) < 1e200).all():
            self.forget()
            raise DivergenceError(
                "the weights diverged; the likely cause is a step_size that is too large for this "
                "trace_decay, or features of very different sizes"
            )
        if mind.learner.kind == TABLE and mind.base.kind == ABSENT:
            values[mind.tries[: len(legal)] == 0] = np.nan
        return values

    def _main_line(self, root: Any, action: int, budget: Budget) -> list[int]:
        """Greedy, along one draw of the outcomes. Under a time budget it takes at most 3% more time."""
        engine, line = self.problem.engine, [action]
        state, allowance = engine.fork(root), 0.03 * (budget.deadline - budget.started)
        while len(line) < min(_LONGEST_LINE, self._mind.habits.reach) and budget.seconds_left > -allowance:
            state, _, done = engine.advance(state, line[-1], self.kit.dice)
            legal = self.kit.actions[:0] if done else self._legal(state)
            values = self._values(state, legal, self._mind, len(line)) if len(legal) else np.zeros(0)
            if np.isnan(values).all():
                break
            line.append(int(legal[self._ranked(state, legal, values, np.zeros_like(legal))[0]]))
        return line
