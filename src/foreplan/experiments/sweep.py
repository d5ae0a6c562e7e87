"""Train an agent for each setting and seed."""

import math
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from numbers import Integral, Real
from typing import Any

import numpy as np

from foreplan.experiments.sweep_records import key_of, store_of
from foreplan.experiments.sweep_result import Sweep
from foreplan.experiments.training_run import Order, Recipe, Run
from foreplan.support.errors import InputError, Notice, WorkerError
from foreplan.support.options import check_confidence, check_seed, check_whole, need_discount
from foreplan.support.resuming import describe, resume
from foreplan.support.watch import Watch
from foreplan.support.workers import check_workers, spread

_MOST_RUNS = 1_000_000
_SHARED = "seed", "seeds", "steps", "episodes", "time_limit", "log", "env"


def sweep(
    env: Any,
    vary: Mapping[str, Iterable[Any]] | None = None,
    *,
    seeds: int = 10,
    seed: int = 0,
    steps: int | None = None,
    episodes: int | None = None,
    time_limit: float | None = None,
    log: Any = None,
    confidence: float = 0.9,
    workers: int = 1,
    executor: Any = None,
    records: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Sweep:
    """Train `seeds` agents, from `seed` up, for each combination of the values in `vary`.

    `env` is as for `train`, and is copied for each run; or a function that makes one. `discount`, `agent` and
    the agent's options are either keywords or in `vary`. `log` is what `learn` returns. Each run is what
    `train` gives with its seed, whatever the `workers` or the `executor`, unless `time_limit` ends it.

    The folder `records` keeps each run as it ends; the same sweep then does only those that are missing.
    Ctrl-C returns the runs so far. A `WorkerError` holds them in `finished`.
    """
    check_whole("seeds", seeds)
    check_seed(seed)
    if steps is None and episodes is None and time_limit is None:
        raise InputError("say how long to train: steps=, episodes= or time_limit=")
    for name, length in (("steps", steps), ("episodes", episodes)):
        check_whole(name, 0 if length is None else length, 0)
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit > 0):
        raise InputError(f"the time limit must be a positive number of seconds, not {time_limit!r}")
    if not (log is None or hasattr(log, "tally") or hasattr(log, "measures")):
        raise InputError("log= takes what learn returns, as in log=learn(table)")
    orders = orders_for({} if vary is None else vary, range(seed, seed + seeds), options)
    need_discount((options | orders[0].options).get("discount"))
    result = carry_out(
        Recipe(env, options, log, steps, episodes, time_limit),
        orders,
        confidence=confidence,
        workers=workers,
        executor=executor,
        records=records,
        progress=progress,
    )
    if result.interrupted:
        count = sum(map(len, result.by_setting.values()))
        message = f"Ctrl-C stopped the sweep, with {count:,} of {len(orders):,} runs finished."
        warnings.warn(message, Notice, stacklevel=2)
    elif (steps, episodes) != (None, None) and (cut := sum(run.stopped_early for run in result.runs)):
        warnings.warn(f"The time limit ended {cut:,} of the runs early.", Notice, stacklevel=2)
    return result


def orders_for(vary: Mapping[str, Iterable[Any]], seeds: range, fixed: Mapping[str, Any]) -> list[Order]:
    """Seed by seed, so that a bad setting shows early and a sweep that is cut short is still a fair one."""
    if not isinstance(vary, Mapping):
        raise InputError('say what to vary as a dict, such as {"planning_steps": [0, 5, 50]}')
    grid = {}
    for name, values in vary.items():
        if not isinstance(name, str) or name in _SHARED:
            raise InputError(f"{name} cannot be varied; only the agent, the discount and its options can")
        if name in fixed:
            raise InputError(f"{name} is both given and varied; leave one out")
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise InputError(f"the values of {name} must be a list, not {values!r}")
        grid[name] = [value.item() if isinstance(value, np.generic) else value for value in values]
        if not 0 < len(set(map(_label, grid[name]))) == len(grid[name]):
            raise InputError(f"{name} needs one or more values that all differ, not {grid[name]}")
    if (count := math.prod(map(len, grid.values())) * len(seeds)) > _MOST_RUNS:
        raise InputError(f"that makes {count:,} runs, and a sweep takes {_MOST_RUNS:,}; vary less")
    settings = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    labelled = [(options, {name: _label(value) for name, value in options.items()}) for options in settings]
    return [Order(seed, *setting) for seed in seeds for setting in labelled]


def _label(value: Any) -> Any:
    if value is None or isinstance(value, str | Integral | float):
        return value
    return value.__name__ if isinstance(value, type) else describe(value)


def carry_out(
    recipe: Recipe,
    orders: Sequence[Order],
    *,
    confidence: float = 0.9,
    workers: int = 1,
    executor: Any = None,
    records: str | os.PathLike[str] | None = None,
    progress: bool | None,
    arrived: Callable[[int, Run], None] = lambda at, run: None,
) -> Sweep:
    """`arrived` hears of each run, with the place of its order, unless there are `records`."""
    check_workers(workers, executor)
    check_confidence(confidence)
    varied = tuple(orders[0].setting)
    places = {key: at for at, key in enumerate(dict.fromkeys((*o.setting.values(),) for o in orders))}

    def result(runs: list[Run], interrupted: bool) -> Sweep:
        runs = sorted(runs, key=lambda run: places[tuple(run.setting[name] for name in varied)])
        return Sweep(varied, tuple(runs), float(confidence), interrupted)

    with Watch("training", progress=progress) as watch:

        def show(done: int) -> None:
            watch.note = f"{done:,}{f' of {recipe.steps * len(orders):,}' if recipe.steps else ''} steps"
            watch.tick()

        where: dict[str, Any] = {"workers": workers, "executor": executor, "show": show}
        try:
            if records is None:
                return result(*spread(recipe, orders, arrived=arrived, **where))
            return result(
                *resume(
                    recipe,
                    {key_of(order): order for order in orders},
                    store_of(records, recipe),
                    is_finished=lambda run: not run.interrupted,
                    work_of=lambda run: run.steps,
                    **where,
                )
            )
        except WorkerError as error:
            error.finished = result(error.finished or [], False)
            raise
