"""Play the games of a match, and check each move."""

import math
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from foreplan.core.simulator import Problem
from foreplan.experiments.match_result import PlayedGame
from foreplan.experiments.players import Player
from foreplan.search.problems import problem_of
from foreplan.support.errors import InputError
from foreplan.support.workers import Pulse

_CHANCE, _OPENING = 2, 3  # streams of a game's seed; 0 and 1 are the players'
_ROUNDING = 1e-12  # rewards that cancel to this share of their size are a draw


@dataclass(frozen=True)
class Referee:
    """A game depends only on the seed and its own number, so any process can play any of them."""

    game: Any
    players: tuple[Player, Player]
    names: tuple[str, str]
    seed: int
    opening: int
    max_moves: int

    def __call__(self, numbers: range, pulse: Pulse) -> list[PlayedGame]:
        problem = problem_of(self.game)  # its own, as a problem may hold a generator
        played: list[PlayedGame] = []
        with ExitStack() as stack:
            for player in self.players:
                stack.enter_context(closing(player))
            for number in numbers:
                if (finished := self._play(problem, number, pulse, len(played))) is None:
                    break
                played.append(finished)
        pulse(len(played))
        return played

    def _seed(self, number: int, stream: int) -> int:
        return int(
            np.random.SeedSequence(self.seed, spawn_key=(number, stream)).generate_state(2, "u8")[0] >> 1
        )

    def _play(self, problem: Problem, number: int, pulse: Pulse, done_before: int) -> PlayedGame | None:
        """None if Ctrl-C came first. The two games of a pair share their opening, and the chance in it."""
        first_seat, deal = number % 2, number - number % 2 if self.opening else number
        engine, kit = problem.engine, problem.kit(self._seed(deal, _CHANCE))
        opener = np.random.default_rng(self._seed(deal, _OPENING))
        for at, player in enumerate(self.players):
            player.new_game(self.game, at ^ first_seat, self._seed(number, at))

        state, done = problem.start(kit), False
        actions: list[Any] = []
        moves: list[str] = []
        rewards: list[float] = []
        while not done and (legal := kit.actions[: engine.fill_actions(state, kit.actions)].tolist()):
            if len(moves) == self.max_moves:
                break
            if not pulse(done_before):
                return None
            seat = int(engine.side(state) < 0)
            if len(moves) < self.opening:
                action = legal[opener.integers(len(legal))]
            else:
                place = f"game {number + 1}, move {len(moves) + 1}"
                action = self._ask(seat ^ first_seat, problem, state, legal, place)
            actions.append(problem.label(action))
            moves.append(problem.action_text(state, action))
            state, reward, done = engine.advance(state, action, kit.dice)
            rewards.append(reward)
            for player in self.players:
                player.hear(seat, actions[-1])

        cut = not done and bool(legal)
        if not cut and hasattr(self.game, "utility_sum"):  # OpenSpiel's returns may share a prize
            rewards.append(-self.game.utility_sum() / 2)
        total = math.fsum(rewards) * (1 - 2 * first_seat) + 0.0
        score = 0.5 if abs(total) <= _ROUNDING * sum(map(abs, rewards)) else float(total > 0)
        return PlayedGame(number + 1, first_seat, score, total, tuple(actions), tuple(moves), cut)

    def _ask(self, who: int, problem: Problem, state: Any, legal: list[int], place: str) -> int:
        shown = problem.shown(problem.engine.fork(state))
        chosen = self.players[who].choose(shown, list(map(problem.label, legal)))
        if (action := problem.number(chosen)) not in legal:
            raise InputError(
                f"{place}: {self.names[who]} chose {chosen!r}, which is not legal; "
                f"the legal actions are {list(map(problem.label, legal))}"
            )
        return action
