"""The linear expectation model."""

from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from foreplan.core.bases import Basis, OneHot
from foreplan.core.transitions import Transitions
from foreplan.models.fitted import FittedModel, Prediction, next_known, rows_by_action
from foreplan.models.fixed_point import LinearValues, best_values, values_of
from foreplan.models.held_out import HeldOut, scored
from foreplan.models.least_squares import Design, LeastSquares, dense
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError


class Expectations:
    """The matrix from features to next features is never stored: it is far denser than the steps are."""

    def __init__(self, steps: Transitions, basis: Basis | None) -> None:
        self.steps, self.design = steps, Design(steps.states, basis, with_state=basis is None)
        self.now = self.design.matrix(steps.states)
        self.after = sparse.diags_array(1.0 - steps.terminated) @ self.design.matrix(steps.next_states)
        self.rows = rows_by_action(steps)
        self.solvers: dict[int, LeastSquares] = {}
        self._weights: dict[int, Floats] = {}
        targets = np.column_stack([steps.next_states - steps.states, steps.rewards, steps.terminated])
        for choice, rows in self.rows.items():
            solver = self.solvers[choice] = LeastSquares(self.now[rows], targets[rows])
            weights = self._weights[choice] = solver.fit(targets[rows])[0]
            if 0 < len(known := rows[next_known(steps)[rows]]) < len(rows):
                changes = targets[known, :-2]
                weights[:, :-2] = LeastSquares(self.now[known], changes).fit(changes)[0]

    def means(self, states: Floats, choice: int) -> Floats:
        """The next state, the reward and the chance of an ending."""
        means = self.design.matrix(states) @ self._weights[choice]
        means[:, :-2] += states
        means[:, -1] = means[:, -1].clip(0, 1)
        return means  # type: ignore[no-any-return]

    def next_features(self, features: Floats, choice: int) -> Floats:
        solver = self.solvers[choice]
        shares = solver.inputs @ solver.solved(features[solver.used, None])  # of each step, in the prediction
        return np.ravel(self.after[self.rows[choice]].T @ shares)


class LinearModel(FittedModel[Expectations]):
    """For each action, the expected next features, reward and ending are linear in the features.

    The default features are a constant and the state, or one-hot ones for a discrete space. With those it
    is the counted model. It is fitted by least squares, shrunk if there are under ten steps for some weight.
    """

    kind = "linear"

    def _features(self) -> Basis | None:
        return OneHot() if self.features is None and self.numbered else self.features

    def _form(self) -> str:
        return repr(self._features()) if self._features() else super()._form()

    def _fit_to(self, steps: Transitions) -> Expectations:
        return Expectations(steps, self._basis_for(steps, self._features()))

    def features_of(self, state: Any) -> Floats:
        """The vector that `next_features` is the expectation of."""
        return dense(self._fitted().design.matrix(self.checked(state)))[0]  # type: ignore[no-any-return]

    def predict(self, state: Any, action: Any) -> Prediction:
        (states, choice), fit = self._question(state, action), self._fitted()
        self._check_seen(choice, fit.solvers)
        *next_state, reward, ending = fit.means(states, choice)[0].tolist()
        return Prediction(
            np.array(next_state),
            -reward if fit.steps.minimise else reward,
            ending,
            self.uncertainty(state, action),
            next_features=fit.next_features(self.features_of(state), choice),
        )

    def uncertainty(self, state: Any, action: Any) -> float:
        (states, choice), fit = self._question(state, action), self._fitted()
        if choice not in fit.solvers or fit.design.is_new(states[0]):
            return np.inf
        return float(np.sqrt(fit.solvers[choice].leverage(self.features_of(state))))

    def _scored(self, fit: Expectations, rest: Transitions, out: Transitions) -> HeldOut:
        means = np.empty((len(out), len(out.names) + 2))
        for choice, rows in rows_by_action(out).items():
            means[rows] = fit.means(out.states[rows], choice)
        return scored(rest, out, means[:, :-2], means[:, -2], means[:, -1])

    def evaluate(self, policy: Any = None, *, discount: float) -> LinearValues:
        """The values at which planning in the model comes to rest, without a bound on their error.

        With no policy, they are those of the logged behaviour, and the solution of LSTD. A policy is
        "uniform", a `Policy`, a `FeaturePolicy`, or a dict or function that gives an action or
        {action: probability}.
        """
        return values_of(self._fitted(), policy, discount)

    def solve(self, *, discount: float) -> LinearValues:
        """The same for the greedy policy, by policy iteration. An action counts only where it is known."""
        return best_values(self._fitted(), discount)

    def as_problem(self) -> NoReturn:
        raise InputError("a LinearModel gives only expectations, and cannot be sampled; use a GaussianModel")

    def env(self) -> NoReturn:
        self.as_problem()
