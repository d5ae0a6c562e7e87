"""Whether a log bears out what its model assumes: that the state is enough, and that nothing drifts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from foreplan.core.build import pair_keys
from foreplan.core.labels import quoted
from foreplan.models.counts import CountModel
from foreplan.models.dependence import FEWEST_ROWS, Evidence, Groups, Variable
from foreplan.models.scores import Score, log_loss, squared_error
from foreplan.support.arrays import Columns, Floats, Ints, ranks
from foreplan.support.output import to_frame

if TYPE_CHECKING:
    import pandas as pd

FALSE_ALARMS = 0.02  # the chance that a right model fails, shared evenly among the four tests
NEGLIGIBLE = 0.001  # of the variance: about what a chance that moves from 0.50 to 0.53 explains
_PERIODS = 8
_DIRECTIONS = {"a rise": "rises", "a fall": "falls"}
_NAMES = ("drift_next_state", "drift_reward", "memory_next_state", "memory_reward")


class Verdict(NamedTuple):
    """One test. It fails only if the effect is both beyond chance and not negligible."""

    p_value: float = 1.0
    effect: float = 0.0  # the share of the outcome's variance that the clue explains
    clue: str = ""  # the most telling of those tried; empty if the log allows no test

    @property
    def failed(self) -> bool:
        return self.p_value < FALSE_ALARMS / len(_NAMES) and self.effect >= NEGLIGIBLE


@dataclass(frozen=True, eq=False, repr=False)
class ModelCheck:
    """Passing means that the log shows no fault; a small log may be unable to."""

    findings: tuple[str, ...]  # a sentence or two for each test that failed
    log_loss: Score  # of the next state, held out
    squared_error: Score  # of the reward, held out
    tests: dict[str, Verdict]  # drift_next_state, drift_reward, memory_next_state, memory_reward

    @property
    def passed(self) -> bool:
        return not self.findings

    @property
    def drifts(self) -> bool:
        return any(test.failed for name, test in self.tests.items() if name.startswith("drift"))

    def to_dict(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "findings": list(self.findings),
            "log_loss": self.log_loss._asdict(),
            "squared_error": self.squared_error._asdict(),
            "tests": {name: {**test._asdict(), "failed": test.failed} for name, test in self.tests.items()},
        }

    def columns(self) -> Columns:
        """One row for each test."""
        fields = (*Verdict._fields, "failed")
        columns = {name: np.array([getattr(test, name) for test in self.tests.values()]) for name in fields}
        return {"test": np.array(list(self.tests)), **columns}

    def to_frame(self) -> "pd.DataFrame":
        return to_frame(self.columns())

    def __repr__(self) -> str:
        failed = ", ".join(name for name, test in self.tests.items() if test.failed)
        verdict = "passed" if any(test.clue for test in self.tests.values()) else "the log allows no test"
        return f"ModelCheck({f'failed: {failed}' if failed else verdict})"


def check_model(model: CountModel) -> ModelCheck:
    """Score the model on held-out rows, and test it for memory and for drift.

    A right model fails in at most about 2% of logs, whatever their size and however the habit changes.
    Nothing is random. No log can show whether the state holds all that drove the choice of action.
    """
    tests, findings = dict.fromkeys(_NAMES, Verdict()), []
    tally, entries = model.tally, model.trail.entries
    pairs = ranks(pair_keys(tally.sources, tally.choices, len(tally.actions)))[entries]
    acting = ~model.mdp.terminal[tally.sources[entries]]
    rows = np.flatnonzero((np.bincount(pairs)[pairs] >= FEWEST_ROWS) & acting)
    if len(rows) and not _sorted_by_outcome(model, pairs):
        for name, (evidence, variation, owners) in _gather(model, pairs, rows).items():
            verdicts = [
                Verdict(min(found.p_value * len(evidence), 1.0), min(found.explained / variation, 1.0), clue)
                for clue, found in evidence.items()
            ]
            test = tests[name] = min(verdicts, key=_most_telling)
            if test.failed:
                by_state = np.asarray(np.bincount(owners, evidence[test.clue].by_group), np.float64)
                findings.append(_finding(model, name, test, by_state))
                if name.startswith("memory") and tests[name.replace("memory", "drift")].failed:
                    findings[-1] += " The drift alone may cause this, as it makes neighbouring rows alike."
    return ModelCheck(tuple(findings), log_loss(tally), squared_error(tally), tests)


def _most_telling(test: Verdict) -> tuple[bool, bool, float, float]:
    return not test.failed, not (test.failed and test.clue in _DIRECTIONS), test.p_value, -test.effect


def _sorted_by_outcome(model: CountModel, pairs: Ints) -> bool:
    """Whether the rows were sorted by their content, so that their order says nothing of time."""
    trail = model.trail
    if trail.opens.mean() < 0.75 and not (_grouped(pairs) and trail.opens[1:].any()):
        return False
    order = np.argsort(pairs, kind="stable")
    same_pair = np.diff(pairs[order]) == 0
    entries = trail.entries[order]
    if np.diff(entries)[same_pair].any() and _grouped(entries):
        return True
    steps = np.diff(trail.rewards[order])[same_pair] if _grouped(pairs) else np.diff(trail.rewards)
    return bool(np.count_nonzero(steps) and (steps.min() >= 0 or steps.max() <= 0))


def _grouped(codes: Ints) -> bool:
    return bool(1 + np.count_nonzero(np.diff(codes)) == np.count_nonzero(np.bincount(codes)))


class _Clues(NamedTuple):
    """What might predict the outcomes of some rows."""

    groups: Groups
    owners: Ints  # the state of each group
    time: Floats  # each row's rank within its group
    drift: dict[str, Variable]
    memory: dict[str, Variable]


class _Shown(NamedTuple):
    evidence: dict[str, Evidence]  # for each clue
    variation: float  # the sum of squares that an effect is a share of
    owners: Ints


def _gather(model: CountModel, pairs: Ints, rows: Ints) -> dict[str, _Shown]:
    """What the log shows for each test that it allows, drift first."""
    trail = model.trail
    rewards = trail.rewards / (np.abs(trail.rewards).max() or 1.0)
    # Ranks make heavy tails harmless. Rounding keeps the last digits from being ranked.
    levels = np.unique(rewards.round(12), return_inverse=True)[1]
    clues = _clues(model, pairs, levels, rows, pairs[rows])
    groups, time = clues.groups, clues.time
    ranked = groups.ranks(levels[rows])
    shown = _weigh("reward", clues, groups.number(ranked), _reward_variation(rewards[rows], ranked, groups))

    luck = np.zeros(len(rewards))
    luck[rows] = ranked
    earlier_luck = groups.centred(np.where(trail.opens[rows], 0, luck[rows - 1]))
    shown["memory_reward"].evidence["the luck of the previous reward"] = groups.trend(earlier_luck, ranked)
    # A pair's last visit is no fair draw: it is often the last because of where it led.
    last = time > (1 - 2 / groups.sizes)[groups.groups]
    time = np.where(last, 0, time + (1 / groups.sizes)[groups.groups])
    trends = {"a rise": groups.trend(time, ranked), "a fall": groups.trend(-time, ranked)}
    shown["drift_reward"].evidence.update(trends)

    outcomes = trail.entries[rows]
    if model.tally.blind[outcomes].any():
        rows, keys, outcomes = _seen_outcomes(model, pairs, rows)
        if len(rows):
            clues = _clues(model, pairs, levels, rows, keys)
    if len(rows):
        next_state = clues.groups.category(outcomes)
        # In a world with hardly any chance in it, a few odd rows would otherwise be a large share.
        impurity = max(len(rows) - (next_state.totals / (clues.groups.sizes - 1)).sum(), 0.05 * len(rows))
        shown |= _weigh("next_state", clues, next_state, float(impurity))
    return {name: shown[name] for name in _NAMES if name in shown}


def _seen_outcomes(model: CountModel, pairs: Ints, rows: Ints) -> tuple[Ints, Ints, Ints]:
    """Rows, their groups and their outcomes, where some rows stop before their next state.

    Such a row does show that the episode went on, and leaving it out would make endings look common
    late in an episode. So its pair is asked two things apart: whether it ended, and if not, where it led.
    """
    entries, pairs = model.trail.entries[rows], pairs[rows]
    blind, done = model.tally.blind[entries], model.tally.done[entries]
    split = ((np.bincount(pairs, blind) > 0) & (np.bincount(pairs, done) > 0))[pairs]
    led = ~blind & ~(split & done)
    keys = np.append(2 * pairs[led], 2 * pairs[split] + 1)
    enough = np.bincount(keys)[keys] >= FEWEST_ROWS
    rows, outcomes = np.append(rows[led], rows[split]), np.append(entries[led], done[split].astype(np.int64))
    return rows[enough], keys[enough], outcomes[enough]


def _clues(model: CountModel, pairs: Ints, levels: Ints, rows: Ints, keys: Ints) -> _Clues:
    """`keys` puts the `rows` in groups; `pairs` and the rewards' `levels` are for the whole trail."""
    tally, trail, groups = model.tally, model.trail, Groups(ranks(keys))
    owners = np.empty(len(groups.sizes), np.int64)
    owners[groups.groups] = tally.sources[trail.entries[rows]]

    def before(codes: Ints) -> Ints:
        return np.where(trail.opens[rows], 0, codes[rows - 1] + 1)

    memory = {
        "the previous state": groups.category_clue(before(tally.sources[trail.entries])),
        "the previous action": groups.category_clue(before(tally.choices[trail.entries])),
        "the previous state and action": groups.category_clue(before(pairs)),
        "the previous reward": groups.number_clue(groups.ranks(before(levels))),
    }
    # The order of a pair's visits, not their dates: how soon it is visited again depends on the outcome.
    order = np.empty(len(rows), np.int64)
    order[np.argsort(trail.when[rows], kind="stable")] = np.arange(len(rows))
    time = groups.ranks(order)
    drift = {
        "a trend": groups.number_clue(time),
        "the period": groups.category_clue(((time + 1) * _PERIODS / 2).astype(np.int64)),
    }
    return _Clues(groups, owners, time, drift, memory)


def _weigh(name: str, clues: _Clues, outcome: Variable, variation: float) -> dict[str, _Shown]:
    shown = {}
    for kind, tried in (("drift", clues.drift), ("memory", clues.memory)):
        evidence = {label: clues.groups.dependence(clue, outcome) for label, clue in tried.items()}
        shown[f"{kind}_{name}"] = _Shown(evidence, variation, clues.owners)
    return shown


def _reward_variation(rewards: Floats, ranked: Floats, groups: Groups) -> float:
    """The rewards' variance or, if less, their mean size squared, as a sum of squares of ranks.

    Rare rewards have a large variance, beside which a change of a tenth in their rate would look small.
    """
    within, in_ranks = np.mean(groups.centred(rewards) ** 2), np.sum(ranked**2)
    if not (within and in_ranks):
        return np.inf
    return float(in_ranks * min(rewards.var(), np.abs(rewards).mean() ** 2) / within)


def _finding(model: CountModel, name: str, test: Verdict, by_state: Floats) -> str:
    worst = np.argsort(-by_state, kind="stable")[:3]
    worst = worst[by_state[worst] >= by_state[worst[0]] / 4]
    states = ", ".join(quoted(model.tally.states[int(state)]) for state in worst)
    where = f"most clearly in state{'s' * (len(worst) > 1)} {states}"
    outcome = "next state" if name.endswith("next_state") else "cost" if model.mdp.minimise else "reward"
    if name.startswith("memory"):
        clue = test.clue.replace("reward", "cost") if model.mdp.minimise else test.clue
        return (
            f"The state leaves something out: knowing {clue} helps to predict the {outcome}, {where}. "
            "Add what is missing to the state, or use finer bins."
        )
    change = _DIRECTIONS.get(test.clue, "changes")
    return (
        f"The world drifts: for the same state and action, the {outcome} {change} in the course of the log, "
        f"{where}. Learn from the recent rows only, or add what changed to the state."
    )
