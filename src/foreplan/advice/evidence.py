"""A log's counts, lined up with the pairs of its counted model, and ways to split them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foreplan.advice.runs import ending_entries
from foreplan.core.build import pair_keys
from foreplan.core.mdp import MDP
from foreplan.models.counts import CountModel, weighted_counts
from foreplan.support.arrays import Flags, Floats, Ints

_RESTING_ROWS = 5  # a state that stayed put for nothing this often, and never did else, is an ending


class Targets(NamedTuple):
    """What each step paid plus the discounted value of where it led."""

    each: Floats  # the mean for each entry
    means: Floats  # for each pair; 0 if it has no rows
    deviations: Floats  # for each pair, the sum of squares about its mean


@dataclass(frozen=True, eq=False)
class Evidence:
    """One entry for each distinct transition, sorted by pair. Costs are negated."""

    mdp: MDP  # only its states and pairs are used
    discount: float
    pairs: Ints
    successors: Ints  # `mdp.n_states` where the episode ended
    counts: Floats
    rewards: Floats  # the mean
    reward_variances: Floats
    starts: Floats  # for each state, the episodes that start in it
    routine: Floats  # for each pair, the share of its rows that were not one-off trials
    extremes: Floats  # 2 x entries: how far the least and the greatest reward lie from the mean

    @classmethod
    def of(cls, model: CountModel, discount: float, rows: Flags | None = None) -> "Evidence":
        """From the whole log, or from the flagged rows of its trail."""
        tally, mdp, usable = model.tally, model.mdp, model.usable
        keys = pair_keys(tally.sources[usable], tally.choices[usable], len(tally.actions))
        pairs = np.searchsorted(pair_keys(mdp.pair_states, mdp.pair_actions, len(mdp.actions)), keys)
        counts, logged = weighted_counts(tally, usable), tally.counts[usable]
        rewards = mdp.sign * tally.reward_sums[usable] / logged
        # The counted model also takes in the rewards of rows that were cut short.
        rewards += (mdp.rewards - np.bincount(pairs, counts * rewards) / np.bincount(pairs, counts))[pairs]
        variances = tally.reward_deviations[usable] / np.maximum(logged - 1, 1)
        successors = np.where(tally.done, mdp.n_states, tally.successors)[usable]
        sources = tally.sources[usable]
        moves = (successors != sources) | (rewards != 0) | (variances != 0)
        resting = (np.bincount(sources, moves) == 0) & (np.bincount(sources, counts) >= _RESTING_ROWS)
        successors[resting[sources] & (discount == 1)] = mdp.n_states
        if rows is not None:
            entries, size = model.trail.entries[rows], len(usable)
            counts = np.bincount(entries, minlength=size)[usable].astype(np.float64)
            sums = mdp.sign * np.bincount(entries, model.trail.rewards[rows], size)[usable]
            rewards = sums / np.maximum(counts, 1)
        starts = tally.starts * ~(model.unknown & mdp.terminal)
        return cls(
            mdp,
            discount,
            pairs,
            successors,
            counts,
            rewards,
            variances,
            starts.astype(np.float64),
            _routine(model, pairs),
            _extremes(model),
        )

    @cached_property
    def tries(self) -> Floats:
        """For each pair, its rows."""
        return self.by_pair(self.counts)

    @cached_property
    def visits(self) -> Floats:
        """For each state, its rows."""
        return self.by_state(self.tries)

    @cached_property
    def states(self) -> Ints:
        """For each pair, its state."""
        return self.mdp.pair_states.astype(np.int64)

    @cached_property
    def habit(self) -> Floats:
        """For each pair, its share of the state's routine rows; even shares in a state without any."""
        return self.shares(self.habitual + (self.by_state(self.habitual) == 0)[self.states])

    @cached_property
    def habitual(self) -> Floats:
        """For each pair, its routine rows."""
        return np.round(self.tries * self.routine)

    def by_pair(self, amounts: Floats) -> Floats:
        return np.bincount(self.pairs, amounts, self.mdp.n_pairs).astype(np.float64, copy=False)

    def by_state(self, amounts: Floats | Flags) -> Floats:
        return np.bincount(self.states, amounts, self.mdp.n_states).astype(np.float64, copy=False)

    def shares(self, amounts: Floats) -> Floats:
        """Scaled to sum to 1 in each state that has any."""
        return amounts / np.maximum(self.by_state(amounts), 1e-300)[self.states]

    def best_pairs(self, scores: Floats) -> Ints:
        """For each pair, the first pair of its state with the highest score."""
        firsts = self.mdp.first_pair[:-2][~self.mdp.terminal]
        sizes = np.diff(firsts, append=np.uint32(len(scores)))
        on_top = scores == np.repeat(np.maximum.reduceat(scores, firsts), sizes)
        return np.repeat(
            np.minimum.reduceat(np.where(on_top, np.arange(len(scores)), len(scores)), firsts), sizes
        )

    def targets(self, values: Floats) -> Targets:
        each = self.rewards + self.discount * np.append(values, 0.0)[self.successors]
        means = self.by_pair(self.counts * each) / np.maximum(self.tries, 1)
        within = np.maximum(self.counts - 1, 0) * self.reward_variances
        return Targets(each, means, self.by_pair(self.counts * (each - means[self.pairs]) ** 2 + within))

    def disasters(self, targets: Targets) -> Floats:
        """For each action, how far its worst surprise exceeds the log's best one and the usual scatter."""
        surprises = (targets.each - targets.means[self.pairs] + self.extremes) * (self.counts > 0)
        scatter = np.sqrt(targets.deviations.sum() / max(self.tries.sum(), 1))
        worst = np.zeros(len(self.mdp.actions))
        np.maximum.at(worst, self.mdp.pair_actions[self.pairs], -surprises[0] - surprises.max() - 3 * scatter)
        return worst

    def folds(self, count: int, rng: np.random.Generator) -> Iterator[tuple["Evidence", "Evidence"]]:
        """Deal the rows out at random, and give each part after all the others together.

        If the state is Markov, the rows of a pair are independent, so the counts are all that this needs.
        """
        whole = np.floor(self.counts + rng.random(len(self.counts)))  # weighted counts need not be whole
        counts, sums = whole, whole * self.rewards
        for left in range(count, 0, -1):
            held = rng.binomial(counts.astype(np.int64), 1 / left).astype(np.float64)
            share = held / np.maximum(counts, 1)
            scatter = np.sqrt(self.reward_variances * held * (1 - share))
            held_sums = share * sums + scatter * rng.standard_normal(len(held))
            counts, sums = counts - held, sums - held_sums
            yield (
                self._with(whole - held, whole * self.rewards - held_sums),
                self._with(held, held_sums),
            )

    def _with(self, counts: Floats, sums: Floats) -> "Evidence":
        return replace(self, counts=counts, rewards=sums / np.maximum(counts, 1))


def _routine(model: CountModel, pairs: Ints) -> Floats:
    """Episodes of one step that were cut short are trials, such as `try_next` asks for, and not the habit."""
    trail, size = model.trail, model.mdp.n_pairs
    pair_of_entry = np.full(len(model.usable), size)
    pair_of_entry[model.usable] = pairs
    taken, alone = pair_of_entry[trail.entries], trail.starts & np.append(trail.opens[1:], True)
    if alone.mean() > 0.8:  # the rows are in no order
        return np.ones(size)
    tried = np.bincount(taken[alone & ~ending_entries(model)[trail.entries]], minlength=size + 1) > 1
    trials = np.bincount(taken, alone, size + 1) * tried
    return np.asarray(1 - trials / np.maximum(np.bincount(taken, minlength=size + 1), 1))[:size]


def _extremes(model: CountModel) -> Floats:
    tally, trail = model.tally, model.trail
    gaps = model.mdp.sign * (trail.rewards - (tally.reward_sums / tally.counts)[trail.entries])
    extremes = np.zeros((2, len(tally.counts)))
    np.minimum.at(extremes[0], trail.entries, gaps)
    np.maximum.at(extremes[1], trail.entries, gaps)
    return extremes[:, model.usable]
