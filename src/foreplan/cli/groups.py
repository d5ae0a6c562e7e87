"""Options that several commands take, declared once as the fields of a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from foreplan.support.errors import InputError


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set, so that the library's own defaults serve for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def refuse(options: dict[str, Any], reason: str) -> None:
    """An option that does not apply is refused, never ignored."""
    for name in given(**options):
        raise InputError(f"--{name.replace('_', '-')} {reason}")


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer should see it: a parameter that is a dataclass gives way to its fields."""
    groups: dict[str, Any] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flat += inspect.signature(groups[name]).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(*(values.pop(field.name) for field in dataclasses.fields(group)))
        command(**values)

    run.__signature__ = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in flat])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run
