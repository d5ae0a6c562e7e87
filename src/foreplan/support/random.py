"""Random numbers for kernels: SFC64, whose whole state is four words that save with any other array."""

import ctypes

import numpy as np
from numpy.typing import NDArray

from foreplan.support.compiled import inlined, inlined_kernel
from foreplan.support.hashing import mix

Rng = NDArray[np.uint64]


def new_rng(seed: int, stream: int) -> Rng:
    """Each stream of a seed is independent of the others."""
    return np.array(np.random.SFC64([seed, stream]).state["state"]["state"], np.uint64)


def words_of(generator: np.random.Generator) -> Rng:
    """A view of the state of a NumPy SFC64 generator, which must outlive it.

    The four words are followed by one that holds half of a draw, kept for the next 32-bit one.
    """
    return np.ctypeslib.as_array(
        (ctypes.c_uint64 * 5).from_address(generator.bit_generator.ctypes.state_address)
    )


@inlined_kernel
def reseed(words: Rng, seed: int) -> None:
    words[0], words[1], words[2] = mix(seed, 1), mix(seed, 2), mix(seed, 3)
    words[3], words[4] = 1, 0


@inlined
def bits(rng: Rng) -> np.uint64:
    a, b, c = rng[0], rng[1], rng[2]
    result = a + b + rng[3]
    rng[0], rng[1] = b ^ (b >> np.uint64(11)), c + (c << np.uint64(3))
    rng[2], rng[3] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + result, rng[3] + np.uint64(1)
    return result  # type: ignore[no-any-return]


@inlined_kernel
def uniform(rng: Rng) -> float:
    """From 0 up to, but not, 1."""
    return np.int64(bits(rng) >> np.uint64(11)) * 2.0**-53


@inlined
def weighted(weights: NDArray[np.float64], first: int, last: int, drawn: float) -> int:
    """The position that a uniform draw picks by its weight. `last` takes what rounding leaves."""
    position, left = first, drawn - weights[first]
    while left >= 0 and position < last:
        position += 1
        left -= weights[position]
    return position


@inlined_kernel
def below(rng: Rng, count: int) -> int:
    """One of `range(count)`, for a count under 2**32."""
    return np.int64((bits(rng) >> np.uint64(32)) * np.uint64(count) >> np.uint64(32))  # type: ignore[return-value]
