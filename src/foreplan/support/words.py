"""Numbers, counts and users' text, as people read them."""

from decimal import ROUND_CEILING, Context
from unicodedata import category

_DIRECTION_OVERRIDES = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(text: str) -> str:
    """The text with the characters that would steer a terminal written out, as in `\\x1b`."""
    return "".join(
        ascii(char)[1:-1] if category(char) in ("Cc", "Zl", "Zp") or char in _DIRECTION_OVERRIDES else char
        for char in text
    )


def shortened(text: str, most: int = 200) -> str:
    """For a message, which one huge cell or label must not swamp."""
    return text if len(text) <= most else text[: most - 3] + "..."


def number(value: float) -> str:
    return f"{value + 0.0:.7g}"  # adding zero turns -0 into 0


def rounded_up(bound: float) -> str:
    """Two digits that are never below the bound, so that what is printed is still a bound."""
    return f"{float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(bound)):.2g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
