"""The runs of a sweep, and how its settings compare."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from foreplan.experiments.training_run import Run
from foreplan.learning.history import History
from foreplan.reports.run_facts import figure
from foreplan.support.arrays import Columns
from foreplan.support.intervals import Interval
from foreplan.support.output import to_frame
from foreplan.support.shown import Shown

if TYPE_CHECKING:
    import pandas as pd

MEASURES = "steps", "episodes", "recent_return", "value"
_MOST_LINES = 20


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Shown):
    """A setting is known by its value, or by a tuple of values where several options vary."""

    varied: tuple[str, ...]
    runs: tuple[Run, ...]  # by setting, then by seed
    confidence: float
    interrupted: bool

    @cached_property
    def by_setting(self) -> dict[Any, tuple[Run, ...]]:
        """Without the runs that Ctrl-C cut short."""
        groups: dict[Any, list[Run]] = {}
        for run in self.runs:
            if not run.interrupted:
                values = tuple(run.setting[name] for name in self.varied)
                groups.setdefault(values[0] if len(values) == 1 else values, []).append(run)
        return {setting: tuple(runs) for setting, runs in groups.items()}

    @property
    def histories(self) -> dict[Any, tuple[History, ...]]:
        """For each setting, the learning curve of each seed."""
        return {setting: tuple(run.history for run in runs) for setting, runs in self.by_setting.items()}

    @cached_property
    def intervals(self) -> dict[Any, dict[str, Interval]]:
        """For each setting, the mean across seeds of each measure that all its runs have.

        The intervals are Student's, each for itself. One seed gives one without ends.
        """
        found = {}
        for setting, runs in self.by_setting.items():
            figures = [run.figures for run in runs]
            samples: dict[str, list[Any]] = {name: [each[name] for each in figures] for name in MEASURES}
            found[setting] = {
                name: _mean(sample, self.confidence) for name, sample in samples.items() if None not in sample
            }
        return found

    def name_of(self, setting: Any) -> str:
        """Such as "planning_steps=5"."""
        first = self.by_setting[setting][0]
        return ", ".join(f"{name}={first.setting[name]}" for name in self.varied) or first.agent

    @property
    def curves(self) -> dict[str, list[History]]:
        """`histories` as a picture takes them: by name, and without runs in which no episode ended."""
        named = {self.name_of(key): [*filter(len, runs)] for key, runs in self.histories.items()}
        return {name: runs for name, runs in named.items() if runs}

    def columns(self) -> Columns:
        """The learning curves: a row for each episode of each run."""
        curves = [run.history.columns() for run in self.runs]
        curves = curves or [History(np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.int64)).columns()]
        lengths = [len(run.history) for run in self.runs]
        heads = self._settings(self.runs) | {"seed": np.array([run.seed for run in self.runs], np.int64)}
        return {name: column.repeat(lengths) for name, column in heads.items()} | {
            name: np.concatenate([curve[name] for curve in curves]) for name in curves[0]
        }

    def to_frame(self) -> "pd.DataFrame":
        return to_frame(self.columns())

    def summary(self) -> "pd.DataFrame":
        """A row for each setting: its seeds, and each of `intervals` as `name`, `name_low`, `name_high`."""
        groups, unknown = self.by_setting.values(), (math.nan,) * 3
        table = self._settings([runs[0] for runs in groups]) | {"seeds": np.array([*map(len, groups)])}
        for name in MEASURES:
            if any(name in each for each in self.intervals.values()):
                parts = np.array([each.get(name, unknown) for each in self.intervals.values()]).T
                table |= dict(zip((name, f"{name}_low", f"{name}_high"), parts, strict=True))
        return to_frame(table)

    def _settings(self, runs: Any) -> Columns:
        return {name: _column([run.setting[name] for run in runs]) for name in self.varied}

    def __repr__(self) -> str:
        level = f"{100 * self.confidence:g}%"
        lines = [f"Sweep of {len(self.runs):,} runs: means across seeds, with {level} intervals"]
        for setting, found in list(self.intervals.items())[:_MOST_LINES]:
            figures = ", ".join(f"{name} {shown(interval)}" for name, interval in found.items())
            lines.append(f"  {self.name_of(setting)}: {figures}")
        if (more := len(self.intervals) - _MOST_LINES) > 0:
            lines.append(f"  ... and {more:,} more settings; see summary()")
        return "\n".join(lines + ["Ctrl-C stopped it early."] * self.interrupted)


def shown(interval: Interval) -> str:
    """The mean alone where the seeds agree, or where there is but one."""
    mean, low, high = (figure(end) for end in interval)
    return mean if low == high or not math.isfinite(interval.low) else f"{mean} ({low} to {high})"


def _mean(sample: list[float], confidence: float) -> Interval:
    if len(sample) == 1 or not np.isfinite(sample).all():
        return Interval(sum(sample) / len(sample), -math.inf, math.inf)
    mean, error = float(np.mean(sample)), float(np.std(sample, ddof=1)) / math.sqrt(len(sample))
    margin = float(stdtrit(len(sample) - 1, (1 + confidence) / 2)) * error
    return Interval(mean, mean - margin, mean + margin)


def _column(values: list[Any]) -> Any:
    """Values of mixed kinds become text, so that every format can hold them."""
    kinds = set(map(type, values))
    return (
        np.array(values)
        if kinds <= {int, float} or kinds == {bool}
        else np.array([*map(str, values)], object)
    )
