"""A model that replays the nearest logged steps, moved to the state in question."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from foreplan.core.transitions import Transitions
from foreplan.support.arrays import Flags, Floats, Ints

LABEL_GAP = 100.0  # in standard deviations, so that a neighbour has the same labels wherever one can
_COUNTS = (3, 8, 24, 64, 160)  # of neighbours, among which held-out error chooses
_PROBES = 1_500


class Outcomes(NamedTuple):
    """One entry for each step. Costs are negated."""

    rewards: Floats
    states: Floats
    ended: Any  # flags, or chances
    far: Flags  # the log shows no such step nearby


def distance_scale(states: Floats, is_label: Flags) -> Floats:
    """A standard deviation is a unit of distance, and a constant column counts for nothing."""
    spread = np.where(np.ptp(states, axis=0) > 0, states.std(axis=0), np.inf)
    return np.where(is_label, LABEL_GAP, 1 / spread)


class _Action(NamedTuple):
    rows: Ints
    tree: KDTree
    slopes: Floats  # measurements x (measurements + 1): how the next state and the reward follow the state
    least: Floats  # of the next state and the reward
    most: Floats


class Neighbours:
    """Keeps the log's noise as it is, whatever its shape. A linear trend bridges the gap to a neighbour."""

    def __init__(self, steps: Transitions, scale: Floats, is_label: Flags) -> None:
        self.steps, self.scale, self._is_label = steps, scale, is_label
        self._results = np.column_stack([steps.next_states, steps.rewards])
        self._whole = (self._results[:, :-1] % 1 == 0).all(axis=0)
        self._actions = {int(choice): self._index(choice) for choice in np.unique(steps.choices)}

    def _index(self, choice: int) -> _Action:
        steps, rows = self.steps, np.flatnonzero(self.steps.choices == choice)
        scaled, results = steps.states[rows] * self.scale, self._results[rows]
        shown = np.ones(len(rows), np.bool_) if steps.next_known is None else steps.next_known[rows]
        slopes = np.zeros((len(self.scale), results.shape[1]))
        if shown.sum() > 3 * len(self.scale):
            centred = (table[shown] - table[shown].mean(axis=0) for table in (scaled, results))
            slopes = np.linalg.lstsq(*centred, rcond=1e-7)[0] * self.scale[:, None]  # type: ignore[call-overload]
            slopes[self._is_label] = slopes[:, :-1][:, self._is_label] = 0
            # A reward of few values, such as a prize at the goal, follows no trend.
            slopes[:, -1] *= len(np.unique(results[:_PROBES, -1])) > 5
        tree = KDTree(scaled, balanced_tree=False)
        return _Action(rows, tree, slopes, results.min(axis=0), results.max(axis=0))

    def nearest(self, states: Floats, choice: int, count: int) -> tuple[Floats, Ints]:
        """Distances and rows, as states x at most `count`. An action without rows is endlessly far."""
        if (action := self._actions.get(choice)) is None:
            return np.full((len(states), 1), np.inf), np.zeros((len(states), 1), np.int64)
        distances, places = action.tree.query(states * self.scale, min(count, len(action.rows)))
        return distances.reshape(len(states), -1), action.rows[places].reshape(len(states), -1)

    def replay(
        self, states: Floats, choice: int, rows: Ints, distances: Floats, bends: Floats | float = 0.0
    ) -> Outcomes:
        """What each row would have led to from the state beside it."""
        results = self._results[rows]
        if action := self._actions.get(choice):
            results += (states - self.steps.states[rows]) @ action.slopes + bends
            results = np.clip(results, action.least, action.most)
        after = np.where(self._whole, results[:, :-1].round(), results[:, :-1])
        return Outcomes(results[:, -1], after, self.steps.terminated[rows], distances > self.reach)

    def spread(self, states: Floats, choice: int) -> Outcomes:
        """Equally likely outcomes, as many for each state, and those of one state together."""
        distances, rows = self.nearest(states, choice, self.count)
        count, close = rows.shape[1], self._close(distances)
        rows = np.take_along_axis(rows, np.arange(count) % close[:, None], axis=1)
        bends = self._bends(states, choice, rows) if count > 4 * len(self.scale) + 4 else 0.0
        each = states.repeat(count, axis=0), choice, rows.ravel(), distances[:, 0].repeat(count)
        return self.replay(*each, bends)

    def evidence(self, states: Floats, choice: int) -> Ints:
        """For each state, the different rows behind `spread`."""
        return self._close(self.nearest(states, choice, self.count)[0])

    def _close(self, distances: Floats) -> Ints:
        """Where the log is thin, fewer neighbours count: those far off say little."""
        fewest = min(distances.shape[1], max(3, distances.shape[1] // 10))  # more, the noisier the outcomes
        return np.maximum((distances <= self.reach).sum(axis=1), fewest)  # type: ignore[no-any-return]

    def _bends(self, states: Floats, choice: int, rows: Ints) -> Floats:
        """What a trend fitted to each state's own neighbours adds to that of the whole log."""
        gaps = states[:, None] - self.steps.states[rows]
        results = self._results[rows] + gaps @ self._actions[choice].slopes
        gaps = gaps * self.scale * ~self._is_label
        centred = (gaps - gaps.mean(axis=1, keepdims=True)).transpose(0, 2, 1)
        ridge = (2 * self.reach**2 + 1e-12) * np.eye(len(self.scale))
        slopes = np.linalg.solve(centred @ centred.transpose(0, 2, 1) + ridge, centred @ results)
        bends = -(gaps @ slopes).reshape(rows.size, -1)
        return np.asarray(bends * np.append(~self._is_label, True))

    def sample(self, states: Floats, choice: int, rng: np.random.Generator) -> Outcomes:
        distances, rows = self.nearest(states, choice, min(self.count, 12))
        drawn = rows[np.arange(len(rows)), rng.integers(self._close(distances))]
        return self.replay(states, choice, drawn, distances[:, 0])

    def habit(self, states: Floats, rng: np.random.Generator) -> Ints:
        """The action of a row drawn from the nearest few."""
        _, places = self.everywhere.query(states * self.scale, min(3, len(self.steps)))
        places = places.reshape(len(states), -1)
        drawn = places[np.arange(len(states)), rng.integers(places.shape[1], size=len(states))]
        return np.asarray(self.steps.choices[drawn])

    @cached_property
    def everywhere(self) -> KDTree:
        """Over the rows of all actions."""
        return KDTree(self.steps.states * self.scale, balanced_tree=False)

    def _probes(self, choice: int) -> Ints:
        rows = self._actions[choice].rows
        return rows[:: len(self.steps) // _PROBES + 1]

    @cached_property
    def reach(self) -> float:
        """Nearly all logged steps have several others of their action within this distance."""
        each = (self.nearest(self.steps.states[self._probes(at)], at, 6)[0][:, -1] for at in self._actions)
        return float(min(np.quantile(np.concatenate(list(each)), 0.98), LABEL_GAP / 2))

    @cached_property
    def count(self) -> int:
        """The neighbours whose mean best predicts a row that is left out: many if outcomes are noisy."""
        errors = np.zeros((len(_COUNTS), self._results.shape[1]))
        for choice, action in self._actions.items():
            if len(action.rows) < 2:
                continue
            probes = self._probes(choice)[:: 3 if len(self.steps) > _PROBES else 1]
            states = self.steps.states[probes]
            rows = self.nearest(states, choice, _COUNTS[-1] + 1)[1][:, 1:]
            moved = self._results[rows] + (states[:, None] - self.steps.states[rows]) @ action.slopes
            for error, count in zip(errors, _COUNTS, strict=True):
                error += ((moved[:, :count].mean(axis=1) - self._results[probes]) ** 2).sum(axis=0)
        telling = errors.min(axis=0) > 1e-12 * self._results.var(axis=0) + 1e-300
        losses = np.log(errors[:, telling]).sum(axis=1) / max(telling.sum(), 1)
        return _COUNTS[np.flatnonzero(losses <= losses.min() + 0.01)[-1]] if telling.any() else _COUNTS[0]
