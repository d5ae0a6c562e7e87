"""`foreplan train`."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import foreplan as fp
from foreplan.cli import options
from foreplan.cli.files import check_outputs, write
from foreplan.cli.groups import given, refuse
from foreplan.cli.logs import is_saved_model, load_log
from foreplan.cli.options import LogReading, ModelReading, Reading
from foreplan.cli.runs import NamedEnv, for_seed, grid_of, resuming, write_files
from foreplan.cli.sources import is_table, load_source
from foreplan.support.errors import InputError, Notice, WorkerError
from foreplan.support.options import need_discount

_ENV = "A built-in world (DynaMaze), a Gymnasium id (Taxi-v4) or a model's table."
_AGENT = (
    "auto (the default), optimism, posterior-sampling, dyna-q, dyna-q-plus, prioritized-sweeping, "
    "q-learning, sarsa, monte-carlo, replay or linear-dyna."
)


@dataclass(frozen=True)
class Settings:
    """The keywords of the agents. One that the chosen agent does not take is refused."""

    discount: options.OptionalDiscount = None
    episode_steps: Annotated[int | None, Option(metavar="N", help="Cut episodes short here.")] = None
    features: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="tiles, fourier, radial or one-hot; with options as in tiles:tilings=8,tiles=6.",
        ),
    ] = None
    step_size: Annotated[float | None, Option(metavar="ALPHA", help="How far an update moves.")] = None
    exploration: Annotated[float | None, Option(metavar="EPSILON", help="The share of random actions.")] = (
        None
    )
    trace_decay: Annotated[float | None, Option(metavar="LAMBDA", help="For sarsa.")] = None
    planning_steps: Annotated[int | None, Option(metavar="N", help="Updates after each real step.")] = None
    model: Annotated[
        str | None, Option(metavar="KIND", help="For dyna-q: auto, counts, recent or tuples.")
    ] = None
    kappa: Annotated[float | None, Option(metavar="K", help="The bonus of dyna-q-plus.")] = None
    threshold: Annotated[
        float | None, Option(metavar="THETA", help="The least priority that prioritized-sweeping heeds.")
    ] = None


@dataclass(frozen=True)
class LogOrder:
    """How the rows of --log make episodes."""

    episode: options.EpisodeColumn = None
    time: options.TimeColumn = None
    last_row: options.LastRow = None


def train(
    env: Annotated[str, Argument(metavar="ENV", help=_ENV)],
    *,
    steps: Annotated[int | None, Option(metavar="N", help="Take N real steps.")] = None,
    episodes: Annotated[int | None, Option(metavar="N", help="Finish N episodes.")] = None,
    time_limit: Annotated[
        float | None,
        Option("--time-limit", "--seconds", metavar="SECONDS", help="Stop each seed after this long."),
    ] = None,
    agent: Annotated[str | None, Option(metavar="NAME", help=_AGENT)] = None,
    settings: Settings,
    seed: options.Seed = None,
    seeds: Annotated[int, Option(metavar="N", help="Train N agents, with seeds from --seed up.")] = 1,
    workers: Annotated[int, Option(metavar="N", help="Train up to N seeds at once, in processes.")] = 1,
    scheduler: options.Scheduler = None,
    vary: Annotated[
        list[str] | None,
        Option(metavar="NAME=A,B", help="Compare values, as in planning_steps=0,5,50; repeat it for a grid."),
    ] = None,
    records: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep each run here as it ends; resume from here.")
    ] = None,
    confidence: options.Confidence = None,
    log: Annotated[
        list[str] | None, Option(metavar="TABLE", help="First learn from this log; repeat it for each.")
    ] = None,
    resume: Annotated[Path | None, Option(metavar="FILE", help="Go on with a saved agent.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Save the agent as .npz.")] = None,
    policy: Annotated[
        Path | None, Option(metavar="FILE", help="Write the policy as a table, or over features as .npz.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the learning curves as a table.")
    ] = None,
    report: options.Report = None,
    as_json: options.Json = False,
    reading: Reading,
    log_order: LogOrder,
    model_reading: ModelReading,
) -> None:
    """Let an agent learn by acting. Ctrl-C stops it and keeps what was learned.

    With several seeds, put {seed} in the names given to --save, --resume and --policy.
    """
    from foreplan.adapters.spaces import is_measured
    from foreplan.cli import curves
    from foreplan.experiments.sweep import carry_out, orders_for
    from foreplan.experiments.training_run import Recipe, Run
    from foreplan.support.options import check_seed, check_whole

    for name, number in given(
        steps=steps, episodes=episodes, seed=seed, seeds=seeds, workers=workers
    ).items():
        if name == "seed":
            check_seed(number, "--seed")
        else:
            check_whole(f"--{name}", number, 1 if name in ("seeds", "workers") else 0)
    if not given(steps=steps, episodes=episodes, time_limit=time_limit):
        raise InputError("say how long to train: --steps N, --episodes N or --time-limit SECONDS")
    if time_limit is not None and not time_limit > 0:
        raise InputError(f"--time-limit must be a positive number of seconds, not {time_limit}")
    if not log:
        refuse(vars(log_order), "is for a log; give --log TABLE too, or leave it out")
    grid = grid_of(vary or [])
    if grid or records is not None:
        one_agent = {"resume": resume, "save": save, "policy": policy}
        refuse(one_agent, "is for single agents, and --vary and --records keep only learning curves")
    if not grid:
        refuse({"confidence": confidence}, "is for the comparison that --vary makes")
    if resume is not None:
        fixed = {"agent": agent, "seed": None if "{seed}" in str(resume) else seed}
        refuse(fixed, f"cannot be changed: {resume} goes on as it was saved")
    elif "discount" not in grid:
        need_discount(settings.discount, "--discount G")
    chosen = range(seed or 0, (seed or 0) + seeds)
    check_outputs({"--report": report}, inputs=[env, *(log or [])])
    _check_files(chosen, resume, save, policy, output, inputs=[env, *(log or [])])

    # Only a table has columns, so beside an environment the options that name them are the log's.
    reading, of_log = (Reading(), reading) if log and not is_table(env) else (reading, Reading())
    source = load_source(env, reading, model_reading)
    featured = settings.features is not None or "features" in grid
    measured = featured or is_measured(getattr(source, "observation_space", None))
    if not isinstance(source, fp.MDP):
        source.close()
        refuse({"start": model_reading.start}, f"is for a model; {env} chooses its own start")
        source = NamedEnv(env, model_reading)
    logged = None
    if log:
        continuous = True if measured and not is_saved_model(log[0]) else None
        logged = load_log(log, of_log, LogReading(continuous=continuous, **vars(log_order)))
    shared = given(agent=agent, **vars(settings))
    orders = [resuming(order, resume) for order in orders_for(grid, chosen, shared)]
    wanted = save is not None, not grid and records is None, str(policy) if policy else None
    recipe = Recipe(source, shared, logged, steps, episodes, time_limit, *wanted)

    def arrived(at: int, run: Run) -> None:
        write_files(run, save=for_seed(save, orders[at].seed), policy=for_seed(policy, orders[at].seed))

    where = given(workers=workers, executor=scheduler, records=records, confidence=confidence)
    try:
        result = carry_out(recipe, orders, progress=True, arrived=arrived, **where)
    except WorkerError as error:
        if output is None or records is not None or not error.finished.runs:
            raise
        # Beside the output, so that an older and whole one is not replaced by a part.
        stem, dot, suffixes = output.name.partition(".")
        write(error.finished.columns, part := output.with_name(f"{stem}-partial{dot}{suffixes}"))
        raise WorkerError(f"{error} (the finished runs are in {part})") from None
    runs, interrupted = result.runs, result.interrupted
    if runs:
        write(result.columns, output)
        if report is not None:
            curves.report(Path(env).name, result, report)
        if interrupted or (any(run.stopped_early for run in runs) and given(steps=steps, episodes=episodes)):
            cause = "Ctrl-C" if interrupted else "The time limit"
            warnings.warn(f"{cause} stopped the training; what was learned is kept.", Notice, stacklevel=1)
        print(curves.record(result) if as_json else curves.summary(env, result), flush=True)
    if interrupted:
        raise Exit(130)


def _check_files(
    seeds: range,
    resume: Path | None,
    save: Path | None,
    policy: Path | None,
    output: Path | None,
    *,
    inputs: list[str],
) -> None:
    """An agent may be saved over the file that it was resumed from."""
    from foreplan.support.output import check_output

    for name, path in given(resume=resume, save=save, policy=policy).items():
        if len(seeds) > 1 and "{seed}" not in str(path):
            example = f"{path.stem}-{{seed}}{path.suffix}"
            raise InputError(f"--{name} {path}: each seed needs its own file; name it like {example}")
    if save is not None and save.suffix.lower() != ".npz":
        raise InputError(f"--save {save}: end the name in .npz")
    for seed in seeds:
        saved, resumed = for_seed(save, seed), for_seed(resume, seed)
        if resumed is not None and not resumed.is_file():
            raise InputError(f"--resume {resumed}: no such file; give one that --save wrote")
        if saved is not None:
            check_output(saved, table=False)
        tables = {"--output": output, "--policy": for_seed(policy, seed)}
        if policy is not None and policy.suffix.lower() == ".npz":
            check_output(tables.pop("--policy") or policy, table=False)
        check_outputs(tables, inputs=[*inputs, None if resumed is None else str(resumed)])
