"""Learning curves, intervals and match scores."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.special import stdtrit

from foreplan.advice.wording import number_form
from foreplan.reports.canvas import BLUE, COLOURS, GREY, ORANGE, legend, resize
from foreplan.reports.views import is_a, shown
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError
from foreplan.support.options import check_confidence, check_whole


def draw_curve(
    ax: Axes,
    result: Any,
    *,
    x: str = "episode",
    y: str = "return",
    points: int = 100,
    confidence: float = 0.9,
) -> None:
    """Each point is a mean over a stretch of episodes. The band is Student's interval of the runs' mean."""
    if x not in ("episode", "steps") or y not in ("return", "length"):
        raise InputError(f'x is "episode" or "steps", and y is "return" or "length", not {x!r} and {y!r}')
    check_whole("points", points)
    check_confidence(confidence)
    groups = result if isinstance(result, dict) else {"": result}
    lines, sizes, costs = [], set(), False
    for group, colour in zip(groups.values(), cycle(COLOURS)):
        runs = group if isinstance(group, list | tuple) else [group]
        costs |= any(is_a(run, "Agent") and run.place.minimise for run in runs)
        places, table = _stretches([run.history if is_a(run, "Agent") else run for run in runs], x, y, points)
        means = table.mean(axis=0)
        lines += ax.plot(places, means, color=colour, linewidth=1.5, marker="o" * (len(places) == 1))
        sizes.add(count := len(runs))
        if count > 1:
            margin = stdtrit(count - 1, (1 + confidence) / 2) * table.std(axis=0, ddof=1) / count**0.5
            ax.fill_between(places, means - margin, means + margin, color=colour, alpha=0.2, linewidth=0)
    many = f"{max(sizes)} runs" if len(sizes) == 1 else "the runs"
    band = f": mean of {many}, with its {100 * confidence:g}% interval" * (max(sizes) > 1)
    name = "steps in an episode" if y == "length" else "cost of an episode" if costs else "return"
    ax.set(
        xlabel=x,
        ylabel=name,
        title=f"{'Sampled episodes' if is_a(result, 'Episodes') else 'Learning curve'}{band}",
    )
    ax.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    if isinstance(result, dict):
        legend(ax, lines, list(map(shown, groups)))


def _stretches(histories: list[Any], x: str, y: str, points: int) -> tuple[Floats, Floats]:
    """The places, and runs x places, as far as every run goes."""
    if not all(len(history.lengths) for history in histories):
        raise InputError("a run has finished no episode, so it has no curve; train it for longer")
    clocks = [
        np.arange(1, len(run.lengths) + 1) if x == "episode" else getattr(run, "steps", run.lengths.cumsum())
        for run in histories
    ]
    first = min(
        clock[0] - (1 if x == "episode" else run.lengths[0])
        for clock, run in zip(clocks, histories, strict=True)
    )
    edges = np.unique(np.linspace(first, min(clock[-1] for clock in clocks), points + 1).round())
    rows = []
    for clock, run in zip(clocks, histories, strict=True):
        amounts = run.returns if y == "return" else run.lengths
        ends = np.searchsorted(clock, edges, "right")
        counts, sums = np.diff(ends), np.diff(np.append(0, amounts.cumsum())[ends])
        under_way = amounts[np.minimum(ends[1:], len(amounts) - 1)]  # for a stretch in which none ends
        rows.append(np.where(counts > 0, sums / np.maximum(counts, 1), under_way))
    return (edges[:-1] + 1 + edges[1:]) / 2, np.array(rows)


def draw_intervals(ax: Axes, result: Any) -> None:
    intervals = result.intervals if is_a(result, "MeasuredEstimate") else result._intervals
    form = number_form(intervals.values())
    resize(ax, 6.4, 1 + 0.5 * len(intervals))
    for row, (name, (estimate, low, high)) in enumerate(intervals.items()):
        colour = BLUE if name.endswith("policy") else GREY if name.endswith("habit") else ORANGE
        ax.plot([low, high], [row, row], color=colour, linewidth=3, marker="|", markersize=9)
        ax.plot(estimate, row, "o", color=colour)
        words = f"{estimate:{form}} ({low:{form}} to {high:{form}})"
        ax.text(1.02, row, words, transform=ax.get_yaxis_transform(), va="center")
    if result.gain is not None:
        ax.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    ax.set_yticks(range(len(intervals)), list(intervals))
    ax.set(ylim=(len(intervals) - 0.5, -0.5), title=f"Estimates, with {100 * result.confidence:g}% intervals")


def draw_score(ax: Axes, result: Any) -> None:
    """Only the final score has an interval: a band along the way would invite stopping when it looks good."""
    scores, (wins, draws, losses) = np.array([game.score for game in result.games]), result.tally
    games = np.arange(1, len(scores) + 1)
    ax.axhline(0.5, color=GREY, linewidth=0.8, linestyle=":")
    if len(scores):
        estimate, low, high = result.score
        line = ax.plot(games, scores.cumsum() / games, color=BLUE)
        line += ax.plot([games[-1]] * 2, [low, high], color=ORANGE, linewidth=3, marker="_", markersize=9)
        ax.plot(games[-1], estimate, "o", color=ORANGE)
        final = f"{estimate:.2f} ({low:.2f} to {high:.2f}),\n{100 * result.confidence:g}% interval"
        legend(ax, line, ["score so far", final])
    title = f"{shown(result.first)} against {shown(result.second)}\n{wins} won, {draws} drawn, {losses} lost"
    ax.set(xlabel="games", ylabel="points a game", ylim=(-0.03, 1.03), title=title)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
