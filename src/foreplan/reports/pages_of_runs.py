"""The pages of training runs and of matches."""

from collections.abc import Sequence

import numpy as np

from foreplan.experiments.match_result import MatchResult
from foreplan.experiments.sweep_result import Sweep
from foreplan.learning.history import History
from foreplan.reports import run_facts
from foreplan.reports.pages_parts import Aside, Page, Part, Picture, Points, Ranges, Table, Tone, left_out
from foreplan.reports.sweep_facts import described
from foreplan.support.errors import InputError
from foreplan.support.words import counted

_RUNS = 20
_GAMES = 20
_MOVES = 12


def training_page(
    title: str,
    histories: Sequence[History],
    rows: Sequence[Sequence[str]],
    notes: Sequence[str],
    *,
    total: str,
) -> Page:
    """`rows` has a header and a row for each run. `total` is "return" or "cost"."""
    recent = [mean for mean in map(run_facts.recent_return, histories) if mean is not None]
    headline, verdict, curve = "No episode ended, so there is no learning curve.", [], []
    if recent:
        headline = f"The recent {total} is {run_facts.figure(float(np.median(recent)))} an episode."
        spread = f"lowest {run_facts.figure(min(recent))}, highest {run_facts.figure(max(recent))}"
        verdict = [
            f"That is the median of {len(recent):,} runs ({spread})."
            if len(recent) > 1
            else "That is one run; another seed may do better or worse."
        ]
        played = [history for history in histories if len(history)]
        curve = [_curve(played, played, total)]
    sections: dict[str, Sequence[Part]] = {
        "Learning curve": curve,
        "Run by run": [Table(rows, ">" * len(rows[0])), *map(Aside, notes)],
    }
    source = f"{counted(sum(map(len, histories)), 'episode')} in {counted(len(histories), 'run')}."
    return Page(title, source, headline, verdict, sections)


def _curve(subject: object, histories: Sequence[History], total: str) -> Picture:
    if np.ptp(np.concatenate([history.returns for history in histories])):
        return Picture(subject, None, f"The {total} of an episode, as learning went on.")
    caption = f"Every episode had the same {total}, so this shows their lengths."  # as in a maze
    return Picture(subject, None, caption, {"y": "length"})


def sweep_page(result: Sweep, name: str | None = None) -> Page:
    """A row for each setting, or for each seed if nothing varies. `name` is the environment's."""
    if not result.runs:
        raise InputError("the sweep was stopped before any run ended, so there is nothing to report")
    title, rows, notes = described(result, name)
    if any(run.stopped_early for run in result.runs):
        notes.append("Training was stopped early; this is what was learned until then.")
    total = "cost" if result.runs[0].minimise else "return"
    if not result.varied:
        return training_page(title, [run.history for run in result.runs], rows, notes, total=total)
    played = [history for histories in result.curves.values() for history in histories]
    sections: dict[str, Sequence[Part]] = {
        "Learning curves": [_curve(result, played, total)] if played else [],
        "Setting by setting": [Table(rows, ">" * len(rows[0])), *map(Aside, notes)],
    }
    headline = f"{counted(len(result.by_setting), 'setting')} of {' and '.join(result.varied)}, side by side."
    return Page(title, f"From {counted(len(result.runs), 'run')}.", headline, [], sections)


def histories_page(histories: Sequence[History]) -> Page:
    rows = [["run", "episodes", "recent return"]]
    for number, history in enumerate(histories[:_RUNS], 1):
        rows.append([str(number), f"{len(history):,}", run_facts.figure(run_facts.recent_return(history))])
    notes = [run_facts.of_recent("return"), "If the model has costs, the returns are costs."]
    notes += [f"Only the first {_RUNS} runs are listed."] * (len(histories) > _RUNS)
    return training_page("Learning by acting", histories, rows, notes, total="return")


def match_page(result: MatchResult) -> Page:
    score, stronger = run_facts.match_verdict(result)
    header, *tallies = run_facts.tally_rows(result)
    rows = [["game", "played as", "result", "length", "opening moves"]]
    for game in result.games[:_GAMES]:
        outcome = ("lost", "drew", "won")[round(2 * game.score)]
        outcome += ", by resignation" * game.resigned + ", cut short" * game.cut
        moves = " ".join(game.moves[:_MOVES]) + " ..." * (len(game.moves) > _MOVES)
        seat = ("first", "second")[game.seat]
        rows.append([str(game.number), seat, outcome, f"{len(game.moves):,}", moves])
    games: list[Part] = [f"From the side of {result.first}:", Table(rows, "<<<><")]
    games += left_out(len(result.games) - _GAMES, "more game")
    notes = ["Ctrl-C stopped the match; only finished games count."] * result.interrupted
    notes.append(f"Of the {counted(len(result.games), 'game')}, {result.distinct:,} are distinct.")
    if result.only_repeats:
        notes.append("The games only repeat each other, so each seat counts as one trial.")
    elif result.opening:
        opening = counted(result.opening, "random move")
        notes.append(f"Each pair of games began with the same {opening}, and counts as one trial.")
    sections: dict[str, Sequence[Part]] = {
        "The score": [
            Ranges({f"score of {result.first}": result.score}, ".1%", 0.5, "even"),
            Aside("A win scores 100%, a draw 50% and a loss nothing."),
            Table([["", *header[1:]], *tallies], "<>>>"),
        ],
        "Game by game": games,
        "How the games were counted": [Points([*notes, *run_facts.failures(result)])],
    }
    source = f"From {counted(len(result.games), 'game')}, with alternating colours."
    tone: Tone = "doubtful" if result.score.low <= 0.5 <= result.score.high else "plain"
    return Page(f"{result.first} against {result.second}", source, stronger, [f"{score}."], sections, tone)
