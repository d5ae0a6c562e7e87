"""The commands. The library is imported only once one runs, which keeps `--help` quick."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import foreplan as fp
from foreplan.cli import options
from foreplan.cli.files import Files, check_outputs, write
from foreplan.cli.sources import given, load_mdp
from foreplan.support.errors import InputError


def plan(
    log: Annotated[str, Argument(metavar="LOG", help="A table with one row for each step taken.")],
    discount: options.Discount,
    state: options.StateColumns = None,
    action: options.ActionColumn = None,
    reward: options.RewardColumn = None,
    cost: options.CostColumn = None,
    next_state: options.NextStateColumns = None,
    episode: options.EpisodeColumn = None,
    done: options.DoneColumn = None,
    terminal: options.Terminal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    output: options.Output = None,
    as_json: options.Json = False,
) -> None:
    """Advise an action for each state, from a log of past decisions."""
    from foreplan.cli import records, summaries

    check_outputs({"--output": output}, inputs=[log])
    columns = given(state=_one(state), action=action, reward=reward, cost=cost, next_state=_one(next_state))
    reading = given(episode=episode, done=done, terminal=terminal, encoding=encoding, sheet=sheet)
    model = fp.learn(log, **columns, **reading)
    advice = fp.plan(model, discount=discount)
    describe = records.of_advice if as_json else summaries.of_advice
    write(advice.columns, output)
    print(describe(advice), flush=True)


def solve(
    model: options.Model,
    discount: options.OptionalDiscount = None,
    horizon: options.Horizon = None,
    average: options.Average = False,
    final_values: options.FinalValues = None,
    tol: options.Tol = None,
    warm_start: options.WarmStart = None,
    time_limit: options.TimeLimit = None,
    method: Annotated[
        Literal["auto", "value_iteration", "policy_iteration"], Option(help="How to solve.")
    ] = "auto",
    state: options.StateColumn = None,
    action: options.ActionColumn = None,
    next_state: options.NextStateColumn = None,
    probability: options.ProbabilityColumn = None,
    reward: options.RewardColumn = None,
    cost: options.CostColumn = None,
    done: options.DoneColumn = None,
    terminal: options.Terminal = None,
    start: options.Start = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    settings: options.Settings = None,
    output: options.Output = None,
    visits: options.Visits = None,
    long_run: options.LongRun = None,
    sample: options.Sample = None,
    episodes: options.Episodes = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Find the optimal policy of a known model, with a proven error bound."""
    from foreplan.cli import records, summaries
    from foreplan.solvers.solve import check_criterion

    check_criterion(discount, horizon, average, final_values, warm_start, method)
    files = Files(output, visits, long_run, sample, given(episodes=episodes, steps=steps, seed=seed))
    files.check(inputs=[model, final_values, warm_start], horizon=horizon)
    columns = dict(state=state, action=action, next_state=next_state, probability=probability)
    reading = dict(reward=reward, cost=cost, done=done, terminal=terminal, encoding=encoding, sheet=sheet)
    mdp = load_mdp(model, settings=settings, start=start, **columns, **reading)
    files.check_size(mdp, horizon)
    criterion = given(discount=discount, horizon=horizon, average=average, final_values=final_values)
    effort = given(tol=tol, warm_start=warm_start, time_limit=time_limit, progress=True)
    solution = fp.solve(mdp, method=method, **criterion, **effort)
    describe = records.of_solution if as_json else summaries.of_optimum
    files.write(solution)
    print(describe(solution), flush=True)


def evaluate(
    model: options.Model,
    policy: Annotated[
        str, Option(metavar="TABLE", help='A table of state, action and probability, or "uniform".')
    ],
    discount: options.OptionalDiscount = None,
    horizon: options.Horizon = None,
    average: options.Average = False,
    final_values: options.FinalValues = None,
    tol: options.Tol = None,
    warm_start: options.WarmStart = None,
    time_limit: options.TimeLimit = None,
    state: options.StateColumn = None,
    action: options.ActionColumn = None,
    next_state: options.NextStateColumn = None,
    probability: options.ProbabilityColumn = None,
    reward: options.RewardColumn = None,
    cost: options.CostColumn = None,
    done: options.DoneColumn = None,
    terminal: options.Terminal = None,
    start: options.Start = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    policy_encoding: Annotated[
        str | None, Option(metavar="NAME", help="The encoding of the policy's file, if not UTF-8.")
    ] = None,
    policy_sheet: Annotated[str | None, Option(metavar="NAME", help="The policy's sheet.")] = None,
    settings: options.Settings = None,
    output: options.Output = None,
    visits: options.Visits = None,
    long_run: options.LongRun = None,
    sample: options.Sample = None,
    episodes: options.Episodes = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Find what a given policy earns in a known model."""
    from foreplan.cli import records, summaries
    from foreplan.core.policy_steps_input import read_step_policy
    from foreplan.solvers.solve import check_criterion

    check_criterion(discount, horizon, average, final_values, warm_start)
    files = Files(output, visits, long_run, sample, given(episodes=episodes, steps=steps, seed=seed))
    files.check(inputs=[model, policy, final_values, warm_start], horizon=horizon)
    columns = dict(state=state, action=action, next_state=next_state, probability=probability)
    reading = dict(reward=reward, cost=cost, done=done, terminal=terminal, encoding=encoding, sheet=sheet)
    mdp = load_mdp(model, settings=settings, start=start, **columns, **reading)
    files.check_size(mdp, horizon)
    policy_reading = given(encoding=policy_encoding, sheet=policy_sheet)
    if policy != "uniform" and not Path(policy).expanduser().exists():
        raise InputError(f'--policy {policy}: no such file; give a table or "uniform"')
    # Given the path itself, `evaluate` can name the file in a message about an unknown state.
    followed: object = policy
    if policy_reading:
        followed = read_step_policy(policy, **policy_reading) or fp.read_policy(policy, **policy_reading)
    criterion = given(discount=discount, horizon=horizon, average=average, final_values=final_values)
    effort = given(tol=tol, warm_start=warm_start, time_limit=time_limit, progress=True)
    solution = fp.evaluate(mdp, followed, **criterion, **effort)
    describe = records.of_solution if as_json else summaries.of_evaluation
    files.write(solution)
    print(describe(solution), flush=True)


def _one(repeated: list[str] | None) -> str | None:
    """Typer would keep the last of several columns, and so merge states that differ in the others."""
    if repeated and len(repeated) > 1:
        raise InputError(f"a state is read from one column; join {' and '.join(repeated)} into one first")
    return repeated[0] if repeated else None
