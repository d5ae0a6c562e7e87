"""The kinds of model that `learn` can fit to measurements, as a planner uses them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foreplan.core.bases import Basis, basis_of
from foreplan.core.transitions import Transitions
from foreplan.models.ending_rule import chances
from foreplan.models.expectation import LinearModel
from foreplan.models.gaussian import GaussianModel
from foreplan.models.neighbours import Outcomes
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError

_KINDS: dict[str, Any] = {"neighbours": None, "gaussian": GaussianModel, "linear": LinearModel}
_DRAWS = 12  # of the noise, in opposite pairs


@dataclass(frozen=True)
class Recipe:
    kind: str
    features: Basis | None

    @classmethod
    def of(cls, model: Any = None, features: Any = None) -> "Recipe":
        kind = model or ("neighbours" if features is None else "gaussian")
        if not isinstance(kind, str) or kind not in _KINDS:
            raise InputError(f"the model must be one of {', '.join(_KINDS)}, not {model!r}")
        if kind == "neighbours" and features is not None:
            raise InputError('features are for the models "gaussian" and "linear"; neighbours need none')
        return cls(kind, None if features is None else basis_of(features))

    def described(self) -> dict[str, Any]:
        return {"model": self.kind, "features": self.features and self.features.described()}

    def fit(self, steps: Transitions) -> GaussianModel | LinearModel | None:
        return _KINDS[self.kind] and _KINDS[self.kind](self.features).fit(steps)  # type: ignore[no-any-return]


def fitted_outcomes(model: GaussianModel | LinearModel, states: Floats, choice: int) -> Outcomes:
    """Equally likely ones, as many for each state. An expectation model has just one: its mean."""
    if isinstance(model, LinearModel):
        means = model._fitted().means(states, choice)
        return Outcomes(means[:, -2], means[:, :-2], means[:, -1], np.zeros(len(states), np.bool_))
    drawing, size = model.drawing(), states.shape[1]
    normals = np.random.default_rng(0).standard_normal((_DRAWS // 2, size + 1))
    normals = np.vstack([normals, -normals]) / np.sqrt((normals**2).mean(axis=0))
    means, before = drawing.mean(states, choice).repeat(_DRAWS, axis=0), states.repeat(_DRAWS, axis=0)
    centres = before + means[:, :-1]
    after = centres + np.tile(normals @ drawing.chance.factors[choice, :, :size], (len(states), 1))
    places = np.hstack([before, centres if drawing.chance.by_mean else after])
    ended = chances(drawing.chance.rule, places, np.full(len(before), choice))
    rewards = means[:, -1] + ended * drawing.chance.bonuses[choice]
    return Outcomes(rewards, after, ended, np.zeros(len(before), np.bool_))
