"""A player's clock in Go, and how long a move may take."""

import math
from dataclasses import dataclass

_USED = 0.85  # of a move's share, as a search ends a little late on a busy machine
_LAG = 0.05  # seconds a move, for what happens outside the search
_RESERVE = 1.0  # seconds that are never planned with where time cannot be regained: clocks are told rounded


@dataclass
class Clock:
    """Main time, then `stones` moves in each `period` (Canadian byo-yomi). No stones means no overtime."""

    main: float = math.inf
    period: float = 0.0
    stones: int = 0
    counts_periods: bool = False  # Japanese byo-yomi, where the controller tells periods in place of stones

    def __post_init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.tell(self.main, 0)

    def tell(self, seconds: float, stones: int) -> None:
        """What is left; no stones means main time."""
        self.left, self.stones_left = max(seconds, 0.0), min(stones, 1) if self.counts_periods else stones
        if not (self.left or self.stones_left) and self.stones:
            self.left, self.stones_left = self.period, self.stones

    def charge(self, seconds: float) -> None:
        """For a move, since not every controller tells what is left."""
        self.left -= seconds
        if not self.stones_left and self.left <= 0 and self.stones:
            self.left, self.stones_left = self.left + self.period, self.stones
        if self.stones_left:
            self.stones_left -= 1
            if not self.stones_left and self.stones:
                self.left, self.stones_left = self.period, self.stones

    def share(self, empty_points: int) -> float:
        """The seconds for the next move, with a margin; infinite without a limit."""
        if self.stones_left:
            share = self.left / self.stones_left
        elif self.stones:
            share = self.left / (empty_points / 3 + 5) + self.period / self.stones
        else:  # captures can make a game much longer than its empty points
            share = (self.left - _RESERVE) / (empty_points / 2 + 25)
        return max(_USED * share - _LAG, 0.0)
