"""The files that commands write. They come before the printing, so that a closed pipe cannot lose them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import foreplan as fp
from foreplan.cli import options
from foreplan.cli.groups import given
from foreplan.support.errors import InputError

_USUAL_EPISODES = 100


@dataclass(frozen=True)
class Files:
    """What `solve` or `evaluate` was asked to write."""

    output: options.Output = None
    report: options.Report = None
    visits: options.Visits = None
    long_run: options.LongRun = None
    sample: options.Sample = None
    episodes: options.Episodes = None
    steps: options.Steps = None
    seed: options.Seed = None

    @property
    def sampling(self) -> dict[str, Any]:
        return given(episodes=self.episodes, steps=self.steps, seed=self.seed)

    def check(self, *, inputs: Sequence[str | None], horizon: int | None) -> None:
        from foreplan.support.options import check_seed, check_whole

        for name, number in self.sampling.items():
            if self.sample is None:
                raise InputError(f"--{name} is for --sample FILE; give that too, or leave it out")
            if name == "seed":
                check_seed(number, "--seed")
            else:
                check_whole(f"--{name}", number)
        if self.long_run is not None and horizon is not None:
            raise InputError("a horizon has no long run; use --visits, or --average")
        tables = {"--output": self.output, "--visits": self.visits, "--long-run": self.long_run}
        check_outputs(tables | {"--sample": self.sample, "--report": self.report}, inputs=inputs)

    def check_size(self, mdp: "fp.MDP", horizon: int | None) -> None:
        from foreplan.core.policy_steps import check_rows
        from foreplan.support.output import check_labels

        if self.output is not None and horizon is not None:
            check_rows(horizon, mdp.n_states)
        for path in (self.output, self.visits, self.long_run, self.sample):
            check_labels(path, mdp.states.array, mdp.actions.array)

    def write(self, solution: "fp.Solution", source: str, *, optimal: bool) -> None:
        states = solution.mdp.states
        write(solution.columns, self.output)
        write(lambda: {"state": states.array, "visits": solution.visits()}, self.visits)
        write(lambda: {"state": states.array, "share": solution.long_run()}, self.long_run)
        write(lambda: solution.sample(**{"episodes": _USUAL_EPISODES} | self.sampling).columns(), self.sample)
        if self.report is not None:
            from foreplan.reports.pages import write_page
            from foreplan.reports.pages_of_solutions import solution_page

            write_page(solution_page(solution, optimal=optimal), self.report, source=_named([source]))


def check_outputs(
    outputs: Mapping[str, Path | None], *, inputs: Sequence[str | None], archives: bool = False
) -> None:
    """Refuse, before any work is done, a file that cannot be written, is an input, or is named twice."""
    taken: dict[Path, str] = {}
    for flag, path in outputs.items():
        if path is None:
            continue
        from foreplan.support.output import check_output, check_page

        is_table = not (archives and path.suffix.lower() == ".npz")
        path = check_page(path) if flag == "--report" else check_output(path, table=is_table)
        for source in (Path(name).expanduser() for name in inputs if name is not None):
            if path.exists() and source.exists() and path.samefile(source):
                raise InputError(f"{flag} {path} would overwrite the input {source}; choose another name")
        if (other := taken.setdefault(path.resolve(), flag)) != flag:
            raise InputError(f"{flag} {path} would overwrite the file of {other}; choose another name")


def write(columns: Callable[[], dict[str, Any]], path: Path | None) -> None:
    if path is not None:
        from foreplan.support.output import write_table

        write_table(columns(), path)


def write_report(result: Any, path: Path | None, sources: Sequence[str]) -> None:
    if path is not None:
        from foreplan.reports.pages import report

        report(result, path, source=_named(sources))


def _named(sources: Sequence[str]) -> str:
    """Without folders, since a page is for passing on."""
    return Path(sources[0]).name + f" and {len(sources) - 1:,} more" * (len(sources) > 1)
