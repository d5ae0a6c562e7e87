"""What a match showed."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from foreplan.experiments.scores import score_interval
from foreplan.support.arrays import Columns
from foreplan.support.intervals import Interval
from foreplan.support.shown import Shown

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class PlayedGame:
    """From the side of the player that was named first."""

    number: int  # from 1
    seat: int  # 0 if it was the game's first player, and 1 if its second
    score: float  # 1, 0.5 or 0, by the sign of `reward`
    reward: float  # the undiscounted sum; 1 or -1 if a player resigned
    actions: tuple[Any, ...]
    moves: tuple[str, ...]  # the same, as people write them
    cut: bool  # stopped by `max_moves`
    resigned: bool = False  # by the loser
    lead: float | None = None  # in a game of Go that was counted: points, after komi and without dead stones


@dataclass(frozen=True)
class FailedGame:
    """An outside program broke down. The game counts for neither player."""

    number: int
    player: str
    reason: str

    def __str__(self) -> str:
        return f"game {self.number}: {self.player} {self.reason}"


class Tally(NamedTuple):
    wins: int
    draws: int
    losses: int


@dataclass(frozen=True, repr=False)
class MatchResult(Shown):
    """Scores and tallies are those of `first`, the player that was named first."""

    first: str
    second: str
    games: tuple[PlayedGame, ...]
    confidence: float
    opening: int
    interrupted: bool  # by Ctrl-C; `games` holds those that were finished
    failures: tuple[FailedGame, ...] = ()

    @cached_property
    def score(self) -> Interval:
        """The expected points a game, with 1 for a win and a half for a draw.

        A pair of games with one opening counts as one trial. So does a game that is all that a seat ever saw.
        """
        if not self.games:
            return Interval(math.nan, 0.0, 1.0)
        trials = [game.score for game in self.games]
        estimate = fmean(trials)
        if self.only_repeats:
            trials = list({game.seat: game.score for game in self.games}.values())
        elif self.opening:
            pairs = groupby(self.games, lambda game: (game.number - 1) // 2)
            trials = [fmean(game.score for game in pair) for _, pair in pairs]
        return score_interval(trials, self.confidence)._replace(estimate=estimate)

    @cached_property
    def distinct(self) -> int:
        """The number of games that differ in their seats, moves or rewards."""
        return len({(game.seat, game.actions, game.reward) for game in self.games})

    @property
    def only_repeats(self) -> bool:
        return len({game.seat for game in self.games}) == self.distinct < len(self.games)

    @property
    def tally(self) -> Tally:
        return Tally(*map(sum, zip(*self.by_seat, strict=True)))

    @property
    def by_seat(self) -> tuple[Tally, Tally]:
        """As the game's first player, and as its second."""
        seen = [(game.seat, game.score) for game in self.games]
        one, other = (Tally(*(seen.count((seat, score)) for score in (1, 0.5, 0))) for seat in (0, 1))
        return one, other

    def columns(self) -> Columns:
        games = self.games
        return {
            "game": np.array([game.number for game in games], np.int64),
            "seat": np.array([game.seat for game in games], np.int64),
            "score": np.array([game.score for game in games], float),
            "reward": np.array([game.reward for game in games], float),
            "length": np.array([len(game.moves) for game in games], np.int64),
            "cut": np.array([game.cut for game in games], bool),
            "resigned": np.array([game.resigned for game in games], bool),
            "moves": np.array([" ".join(game.moves) for game in games], object),
        }

    def to_frame(self) -> "pd.DataFrame":
        from foreplan.support.output import to_frame

        return to_frame(self.columns())

    def __repr__(self) -> str:
        (wins, draws, losses), (estimate, low, high) = self.tally, self.score
        return (
            f"MatchResult({self.first} against {self.second}: {wins} won, {draws} drawn, {losses} lost; "
            f"score {estimate:.3f}, {100 * self.confidence:g}% interval {low:.3f} to {high:.3f}"
            f"{f'; {len(self.failures)} failed' if self.failures else ''})"
        )
