"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _column(holds: str) -> Any:
    return Option(metavar="COLUMN", help=f"The column of {holds}.")


Model = Annotated[
    str, Argument(metavar="MODEL", help="A table, a built-in world (gridworld) or a Gymnasium id (Taxi-v4).")
]
Discount = Annotated[float, Option(metavar="G", help="What a reward one step later is worth, from 0 to 1.")]
OptionalDiscount = Annotated[
    float | None, Option(metavar="G", help="What a reward one step later is worth, from 0 to 1.")
]
Horizon = Annotated[int | None, Option(metavar="N", help="Count N steps. The discount is 1 unless given.")]
Average = Annotated[bool, Option("--average", help="Count the long-run reward for each step.")]
FinalValues = Annotated[
    str | None, Option(metavar="TABLE", help="What each state is worth at the horizon: state and value.")
]
WarmStart = Annotated[str | None, Option(metavar="TABLE", help="Begin from an earlier --output.")]
TimeLimit = Annotated[float | None, Option(metavar="SECONDS", help="Give up solving after this long.")]
Tol = Annotated[
    float | None,
    Option(metavar="ERROR", help="The largest absolute error allowed. The default follows the rewards."),
]

StateColumn = Annotated[str | None, _column("states")]
NextStateColumn = Annotated[str | None, _column("next states")]
StateColumns = Annotated[list[str] | None, _column("states")]
NextStateColumns = Annotated[list[str] | None, _column("next states")]
ActionColumn = Annotated[str | None, _column("actions")]
ProbabilityColumn = Annotated[str | None, _column("probabilities")]
RewardColumn = Annotated[str | None, _column("rewards, to maximise")]
CostColumn = Annotated[str | None, _column("costs, to minimise in place of rewards")]
EpisodeColumn = Annotated[str | None, _column("episode names")]
DoneColumn = Annotated[str | None, _column("flags that are true where an episode really ended")]

Terminal = Annotated[
    list[str] | None, Option(metavar="STATE", help="A state that ends an episode; repeat it for each.")
]
Start = Annotated[str | None, Option(metavar="STATE", help="The state in which episodes start.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The encoding of a text file, if not UTF-8.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of an .xlsx workbook.")]
Settings = Annotated[
    list[str] | None,
    Option("--option", metavar="NAME=VALUE", help="A setting of the world or environment, as is_rainy=True."),
]

Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the full table to this file.")
]
Visits = Annotated[Path | None, Option(metavar="FILE", help="Write the expected visits to each state.")]
LongRun = Annotated[Path | None, Option(metavar="FILE", help="Write each state's long-run share of time.")]
Sample = Annotated[Path | None, Option(metavar="FILE", help="Write a log of episodes under the policy.")]
Episodes = Annotated[int | None, Option(metavar="N", help="Episodes to sample; 100 unless given.")]
Steps = Annotated[
    int | None, Option(metavar="N", help="Cut sampled episodes short here; the horizon or 1000 unless given.")
]
Seed = Annotated[int | None, Option(metavar="N", help="The seed of the sample; 0 unless given.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of the summary.")]
