"""What Go has learned, in files: the long-term memory, and the weights of moves."""

import os
from functools import cache
from pathlib import Path

import numpy as np

from foreplan.support.archives import open_archive, save_archive
from foreplan.support.arrays import Floats
from foreplan.worlds.go.priors import MoveWeights
from foreplan.worlds.go.shapes import ANYWHERE, squares_of

_KIND, _MOVES_KIND, _VERSION = "memory of Go", "table of moves in Go", 1
_SHIPPED = Path(__file__).with_name("weights.npz")


def no_weights(size: int) -> Floats:
    return np.zeros(ANYWHERE + squares_of(size).firsts[-1])


def save_weights(path: str | os.PathLike[str], weights: Floats, size: int, games: int) -> None:
    """Only those that are not 0, to three digits."""
    places = np.flatnonzero(weights.astype(np.float16))
    arrays = {"places": places.astype(np.uint32), "weights": weights[places].astype(np.float16)}
    save_archive(path, _KIND, _VERSION, {"size": size, "games": games}, arrays)


def read_weights(path: str | os.PathLike[str] | None, size: int) -> Floats:
    """By default the shipped ones. From a board of another size, only those for any place carry over."""
    weights = no_weights(size)
    with open_archive(_SHIPPED if path is None else path, _KIND, _VERSION) as (header, arrays):
        places = arrays["places"]
        kept = (places < ANYWHERE) | (header["size"] == size)
        weights[places[kept]] = np.asarray_chkfinite(arrays["weights"])[kept]
    return weights


def save_move_weights(
    path: str | os.PathLike[str], traits: Floats, sharpness: float, chances: Floats
) -> None:
    arrays = {"traits": traits.astype(np.float16), "chances": chances.astype(np.float16)}
    save_archive(path, _MOVES_KIND, _VERSION, {"sharpness": sharpness}, arrays)


@cache
def shipped_move_weights() -> MoveWeights:
    with open_archive(_SHIPPED.with_name("moves.npz"), _MOVES_KIND, _VERSION) as (header, arrays):
        traits, chances = (arrays[name].astype(np.float32) for name in ("traits", "chances"))
        return MoveWeights(traits, header["sharpness"], chances)
