"""Which column of a table serves which role."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from foreplan.support.errors import InputError
from foreplan.support.textfiles import plain_name
from foreplan.support.words import shortened


@dataclass(frozen=True)
class Column:
    name: str  # as the header spells it
    sql: str  # its raw cells in the view `filled`; never users' text


class Header:
    def __init__(self, name: str, columns: Sequence[str]) -> None:
        self.name = name
        self._columns = [Column(column.strip(), f"c{at}") for at, column in enumerate(columns)]
        self._roles: dict[str, Column] = {}

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self._columns if column.name]

    @property
    def unused(self) -> list[str]:
        """The names of the columns that no `find` or `require` has claimed."""
        return [column.name for column in self.spare]

    @property
    def spare(self) -> list[Column]:
        """The columns that `unused` names."""
        return [column for column in self._columns if column.name and column not in self._roles.values()]

    def find(self, role: str, given: str | None = None, *, aliases: Sequence[str] = ()) -> Column | None:
        """The column named `given`, which must exist; else the one named `role` or an alias, if any.

        Names match whatever their case, spaces or underscores. No column serves two roles.
        """
        taken = {column: other for other, column in self._roles.items() if other != role}
        for name in (role, *aliases) if given is None else (str(given),):
            matches = [column for column in self._columns if plain_name(column.name) == plain_name(name)]
            if given is None:
                matches = [column for column in matches if column not in taken]
            else:
                matches = [column for column in matches if column.name == name] or matches
            if len(matches) > 1:
                twins = " and ".join(f'"{column.name}"' for column in matches)
                raise InputError(f"{self.name}: the columns {twins} could each be the {role}; rename one")
            if matches and matches[0] in taken:
                raise InputError(
                    f'{self.name}: column "{name}" cannot be both the {taken[matches[0]]} and the {role}; '
                    f"name another with {option(taken[matches[0]])}"
                )
            if matches:
                self._roles[role] = matches[0]
                return matches[0]
        return None if given is None else self._missing(role, given)

    def require(self, role: str, given: str | None = None, *, aliases: Sequence[str] = ()) -> Column:
        """As `find`, but a missing column is refused."""
        return self.find(role, given, aliases=aliases) or self._missing(role, role)

    def _missing(self, role: str, name: str) -> NoReturn:
        found = ", ".join(f'"{shortened(column, 60)}"' for column in self.columns[:50])
        raise InputError(
            f'{self.name}: there is no column "{name}"; the columns found are {found}. '
            f"Name the right one with {option(role)}"
        )


def option(role: str) -> str:
    """How a message names the option for a role, or for a part of one such as "state part 2"."""
    role = role.partition(" ")[0]
    return f"--{role.replace('_', '-')} ({role}= in Python)"
