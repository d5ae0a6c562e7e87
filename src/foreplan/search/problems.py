"""Recognise what a searcher is given."""

import sys
from typing import Any

from foreplan.core.compiled_simulator import CompiledProblem
from foreplan.core.mdp import MDP
from foreplan.core.model_simulator import ModelProblem
from foreplan.core.plain_simulator import PlainProblem
from foreplan.core.simulator import Problem
from foreplan.support.errors import InputError


def problem_of(source: Any) -> Problem:
    """A library that was never imported cannot have made `source`, so none is imported to ask."""
    if isinstance(source, type):
        raise InputError(f"{source.__name__} is a class; call it, as in {source.__name__}()")
    if isinstance(source, str):
        raise InputError(
            f"a searcher takes the simulator itself, not its name {source!r}; make it with "
            "foreplan.worlds, gymnasium.make, pyspiel.load_game or foreplan.read_mdp"
        )
    if isinstance(source, Problem):
        return source
    if hasattr(source, "as_problem"):
        return source.as_problem()  # type: ignore[no-any-return]
    if "pyspiel" in sys.modules and isinstance(source, sys.modules["pyspiel"].Game):
        from foreplan.adapters.open_spiel import spiel_problem

        return spiel_problem(source)
    if (gym := sys.modules.get("gymnasium")) and isinstance(source, gym.Env | gym.vector.VectorEnv):
        from foreplan.adapters.gymnasium_search import env_problem

        return env_problem(source)
    if isinstance(source, MDP):
        return ModelProblem(lambda: source)
    if hasattr(source, "tally"):
        return ModelProblem(lambda: source.mdp)
    return CompiledProblem(source) if hasattr(source, "_foreplan_engine") else PlainProblem(source)
