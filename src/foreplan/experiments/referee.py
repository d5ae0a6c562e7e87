"""Play the games of a match, and check each move."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from foreplan.adapters.gtp_program import ProgramError
from foreplan.core.simulator import Problem
from foreplan.experiments.go_players import final_status
from foreplan.experiments.match_result import FailedGame, PlayedGame
from foreplan.experiments.players import RESIGN, Player
from foreplan.search.problems import problem_of
from foreplan.support.errors import InputError
from foreplan.support.words import counted
from foreplan.support.workers import Pulse
from foreplan.worlds.go.game import Go

_CHANCE, _OPENING, _COUNT = 2, 3, 4  # streams of a game's seed; 0 and 1 are the players'
_ROUNDING = 1e-12  # rewards that cancel to this share of their size are a draw


class _BrokeDownError(Exception):
    """Holds the name of a player, and the reason."""


@dataclass(frozen=True)
class Referee:
    """A game depends only on the seed and its own number, so any process can play any of them."""

    game: Any
    players: tuple[Player, Player]
    names: tuple[str, str]
    seed: int
    opening: int
    max_moves: int

    def __call__(self, numbers: range, pulse: Pulse) -> list[PlayedGame | FailedGame]:
        problem = problem_of(self.game)  # its own, as a problem may hold a generator
        played: list[PlayedGame | FailedGame] = []
        with ExitStack() as stack:
            for player in self.players:
                stack.enter_context(closing(player))
            for number in numbers:
                try:
                    if (finished := self._play(problem, number, pulse, len(played))) is None:
                        break
                    played.append(finished)
                except _BrokeDownError as failure:
                    played.append(FailedGame(number + 1, *failure.args))
        pulse(len(played))
        return played

    def one(self, number: int, pulse: Pulse) -> PlayedGame | FailedGame | None:
        return next(iter(self(range(number, number + 1), pulse)), None)

    @contextmanager
    def _blaming(self, who: int, moves: int) -> Iterator[None]:
        try:
            yield
        except ProgramError as error:
            raise _BrokeDownError(self.names[who], f"{error}, after {counted(moves, 'move')}") from None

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
            with self._blaming(at, 0):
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
                with self._blaming(seat ^ first_seat, len(moves)):
                    action = self._ask(seat ^ first_seat, problem, state, legal, place)
                if action is RESIGN:
                    won = seat != first_seat
                    reward = 1.0 if won else -1.0
                    return PlayedGame(
                        number + 1,
                        first_seat,
                        float(won),
                        reward,
                        tuple(actions),
                        tuple(moves),
                        False,
                        resigned=True,
                    )
            actions.append(problem.label(action))
            moves.append(problem.action_text(state, action))
            state, reward, done = engine.advance(state, action, kit.dice)
            rewards.append(reward)
            for at, player in enumerate(self.players):
                with self._blaming(at, len(moves)):
                    player.hear(seat, actions[-1])

        cut = not done and bool(legal)
        lead = None
        if isinstance(self.game, Go):
            for_black = float(final_status(self.game, state, seed=self._seed(number, _COUNT))[2])
            rewards, lead = [float(np.sign(for_black))], for_black * (1 - 2 * first_seat) + 0.0
        if not cut and hasattr(self.game, "utility_sum"):  # OpenSpiel's returns may share a prize
            rewards.append(-self.game.utility_sum() / 2)
        total = math.fsum(rewards) * (1 - 2 * first_seat) + 0.0
        score = 0.5 if abs(total) <= _ROUNDING * sum(map(abs, rewards)) else float(total > 0)
        return PlayedGame(number + 1, first_seat, score, total, tuple(actions), tuple(moves), cut, lead=lead)

    def _ask(self, who: int, problem: Problem, state: Any, legal: list[int], place: str) -> Any:
        shown = problem.shown(problem.engine.fork(state))
        chosen = self.players[who].choose(shown, list(map(problem.label, legal)))
        if chosen is RESIGN:
            return RESIGN
        if (action := problem.number(chosen)) not in legal:
            raise InputError(
                f"{place}: {self.names[who]} chose {chosen!r}, which is not legal; "
                f"the legal actions are {list(map(problem.label, legal))}"
            )
        return action
