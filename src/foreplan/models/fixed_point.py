"""Values in a linear expectation model: the weights that one more backup leaves as they are."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu

from foreplan.core.labels import quoted
from foreplan.core.vectors import as_states
from foreplan.models.least_squares import MOST_SOLVED, LeastSquares, dense
from foreplan.support.arrays import Flags, Floats
from foreplan.support.errors import DivergenceError, InputError, Notice
from foreplan.support.options import check_share

if TYPE_CHECKING:
    import pandas as pd

    from foreplan.models.expectation import Expectations

_MOST_ROUNDS = 30  # of policy iteration over features, which need not settle


@dataclass(frozen=True, eq=False, repr=False)
class LinearValues:
    """Values are linear in the model's features, and are costs if the log has costs."""

    weights: Floats
    discount: float
    _fit: "Expectations"
    _action_weights: Floats  # features x actions, for rewards

    def _row(self, state: Any) -> Any:
        return self._fit.design.matrix(as_states([state], len(self._fit.steps.names)))

    def value(self, state: Any) -> float:
        return float((self._row(state) @ self.weights)[0])

    def q(self, state: Any) -> dict[Any, float]:
        """Only for the actions that were tried with some of the state's features."""
        row, steps = self._row(state), self._fit.steps
        values = (row @ self._action_weights)[0] * (-1 if steps.minimise else 1)
        tried = np.flatnonzero(_tried(self._fit, row)[0]).tolist()
        return {steps.actions[at]: float(values[at]) for at in tried}

    def action(self, state: Any) -> Any:
        """The best by `q`."""
        if not (values := self.q(state)):
            raise InputError(f"no action was tried in a state like {state!r}")
        return (min if self._fit.steps.minimise else max)(values, key=values.__getitem__)

    @property
    def start_value(self) -> float:
        """The mean over the states in which the logged episodes start."""
        starts = np.unique(self._fit.steps.episodes, return_index=True)[1]
        return float((self._fit.now[starts] @ self.weights).mean())

    def to_frame(self) -> "pd.DataFrame":
        """The value of each distinct logged state."""
        from foreplan.support.output import to_frame

        states, rows = np.unique(self._fit.steps.states, axis=0, return_index=True)
        columns = dict(zip(self._fit.steps.names, states.T, strict=True))
        return to_frame(columns | {"value": self._fit.now[rows] @ self.weights})

    def __repr__(self) -> str:
        return f"LinearValues(start_value={self.start_value:.6g}, discount={self.discount:g})"


class _Backup:
    """Over the features that are active in some logged state. Any other has the weight 0."""

    def __init__(self, fit: "Expectations", discount: float) -> None:
        self.fit, self.discount = fit, check_share("the discount", discount)
        self.rewards = fit.steps.rewards[:, None]
        self.pooled = LeastSquares(fit.now, np.column_stack([fit.steps.next_states, self.rewards]))
        if not self.pooled.is_table and len(self.pooled.used) > MOST_SOLVED:
            raise InputError(
                f"{len(self.pooled.used):,} features are in use, and values are solved for {MOST_SOLVED:,}; "
                "choose coarser ones"
            )
        self.ahead = sparse.hstack(
            [sparse.csr_array(fit.after[:, self.pooled.used]), sparse.csr_array(self.rewards)], format="csr"
        )
        if not sparse.issparse(fit.now):
            self.ahead = self.ahead.toarray()
        self._models: dict[int, Any] = {}

    def _moments(self, shares: Floats | None) -> Any:
        """X' times the expected next features and reward, where each logged state acts by `shares`."""
        now, fit = self.pooled.inputs, self.fit
        if shares is None:
            return now.T @ self.ahead
        for choice in fit.solvers.keys() - self._models.keys():
            self._models[choice] = fit.solvers[choice].weights(self.ahead[fit.rows[choice]])
        parts = [
            now.T @ (sparse.diags_array(shares[:, at]) @ fit.now) @ self._models[at] for at in fit.solvers
        ]
        return sum(parts[1:], parts[0])

    def at_rest(self, shares: Floats | None) -> LinearValues:
        model = self.pooled.solved(self._moments(shares))
        moves, pays = self.discount * model[:, :-1], np.ravel(dense(model[:, -1:]))
        try:
            if sparse.issparse(moves):
                solved = splu(sparse.csc_array(sparse.eye_array(len(pays)) - moves)).solve(pays)
            else:
                solved = np.linalg.solve(np.eye(len(pays)) - moves, pays)
        except (RuntimeError, linalg.LinAlgError):
            solved = np.full(len(pays), np.inf)
        steps = 1e9 if self.discount == 1 else 1e3 / (1 - self.discount)
        if not (
            np.isfinite(solved).all()
            and np.abs(self.pooled.inputs @ solved).max() <= steps * np.abs(self.rewards).max()
        ):
            cause = "episodes that never end" if self.discount == 1 else "features that extrapolate badly"
            raise DivergenceError(
                f"the model's values are unbounded; the likely cause is {cause}. Lower the discount, or use "
                "local features such as OneHot(bins=10)"
            )
        fit, weights = self.fit, np.zeros(self.pooled.size)
        weights[self.pooled.used] = solved
        returns = self.rewards + self.discount * (fit.after @ weights)[:, None]
        by_action = np.zeros((len(weights), len(fit.steps.actions)))
        for choice, rows in fit.rows.items():
            by_action[:, choice] = fit.solvers[choice].weights(returns[rows])[:, 0]
        return LinearValues(-weights if fit.steps.minimise else weights, self.discount, fit, by_action)


def _tried(fit: "Expectations", features: Any) -> Flags:
    """As states x actions."""
    used = np.zeros((features.shape[1], len(fit.steps.actions)))
    for choice, solver in fit.solvers.items():
        used[solver.used, choice] = 1
    return abs(features) @ used > 0  # type: ignore[no-any-return]


def values_of(fit: "Expectations", policy: Any, discount: float) -> LinearValues:
    return _Backup(fit, discount).at_rest(None if policy is None else _shares(fit, policy))


def best_values(fit: "Expectations", discount: float) -> LinearValues:
    backup, tried = _Backup(fit, discount), _tried(fit, fit.now)
    values, choices, rows = backup.at_rest(None), None, np.arange(len(tried))
    for _ in range(len(rows) + 1 if backup.pooled.is_table else _MOST_ROUNDS):
        scores = np.where(tried, fit.now @ values._action_weights, -1e300)
        best = scores.argmax(axis=1)
        if choices is not None:  # keeping an action that ties stops cycles
            slack = 1e-11 * np.abs(scores[tried]).max(initial=0)
            best = np.where(scores[rows, best] > scores[rows, choices] + slack, best, choices)
            if (best == choices).all():
                return values
        values, choices = backup.at_rest(np.eye(tried.shape[1])[best]), best
    message = "Policy iteration did not settle over these features; the values are those of its last policy."
    warnings.warn(message, Notice, stacklevel=3)
    return values


def _shares(fit: "Expectations", policy: Any) -> Floats:
    """The policy's probabilities in each logged state, as steps x actions."""
    steps, tried = fit.steps, _tried(fit, fit.now)
    if isinstance(policy, str) and policy == "uniform":
        return tried / np.maximum(tried.sum(axis=1, keepdims=True), 1)  # type: ignore[no-any-return]
    ask = policy.get if isinstance(policy, Mapping) else getattr(policy, "probabilities", policy)
    if not callable(ask):
        raise InputError(
            f'a policy is "uniform", a Policy, a dict or a function of the state, not {policy!r}'
        )
    states, places = np.unique(steps.states, axis=0, return_inverse=True)
    shares = np.zeros((len(states), len(steps.actions)))
    by_label = isinstance(policy, Mapping) or hasattr(policy, "states")
    for state, row in zip(states, shares, strict=True):
        parts = tuple(int(part) if part.is_integer() else part for part in state.tolist())
        given = ask(parts[0] if len(parts) == 1 else parts if by_label else state)
        if given is None:
            raise InputError(f"the policy gives no action for state {state.tolist()}")
        for action, share in given.items() if isinstance(given, Mapping) else [(given, 1.0)]:
            row[steps.actions.index(action)] += share
        if not (row.min() >= 0 and abs(row.sum() - 1) < 1e-6):
            raise InputError(
                f"in state {state.tolist()}, the policy's probabilities {given!r} do not sum to 1"
            )
    shares = shares[places.ravel()]
    for row, choice in np.argwhere((shares > 0) & ~tried & tried.any(axis=1, keepdims=True))[:1]:
        raise InputError(
            f"the policy takes action {quoted(steps.actions[choice])} in state {steps.states[row].tolist()}, "
            "but it was never tried in a state like that"
        )
    return shares
