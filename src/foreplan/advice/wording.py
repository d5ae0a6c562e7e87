"""Intervals and what follows from them, in words."""

import math
from collections.abc import Iterable

from foreplan.support.intervals import Interval

ENDLESS = (
    "no episode in the log ends, so at discount 1 the total has no limit; use a discount below 1, "
    "or mark the endings with done"
)


def number_form(intervals: Iterable[Interval]) -> str:
    """A number format that shows two digits of the narrowest interval's width."""
    widths = [high - low for _, low, high in intervals if 1e-9 * abs(high) < high - low < math.inf]
    decimals = 1 - math.floor(math.log10(min(widths))) if widths else math.inf
    return f"z,.{max(decimals, 0)}f" if abs(decimals) < 9 else "z.7g"


def span(interval: Interval, form: str, confidence: float) -> str:
    return f"{100 * confidence:.10g}% interval {interval.low:{form}} to {interval.high:{form}}"


def named(
    value: Interval | None,
    logged_value: Interval | None,
    gain: Interval | None,
    *,
    minimise: bool,
    policy: str = "the policy",
) -> dict[str, Interval]:
    """Those that there are."""
    worth, better = ("cost", "saving") if minimise else ("value", "gain")
    found = {f"{worth} of {policy}": value, f"{worth} of the habit": logged_value, better: gain}
    return {name: interval for name, interval in found.items() if interval is not None}


def listed(intervals: dict[str, Interval], confidence: float) -> list[str]:
    form = number_form(intervals.values())
    return [
        f"  {name}: {each.estimate:{form}} ({span(each, form, confidence)})"
        for name, each in intervals.items()
    ]


def of_gain(gain: Interval, form: str, confidence: float, *, minimise: bool, drifts: bool) -> str:
    """Under drift, nothing is claimed beyond the period of the log."""
    word, within = "saving" if minimise else "gain", span(gain, form, confidence)
    opening = "For its own period only, the log shows" if drifts else "The log shows"
    if gain.low > 0:
        found = f"a {word} of about {gain.estimate:{form}} over the habit"
    elif gain.high < 0:
        found = f"no gain: this is worse than the habit by about {-gain.estimate:{form}}"
    else:
        found = "no gain over the habit that chance could not explain"
    return f"{opening} {found} ({within})." + " The world drifts, so this may no longer hold." * drifts


def of_unproven_changes(*, chosen: bool, forced: bool) -> str:
    """What to do about advice that shows no gain. `forced` changes leave a forbidden habit."""
    if chosen and forced:
        return (
            " Some changes are forced by what is forbidden. The others are best guesses, unproven: "
            "keep the habit there, or trial them."
        )
    if chosen:
        return " The changes are best guesses, unproven: keep the habit, or trial them."
    return " The changes are forced by what is forbidden." * forced
