"""The paths that `paths.py` times."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import paths_inputs as inputs
from paths_inputs import DISCOUNT, saved

import foreplan as fp
from foreplan.cli import briefings, records
from foreplan.reports.pictures import as_svg


class Route(NamedTuple):
    name: str
    given: Callable  # makes the input of a size, and is not timed
    job: Callable | str  # of that input; text is a command, with {} for each part of the input
    serves: tuple[str, ...] = ()  # for glue, the work that it should not outlast; for a command, all it does


def both(*makers):
    return lambda size: tuple(make(size) for make in makers)


def save_as(suffix):
    return lambda result: result.save("written" + suffix)


def report(result):
    fp.report(result, "written.html")


def picture(*kind):
    return lambda result: as_svg(result.plot(*kind))


def to_frame(result):
    return result.to_frame()


def anew(kept):
    """The function that made an input, for a path that is just that."""
    return kept.__wrapped__


def look_up_each(solution):
    return [solution.policy.action(state) for state in solution.mdp.states]


def search_in_python(simulations):
    return fp.MCTS(inputs.Walker(), horizon=20, seed=0).search(simulations=simulations)


def advice_json(advice):
    return records.of_advice(advice, advice.try_next(3).columns())


SOLVE, PLAN, MEASURED = ("solve",), ("plan",), ("plan, measurements",)
MODEL_CSV, POLICY_CSV = saved(inputs.model, ".csv"), saved(inputs.solution, ".csv")
CASES_CSV, LOG_CSV = saved(inputs.cases, ".csv"), saved(inputs.log, ".csv")
READINGS_CSV = saved(inputs.readings, ".csv")
solve = partial(fp.solve, discount=DISCOUNT)
plan = partial(fp.plan, discount=0.9)

MODELS = [
    Route("solve", inputs.model, solve),
    Route("solve, horizon 100", inputs.model, partial(fp.solve, horizon=100)),
    Route("solve, average", inputs.model, partial(fp.solve, average=True)),
    Route("evaluate", inputs.model, lambda mdp: fp.evaluate(mdp, "uniform", discount=DISCOUNT)),
    Route("evaluate, from a dict", inputs.rules, lambda given: fp.evaluate(*given, discount=DISCOUNT), SOLVE),
    Route("visits", inputs.solution, lambda solution: solution.visits()),
    Route("sample", inputs.solution, lambda solution: solution.sample(len(solution.values), steps=10), SOLVE),
    Route("read_mdp, CSV", MODEL_CSV, fp.read_mdp, SOLVE),
    Route("read_mdp, Parquet", saved(inputs.model, ".parquet"), fp.read_mdp, SOLVE),
    Route("from_pairs", inputs.pairs, lambda arrays: fp.MDP.from_pairs(*arrays), SOLVE),
    Route("the user's function alone", inputs.number, inputs.call_everywhere),
    Route("from_function", inputs.number, anew(inputs.model), ("the user's function alone", "solve")),
    Route("from_gymnasium", inputs.lake, fp.MDP.from_gymnasium, SOLVE),
    Route("save a model, CSV", inputs.model, save_as(".csv"), SOLVE),
    Route("save a model, Parquet", inputs.model, save_as(".parquet"), SOLVE),
    Route("labels, each state's action", inputs.solution, look_up_each, SOLVE),
    Route("labels, to_dict", inputs.solution, lambda solution: solution.policy.to_dict(), SOLVE),
    Route("to_frame, solution", inputs.solution, to_frame, SOLVE),
    Route("JSON, solution", inputs.solution, records.of_solution, SOLVE),
    Route("save a solution, CSV", inputs.solution, save_as(".csv"), SOLVE),
    Route("read_policy", POLICY_CSV, fp.read_policy, SOLVE),
    Route("apply", both(inputs.solution, CASES_CSV), lambda given: given[0].policy.apply(given[1]), SOLVE),
    Route("picture, solution", inputs.solution, picture(), SOLVE),
    Route("report, solution", inputs.solution, report, SOLVE),
    Route("foreplan solve", MODEL_CSV, "solve {} --discount 0.99", ("read_mdp, CSV", "solve")),
    Route(
        "foreplan solve, all outputs",
        MODEL_CSV,
        "solve {} --discount 0.99 --json --output written.csv --report written.html",
        ("read_mdp, CSV", "solve"),
    ),
    Route(
        "foreplan evaluate",
        both(MODEL_CSV, POLICY_CSV),
        "evaluate {} --policy {} --discount 0.99",
        ("read_mdp, CSV", "read_policy", "evaluate"),
    ),
    Route("foreplan apply", both(POLICY_CSV, CASES_CSV), "apply {} {} --json", ("read_policy", "apply")),
]
LOGS = [
    Route("learn, CSV", LOG_CSV, fp.learn),
    Route("learn, frame", inputs.log, fp.learn),
    Route("check_model", inputs.counts, fp.check_model),
    Route("plan", inputs.counts, plan),
    Route("evaluate, log", inputs.counts, lambda model: fp.evaluate(model, "uniform", discount=0.9)),
    Route("save counts", inputs.counts, save_as(".parquet"), ("learn, CSV",)),
    Route("load_model", saved(inputs.counts, ".parquet"), fp.load_model, ("learn, CSV",)),
    Route("to_frame, advice", inputs.advice, to_frame, PLAN),
    Route("summary, advice", inputs.advice, lambda advice: briefings.of_advice(advice, {}), PLAN),
    Route("JSON, advice", inputs.advice, advice_json, PLAN),
    Route("save advice, xlsx", inputs.advice, save_as(".xlsx"), PLAN),
    Route("picture, advice", inputs.advice, picture("policy"), PLAN),
    Route("report, advice", inputs.advice, report, PLAN),
    Route("foreplan plan", LOG_CSV, "plan {} --discount 0.9 --output written.csv", ("learn, CSV", "plan")),
]
MEASUREMENTS = [
    Route("learn, measurements", READINGS_CSV, inputs.learn_readings),
    Route("GaussianModel", READINGS_CSV, lambda log: inputs.learn_readings(log, model="gaussian").held_out()),
    Route("plan, measurements", inputs.measured, plan),
    Route("save a FeaturePolicy", inputs.measured_advice, save_as(".npz"), MEASURED),
    Route("to_frame, measurements", inputs.measured_advice, to_frame, MEASURED),
    Route("report, measurements", inputs.measured_advice, report, MEASURED),
    Route(
        "foreplan plan, measurements",
        READINGS_CSV,
        "plan {} --state wear,load --discount 0.9",
        ("learn, measurements", *MEASURED),
    ),
]
AGENTS = [
    Route("train, Taxi", inputs.number, anew(inputs.agent)),
    Route("train, CartPole", inputs.number, lambda n: fp.train("CartPole-v1", discount=DISCOUNT, steps=n)),
    Route("save an agent", inputs.agent, save_as(".npz"), ("train, Taxi",)),
    Route("load_agent", saved(inputs.agent, ".npz"), partial(fp.load_agent, env="Taxi-v4"), ("train, Taxi",)),
    Route("report, agent", inputs.agent, report, ("train, Taxi",)),
    Route("foreplan train", inputs.number, "train Taxi-v4 --discount 0.99 --steps {}", ("train, Taxi",)),
]
SEARCHES = [
    Route("search", inputs.number, anew(inputs.search)),
    Route("picture, search", inputs.search, picture(), ("search",)),
    Route("foreplan search", inputs.number, "search connect-four --simulations {}", ("search",)),
]
OWN_SEARCHES = [
    Route("search, in Python", inputs.number, search_in_python),
]
MATCHES = [
    Route("match", inputs.number, anew(inputs.match)),
    Route("report, match", inputs.match, report, ("match",)),
    Route(
        "foreplan match",
        inputs.number,
        "match connect-four mcts:simulations=1000 random --games {}",
        ("match",),
    ),
]
SWEEPS = [
    Route("sweep", inputs.number, anew(inputs.sweep)),
    Route("report, sweep", inputs.sweep, report, ("sweep",)),
    Route(
        "foreplan train --vary",
        inputs.number,
        "train DynaMaze --agent dyna-q --discount 0.95 --episodes 30 --vary planning_steps=5,50 --seeds {}",
        ("sweep",),
    ),
]

# What is counted, and how many of it at the small, the usual and the large size.
GROUPS = [
    ("states", (100, 10_000, 100_000), MODELS),
    ("rows", (1_000, 100_000, 1_000_000), LOGS),
    ("rows of measurements", (500, 5_000, 50_000), MEASUREMENTS),
    ("steps", (500, 5_000, 50_000), AGENTS),
    ("simulations", (1_000, 100_000, 1_000_000), SEARCHES),
    ("simulations", (100, 1_000, 10_000), OWN_SEARCHES),
    ("games", (2, 20, 200), MATCHES),
    ("seeds", (2, 10, 100), SWEEPS),
]
