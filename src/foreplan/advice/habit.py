"""How much the habit says about which actions are good, learned from the log.

Before seeing outcomes, the odds that an action beats its state's favourite are taken to be the ratio of
their counts to the power of the habit's skill. Skill 0 is an arbitrary habit. The skill is unknown, and
is weighed by how often the outcomes agree with the habit.
"""

import numpy as np
from scipy.special import gammaln, log_ndtr

from foreplan.advice.evidence import Evidence
from foreplan.advice.prior import Shrinkage
from foreplan.support.arrays import Floats

_SKILLS = np.array([0.0, 0.5, 1.0, 2.0, 4.0, 8.0])
_SKILL_ODDS = np.array([3.0, 1.2, 1.4, 2.6, 3.4, 3.0])  # before the log is seen
# A skilled habit leaves little to win, so one wrong change can undo it all. Standard errors, at most.
_CAUTION = 0.7


def leads_over_favourite(fit: Shrinkage, q: Floats, skills: Floats | None = None) -> tuple[Floats, Floats]:
    """For each pair, the posterior mean of its Q less the favourite's, less a margin for caution.

    Also the weight of each skill, which is fitted unless given.
    """
    evidence, doubt = fit.evidence, fit.doubt
    favourite = evidence.best_pairs(evidence.habitual)
    leads = q - q[favourite]
    rivals = np.flatnonzero((favourite != np.arange(len(q))) & (evidence.tries > 0))
    scatter = np.sqrt(doubt[rivals] + doubt[favourite[rivals]])
    z = np.clip(leads[rivals] / scatter, -1e3, 1e3)
    extra = _evenness(evidence)
    log_ratio = np.log((evidence.habitual[rivals] + extra) / (evidence.habitual[favourite[rivals]] + extra))
    worse, better = log_ndtr(-z), log_ndtr(z)
    log_odds = _SKILLS[:, None] * log_ratio
    likelihood = np.logaddexp(worse, log_odds + better)
    if skills is None:
        fitness = (likelihood - np.log((1 + np.exp(log_odds)) / 2)).sum(axis=1)
        skills = _SKILL_ODDS * np.exp(fitness - fitness.max())
        skills /= skills.sum()
    pull = -np.expm1(log_odds) * np.exp(-z * z / 2 - likelihood) / np.sqrt(2 * np.pi)
    caution = _CAUTION * (1 - skills[0]) * -np.expm1(log_ratio)
    leads[rivals] -= scatter * (skills @ pull + caution)
    return leads, skills


def _evenness(evidence: Evidence) -> float:
    """The rows to add to each pair's count, so that chance differences between counts mean nothing.

    It is the likeliest concentration of a Dirichlet-multinomial over each state's actions.
    """
    rows = 4.0 ** np.arange(6)[:, None]
    offered = evidence.by_state(np.ones(len(evidence.tries)))
    offered, visits = offered[offered > 0], evidence.by_state(evidence.habitual)[offered > 0]
    tries, repeats = np.unique(evidence.habitual, return_counts=True)
    fitness = (gammaln(tries + rows) - gammaln(rows)) @ repeats
    fitness -= (gammaln(visits + offered * rows) - gammaln(offered * rows)).sum(axis=1)
    return float(rows[np.argmax(fitness), 0])
