"""A search's answer, as text, JSON and a table."""

import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import foreplan as fp
from foreplan.cli.records import strict
from foreplan.cli.text import aligned, paragraphs
from foreplan.core.labels import label_text
from foreplan.search.searcher import Searcher
from foreplan.support.arrays import Columns
from foreplan.support.words import counted, printable

_MOST_ROWS = 25
_MOST_MOVES = 12  # of the main line


@dataclass(frozen=True)
class Answer:
    method: str
    searcher: Searcher
    root: Any  # in the engine's form
    board: str | None
    state: str | None  # for a problem that has no board
    result: "fp.SearchResult"

    def _move(self, state: Any, action: Any) -> str:
        problem = self.searcher.problem
        text = problem.action_text(state, problem.number(action))
        return label_text(action) if text == str(action) else text

    def _moves(self) -> list[str]:
        return [self._move(self.root, action) for action in self.result.actions]

    def _line(self) -> list[str]:
        """A move's text may depend on the state, and after chance that is not known."""
        problem, line = self.searcher.problem, self.result.main_line
        if not problem.deterministic:
            prefix = "action " * (self._moves() != list(map(label_text, self.result.actions)))
            return self._moves()[:1] + [prefix + label_text(action) for action in line[1:]]
        state, moves = problem.engine.fork(self.root), []
        for action in line:
            moves.append(self._move(state, action))
            state = problem.engine.advance(state, problem.number(action), self.searcher.kit.dice)[0]
        return moves

    def _player(self) -> int | None:
        problem = self.searcher.problem
        return int(problem.engine.side(self.root) < 0) if problem.players == 2 else None

    def columns(self) -> Columns:
        columns = self.result.columns()
        return {"action": columns["action"], "move": np.array(self._moves(), object)} | columns

    def record(self) -> str:
        result = self.result
        rows = zip(result.actions, self._moves(), result.visits, result.values, result.proven, strict=True)
        actions = [
            dict(zip(("action", "move", "visits", "value", "proven"), row, strict=True)) for row in rows
        ]
        record = {key: actions[0][key] for key in ("action", "move", "value", "proven")} | {
            "actions": actions,
            "main_line": result.main_line,
            "main_line_moves": self._line(),
            "player": self._player(),
            "state": self.state,
            "method": self.method,
            "discount": self.searcher.discount,
            "minimise": self.searcher.problem.sign < 0,
            "simulations": result.simulations,
            "seconds": result.seconds,
        }
        return json.dumps(strict(record), allow_nan=False, default=label_text)

    def summary(self) -> str:
        result, moves, line = self.result, self._moves(), self._line()
        labels = list(map(label_text, result.actions))
        renamed, player = moves != labels, self._player()
        facts = [f"From state {self.state}."] if self.state is not None else []
        if player is not None:
            facts.append(f"The {('first', 'second')[player]} player is to move, and the values are theirs.")
        facts.append(
            f"Best move: {moves[0]} (action {labels[0]} in Python)" if renamed else f"Best action: {moves[0]}"
        )

        rows = [["move", "action", "visits", "cost" if self.searcher.problem.sign < 0 else "value", ""]]
        for at, value in enumerate(result.values[:_MOST_ROWS]):
            visits, proven = f"{result.visits[at]:,}", "proven" * bool(result.proven[at])
            rows.append([moves[at], labels[at], visits, _value(value), proven])
        table = aligned(rows, "<>>><") if renamed else aligned([row[1:] for row in rows], "<>><")
        if len(moves) > _MOST_ROWS:
            table.append(f"... and {len(moves) - _MOST_ROWS:,} more; --output or --json gives them all")

        footer = [
            f"Main line: {', '.join(line[:_MOST_MOVES])}{', ...' * (len(line) > _MOST_MOVES)}",
            f"{self.method}, {counted(result.simulations, 'simulation')} in {result.seconds:.2f} s, "
            f"at discount {self.searcher.discount:g}",
        ]
        blocks = ((self.board or "").splitlines(), facts, table, footer)
        return paragraphs(*(list(map(printable, block)) for block in blocks))


def _value(value: float) -> str:
    return "unknown" if math.isnan(value) else f"{value:.3f}" if abs(value) >= 0.01 else f"{value:.3g}"
