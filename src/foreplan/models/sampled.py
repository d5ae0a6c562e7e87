"""Models that can be sampled: a mean, Gaussian noise around it, and a rule for endings."""

import warnings
from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from scipy.special import chdtri

from foreplan.core.simulator import Problem
from foreplan.core.transitions import Transitions
from foreplan.models.drawing import Chance, CompiledModel, Drawing, GaussianEngine, InterpretedModel
from foreplan.models.ending_rule import chances, fit_endings
from foreplan.models.fitted import FittedModel, Prediction, next_known, rows_by_action
from foreplan.models.held_out import HeldOut, scored
from foreplan.models.least_squares import standard_units
from foreplan.support.arrays import Floats, Ints
from foreplan.support.errors import Notice
from foreplan.support.options import check_number

_FINEST = 1e-6  # of a measurement's deviation: a density takes the noise to be at least this
_DRAWS = 256  # to find the chance of an ending


class Means(Protocol):
    """For each action that was taken: the change of state, and the reward before any bonus for an ending."""

    bonuses: Floats
    errors: dict[int, Floats]  # E'E is the covariance

    def __call__(self, states: Floats, choice: int) -> Floats: ...

    def uncertainty(self, state: Floats, choice: int) -> float: ...

    def compiled(self, seen: Ints, chance: Chance) -> tuple[GaussianEngine | None, int]:
        """An engine if there can be one, and the most features active in it."""


@dataclass(frozen=True, eq=False)
class SampledFit:
    means: Means
    covariances: Floats
    drawing: Drawing


class SampledModel(FittedModel[SampledFit]):
    """Searchers that sample take it as it is, and every agent acts in its `env()`.

    A simulation may leave the range of the data by `reach` times that range. A step beyond is held there and
    pays the worst reward seen; if no reward seen is negative, it ends the episode. So straying never pays.
    """

    def __init__(self, features: Any, reach: float) -> None:
        super().__init__(features)
        self.reach = check_number("reach", reach)

    @abstractmethod
    def _means(self, steps: Transitions) -> Means: ...

    def _fit_to(self, steps: Transitions) -> SampledFit:
        means, size = self._means(steps), len(steps.names)
        covariances, factors = np.zeros((2, len(steps.actions), size + 1, size + 1))
        for choice, errors in means.errors.items():
            covariances[choice] = errors.T @ errors
            root = np.linalg.qr(errors, mode="r")  # unlike Cholesky's, it exists for collinear columns too
            factors[choice, : len(root)] = root
        by_mean = not next_known(steps).all()
        after = steps.states + _all_means(means, steps)[:, :size] if by_mean else steps.next_states
        rule = fit_endings(np.hstack([steps.states, after]), steps.choices, steps.terminated)
        states = np.vstack([steps.states, steps.next_states])
        low, high = states.min(axis=0), states.max(axis=0)
        margin = self.reach * (high - low)
        floor, ceiling = np.minimum(self.bounds[0], low), np.maximum(self.bounds[1], high)
        margin[high == low] = np.inf  # a constant cannot run away
        worst = float(steps.rewards.min())
        fence = np.array([low - margin, high + margin, floor, ceiling])
        chance = Chance(factors, means.bonuses, rule, by_mean, fence, worst, worst >= 0)
        seen = np.array(list(means.errors))
        engine, active = means.compiled(seen, chance)
        starts = steps.states[np.unique(steps.episodes, return_index=True)[1]]
        drawing = Drawing(engine, means, chance, seen, 2 * size + 1 + 2 * active, starts)
        return SampledFit(means, covariances, drawing)

    def predict(self, state: Any, action: Any) -> Prediction:
        (states, choice), fit = self._question(state, action), self._fitted()
        self._check_seen(choice, fit.means.errors)
        mean = fit.means(states, choice)
        ending = float(_endings(fit.drawing.chance, states, mean, np.array([choice]))[0])
        reward = float(mean[0, -1] + ending * fit.means.bonuses[choice])
        return Prediction(
            states[0] + mean[0, :-1],
            -reward if self.transitions.minimise else reward,
            ending,
            fit.means.uncertainty(states, choice),
            fit.covariances[choice, :-1, :-1].copy(),
        )

    def uncertainty(self, state: Any, action: Any) -> float:
        (states, choice), means = self._question(state, action), self._fitted().means
        return means.uncertainty(states, choice) if choice in means.errors else np.inf

    def _scored(self, fit: SampledFit, rest: Transitions, out: Transitions) -> HeldOut:
        means = _all_means(fit.means, out)
        endings = _endings(fit.drawing.chance, out.states, means, out.choices)
        rewards = means[:, -1] + endings * fit.means.bonuses[out.choices]
        score = scored(rest, out, out.states + means[:, :-1], rewards, endings)
        scale = standard_units(np.vstack([rest.states, rest.next_states]))[1]
        errors, known = out.next_states - out.states - means[:, :-1], next_known(out)
        parts = [
            _densities(errors[rows[known[rows]]], fit.covariances[choice, :-1, :-1], scale)
            for choice, rows in rows_by_action(out).items()
        ]
        losses, inside = np.hstack(parts)
        before, after, naive = rest.take(next_known(rest)), out.take(known), []
        for kept in 0, 1:  # nothing of the state, or all of it
            old, new = (each.next_states - kept * each.states for each in (before, after))
            spread = np.atleast_2d(np.cov(old.T, bias=True))
            naive.append(float(_densities(new - old.mean(axis=0), spread, scale)[0].mean()))
        return replace(
            score, log_loss=float(losses.mean()), baseline_log_loss=min(naive), coverage=float(inside.mean())
        )

    def drawing(self) -> Drawing:
        """The present fit, as searchers and `env` run it."""
        return self._fitted().drawing

    def as_problem(self) -> Problem:
        if not (self.transitions.terminated.any() or np.ptp(self.transitions.rewards)):
            message = (
                "Every step paid the same and no episode ended, so the model has nothing to aim for. "
                "Add steps that reach the goal."
            )
            warnings.warn(message, Notice, stacklevel=2)
        return (InterpretedModel if self.drawing().engine is None else CompiledModel)(self)

    def env(self, *, max_steps: int | None = None) -> Any:
        """A Gymnasium environment whose episodes start where logged ones did.

        They are cut after `max_steps`: by default the real environment's limit, or else 1,000.
        """
        from foreplan.adapters.model_env import ModelEnv

        return ModelEnv(self, max_steps)


def _all_means(means: Means, steps: Transitions) -> Floats:
    table = np.empty((len(steps), len(steps.names) + 1))
    for choice, rows in rows_by_action(steps).items():
        table[rows] = means(steps.states[rows], choice)
    return table


def _endings(chance: Chance, states: Floats, means: Floats, choices: Ints) -> Floats:
    """The chance of an ending, before the step: the rule's mean over fixed draws of the noise."""
    count, size = states.shape
    draws = 1 if chance.by_mean or len(chance.rule.columns) == 1 else _DRAWS
    normals = np.random.default_rng(0).standard_normal((_DRAWS // 2, size + 1))
    noise = np.vstack([normals, -normals])[:draws] @ chance.factors[:, :, :size] * (draws > 1)
    endings, span = np.empty(count), max(2**20 // (draws * size), 1)
    for first in range(0, count, span):
        part = slice(first, first + span)
        after = (states[part] + means[part, :size])[:, None] + noise[choices[part]]
        places = np.hstack([states[part].repeat(draws, axis=0), after.reshape(-1, size)])
        endings[part] = (
            chances(chance.rule, places, choices[part].repeat(draws)).reshape(-1, draws).mean(axis=1)
        )
    return endings


def _densities(errors: Floats, covariance: Floats, scale: Floats) -> Floats:
    """Two rows: each error's log loss, and whether it is in the 90% region. Constants are left out."""
    errors, covariance, scale = errors[:, scale > 0], covariance[scale > 0][:, scale > 0], scale[scale > 0]
    variances, axes = np.linalg.eigh(covariance * np.outer(scale, scale))
    noisy = int((variances > _FINEST**2).sum())
    variances = np.maximum(variances, _FINEST**2)
    distances = ((errors * scale @ axes) ** 2 / variances).sum(axis=1)
    losses = (distances + np.log(2 * np.pi * variances).sum()) / 2 - np.log(scale).sum()
    return np.array([losses, distances <= chdtri(max(noisy, 1), 0.1)])


def outcomes(steps: Transitions) -> Floats:
    """What a mean is fitted to: the change of state, and the reward."""
    return np.column_stack([steps.next_states - steps.states, steps.rewards])


def scaled_errors(errors: Floats, known: Any) -> Floats:
    """So that E'E is the covariance, though some next states are not known."""
    errors[:, :-1] *= known[:, None] / np.sqrt(max(known.sum(), 1))
    errors[:, -1] /= np.sqrt(len(errors))
    return errors
