"""Linear Dyna (Sutton, Szepesvari, Geramifard and Bowling, 2008)."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from foreplan.agents.feature_places import FeaturePlace
from foreplan.agents.featured import FeatureAgent
from foreplan.agents.places import made
from foreplan.core.bases import TileCoding
from foreplan.learning.remembered import Rehearsal, imagined_steps, replay_steps
from foreplan.models.least_squares import MOST_SOLVED, LeastSquares, dense
from foreplan.support.arrays import Floats, Ints
from foreplan.support.errors import InputError
from foreplan.support.options import check_share, check_whole
from foreplan.support.random import Rng, new_rng

_RIDGE = 1.0  # steps' worth; each action's model is also asked about states where another was taken
_REFIT_GROWTH = 1.3
_PRODUCTS_A_STEP = 200_000  # for valuing the next features; a larger model does it less often
_MOST_ROUNDS = 2_000  # of planning for the policy


class _Learner(NamedTuple):
    weights: Floats  # features x columns: one for each action, or one for the policy
    ahead: Floats  # columns x features x (columns + 1): the weights of each next value, and of the reward
    fitted: Ints  # one number: the steps that the model has seen
    rng: Rng


def _coarse_tiles(measurements: int) -> TileCoding:
    """At most about a thousand features, as the model holds their square."""
    return TileCoding(4, min(max(int(260 ** (1 / measurements)) - 1, 1), 8))


class LinearDyna(FeatureAgent):
    """Learns the expected next features and reward by least squares, and plans with TD updates on those.

    It controls, or evaluates a given `policy` as `LinearTD` does, and comes to rest at LSTD's solution.
    Each of the `planning_steps` starts from the features of a remembered state. The model is fitted again as
    the steps grow by 30%; the policy and the values come from planning to the end in the latest one.
    """

    def __init__(
        self,
        env: Any,
        policy: Any = None,
        *,
        discount: float,
        features: Any = None,
        planning_steps: int = 16,
        step_size: float = 0.3,
        exploration: float = 0.05,
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        check_whole("planning_steps", planning_steps)
        check_share("step_size", step_size, above_zero=True)
        self._evaluates, env = policy is not None, made(env)
        features = _coarse_tiles(len(FeaturePlace(env).low)) if features is None else features
        super().__init__(
            env,
            discount=discount,
            features=features,
            exploration=exploration,
            seed=seed,
            episode_steps=episode_steps,
        )
        self.options |= {"planning_steps": planning_steps, "step_size": step_size, "exploration": exploration}
        if self._evaluates:
            self._follow(policy)
        widest = self._widest()
        if widest.size > MOST_SOLVED:
            raise InputError(
                f"{widest!r} makes {widest.size:,} features, and LinearDyna takes {MOST_SOLVED:,}; "
                "choose coarser ones"
            )
        self._remember_much()
        self._model: tuple[int, Floats] | None = None
        self._rest: tuple[int, Floats] | None = None
        self._scratch = np.zeros(self._columns())

    def _columns(self) -> int:
        return 1 if self._evaluates else len(self.place.actions)

    def _new_learner(self, features: int, most_active: int) -> _Learner:
        columns = self._columns()
        ahead = np.zeros((columns, features, columns + 1))
        return _Learner(np.zeros((features, columns)), ahead, np.zeros(1, np.int64), new_rng(self.seed, 2))

    def _model_of(self, count: int) -> Floats:
        """For each column, the weights of the next features and the reward, from the first `count` steps."""
        size, events = self.features.size, self.brain.steps.events[:count]
        rows, amounts = self._coded.rows[: len(events)], self._coded.amounts[: len(events)]
        now, after = (self.features.as_matrix(rows[:, at].copy(), amounts[:, at].copy()) for at in (0, 1))
        targets = sparse.hstack(
            [sparse.diags_array(1.0 - events["terminated"]) @ after, events["reward"][:, None]], format="csr"
        )
        if rows.shape[2] == size:
            now, targets = now.toarray(), targets.toarray()
        model = np.zeros((self._columns(), size, size + 1))
        for column, weights in enumerate(model):
            taken = np.flatnonzero(self._evaluates | (events["action"] == column))
            if len(taken) and now[taken].sum() != 0:
                some = dense(targets[taken][:, np.append(np.arange(0, size, size // 16 + 1), size)])
                solver = LeastSquares(now[taken], some)
                solver.ridge = max(solver.ridge, 0.0 if self._evaluates else _RIDGE)
                weights[:] = dense(solver.weights(targets[taken]))
        return model

    def _plan(self, learner: _Learner, model: Floats | None, updates: int) -> None:
        """With a model, the next features are first valued anew."""
        if model is not None:
            learner.ahead[:, :, :-1] = model[:, :, :-1] @ learner.weights
            learner.ahead[:, :, -1] = model[:, :, -1]
        known = min(int(self.brain.taken[0]), self._capacity)
        imagined_steps(
            learner.weights,
            self._rehearsal(),
            learner.ahead,
            self._coded,
            known,
            updates,
            learner.rng,
            self._scratch,
        )

    def _rehearsal(self) -> Rehearsal:
        bounds = (-np.inf, np.inf) if self._evaluates else self._value_range()
        return Rehearsal(self.table.discount, float(self.options["step_size"]), 0.0, 0.0, 0.0, *bounds)

    def _digest(self, first: int, last: int) -> None:
        learner, count = self.brain.learner, int(self.brain.taken[0])
        replay_steps(
            learner.weights,
            self._rehearsal(),
            self.brain.steps,
            self._coded,
            first,
            last,
            1,
            0,
            learner.rng,
            self._scratch,
        )
        if count >= max(_REFIT_GROWTH * learner.fitted[0], 20):
            learner.fitted[0] = count
        if not learner.fitted[0]:
            return
        if self._model is None or self._model[0] != learner.fitted[0]:
            self._model = int(learner.fitted[0]), self._model_of(int(learner.fitted[0]))
        spacing = 1 + self._model[1].size * self._columns() // _PRODUCTS_A_STEP
        for step in range(count - (last - first), count):
            self._plan(
                learner, self._model[1] if step % spacing == 0 else None, int(self.options["planning_steps"])
            )

    def _settled(self) -> Floats:
        count = int(self.brain.taken[0])
        if count and (self._rest is None or self._rest[0] != count):
            learner, model = _Learner(*(part.copy() for part in self.brain.learner)), self._model_of(count)
            for _ in range(_MOST_ROUNDS if self._evaluates else _MOST_ROUNDS // 4):
                before = learner.weights.copy()
                self._plan(learner, model, min(4 * len(before), 256))
                self._check(
                    float(np.abs(learner.weights).max()) * 1e-3
                    if np.isfinite(learner.weights).all()
                    else np.inf
                )
                if np.abs(learner.weights - before).max() <= 1e-10 * np.abs(before).max():
                    break
            self._rest = count, learner.weights
        return self._weights() if self._rest is None else self._rest[1]

    def _likely_cause(self) -> str:
        return (
            "The likely cause is a model that extrapolates badly in these features, or episodes that "
            "never end at discount 1; try local features, such as OneHot(bins=10), or a lower discount"
        )
