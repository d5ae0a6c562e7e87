"""Policy iteration on what the log gives reason to believe."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from foreplan.advice.evidence import Evidence, Targets
from foreplan.advice.forecast import Forecast, forecast
from foreplan.advice.habit import leads_over_favourite
from foreplan.advice.prior import UNFITTED, Prior, Shrinkage, fit_prior, shrinkage
from foreplan.core.build import from_outcomes
from foreplan.core.policy_input import pair_weights
from foreplan.solvers.solve import solve
from foreplan.support.arrays import Flags, Floats
from foreplan.support.watch import Watch

# A state keeps its habit unless a change is this likely to help: if the habit is arbitrary, and if skilled.
_SURE_ENOUGH = (0.52, 0.56)
_LEARNING_ROUNDS = 3  # after these the prior stays fixed, so that the policy settles
_MOST_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class Beliefs:
    """A policy's forecast, with what was fitted on the way to it."""

    forecast: Forecast
    prior: Prior
    skills: Floats | None = None


def believe(
    evidence: Evidence, weights: Floats, watch: Watch, earlier: Beliefs | None = None, *, refit: bool = True
) -> Beliefs:
    """Evaluate a policy. The prior depends on the values and they on it, so they take turns."""
    values = np.zeros(evidence.mdp.n_states) if earlier is None else earlier.forecast.values
    prior = UNFITTED if earlier is None else earlier.prior
    for attempt in range(3 if earlier is None else 2):
        targets = evidence.targets(values)
        if refit and (attempt or earlier):
            prior = fit_prior(evidence, targets, prior)
        found = forecast(shrinkage(evidence, targets, prior), weights, watch, values)
        values = found.values
    return Beliefs(found, prior)


def sureness(fit: Shrinkage, leads: Floats, habit: Floats) -> Floats:
    """For each pair, the chance that it beats the habit in its state."""
    evidence, doubt = fit.evidence, fit.doubt
    edge = leads - evidence.by_state(habit * leads)[evidence.states]
    variance = evidence.by_state(habit**2 * doubt)[evidence.states] + (1 - 2 * habit) * doubt
    return np.asarray(ndtr(edge / np.sqrt(np.maximum(variance, 1e-300))))


def risks(evidence: Evidence, targets: Targets) -> Floats:
    """Where an action has had a rare disaster, a state spared in n tries still has about one chance in n + 2.

    An action that has had none anywhere is judged by all its tries together.
    """
    disasters, actions = evidence.disasters(targets), evidence.mdp.pair_actions
    everywhere = np.bincount(actions, evidence.tries)[actions]
    return np.asarray(
        np.maximum(disasters[actions] / (evidence.tries + 2), disasters.max() / (everywhere + 2))
    )


def improve(
    evidence: Evidence, allowed: Flags, start: Beliefs, watch: Watch, *, cautious: bool, refit: bool
) -> Beliefs:
    """The best policy by posterior means. If `cautious`, the habit is evidence, and wins close calls."""
    offered = allowed & (evidence.tries > 0)
    usual = evidence.habit * allowed
    habit = evidence.shares(np.where((evidence.by_state(usual) > 0)[evidence.states], usual, allowed))
    # A state with nothing allowed is taken to be as bad as the worst that the log shows.
    stuck = ~evidence.mdp.terminal & (evidence.by_state(allowed) == 0)
    dead_ends = stuck, float(start.forecast.targets.each.min())
    prior, skills, values, weights = (
        start.prior,
        start.skills,
        start.forecast.values,
        np.full(len(habit), -1.0),
    )
    for attempt in range(_MOST_ROUNDS):
        watch.note = f"round {attempt + 1}"
        watch.tick()
        targets = evidence.targets(values)
        learning = attempt < _LEARNING_ROUNDS
        if learning:
            prior = fit_prior(evidence, targets, prior) if refit else prior
            fit = shrinkage(evidence, targets, prior)
        leads, needed = fit.q(targets.means), 0.0
        if cautious:
            leads, skills = leads_over_favourite(fit, leads, None if learning and refit else skills)
            leads = leads - risks(evidence, targets)
            needed = skills[0] * _SURE_ENOUGH[0] + (1 - skills[0]) * _SURE_ENOUGH[1]
        best = evidence.best_pairs(np.where(offered, leads, -np.inf))
        sure = offered[best] & (sureness(fit, leads, habit)[best] >= needed)
        earlier, weights = weights, np.where(sure, best == np.arange(len(best)), habit)
        found = forecast(fit, weights, watch, values, dead_ends)
        settled = np.abs(found.values - values).max() <= 0.01 * np.sqrt(fit.doubt.min())
        values = found.values
        if not learning and (settled or np.array_equal(earlier, weights)):
            break
    return Beliefs(found, prior, skills)


def counted_weights(evidence: Evidence, allowed: Flags) -> Floats:
    """The best policy if the frequencies are exact. Where no allowed pair has rows, any allowed one."""
    mdp, offered = evidence.mdp, allowed & (evidence.tries > 0)
    weights = evidence.shares(allowed * (evidence.by_state(offered) == 0)[evidence.states] * 1.0)
    used = offered[evidence.pairs] & (evidence.counts > 0)
    pairs = evidence.pairs[used]
    if len(pairs):
        outcomes = (
            evidence.successors[used],
            evidence.counts[used] / evidence.tries[pairs],
            evidence.rewards[used],
        )
        counted = from_outcomes(
            mdp.states, mdp.actions, evidence.states[pairs], mdp.pair_actions[pairs], *outcomes
        )
        # Rare states can have loops that the world does not, so even these totals are a little discounted.
        policy = solve(counted, discount=min(evidence.discount, 1 - 1e-7), progress=False).policy
        weights[offered] = pair_weights(counted, policy)
    return weights
