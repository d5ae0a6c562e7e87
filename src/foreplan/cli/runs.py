"""What `foreplan train` hands to its runs, and the files that it writes for each as it comes back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foreplan.cli.options import ModelReading, Reading
from foreplan.cli.sources import load_source
from foreplan.support.errors import InputError
from foreplan.support.settings import literal

if TYPE_CHECKING:
    from foreplan.experiments.training_run import Order, Run


@dataclass(frozen=True)
class NamedEnv:
    """Makes a world or a Gymnasium environment, in whichever process needs it."""

    name: str
    model_reading: ModelReading

    def __call__(self) -> Any:
        return load_source(self.name, Reading(), self.model_reading, files=False)


def for_seed(path: Path | None, seed: int) -> Path | None:
    return path and Path(str(path).replace("{seed}", str(seed))).expanduser()


def grid_of(vary: Sequence[str]) -> dict[str, list[Any]]:
    """Values that hold commas of their own are set apart by semicolons."""
    grid: dict[str, list[Any]] = {}
    for text in vary:
        name, _, listed = text.partition("=")
        name = name.strip().replace("-", "_")
        values = [value.strip() for value in listed.split(";" if ";" in listed else ",")]
        if not (name.isidentifier() and all(values)):
            raise InputError(f'--vary "{text}" must read NAME=VALUE,VALUE, as in planning_steps=0,5,50')
        if name in grid:
            raise InputError(f"--vary names {name} twice; list all its values in one")
        grid[name] = list(map(literal, values))
    return grid


def resuming(order: "Order", resume: Path | None) -> "Order":
    path = for_seed(resume, order.seed)
    return order if path is None else order._replace(resumed=(str(path), path.read_bytes()))


def write_files(run: "Run", *, save: Path | None, policy: Path | None) -> None:
    from foreplan.support.output import atomic_write

    if save is not None and run.saved is not None:
        with atomic_write(save) as draft:
            draft.write_bytes(run.saved)
    if policy is not None:
        run.policy.save(policy)
