import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pytest

import foreplan as fp
from foreplan.core.compiled_simulator import CompiledProblem


class Tank(NamedTuple):
    level: int
    heat: float


def heater(pay, first=0.0):
    @fp.compiled
    class Heater(NamedTuple):
        def start(self):
            return Tank(0, first)

        def actions(self, state):
            return range(2)

        def step(self, state, action, rng):
            if state.level == 9:
                raise KeyError("overflow")
            return Tank(state.level + 1, state.heat + rng.random()), pay * action

    return Heater()


def test_a_class_defined_again_runs_its_new_code_and_raises_its_own_errors():
    for pay in (1.0, 2.0):
        problem = CompiledProblem(heater(pay))
        assert problem.engine.advance(Tank(0, 0.0), 1, problem.kit(0).dice)[1] == pay
    searcher = fp.SparseSampling(problem, depth=3, width=2)
    assert searcher.search().q == {1: 6, 0: 4}
    with pytest.raises(KeyError, match="overflow"):
        searcher.search((8, 0))


def test_a_start_of_another_type_is_refused():
    with pytest.raises(fp.InputError, match=r"0\.0 for 0"):
        CompiledProblem(heater(1.0, first=0))


def test_a_typing_error_names_the_method_and_the_line():
    @fp.compiled
    class Clock(NamedTuple):
        def start(self):
            return 0

        def actions(self, state):
            return range(2)

        def step(self, state, action, rng):
            return state, time.time()

    with pytest.raises(fp.InputError, match=r"Clock.step: .*'time'.*test_compiled_simulator.py, line \d+"):
        CompiledProblem(Clock())


def test_it_runs_without_compiling():
    program = (
        "import foreplan as fp, stock_rooms;"
        "print(fp.SparseSampling(stock_rooms.Shelf(), depth=2).search().depth);"
        "game = fp.worlds.TicTacToe(); print(fp.Expectimax(game).search(game.position('1253')).action)"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": str(Path(__file__).parents[1])}
    run = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.split() == ["2", "8"]
