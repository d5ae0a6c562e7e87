"""What a policy earns, by reweighting the logged episodes: right even if the state leaves something out.

The estimate is per-decision doubly robust, with capped weights. Whatever the cap, a cut or an untried
action hides is not guessed: that share of the policy's future counts as the worst possible in the lower
end of the interval, and as the best possible in the upper end.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foreplan.advice.run_intervals import Judge, Sample, interval_within
from foreplan.advice.runs import FOLDS, Runs, ending_entries, find_runs, possible_range
from foreplan.core.build import pair_keys
from foreplan.models.counts import CountModel
from foreplan.support.arrays import Flags, Floats, Indices, Ints
from foreplan.support.compiled import kernel
from foreplan.support.errors import InputError
from foreplan.support.intervals import Interval
from foreplan.support.workers import Mapper

_RUNS_AT_CAP = (12, 50, 250, 1500)  # the caps tried: so many runs at the cap carry all the weight
_BATCHES = 24  # of neighbouring stretches
_SWEEPS = 100


class _Log(NamedTuple):
    """The rows of the trail."""

    states: Ints
    pairs: Ints  # n_pairs for a row whose pair is not in the model
    successors: Ints  # n_states where the episode ends
    rewards: Floats
    blind: Flags  # the log stops before the next state, and `successors` repeats the row's own


class _Guess(NamedTuple):
    q: Floats
    values: Floats
    onward: Floats  # for each row, the value of what follows it


class _Target(NamedTuple):
    """A policy and a guess at its values, which lessens the noise but need not be right."""

    chances: Floats  # for each pair
    untried: Floats  # the part of each chance for which no held-out row stands
    ratios: Floats  # the weight that a row of each pair takes on
    q: Floats
    values: Floats
    onward: Floats


def model_free_estimates(
    model: CountModel,
    choose: Callable[[Flags], Floats] | Floats,
    *,
    discount: float,
    confidence: float = 0.9,
    seed: int = 0,
    each: Mapper = map,
) -> tuple[Interval, Interval, Interval]:
    """The policy's value, the habit's value and the gain, from the log's episode starts.

    `choose` is the probability of each pair of `model.mdp`, or a function that fits those to the flagged
    rows of the trail; it is called at most `FOLDS` times, and each fit is judged on the other rows. What
    a state's probabilities lack to 1 goes to the habit. Costs stay costs, and the gain is then a saving.

    The habit must depend on the logged state alone. Under drift the values are averages over the time
    of the log. In a few long episodes, every return to a starting state counts as a start.
    """
    runs = find_runs(model, discount)
    n_runs = len(runs.first)
    longest = float((runs.stop - runs.first).max(initial=1))
    log, habit = _read(model)
    if n_runs < 2:
        return _whole_range(model, log, habit, choose, discount)

    caps = sorted({max(n_runs / at_cap, 1.0) for at_cap in _RUNS_AT_CAP})
    batches = np.arange(n_runs) * min(_BATCHES, n_runs) // n_runs if runs.stretches else np.arange(n_runs)
    folds = np.random.default_rng(seed).permutation(batches[-1] + 1)[batches] % FOLDS
    row_folds = folds[np.maximum(np.searchsorted(runs.first, np.arange(len(log.pairs)), "right") - 1, 0)]
    samples = np.zeros((len(caps), len(Sample._fields), n_runs))
    others = [row_folds != fold for fold in range(folds.max() + 1)]
    for fold, fitted in enumerate(each(choose, others) if callable(choose) else [choose] * len(others)):
        kept, judged = others[fold], np.flatnonzero(folds == fold)
        chances = _completed(model, fitted, habit)
        target = _target(model, log, chances, habit, kept, discount)
        for sample, cap in zip(samples, caps, strict=True):
            _reweigh(log, target, model.mdp.first_pair, runs.first, runs.stop, judged, discount, cap, sample)

    logged = _logged(model, log, runs, habit, discount)
    judge = Judge(model, batches, logged, discount, longest, confidence)
    candidates = [Sample(*sample) for sample in samples]
    value, gain = (
        min(intervals, key=lambda interval: interval.high - interval.low)
        for intervals in (
            [judge.value(s) for s in candidates[::-1]],
            [judge.gain(s) for s in candidates[::-1]],
        )
    )
    logged_value = judge.value(logged)
    # The three estimates add up, whichever caps gave the narrowest intervals.
    difference = value.estimate - logged_value.estimate
    gain = Interval(difference, min(gain.low, difference), max(gain.high, difference))
    if model.mdp.minimise:
        gain = gain.negated()
    return value, logged_value, gain


def _read(model: CountModel) -> tuple[_Log, Floats]:
    """The rows, and the habit's probability of each pair."""
    mdp, tally, entries = model.mdp, model.tally, model.trail.entries
    known = pair_keys(mdp.pair_states, mdp.pair_actions, len(mdp.actions))
    keys = pair_keys(tally.sources, tally.choices, len(mdp.actions))
    pairs = np.searchsorted(known, keys)
    pairs[np.append(known, -1)[pairs] != keys] = mdp.n_pairs
    successors = np.where(ending_entries(model), mdp.n_states, tally.successors)
    visits = np.bincount(tally.sources, tally.counts)[mdp.pair_states]
    habit = np.bincount(pairs, tally.counts)[: mdp.n_pairs] / visits
    rewards = np.array(model.trail.rewards, np.float64)
    log = _Log(tally.sources[entries], pairs[entries], successors[entries], rewards, tally.blind[entries])
    return log, habit


def _completed(model: CountModel, chances: Floats, habit: Floats) -> Floats:
    owners, chances = model.mdp.pair_states, np.asarray(chances, np.float64)
    if chances.shape != habit.shape or not (chances >= 0).all() or np.bincount(owners, chances).max() > 1.001:
        raise InputError(f"a policy needs a probability for each of the model's {len(habit):,} pairs")
    lacking = np.maximum(1 - np.bincount(owners, chances), 0)[owners]
    return np.asarray(chances + lacking * habit / np.bincount(owners, habit)[owners])


def _target(
    model: CountModel, log: _Log, chances: Floats, habit: Floats, kept: Flags, discount: float
) -> _Target:
    mdp = model.mdp
    rows = np.bincount(log.pairs[~kept], minlength=mdp.n_pairs + 1)[:-1]
    visits = np.bincount(log.states[~kept], minlength=mdp.n_states)[mdp.pair_states]
    # A fit favours the pairs that happen to be common in its own rows. So what it adds to the habit is
    # weighed by the held-out rows alone, or rare pairs would get too little weight.
    added = np.maximum(chances - habit, 0)
    ratios = (chances - added) / habit + np.where(rows > 0, added * visits / np.maximum(rows, 1), 0)
    q, values, onward = _guess_values(model, log, chances, kept, discount)
    untried = np.where(rows > 0, 0, added)
    return _Target(chances, untried, np.append(ratios, 0), np.append(q, 0), values, onward)


def _guess_values(model: CountModel, log: _Log, chances: Floats, kept: Flags, discount: float) -> _Guess:
    """Rough values of the pairs and states in the kept rows, each pair drawn towards its state's mean."""
    from scipy.sparse import csr_array

    mdp, owners = model.mdp, model.mdp.pair_states.astype(np.int64)
    rows = np.flatnonzero(kept & (log.pairs < mdp.n_pairs))
    pairs, size = log.pairs[rows], mdp.n_states + 1
    counts, paid = np.bincount(pairs, None, mdp.n_pairs), np.bincount(pairs, log.rewards[rows], mdp.n_pairs)
    # The rows of a pair that go on to a known state stand in for those whose next state the log lacks.
    blind = log.blind[rows]
    onward = ~blind & (log.successors[rows] < mdp.n_states)
    lacking, shown = (np.bincount(pairs, flags, mdp.n_pairs + 1) for flags in (blind, onward))
    shares = np.where(blind, shown[pairs] == 0, 1 + onward * (lacking / np.maximum(shown, 1))[pairs])
    moves = csr_array((discount * shares, (pairs, log.successors[rows])), (mdp.n_pairs, size))
    visits = np.bincount(owners, counts, size)
    typical = paid.sum() / max(len(rows) - moves[:, :-1].sum(), 1e-3)
    idle = np.append(np.where(mdp.terminal, typical, 0), 0)
    values = np.append(np.full(mdp.n_states, typical), 0)
    for _ in range(_SWEEPS):
        totals = paid + moves @ values
        means = (np.bincount(owners, totals, size) + 0.1 * typical) / (visits + 0.1)
        q = (totals + means[owners]) / (counts + 1)
        earlier, values = values, np.bincount(owners, chances * q, size) + idle
        if np.abs(values - earlier).max() <= 1e-4 * np.ptp(values):
            break
    after = values[log.successors]
    usual = np.bincount(pairs, onward * after[rows], len(shown)) / np.maximum(shown, 1)
    return _Guess(q, values, np.where(log.blind & (shown > 0)[log.pairs], usual[log.pairs], after))


@kernel
def _reweigh(
    log: _Log,
    target: _Target,
    first_pair: Indices,
    first: Ints,
    stop: Ints,
    judged: Ints,
    discount: float,
    cap: float,
    sample: Floats,
) -> None:
    """Write the fields of `Sample` for the judged runs."""
    for run in judged:
        weight, fading, state = 1.0, 1.0, log.states[first[run]]
        onward = target.values[state]
        total, hidden, guess, heaviest = onward, 0.0, 0.0, 1.0
        for row in range(first[run], stop[run]):
            if first_pair[state] == first_pair[state + 1] or weight == 0:
                break
            # Over all the actions, not just the one taken: weight that is rarely seen is lost all the same.
            for option in range(first_pair[state], first_pair[state + 1]):
                wanted = weight * target.ratios[option]
                lost = target.untried[option]
                if wanted > cap:
                    lost += (target.chances[option] - lost) * (1 - cap / wanted)
                hidden += fading * weight * lost
                guess += fading * weight * lost * target.q[option]
                heaviest = max(heaviest, fading * min(wanted, cap))
            pair, state, onward = log.pairs[row], log.successors[row], target.onward[row]
            weight = min(weight * target.ratios[pair], cap)
            total += fading * weight * (log.rewards[row] + discount * onward - target.q[pair])
            fading *= discount
        if state < len(target.values) - 1:
            hidden += fading * weight
            guess += fading * weight * onward
        sample[0, run], sample[1, run], sample[2, run], sample[3, run] = (
            total - guess,
            hidden,
            guess,
            heaviest,
        )


def _logged(model: CountModel, log: _Log, runs: Runs, habit: Floats, discount: float) -> Sample:
    """The habit needs no weights: its runs earned what they earned."""
    lengths, last = runs.stop - runs.first, log.successors[runs.stop - 1]
    owners = np.repeat(np.arange(len(lengths)), lengths)
    steps = np.arange(len(owners)) - (lengths.cumsum() - lengths)[owners]
    seen = np.bincount(owners, log.rewards[runs.first[owners] + steps] * discount**steps)
    hidden = np.where(last < model.mdp.n_states, float(discount) ** lengths, 0)
    guess = np.zeros(len(lengths))
    if hidden.any():
        chances, every_row = _completed(model, habit, habit), np.ones(len(log.pairs), np.bool_)
        guess = hidden * _guess_values(model, log, chances, every_row, discount).onward[runs.stop - 1]
    return Sample(np.asarray(seen, np.float64), hidden, guess, np.ones(len(lengths)))


def _whole_range(
    model: CountModel, log: _Log, habit: Floats, choose: Callable[[Flags], Floats] | Floats, discount: float
) -> tuple[Interval, Interval, Interval]:
    """One run shows nothing of how runs vary. The estimates are the model's guesses."""
    low, high = possible_range(model, discount, math.inf)
    every_row, starts = np.ones(len(log.pairs), np.bool_), model.tally.starts
    guesses = (
        _guess_values(model, log, _completed(model, chances, habit), every_row, discount).values[:-1]
        for chances in (choose(every_row) if callable(choose) else choose, habit)
    )
    value, logged = (interval_within(np.average(values, weights=starts), low, high) for values in guesses)
    return (
        value,
        logged,
        interval_within(model.mdp.sign * (value.estimate - logged.estimate), low - high, high - low),
    )
