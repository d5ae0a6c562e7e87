"""The commands. The library is imported only once one runs, which keeps `--help` quick."""

import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import foreplan as fp
from foreplan.cli import options
from foreplan.cli.files import Files, check_outputs, write, write_report
from foreplan.cli.groups import given, refuse
from foreplan.cli.logs import as_policy_reads, column_names, forbidden, is_saved_model, load_log
from foreplan.cli.options import Goal, LogReading, ModelReading, PolicyReading, Reading
from foreplan.cli.reasons import reason, with_reason
from foreplan.cli.sources import kind_of, load_mdp
from foreplan.support.errors import InputError, Notice
from foreplan.support.options import need_discount

_MODEL = "A table, a built-in world (gridworld, DynaMaze) or a Gymnasium id (Taxi-v4)."
_LOGS = "Tables with one row for each step taken, or Minari data sets. The first may be a saved model."


def plan(
    logs: Annotated[list[str], Argument(metavar="LOG...", help=_LOGS)],
    *,
    discount: options.Discount,
    reading: Reading,
    log_reading: LogReading,
    forbid: Annotated[
        list[str] | None,
        Option(
            metavar="RULE",
            help="Rule out ACTION, STATE=ACTION, or a table's pairs; repeat it for each. "
            "Join a state's columns with commas: 3,low=run.",
        ),
    ] = None,
    method: Annotated[
        Literal["cautious", "bayesian", "counted"], Option(help="How to choose the advice.")
    ] = "cautious",
    confidence: options.Confidence = None,
    seed: options.Seed = None,
    workers: Annotated[int, Option(metavar="N", help="Check the advice in up to 4 processes.")] = 1,
    scheduler: options.Scheduler = None,
    try_next: Annotated[
        int, Option(metavar="N", help="Name the N pairs where more data would help most.")
    ] = 3,
    save_model: Annotated[
        Path | None,
        Option(
            "--save-model",
            "--save",
            metavar="FILE",
            help="Save what was learned, to add logs to later: as .parquet, or .npz for measurements.",
        ),
    ] = None,
    output: options.Output = None,
    report: options.Report = None,
    why: options.Why = None,
    as_json: options.Json = False,
) -> None:
    """Advise an action for each state, from a log of past decisions, and say what it will earn."""
    from foreplan.cli import briefings, records
    from foreplan.support.options import check_whole
    from foreplan.support.output import check_labels

    check_whole("--try-next", try_next, 0)
    if save_model is not None and save_model.suffix.lower() not in (".parquet", ".npz"):
        raise InputError(f"--save-model {save_model}: end the name in .parquet, or .npz for measurements")
    check_outputs({"--output": output}, inputs=logs, archives=True)
    check_outputs({"--report": report}, inputs=[*logs, *(forbid or [])])
    # A saved model may be replaced by its own update.
    kept = [name for name in logs if not is_saved_model(name)]
    check_outputs(
        {"--output": output, "--save-model": save_model}, inputs=[*kept, *(forbid or [])], archives=True
    )
    model = load_log(logs, reading, log_reading)
    counts = isinstance(model, fp.CountModel)
    if save_model is not None and save_model.suffix.lower() != (suffix := ".parquet" if counts else ".npz"):
        raise InputError(f"--save-model {save_model}: for this log, end the name in {suffix}")
    check_outputs({"--output": output}, inputs=[], archives=not counts)
    if counts:
        check_labels(output, model.mdp.states.array, model.mdp.actions.array)
    choices = given(
        confidence=confidence, seed=seed, forbid=forbidden(model.mdp, forbid) if counts else forbid
    )
    choices |= given(workers=workers, executor=scheduler)
    advice = fp.plan(model, discount=discount, method=method, progress=True, **choices)
    backup = reason(advice, why)
    if counts:
        gather = advice.try_next(try_next).columns() if try_next else {}
        text = (records if as_json else briefings).of_advice(advice, gather)
    else:
        text = _of_measured(advice, "Advice", as_json)
        if not as_json and ".npz" not in str(output):
            text += "\n\n--output FILE.npz keeps the policy, for foreplan apply."
    if output is not None:
        advice.save(output)
    write_report(advice, report, logs)
    if save_model is not None:  # last, so that a run that failed can be repeated without counting twice
        model.save(save_model)
    print(with_reason(text, backup, as_json), flush=True)


def apply(
    policy: Annotated[
        str, Argument(metavar="POLICY", help="A table or .npz file that plan, solve or train wrote.")
    ],
    cases: Annotated[str, Argument(metavar="CASES", help="A table with one row for each case to decide.")],
    *,
    state: options.StateColumns = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    policy_reading: PolicyReading,
    output: options.Output = None,
    as_json: options.Json = False,
) -> None:
    """Give the action for each row of a table, and flag the states that the policy does not know."""
    from foreplan.cli import briefings, records

    check_outputs({"--output": output}, inputs=[policy, cases])
    followed = fp.read_policy(policy, **_policy_options(policy_reading))
    applied = followed.apply(
        cases, **given(state=state and column_names(state), encoding=encoding, sheet=sheet)
    )
    write(applied.columns, output)
    print((records if as_json else briefings).of_cases(applied), flush=True)


def solve(
    model: Annotated[str, Argument(metavar="MODEL", help=_MODEL)],
    *,
    goal: Goal,
    method: Annotated[
        Literal["auto", "value_iteration", "policy_iteration"], Option(help="How to solve.")
    ] = "auto",
    reading: Reading,
    model_reading: ModelReading,
    files: Files,
    why: options.Why = None,
    as_json: options.Json = False,
) -> None:
    """Find the optimal policy of a known model, with a proven error bound."""
    _check(goal, files, [model], method)
    try:
        mdp = load_mdp(model, reading, model_reading)
    except InputError as error:
        if kind_of(model, reading, model_reading) == "model":
            raise
        hint = f"If this is a log of steps taken, or a model saved from one, use: foreplan plan {model}"
        raise InputError(f"{str(error).removesuffix('.')}. {hint}") from None
    files.check_size(mdp, goal.horizon)
    solution = fp.solve(mdp, method=method, progress=True, **vars(goal))
    _deliver(solution, model, files, why, as_json, optimal=True)


def evaluate(
    sources: Annotated[list[str], Argument(metavar="MODEL|LOG...", help="As for solve, or as for plan.")],
    *,
    policy: Annotated[
        str,
        Option(
            metavar="TABLE", help='A table of state, action and probability, a .npz policy, or "uniform".'
        ),
    ],
    goal: Goal,
    confidence: options.Confidence = None,
    reading: Reading,
    model_reading: ModelReading,
    log_reading: LogReading,
    policy_reading: PolicyReading,
    files: Files,
    why: options.Why = None,
    as_json: options.Json = False,
) -> None:
    """Find what a given policy earns: exactly in a known model, and within intervals from a log."""
    first = sources[0]
    is_log = len(sources) > 1 or log_reading.episode is not None or policy.lower().endswith(".npz")
    kind = "log" if is_log else kind_of(first, reading, model_reading)
    if kind == "model":
        way_out = "; if it is a log, name its episodes with --episode"
        for_logs = vars(log_reading) | {"confidence": confidence}
        refuse(for_logs, f"is for a log, and {first} is read as a model{way_out}")
        _check(goal, files, [first, policy])
        mdp = load_mdp(first, reading, model_reading)
        files.check_size(mdp, goal.horizon)
        solution = fp.evaluate(mdp, _followed(policy, policy_reading), progress=True, **vars(goal))
        _deliver(solution, first, files, why, as_json, optimal=False)
        return

    from foreplan.cli import briefings, records

    way_out = "; if it is a model, name its probabilities with --probability" * (kind == "unsure")
    shared = dict.fromkeys(("discount", "output", "report", "seed"))
    for_models = vars(goal) | {"average": goal.average or None} | vars(model_reading) | vars(files) | shared
    refuse(for_models, f"is for a known model, and {first} is read as a log{way_out}")
    need_discount(goal.discount, "--discount G")
    check_outputs({"--output": files.output, "--report": files.report}, inputs=[*sources, policy])
    if kind == "unsure":
        warnings.warn(f"{first} has no probabilities, so it is read as a log{way_out}.", Notice, stacklevel=1)
    followed = _followed(policy, policy_reading)
    read = fp.read_policy(policy) if followed == policy != "uniform" else followed
    if isinstance(read, fp.FeaturePolicy) and not is_saved_model(first):
        reading, log_reading = as_policy_reads(read, reading, log_reading)
    model = load_log(sources, reading, log_reading, getattr(read, "coding", None))
    if isinstance(model, fp.CountModel):
        files.check_size(model.mdp, None)
    choices = given(confidence=confidence, seed=files.seed)
    estimate = fp.evaluate(model, followed, discount=goal.discount, progress=True, **choices)
    backup = reason(estimate, why)
    write(estimate.columns, files.output)
    write_report(estimate, files.report, sources)
    if isinstance(model, fp.CountModel):
        text = (records if as_json else briefings).of_estimate(estimate)
    else:
        text = _of_measured(estimate, "The given policy", as_json)
    print(with_reason(text, backup, as_json), flush=True)


def _deliver(
    solution: "fp.Solution", source: str, files: Files, why: str | None, as_json: bool, *, optimal: bool
) -> None:
    from foreplan.cli import records, summaries

    backup = reason(solution, why)
    files.write(solution, source, optimal=optimal)
    text = records.of_solution(solution) if as_json else summaries.of_solution(solution, optimal=optimal)
    print(with_reason(text, backup, as_json), flush=True)


def _of_measured(result: Any, title: str, as_json: bool) -> str:
    from foreplan.cli import measured

    return measured.record(result) if as_json else measured.briefing(result, title)


def _check(goal: Goal, files: Files, inputs: list[str], method: str = "auto") -> None:
    from foreplan.solvers.solve import check_criterion

    check_criterion(goal.discount, goal.horizon, goal.average, goal.final_values, goal.warm_start, method)
    files.check(inputs=[*inputs, goal.final_values, goal.warm_start], horizon=goal.horizon)


def _policy_options(reading: PolicyReading) -> dict[str, Any]:
    return given(encoding=reading.policy_encoding, sheet=reading.policy_sheet)


def _followed(policy: str, reading: PolicyReading) -> object:
    if policy != "uniform" and not Path(policy).expanduser().exists():
        raise InputError(f'--policy {policy}: no such file; give a table or "uniform"')
    if named := _policy_options(reading):
        return fp.read_policy(policy, **named)
    return policy  # given the path itself, `evaluate` can name the file in a message about a state
