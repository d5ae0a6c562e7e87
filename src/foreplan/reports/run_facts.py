"""What is said of training runs and matches, in a terminal and on a page alike."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from foreplan.experiments.match_result import MatchResult
    from foreplan.learning.history import History

_RECENT = 100  # episodes
_MOST_FAILURES = 5


def recent_return(history: "History") -> float | None:
    """Over the last tenth of the episodes, so that a short run's start is left out."""
    recent = history.returns[-min(max(len(history) // 10, 1), _RECENT) :]
    return float(recent.mean()) if len(recent) else None


def of_recent(total: str) -> str:
    return f"The recent {total} is the mean of the last episodes: undiscounted, and while exploring."


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 1_000 else f"{value:z.4g}"


def match_verdict(result: "MatchResult") -> tuple[str, str]:
    """The score, and who is the stronger."""
    if not result.games:
        return "No game was finished, so there is no score", "Nothing shows which is the stronger."
    estimate, low, high = result.score
    stronger = result.first if low > 0.5 else result.second if high < 0.5 else None
    return (
        f"Score of {result.first}: {estimate:.1%}, with a {100 * result.confidence:g}% interval "
        f"of {low:.1%} to {high:.1%}",
        f"{stronger} is the stronger." if stronger else "These games do not show which is the stronger.",
    )


def tally_rows(result: "MatchResult") -> list[list[str]]:
    tallies = zip(
        ("as first player", "as second player", "in all"), (*result.by_seat, result.tally), strict=True
    )
    rows = [[title, *(f"{count:,}" for count in tally)] for title, tally in tallies]
    return [[result.first, "won", "drawn", "lost"], *rows]


def failures(result: "MatchResult") -> list[str]:
    failed = [f"Not counted: {failure}" for failure in result.failures[:_MOST_FAILURES]]
    if (more := len(result.failures) - _MOST_FAILURES) > 0:
        failed.append(f"... and {more:,} more")
    return failed
