"""What a policy over measurements earns, by replaying held-out steps; or why the log cannot tell.

The interval allows for three errors: chance, from how four quarters of the log differ; the choice of the
policy on the same rows, from policies chosen without each quarter; and approximation, from how the estimate
moves between a quarter of the rows and all, and from how far a replay of the habit misses what it earned.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from foreplan.advice.runs import FOLDS
from foreplan.core.transitions import Transitions
from foreplan.models.measured import MeasuredModel
from foreplan.models.neighbours import Neighbours
from foreplan.support.arrays import Floats, Ints
from foreplan.support.intervals import Interval
from foreplan.support.watch import Watch
from foreplan.support.workers import Mapper

_RUNS = 600  # in the whole log's model; half as many in a quarter's
_LONGEST = 1_000  # steps of a run
_FEWEST_ROWS = 400
_FEW_EPISODES = 20
_MOST_FAR = 0.1  # of a policy's discounted steps
_MOST_MISS = 0.15  # of the size of the habit's returns, beyond chance

Act = Callable[[Floats], Ints]  # from states to positions in the actions


class Held(NamedTuple):
    """In rewards, so that higher is better. What the log cannot tell is None, and `refusal` says why."""

    value: Interval | None = None
    logged_value: Interval | None = None
    gain: Interval | None = None
    refusal: str = ""
    rough: bool = False  # the log is only too short, or the future too long, for an interval


class _Runs(NamedTuple):
    returns: Floats
    far: float  # the share of the discounted steps that the log shows nothing like
    left: float  # the share of the future that was not played out
    length: float = 0.0  # the discounted steps of a run

    @property
    def mean(self) -> float:
        return float(self.returns.mean())

    @property
    def error(self) -> float:
        return float(self.returns.std() / len(self.returns) ** 0.5)

    def spared(self, rows: int) -> float:
        """How much would be lost to an ending so rare that this many rows show it only once."""
        return float(np.abs(self.returns).mean()) * self.length / (rows + self.length)


class _Replayer:
    def __init__(self, model: MeasuredModel, discount: float, seed: int, watch: Watch) -> None:
        self.model, self.discount, self.watch = model, discount, watch
        self.rng, steps = np.random.default_rng(seed), model.transitions
        self.firsts = np.flatnonzero(np.diff(steps.episodes, prepend=-1))

    def runs(self, near: Neighbours, act: Act | None, count: int, starts: Floats | None = None) -> _Runs:
        """From the log's starts unless others are given. Without `act`, it follows the habit."""
        if starts is None:
            starts = self.model.transitions.states[np.resize(self.rng.permutation(self.firsts), count)]
        states, live, returns = starts.copy(), np.arange(count), np.zeros(count)
        fading, far, taken, rates = 1.0, 0.0, 0.0, np.zeros(count)
        for step in range(_LONGEST):
            self.watch.tick()
            choices = near.habit(states, self.rng) if act is None else act(states)
            rewards, going = np.empty(len(live)), np.empty(len(live), np.bool_)
            for choice in np.unique(choices).tolist():
                rows = np.flatnonzero(choices == choice)
                found = self.model.amend(states[rows], choice, near.sample(states[rows], choice, self.rng))
                rewards[rows], states[rows], going[rows] = found.rewards, found.states, ~found.ended
                far += fading * found.far.sum()
            returns[live] += fading * rewards
            rates[live] += (rewards - rates[live]) * min(3 / (step + 1), 1)
            taken, fading = taken + fading * len(live), fading * self.discount
            states, live = states[going], live[going]
            if fading * len(live) < 0.02 * count * (self.discount < 1) or not len(live):
                break
        if self.discount < 1:  # the runs that are left go on at their recent pace
            returns[live] += fading * rates[live] / (1 - self.discount)
        return _Runs(returns, far / taken, fading * len(live) / count, taken / count)

    def logged(self, near: Neighbours) -> tuple[_Runs, float]:
        """What the episodes earned, with a replayed future for those that were cut, and the share of that."""
        steps, lasts = self.model.transitions, np.append(self.firsts[1:], len(self.model.transitions)) - 1
        fading = self.discount ** (np.arange(len(steps)) - self.firsts[steps.episodes])
        returns = np.bincount(steps.episodes, fading * steps.rewards).astype(np.float64)
        hidden = fading[lasts] * self.discount * ~steps.terminated[lasts]
        cut = self.rng.permutation(np.flatnonzero(hidden > 1e-4))
        if len(cut):
            some = cut[: 4 * _RUNS]
            later = self.runs(near, None, len(some), steps.next_states[lasts[some]])
            returns[cut] += hidden[cut] * np.resize(later.returns, len(cut))
            if len(some) < len(cut):  # the replays, not the episodes, then limit how much is known
                returns = self.rng.permutation(returns)[: len(some)]
        return _Runs(returns, 0.0, 0.0), float(hidden.mean())


def held_out(
    model: MeasuredModel,
    act: Act,
    choose: Callable[[Neighbours], Act] | None,
    *,
    discount: float,
    confidence: float,
    seed: int,
    watch: Watch,
    fit_each: Mapper = map,
) -> Held:
    """`choose` makes the policy again from other rows, and is None if it was not chosen from this log."""
    steps, whole = model.transitions, model.neighbours
    if len(steps) < _FEWEST_ROWS:
        return Held(
            refusal=f"the log has {len(steps):,} steps, and that takes {_FEWEST_ROWS} or more", rough=True
        )
    too_long = f"much of the value lies more than {_LONGEST:,} steps ahead; a lower discount would help"
    if discount**_LONGEST > 0.05 and not steps.terminated.any():
        return Held(refusal=too_long, rough=True)
    replay = _Replayer(model, discount, seed, watch)
    habit, ours = replay.runs(whole, None, _RUNS), replay.runs(whole, act, _RUNS)
    if habit.left > 0.05:
        return Held(refusal=too_long, rough=True)
    folds = _folds(steps, replay.rng)
    quarters = [model.near(steps.take(folds == fold)) for fold in range(FOLDS)]
    normal, student = (float(stdtrit(df, (1 + confidence) / 2)) for df in (math.inf, FOLDS - 1))

    def margin(found: _Runs, policy: Act | None) -> tuple[float, float]:
        """How far the estimate may be off, and the mean of the quarters' estimates."""
        each = np.array([replay.runs(near, policy, _RUNS // 2).mean for near in quarters])
        chance = math.hypot(
            student * each.std(ddof=1) / FOLDS**0.5, normal * found.error, found.spared(len(steps))
        )
        unplayed = (found.left / 4 + found.far) * float(np.abs(found.returns).mean())
        return chance + abs(found.mean - each.mean()) + unplayed, float(each.mean())

    centre, miss, refusal = habit.mean, 0.0, ""
    if len(replay.firsts) < _FEW_EPISODES:
        logged_margin = margin(habit, None)[0]
    else:
        real, hidden = replay.logged(whole)
        centre, miss, n = real.mean, abs(real.mean - habit.mean), len(real.returns)
        # As if the log held one more episode, as extreme as any that the replay has.
        unmet = float(np.ptp(np.append(real.returns, habit.returns))) / n
        logged_margin = float(stdtrit(n - 1, (1 + confidence) / 2)) * math.hypot(
            real.error, unmet, habit.spared(len(steps))
        )
        logged_margin += hidden * (margin(habit, None)[0] if hidden > 0.05 else abs(centre) / 4)
        if miss > 3 * math.hypot(real.error, habit.error) + _MOST_MISS * np.abs(real.returns).mean():
            sign = -1 if steps.minimise else 1
            refusal = (
                f"replaying the habit gives {sign * habit.mean:.4g} and the log shows {sign * centre:.4g}, "
                "so the log is too thin for so many measurements, or the state leaves something out"
            )
    logged = _around([centre], logged_margin)
    if ours.far > _MOST_FAR:
        refusal = f"{ours.far:.0%} of its steps would be unlike any in the log; a trial of it would tell"
    if refusal or ours.left > 0.05:
        return Held(None, logged, None, refusal or too_long)
    value_margin, in_quarters = margin(ours, act)
    centres = [ours.mean]
    if choose is not None:
        others = fit_each(lambda fold: choose(model.near(steps.take(folds != fold))), range(FOLDS))
        crossed = np.mean(
            [replay.runs(*pair, _RUNS // 2).mean for pair in zip(quarters, others, strict=True)]
        )
        centres.append(ours.mean - max(in_quarters - float(crossed), 0.0))
    value = _around(centres, value_margin + miss)
    gain = _around([one - centre for one in centres], math.hypot(value_margin + miss, logged_margin))
    return Held(_possible(value, model, discount), _possible(logged, model, discount), gain)


def replays_better(model: MeasuredModel, act: Act, *, discount: float, seed: int, watch: Watch) -> bool:
    """Whether a policy stays near the log and earns more than the habit, without an interval."""
    replay = _Replayer(model, discount, seed, watch)
    habit, ours = (replay.runs(model.neighbours, each, _RUNS // 4) for each in (None, act))
    return ours.far <= _MOST_FAR and ours.mean > habit.mean


def _around(centres: list[float], margin: float) -> Interval:
    margin += 1e-9 * max(map(abs, centres))
    return Interval(float(np.mean(centres)), float(min(centres) - margin), float(max(centres) + margin))


def _possible(interval: Interval, model: MeasuredModel, discount: float) -> Interval:
    """No policy earns more than the log's best reward at every step, or less than its worst."""
    if discount == 1 or model.rules:
        return interval
    rewards = model.transitions.rewards
    least, most = (min(rewards.min(), 0) / (1 - discount), max(rewards.max(), 0) / (1 - discount))
    return Interval(*(float(np.clip(end, least * (1 + 1e-9), most * (1 + 1e-9))) for end in interval))


def _folds(steps: Transitions, rng: np.random.Generator) -> Ints:
    """Whole episodes or, where they are few or uneven, stretches of them."""
    stretch = np.arange(len(steps)) * 40 // len(steps)
    blocks = np.cumsum((np.diff(steps.episodes, prepend=0) != 0) | (np.diff(stretch, prepend=0) != 0))
    return np.asarray(rng.permutation(blocks[-1] + 1)[blocks] % FOLDS)
