"""Learn a model of a decision problem, plan in it, and know how far to trust the answer."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from foreplan import worlds as worlds
    from foreplan.advice.estimate import Estimate as Estimate
    from foreplan.advice.measured import MeasuredAdvice as MeasuredAdvice
    from foreplan.advice.measured import MeasuredEstimate as MeasuredEstimate
    from foreplan.advice.plan import Advice as Advice
    from foreplan.advice.plan import plan as plan
    from foreplan.agents.agent import Agent as Agent
    from foreplan.agents.dyna import DynaQ as DynaQ
    from foreplan.agents.dyna import DynaQPlus as DynaQPlus
    from foreplan.agents.explorer import Explorer as Explorer
    from foreplan.agents.exploring import Optimism as Optimism
    from foreplan.agents.exploring import PosteriorSampling as PosteriorSampling
    from foreplan.agents.linear_dyna import LinearDyna as LinearDyna
    from foreplan.agents.linear_sarsa import LinearSarsa as LinearSarsa
    from foreplan.agents.linear_sarsa import LinearTD as LinearTD
    from foreplan.agents.monte_carlo import MonteCarloControl as MonteCarloControl
    from foreplan.agents.monte_carlo import MonteCarloEvaluation as MonteCarloEvaluation
    from foreplan.agents.q_learning import QLearning as QLearning
    from foreplan.agents.rehearsing import LinearQLearning as LinearQLearning
    from foreplan.agents.rehearsing import Replay as Replay
    from foreplan.agents.sarsa import Sarsa as Sarsa
    from foreplan.agents.storage import load_agent as load_agent
    from foreplan.agents.sweeping import PrioritizedSweeping as PrioritizedSweeping
    from foreplan.agents.td_evaluation import TDEvaluation as TDEvaluation
    from foreplan.agents.train import train as train
    from foreplan.api import evaluate as evaluate
    from foreplan.core.bases import Fourier as Fourier
    from foreplan.core.bases import OneHot as OneHot
    from foreplan.core.bases import RadialBasis as RadialBasis
    from foreplan.core.bases import TileCoding as TileCoding
    from foreplan.core.compiled_simulator import compiled as compiled
    from foreplan.core.feature_policy import FeaturePolicy as FeaturePolicy
    from foreplan.core.mdp import MDP as MDP
    from foreplan.core.policy import Policy as Policy
    from foreplan.core.policy_steps import StepPolicy as StepPolicy
    from foreplan.core.reading import read_mdp as read_mdp
    from foreplan.core.reading import read_policy as read_policy
    from foreplan.core.simulator import Simulator as Simulator
    from foreplan.experiments.gtp_player import GTPPlayer as GTPPlayer
    from foreplan.experiments.match import match as match
    from foreplan.experiments.match_result import MatchResult as MatchResult
    from foreplan.experiments.players import RESIGN as RESIGN
    from foreplan.experiments.players import Player as Player
    from foreplan.experiments.sweep import sweep as sweep
    from foreplan.experiments.sweep_result import Sweep as Sweep
    from foreplan.learning.history import History as History
    from foreplan.models.checks import check_model as check_model
    from foreplan.models.counts import CountModel as CountModel
    from foreplan.models.counts import learn as learn
    from foreplan.models.counts import load_model as load_model
    from foreplan.models.expectation import LinearModel as LinearModel
    from foreplan.models.gaussian import GaussianModel as GaussianModel
    from foreplan.models.measured import MeasuredModel as MeasuredModel
    from foreplan.models.regressor import RegressorModel as RegressorModel
    from foreplan.reports.backups import Backup as Backup
    from foreplan.reports.pages import report as report
    from foreplan.reports.pictures import plot as plot
    from foreplan.search.checks import SimulatorReport as SimulatorReport
    from foreplan.search.checks import check_simulator as check_simulator
    from foreplan.search.dyna2 import Dyna2 as Dyna2
    from foreplan.search.forward import Expectimax as Expectimax
    from foreplan.search.forward import SparseSampling as SparseSampling
    from foreplan.search.mcts import MCTS as MCTS
    from foreplan.search.monte_carlo import MonteCarloSearch as MonteCarloSearch
    from foreplan.search.result import SearchResult as SearchResult
    from foreplan.search.td_search import TDSearch as TDSearch
    from foreplan.solvers.episodes import Episodes as Episodes
    from foreplan.solvers.solution import AverageSolution as AverageSolution
    from foreplan.solvers.solution import HorizonSolution as HorizonSolution
    from foreplan.solvers.solution import Solution as Solution
    from foreplan.solvers.solve import solve as solve
    from foreplan.support.errors import DivergenceError as DivergenceError
    from foreplan.support.errors import InputError as InputError
    from foreplan.support.errors import Notice as Notice
    from foreplan.support.errors import TimeLimitError as TimeLimitError
    from foreplan.support.errors import ToleranceError as ToleranceError
    from foreplan.support.errors import WorkerError as WorkerError
    from foreplan.support.intervals import Interval as Interval

    __version__: str
else:
    # Each name is imported on first use: Numba, DuckDB and Gymnasium are slow to load.
    _HOMES = {
        "Advice": "advice.plan",
        "Agent": "agents.agent",
        "History": "learning.history",
        "QLearning": "agents.q_learning",
        "Sarsa": "agents.sarsa",
        "TDEvaluation": "agents.td_evaluation",
        "MonteCarloControl": "agents.monte_carlo",
        "MonteCarloEvaluation": "agents.monte_carlo",
        "load_agent": "agents.storage",
        "AverageSolution": "solvers.solution",
        "CountModel": "models.counts",
        "DynaQ": "agents.dyna",
        "DynaQPlus": "agents.dyna",
        "Episodes": "solvers.episodes",
        "HorizonSolution": "solvers.solution",
        "Estimate": "advice.estimate",
        "Interval": "support.intervals",
        "Explorer": "agents.explorer",
        "Optimism": "agents.exploring",
        "PosteriorSampling": "agents.exploring",
        "train": "agents.train",
        "InputError": "support.errors",
        "MDP": "core.mdp",
        "Notice": "support.errors",
        "Policy": "core.policy",
        "PrioritizedSweeping": "agents.sweeping",
        "Solution": "solvers.solution",
        "StepPolicy": "core.policy_steps",
        "TimeLimitError": "support.errors",
        "ToleranceError": "support.errors",
        "check_model": "models.checks",
        "evaluate": "api",
        "learn": "models.counts",
        "load_model": "models.counts",
        "plan": "advice.plan",
        "read_mdp": "core.reading",
        "read_policy": "core.reading",
        "solve": "solvers.solve",
        "MonteCarloSearch": "search.monte_carlo",
        "SearchResult": "search.result",
        "Simulator": "core.simulator",
        "compiled": "core.compiled_simulator",
        "MCTS": "search.mcts",
        "match": "experiments.match",
        "MatchResult": "experiments.match_result",
        "Player": "experiments.players",
        "Expectimax": "search.forward",
        "SparseSampling": "search.forward",
        "check_simulator": "search.checks",
        "SimulatorReport": "search.checks",
        "TDSearch": "search.td_search",
        "Dyna2": "search.dyna2",
        "DivergenceError": "support.errors",
        "OneHot": "core.bases",
        "TileCoding": "core.bases",
        "Fourier": "core.bases",
        "RadialBasis": "core.bases",
        "FeaturePolicy": "core.feature_policy",
        "Replay": "agents.rehearsing",
        "LinearQLearning": "agents.rehearsing",
        "LinearSarsa": "agents.linear_sarsa",
        "LinearTD": "agents.linear_sarsa",
        "LinearModel": "models.expectation",
        "GaussianModel": "models.gaussian",
        "RegressorModel": "models.regressor",
        "LinearDyna": "agents.linear_dyna",
        "MeasuredModel": "models.measured",
        "MeasuredAdvice": "advice.measured",
        "MeasuredEstimate": "advice.measured",
        "GTPPlayer": "experiments.gtp_player",
        "RESIGN": "experiments.players",
        "plot": "reports.pictures",
        "report": "reports.pages",
        "sweep": "experiments.sweep",
        "Sweep": "experiments.sweep_result",
        "WorkerError": "support.errors",
        "Backup": "reports.backups",
    }
    __all__ = [*_HOMES, "worlds"]

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("foreplan")
        if name == "worlds":
            return import_module("foreplan.worlds")
        if name not in _HOMES:
            raise AttributeError(f"module 'foreplan' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"foreplan.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
