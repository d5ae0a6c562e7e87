"""Settings that are typed as text."""

import ast
from typing import Any


def literal(text: str) -> Any:
    """A Python literal, with true, false and none in any case; or else the text itself."""
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError, TypeError):
        return text


def plain_name(name: str) -> str:
    """The same for ConnectFour, connect-four and connect_four."""
    return name.lower().replace("-", "").replace("_", "").replace(" ", "")
