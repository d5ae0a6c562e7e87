"""Settings that are typed as text."""

import ast
from typing import Any

from foreplan.support.errors import InputError


def literal(text: str) -> Any:
    """A Python literal, with true, false and none in any case; or else the text itself."""
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def name_and_options(text: str, example: str) -> tuple[str, dict[str, Any]]:
    """From a text such as "mcts:seconds=1,rave=true". A refusal shows the `example`."""
    name, _, settings = text.partition(":")
    options = {}
    for setting in filter(str.strip, settings.split(",")):
        key, equals, value = (part.strip() for part in setting.partition("="))
        key = key.replace("-", "_")
        if not (equals and key.isidentifier()) or key in options:
            raise InputError(f'"{text}": write each option once, as NAME=VALUE, as in {example}')
        options[key] = literal(value)
    return name, options


def plain_name(name: str) -> str:
    """The same for ConnectFour, connect-four and connect_four."""
    return name.lower().replace("-", "").replace("_", "").replace(" ", "")
