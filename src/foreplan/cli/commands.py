"""The commands. The library is imported only once one runs, which keeps `--help` quick."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import foreplan as fp
from foreplan.cli import options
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

    _check_output(output, inputs=[log])
    columns = given(state=_one(state), action=action, reward=reward, cost=cost, next_state=_one(next_state))
    reading = given(episode=episode, done=done, terminal=terminal, encoding=encoding, sheet=sheet)
    model = fp.learn(log, **columns, **reading)
    advice = fp.plan(model, discount=discount)
    describe = records.of_advice if as_json else summaries.of_advice
    _deliver(describe(advice), advice, output)


def solve(
    model: options.Model,
    discount: options.Discount,
    tol: options.Tol = None,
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
    as_json: options.Json = False,
) -> None:
    """Find the optimal policy of a known model, with a proven error bound."""
    from foreplan.cli import records, summaries

    _check_output(output, inputs=[model])
    columns = dict(state=state, action=action, next_state=next_state, probability=probability)
    reading = dict(reward=reward, cost=cost, done=done, terminal=terminal, encoding=encoding, sheet=sheet)
    mdp = load_mdp(model, settings=settings, start=start, **columns, **reading)
    solution = fp.solve(mdp, discount=discount, tol=tol, method=method)
    describe = records.of_solution if as_json else summaries.of_optimum
    _deliver(describe(solution, discount), solution, output)


def evaluate(
    model: options.Model,
    policy: Annotated[
        str, Option(metavar="TABLE", help='A table of state, action and probability, or "uniform".')
    ],
    discount: options.Discount,
    tol: options.Tol = None,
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
    as_json: options.Json = False,
) -> None:
    """Find what a given policy earns in a known model."""
    from foreplan.cli import records, summaries

    _check_output(output, inputs=[model, policy])
    columns = dict(state=state, action=action, next_state=next_state, probability=probability)
    reading = dict(reward=reward, cost=cost, done=done, terminal=terminal, encoding=encoding, sheet=sheet)
    mdp = load_mdp(model, settings=settings, start=start, **columns, **reading)
    policy_reading = given(encoding=policy_encoding, sheet=policy_sheet)
    if policy != "uniform" and not Path(policy).expanduser().exists():
        raise InputError(f'--policy {policy}: no such file; give a table or "uniform"')
    # Given the path itself, `evaluate` can name the file in a message about an unknown state.
    followed = fp.read_policy(policy, **policy_reading) if policy_reading else policy
    solution = fp.evaluate(mdp, followed, discount=discount, tol=tol)
    describe = records.of_solution if as_json else summaries.of_evaluation
    _deliver(describe(solution, discount), solution, output)


def _one(repeated: list[str] | None) -> str | None:
    """Typer would keep the last of several columns, and so merge states that differ in the others."""
    if repeated and len(repeated) > 1:
        raise InputError(f"a state is read from one column; join {' and '.join(repeated)} into one first")
    return repeated[0] if repeated else None


def _check_output(output: Path | None, *, inputs: Sequence[str]) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is an input."""
    if output is None:
        return
    from foreplan.support.output import check_output

    output = check_output(output)
    for source in (Path(name).expanduser() for name in inputs):
        if output.exists() and source.exists() and output.samefile(source):
            raise InputError(f"--output {output} would overwrite the input {source}; choose another name")


def _deliver(description: str, result: "fp.Advice | fp.Solution", output: Path | None) -> None:
    # The file comes first, so that a closed pipe cannot lose it.
    if output is not None:
        from foreplan.support.output import write_table

        write_table(result.columns(), output)
    print(description, flush=True)
