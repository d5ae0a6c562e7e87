"""Steps whose states are vectors of measurements."""

from dataclasses import dataclass, replace
from typing import Any

from foreplan.core.labels import Labels
from foreplan.support.arrays import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Transitions:
    """In the order of events. All numbers are finite."""

    names: tuple[str, ...]  # of the measurements
    actions: Labels
    states: Floats  # steps x measurements
    choices: Ints  # positions in `actions`
    rewards: Floats  # costs are negated
    next_states: Floats  # where an episode ended and the log shows none, the state again
    terminated: Flags  # never for an episode that was cut short
    episodes: Ints  # numbered from 0
    minimise: bool = False
    next_known: Flags | None = None  # false where `next_states` only repeats the state; None if it never does

    def __len__(self) -> int:
        return len(self.states)

    def take(self, steps: Any) -> "Transitions":
        """By positions, flags or a slice."""
        fields = ("states", "choices", "rewards", "next_states", "terminated", "episodes", "next_known")
        kept = {name: getattr(self, name)[steps] for name in fields if getattr(self, name) is not None}
        return replace(self, **kept)
