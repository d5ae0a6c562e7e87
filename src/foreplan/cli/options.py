"""The arguments and options that commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option


def _column(holds: str) -> Any:
    return Option(metavar="COLUMN", help=f"The column of {holds}.")


_DISCOUNT = Option(metavar="G", help="What a reward one step later is worth, from 0 to 1.")
Discount = Annotated[float, _DISCOUNT]
OptionalDiscount = Annotated[float | None, _DISCOUNT]
Confidence = Annotated[
    float | None, Option(metavar="LEVEL", help="How often an interval holds the truth; 0.9 unless given.")
]
Seed = Annotated[int | None, Option(metavar="N", help="The seed of all that is random; 0 unless given.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Use the workers of this Dask scheduler, as tcp://HOST:8786.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The encoding of a text file, if not UTF-8.")]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of an .xlsx workbook.")]
StateColumns = Annotated[list[str] | None, _column("states; for a log, several, as age,wear")]
EpisodeColumn = Annotated[str | None, _column("episode names")]
TimeColumn = Annotated[str | None, _column("times, by which a log's rows are put in order")]
LastRow = Annotated[
    Literal["ending", "cut"] | None,
    Option(help="In a log without next states: whether episodes really ended, or were cut short."),
]
Probability = Annotated[str | None, _column("a model's probabilities")]
WorldSettings = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="A setting of the world or environment, as is_rainy=true."),
]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the full table to this file.")
]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write a page to read or share.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of the summary.")]
Why = Annotated[
    str | None, Option(metavar="STATE", help="Explain the action in one state. Join its columns with commas.")
]


@dataclass(frozen=True)
class Reading:
    """How to read a table, be it a log or a model."""

    state: StateColumns = None
    action: Annotated[str | None, _column("actions")] = None
    next_state: Annotated[list[str] | None, _column("next states; one for each of --state")] = None
    reward: Annotated[str | None, _column("rewards, to maximise")] = None
    cost: Annotated[str | None, _column("costs, to minimise in place of rewards")] = None
    done: Annotated[str | None, _column("flags that are true where an episode really ended")] = None
    terminal: Annotated[
        list[str] | None, Option(metavar="STATE", help="A state that ends an episode; repeat it for each.")
    ] = None
    encoding: Encoding = None
    sheet: Sheet = None


@dataclass(frozen=True)
class LogReading:
    """What only a log has."""

    episode: EpisodeColumn = None
    time: TimeColumn = None
    bins: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=N", help="Cut a state column into N bins, or at edges, as age=30,50,70."),
    ] = None
    last_row: LastRow = None
    carry_on: Annotated[
        bool | None, Option(help="Whether an episode's name in a later table continues that episode.")
    ] = None
    continuous: Annotated[
        bool | None,
        Option(help="Whether the states are measurements or labels; the log shows it unless given."),
    ] = None
    measured: Annotated[list[str] | None, _column("measurements, if the state also has numbered labels")] = (
        None
    )
    model: Annotated[
        Literal["neighbours", "gaussian", "linear"] | None, Option(help="For measurements: what to fit.")
    ] = None
    features: Annotated[
        str | None, Option(metavar="NAME", help="For a gaussian or linear model: tiles, fourier or radial.")
    ] = None


@dataclass(frozen=True)
class ModelReading:
    """What only a known model has."""

    probability: Probability = None
    start: Annotated[str | None, Option(metavar="STATE", help="The state in which episodes start.")] = None
    option: WorldSettings = None


@dataclass(frozen=True)
class PolicyReading:
    policy_encoding: Annotated[
        str | None, Option(metavar="NAME", help="The encoding of the policy's file, if not UTF-8.")
    ] = None
    policy_sheet: Annotated[str | None, Option(metavar="NAME", help="The policy's sheet.")] = None


@dataclass(frozen=True)
class Goal:
    """What to work out in a known model, and how well. The names are those of `solve`."""

    discount: OptionalDiscount = None
    horizon: Annotated[
        int | None, Option(metavar="N", help="Count N steps. The discount is 1 unless given.")
    ] = None
    average: Annotated[bool, Option("--average", help="Count the long-run reward for each step.")] = False
    final_values: Annotated[
        str | None, Option(metavar="TABLE", help="What each state is worth at the horizon: state and value.")
    ] = None
    tol: Annotated[
        float | None,
        Option(metavar="ERROR", help="The largest absolute error allowed. The default follows the rewards."),
    ] = None
    warm_start: Annotated[str | None, Option(metavar="TABLE", help="Begin from an earlier --output.")] = None
    time_limit: Annotated[
        float | None,
        Option("--time-limit", "--seconds", metavar="SECONDS", help="Give up solving after this long."),
    ] = None


Visits = Annotated[Path | None, Option(metavar="FILE", help="Write the expected visits to each state.")]
LongRun = Annotated[Path | None, Option(metavar="FILE", help="Write each state's long-run share of time.")]
Sample = Annotated[Path | None, Option(metavar="FILE", help="Write a log of episodes under the policy.")]
Episodes = Annotated[int | None, Option(metavar="N", help="Episodes to sample; 100 unless given.")]
Steps = Annotated[
    int | None,
    Option(
        "--steps",
        "--episode-steps",
        metavar="N",
        help="Cut sampled episodes short here; the horizon or 1000 unless given.",
    ),
]
