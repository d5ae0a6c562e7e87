"""Minari data sets as logs. Only what is already on this computer is read: nothing is downloaded."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.support.arrays import Columns
from foreplan.support.errors import InputError
from foreplan.support.extras import missing_extra

_ID = re.compile(r"([\w-]+/)*[\w-]+-v\d+")


class _Steps(dict[str, NDArray[Any]]):
    """The columns of a data set."""


def measured_columns(source: Any) -> list[str]:
    """The columns in which `as_log` put observations that are measurements, if it did."""
    first = source[0] if isinstance(source, list) and source else source
    return [name for name in first if name.startswith("state_")] if isinstance(first, _Steps) else []


def as_log(source: Any) -> Any:
    """The columns of a Minari data set, given as an object, a folder or an id; also within a list."""
    if isinstance(source, list | tuple):
        return list(map(as_log, source))
    if not is_minari(source):
        return source
    try:
        return _columns(_load(source) if isinstance(source, str | os.PathLike) else source)
    except ImportError:
        raise missing_extra("minari", f"{source}: reading a Minari data set") from None
    except InputError:
        raise
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{source}: cannot be read as a Minari data set: {error}") from None


def is_minari(source: Any) -> bool:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        is_id = isinstance(source, str) and _ID.fullmatch(source) is not None and not path.exists()
        return is_id or _data_folder(path) is not None
    minari = sys.modules.get("minari")  # whoever holds a data set has imported it
    return minari is not None and isinstance(source, minari.MinariDataset)


def _data_folder(path: Path) -> Path | None:
    return next((folder for folder in (path / "data", path) if (folder / "metadata.json").is_file()), None)


def _load(source: str | os.PathLike[str]) -> Any:
    from minari import MinariDataset
    from minari.dataset.minari_storage import MinariStorage
    from minari.storage.datasets_root_dir import get_dataset_path

    folder = _data_folder(Path(source).expanduser()) or _data_folder(get_dataset_path(str(source)))
    if folder is None:
        raise InputError(
            f"{source}: there is no such file, and no such Minari data set in {get_dataset_path()}. "
            f"To fetch a data set, run: minari download {source}"
        )
    # Without them Minari would make the environment, and so run whatever code the folder names.
    if not {"observation_space", "action_space"} <= MinariStorage.read_raw_metadata(folder).keys():
        raise InputError(
            f"{source}: the data set does not record its spaces. If you trust it, load it with Minari "
            "and pass the result to learn"
        )
    return MinariDataset(folder)


def _columns(dataset: Any) -> Columns:
    """One row for each step. Only `terminations` makes a row done: a truncated episode would have gone on."""
    episodes = [
        (
            _parts(episode.observations, dataset.observation_space, f"{dataset.id}: the observations"),
            _parts(episode.actions, dataset.action_space, f"{dataset.id}: the actions"),
            episode.rewards,
            episode.terminations,
        )
        for episode in dataset.iterate_episodes()
        if len(episode.rewards)
    ]
    if not episodes:
        raise InputError(f"{dataset.id}: the data set has no steps")
    observations, actions, rewards, done = zip(*episodes, strict=True)
    if actions[0].dtype.kind == "f":
        raise InputError(
            f"{dataset.id}: the actions hold a Box space, which is not discrete. Put the steps in a table, "
            "and discretise the actions: round each to the nearest of a few levels"
        )
    episode = np.repeat(np.arange(len(episodes)), list(map(len, rewards)))
    states = _labels(observations)
    before = np.arange(len(episode)) + episode  # each episode has one more observation than steps
    if states.dtype.kind == "f":
        seen = {f"state_{at}": column for at, column in enumerate(states.T)}
    else:
        seen = {"state": states}
    return _Steps(
        {
            "episode": episode,
            **{name: column[before] for name, column in seen.items()},
            "action": _labels(actions),
            "reward": np.concatenate(rewards, dtype=np.float64),
            **{f"next_{name}": column[before + 1] for name, column in seen.items()},
            "done": np.concatenate(done).astype(np.bool_),
        }
    )


def _parts(values: Any, space: Any, what: str) -> NDArray[Any]:
    """One episode's values, as a column for a `Discrete` space and otherwise with a column for each part."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return np.asarray(values, np.int64).reshape(-1)
    if isinstance(space, spaces.Tuple | spaces.Dict):
        keys: Any = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        return np.column_stack([_parts(values[key], space[key], what) for key in keys])
    whole = isinstance(space, spaces.Box) and np.dtype(space.dtype).kind in "biu" and len(space.shape) < 2
    if whole or isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return np.asarray(values, np.int64).reshape(len(values), -1)
    if isinstance(space, spaces.Box) and len(space.shape) < 2:
        return np.asarray(values, np.float64).reshape(len(values), -1)
    raise InputError(
        f"{what} hold a {type(space).__name__} space, which is not discrete. Put the steps in a table "
        "with a column for each number, and cut those with --bins (bins= in Python)"
    )


def _labels(episodes: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Integers, or flat tuples of them. Measurements stay as they are."""
    values = np.concatenate(episodes)
    if values.ndim == 1 or values.dtype.kind == "f":
        return values
    distinct, codes = np.unique(values, axis=0, return_inverse=True)
    return np.fromiter(map(tuple, distinct.tolist()), object, len(distinct))[codes.reshape(-1)]
