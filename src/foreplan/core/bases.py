"""Features of a state that is a vector of measurements."""

import inspect
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from foreplan.core.encoders import Bumps, Cells, Tiles, Waves, encode_all
from foreplan.core.vectors import ENDLESS, as_states, bounds_from
from foreplan.support.arrays import Floats, Ints
from foreplan.support.errors import InputError
from foreplan.support.options import check_whole
from foreplan.support.settings import name_and_options, plain_name

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_FEATURES = 2**22
MOST_DENSE = 4096  # features that are all active at once
_MOST_TILES = 2**16  # in a tiling; more are hashed into so many
_JOINT = 6  # measurements that one tiling cuts together


class Basis(ABC):
    """It covers the box from `low` to `high`, and a state outside counts as the nearest one inside.

    Leave the bounds out, and whatever takes the features fills them in from its space or its data.
    """

    size: int  # of the feature vector
    most_active: int
    encoder: Any  # a named tuple for kernels, or None; see `encoders`

    def __init__(self, low: Any, high: Any, **options: int | None) -> None:
        for name, number in options.items():
            if number is not None:
                check_whole(name, number)
        self.options, self._given = options, (low, high)
        self.low = self.high = np.zeros(0)
        if low is not None and high is not None:
            self._cover(*bounds_from(low, high, None))

    def fitted(self, low: Any = None, high: Any = None, states: Floats | None = None) -> Self:
        """A copy with its own bounds, or else these, or else a little more than the range of `states`."""
        fitted = copy(self)
        own_low, own_high = self._given
        fitted._cover(
            *bounds_from(low if own_low is None else own_low, high if own_high is None else own_high, states)
        )
        return fitted

    def needs_states(self, low: Any, high: Any) -> bool:
        """Whether `fitted` would take some bound from the states."""
        bounds = [given if own is None else own for own, given in zip(self._given, (low, high), strict=True)]
        return not all(bound is not None and (np.abs(bound) < ENDLESS).all() for bound in bounds)

    def _cover(self, low: Floats, high: Floats) -> None:
        self.low, self.high = low, high
        self._build(low, np.divide(1, high - low, out=np.zeros(len(low)), where=high > low))
        if self.size > MOST_FEATURES or self.most_active > MOST_DENSE:
            raise InputError(
                f"{self!r} makes {self.size:,} features of {len(low)} measurements; there may be "
                f"{MOST_FEATURES:,}, with {MOST_DENSE:,} active at once"
            )

    @abstractmethod
    def _build(self, low: Floats, scale: Floats) -> None:
        """Set `size`, `most_active` and, unless those are too large, `encoder`. A constant has scale 0."""

    def encode(self, states: Any) -> tuple[Ints, Floats]:
        """The active features and their amounts, each as states x `most_active`. A spare has amount 0."""
        states = self.checked(states)
        shape = len(states), self.most_active
        rows, amounts = np.zeros(shape, np.int64), np.zeros(shape)
        encode_all(self.encoder, states, rows, amounts)
        return rows, amounts

    def encode_one(self, state: Floats, rows: Ints, amounts: Floats) -> int:
        """Write the active features of a state that has been checked, and return their number."""
        return self.encoder.encode(state, rows, amounts)  # type: ignore[no-any-return]

    def checked(self, states: Any) -> Floats:
        """As states x measurements."""
        if len(self.low) == 0:
            raise InputError(f"{self!r} has no bounds yet; give it low= and high=")
        return as_states(states, len(self.low))

    def matrix(self, states: Any) -> "csr_array":
        """A row of features for each state."""
        return self.as_matrix(*self.encode(states))

    def as_matrix(self, rows: Any, amounts: Floats) -> "csr_array":
        """The same from what `encode` gave, which may be reordered in place."""
        from scipy.sparse import csr_array

        starts = np.arange(len(rows) + 1) * self.most_active
        matrix = csr_array((amounts.ravel(), rows.ravel(), starts), shape=(len(rows), self.size))
        matrix.sum_duplicates()
        return matrix

    def __call__(self, state: Any) -> Floats:
        """One state's features, as a vector."""
        return self.matrix([state]).toarray()[0]  # type: ignore[no-any-return]

    def described(self) -> dict[str, Any]:
        """What `basis_of` makes it again from, fit for JSON."""
        low, high = (self.low, self.high) if len(self.low) else self._given
        bounds = {"low": np.asarray(low).tolist(), "high": np.asarray(high).tolist()}
        return {"kind": next(name for name in BASES if BASES[name] is type(self)), **self.options, **bounds}

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={number}" for name, number in self.options.items() if number is not None)
        return f"{type(self).__name__}({options})"


class OneHot(Basis):
    """One feature for each cell of a grid, with `bins` along each measurement.

    Without `bins`, a measurement is rounded to a whole number, and so this is the table of numbered states.
    """

    def __init__(self, bins: int | None = None, *, low: Any = None, high: Any = None) -> None:
        super().__init__(low, high, bins=bins)

    def _build(self, low: Floats, scale: Floats) -> None:
        if (bins := self.options["bins"]) is None:
            first = np.ceil(low - 0.5)
            counts, low, scale = np.ceil(self.high - 0.5) - first + 1, first - 0.5, np.ones(len(low))
        else:
            counts, scale = np.where(scale > 0, bins, 1), scale * bins
        self.size, self.most_active = math.prod(map(int, counts)), 1
        self.encoder = Cells(low, scale, counts.astype(np.int64))


class TileCoding(Basis):
    """`tilings` grids, each shifted a little, with about `tiles` along each measurement.

    The defaults get coarser as measurements are added. Beyond six, each tiling cuts only some of them.
    """

    def __init__(
        self, tilings: int | None = None, tiles: int | None = None, *, low: Any = None, high: Any = None
    ) -> None:
        super().__init__(low, high, tilings=tilings, tiles=tiles)

    def _build(self, low: Floats, scale: Floats) -> None:
        varying = np.flatnonzero(scale) if scale.any() else np.zeros(1, np.int64)
        joint = min(len(varying), _JOINT)
        tilings = self.options["tilings"] or (16 if joint <= 2 else 32 * min(math.ceil(len(varying) / 12), 8))
        tiles = self.options["tiles"] or (16, 8, 6, 5, 4, 3)[joint - 1]
        room = min((tiles + 1) ** joint, _MOST_TILES)
        self.size, self.most_active = tilings * room, tilings
        # Python's own arithmetic, so that a stored policy keeps its meaning whatever NumPy's generators do.
        places = range(min(tilings, MOST_DENSE))
        shuffled = [
            sorted(varying.tolist(), key=lambda at: pow(at * 131 + 7 * n + 2, 65_537, 2**31 - 1))
            for n in places
        ]
        columns = np.sort(np.array(shuffled)[:, :joint])
        # Shifts by odd multiples, as Miller and Glanz advise, leave no diagonal pattern.
        shifts = np.outer(places, 2 * np.arange(joint) + 1) % tilings / tilings
        self.encoder = Tiles(low, scale, columns, shifts, tiles, room)


class Fourier(Basis):
    """Cosines of whole multiples, up to `order`, of the measurements. Past four, they mix only in pairs."""

    def __init__(self, order: int | None = None, *, low: Any = None, high: Any = None) -> None:
        super().__init__(low, high, order=order)

    def _build(self, low: Floats, scale: Floats) -> None:
        varying = np.flatnonzero(scale).tolist()
        order = self.options["order"] or {0: 1, 1: 9, 2: 7, 3: 4, 4: 3}.get(
            len(varying), 3 if len(varying) <= 12 else 1
        )
        sizes = range(1 + (len(varying) if len(varying) <= 4 else 2))
        self.size = self.most_active = sum(math.comb(len(varying), n) * order**n for n in sizes)
        if self.size <= MOST_DENSE:
            multiples = np.zeros((self.size, len(low)))
            groups = (group for n in sizes for group in itertools.combinations(varying, n))
            waves = (
                (group, each)
                for group in groups
                for each in itertools.product(range(1, order + 1), repeat=len(group))
            )
            for row, (group, each) in zip(multiples, waves, strict=True):
                row[list(group)] = each
            self.encoder = Waves(low, scale, math.pi * multiples)


class RadialBasis(Basis):
    """Gaussian bumps on a grid, with `centres` along each measurement, scaled to sum to 1."""

    def __init__(self, centres: int | None = None, *, low: Any = None, high: Any = None) -> None:
        super().__init__(low, high, centres=centres)

    def _build(self, low: Floats, scale: Floats) -> None:
        varying = max(int(np.count_nonzero(scale)), 1)
        centres = self.options["centres"] or min(max(int(729.5 ** (1 / varying)), 2), 12)
        self.size = self.most_active = centres ** int(np.count_nonzero(scale))
        if self.size <= MOST_DENSE:
            axes = [np.linspace(0, 1, centres) if each else [0.0] for each in scale]
            self.encoder = Bumps(
                low, scale, np.array(list(itertools.product(*axes))), max(centres - 1.0, 1.0) ** 2
            )


class OwnBasis(Basis):
    """A user's function from a state to a vector of numbers."""

    encoder = None

    def __init__(self, function: Callable[[Floats], Any]) -> None:
        super().__init__(None, None)
        self.function = function

    def needs_states(self, low: Any, high: Any) -> bool:
        return False

    def fitted(self, low: Any = None, high: Any = None, states: Floats | None = None) -> Self:
        fitted = copy(self)
        example = (
            np.clip(0.0, np.ravel(low), np.ravel(high)) if states is None or not len(states) else states[0]
        )
        fitted._cover(example, example)
        return fitted

    def _build(self, low: Floats, scale: Floats) -> None:
        self.size = self.most_active = np.size(self.function(low.copy()))

    def encode(self, states: Any) -> tuple[Ints, Floats]:
        amounts = np.empty((len(states := self.checked(states)), self.size))
        for state, row in zip(states, amounts, strict=True):
            given = np.ravel(self.function(state.copy()))
            if (
                given.shape != row.shape
                or given.dtype.kind not in "biuf"
                or not (np.abs(given) < 1e140).all()
            ):
                raise InputError(
                    f"the features of state {state.tolist()} are {given.tolist()}; "
                    f"they must always be {self.size} finite numbers"
                )
            row[:] = given
        return np.tile(np.arange(self.size), (len(states), 1)), amounts

    def encode_one(self, state: Floats, rows: Ints, amounts: Floats) -> int:
        rows[:], amounts[:] = (part[0] for part in self.encode([state]))
        return self.size

    def described(self) -> dict[str, Any]:
        raise InputError("features from your own function cannot be stored; keep the weights yourself")

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", "your features")


BASES: dict[str, type[Basis]] = {
    "tiles": TileCoding,
    "fourier": Fourier,
    "radial": RadialBasis,
    "one-hot": OneHot,
}
_SPELLINGS = {plain_name(each): kind for name, kind in BASES.items() for each in (name, kind.__name__)}


def basis_of(given: Any) -> Basis:
    """From a basis, a text such as "tiles:tilings=8", what `described` gave, or a function of the state."""
    if isinstance(given, Basis):
        return given
    name, options = "", dict[str, Any]()
    if isinstance(given, str):
        name, options = name_and_options(given, "tiles:tilings=8,tiles=6")
    elif isinstance(given, Mapping):
        options = dict(given)
        name = str(options.pop("kind", ""))
    if kind := _SPELLINGS.get(plain_name(name)):
        taken = inspect.signature(kind).parameters
        if unknown := [option for option in options if option not in taken]:
            raise InputError(f"{name} features have no option {unknown[0]}; they take {', '.join(taken)}")
        return kind(**options)
    if isinstance(given, type) and issubclass(given, Basis):
        return given()  # type: ignore[call-arg]
    if callable(given):
        return OwnBasis(given)
    raise InputError(f"features must be one of {', '.join(BASES)}, or a function of the state, not {given!r}")
