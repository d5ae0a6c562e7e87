"""The results of `solve` and `evaluate`."""

import os
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.core.build import start_distribution
from foreplan.core.labels import Label, save_table
from foreplan.core.mdp import MDP
from foreplan.core.policy import Policy
from foreplan.core.policy_input import pair_weights
from foreplan.core.policy_steps import check_rows, check_step, repeated, stacked
from foreplan.solvers import chains
from foreplan.solvers.average import bias_of
from foreplan.solvers.backup import q_values
from foreplan.solvers.episodes import Episodes, sample
from foreplan.solvers.horizon import Horizon
from foreplan.solvers.iteration import Job
from foreplan.solvers.system import System, mixture, system_of
from foreplan.support.arrays import Columns, Floats, Ints
from foreplan.support.errors import InputError, Notice, ToleranceError
from foreplan.support.options import check_seed, check_whole
from foreplan.support.shown import Explained
from foreplan.support.watch import Watch

if TYPE_CHECKING:
    import pandas as pd

_USUAL_STEPS = 1_000  # after which a sampled episode is cut short
_MOST_KEPT = 5_000_000  # values of all steps; more are computed again on each request


def users_units(mdp: MDP, values: Floats) -> Floats:
    """A system's values without the last state, as costs if the model minimises."""
    return 0.0 - values[..., :-1] if mdp.minimise else values[..., :-1]


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Explained):
    """A policy and its values, which are costs if the model minimises.

    No value is further than `error_bound` from the true one. After `solve`, the policy also loses at
    most that much against the optimum, from any state.
    """

    mdp: MDP
    values: Floats  # in the order of `mdp.states`
    policy: Policy
    error_bound: float
    method: str  # the one that finished the job
    discount: float

    def value(self, state: Label) -> float:
        return float(self.values[self.mdp.states.index(state)])

    @property
    def start_value(self) -> float | None:
        """The mean value over the model's start distribution, if it has one."""
        if self.mdp.start is None:
            return None
        possible = self.mdp.start > 0
        return float(self.mdp.start[possible] @ self.values[possible])

    @cached_property
    def pair_values(self) -> Floats:
        """Q for each of the model's pairs: take that action once, and then follow the policy."""
        return self._one_step_before(self.values)

    def _one_step_before(self, values: Floats) -> Floats:
        stored = np.append(self.mdp.sign * values, 0.0)
        return self.mdp.sign * q_values(system_of(self.mdp, self.discount), stored) + 0.0

    @cached_property
    def q(self) -> Floats:
        """Q as a states x actions array. An action that a state does not allow has the worst infinity."""
        return self._spread(self.pair_values)

    def _spread(self, pair_values: Floats) -> Floats:
        q = np.full((self.mdp.n_states, len(self.mdp.actions)), -self.mdp.sign * np.inf)
        q[self.mdp.pair_states, self.mdp.pair_actions] = pair_values
        return q

    def action_values(self, state: Label) -> dict[Label, float]:
        """{action: Q} for the actions that a state allows."""
        pairs = self.mdp.pairs_of(state)
        return dict(zip(self.mdp.actions_in(state), self.pair_values[pairs].tolist(), strict=True))

    def visits(self, start: Any = None) -> Floats:
        """The expected discounted visits to each state; infinite for one that recurs without a discount.

        Arriving in a terminal state is one visit. `start` is a state, {state: probability} or an array,
        by default the model's. The errors add up to at most a millionth of the total, or it raises.
        """
        with Watch("counting visits", progress=None) as watch:
            return chains.visits(self._chain(self.discount), self._start(start), watch)[:-1]

    def long_run(self, start: Any = None) -> Floats:
        """The long-run share of time in each state, to a millionth. `start` is as in `visits`.

        A terminal state keeps what arrives in it. What the shares lack to 1 ended by a `done` outcome.
        """
        with Watch("finding the long run", progress=None) as watch:
            return chains.long_run(self._chain(1.0), self._start(start), watch)[:-1]

    def sample(
        self, episodes: int = 1, *, steps: int | None = None, seed: int = 0, start: Any = None
    ) -> Episodes:
        """Play episodes, each cut short after `steps` steps: by default the horizon, or else 1,000."""
        check_whole("the number of episodes", episodes)
        check_seed(seed)
        if steps is not None:
            check_whole("the number of steps", steps)
        with Watch("sampling", progress=None) as watch:
            numbers = int(episodes), int(self._sampled_steps(steps)), int(seed)
            return sample(self.mdp, self.policy, self._start(start)[:-1], *numbers, watch)

    def _sampled_steps(self, steps: int | None) -> int:
        return steps or _USUAL_STEPS

    def _chain(self, discount: float, step: int = 0) -> System:
        return mixture(system_of(self.mdp, discount), pair_weights(self.mdp, self.policy.at(step)))

    def _start(self, start: Any) -> Floats:
        chances = self.mdp.start if start is None else start_distribution(self.mdp.states, start)
        if chances is None:
            message = "The model has no start, so all states with actions are taken as equally likely starts."
            warnings.warn(f"{message} Name one with --start (start= in Python).", Notice, stacklevel=3)
            chances = ~self.mdp.terminal / np.count_nonzero(~self.mdp.terminal)
        return np.append(chances, 0.0)

    def columns(self) -> Columns:
        """A row for each state and action of the policy, and one without an action for a terminal state."""
        states, table = _rows(self.policy)
        return _without_certainty(table) | {name: column[states] for name, column in self._worth().items()}

    def _worth(self) -> Columns:
        return {"cost" if self.mdp.minimise else "value": self.values}

    def to_frame(self) -> "pd.DataFrame":
        from foreplan.support.output import to_frame

        return to_frame(self.columns())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `columns()` as a table, in the format that the extension names."""
        save_table(self.columns(), path, self.mdp.states, self.mdp.actions)

    def __repr__(self) -> str:
        start = "" if self.start_value is None else f", start value {self.start_value:.6g}"
        return (
            f"{type(self).__name__}({self.mdp.n_states:,} states{start}, error bound {self.error_bound:.2g})"
        )


@dataclass(frozen=True, eq=False, repr=False)
class HorizonSolution(Solution):
    """`values` and `q` are those of step 0, with all steps to go, and so is what `error_bound` covers."""

    problem: Horizon

    @property
    def horizon(self) -> int:
        return self.problem.steps

    def value(self, state: Label, step: int = 0) -> float:
        return float(self.values_at(step)[self.mdp.states.index(state)])

    def values_at(self, step: int) -> Floats:
        """The values when `step` steps have been taken. At the horizon they are the final values."""
        check_step(step, self.horizon)
        if step == 0:
            return self.values
        if self.horizon * self.mdp.n_states <= _MOST_KEPT:
            return self._all_values[step].copy()  # type: ignore[no-any-return]
        values = self.problem.final
        with Watch("solving", progress=None) as watch:
            for _, block in self.problem.backwards(watch, down_to=step):
                values = block.values[-1]
        return users_units(self.mdp, values.copy())

    @cached_property
    def _all_values(self) -> Floats:
        with Watch("solving", progress=None) as watch:
            blocks = [block.values for _, block in self.problem.backwards(watch)]
        return users_units(self.mdp, np.concatenate([self.problem.final[None], *blocks])[::-1])

    @cached_property
    def pair_values(self) -> Floats:
        return self._one_step_before(self.values_at(1))

    def q_at(self, step: int) -> Floats:
        """Q for the action taken at a step, laid out like `q`."""
        check_step(step, self.horizon - 1)
        return self._spread(self._one_step_before(self.values_at(step + 1)))

    def visits(self, start: Any = None) -> Floats:
        """The expected discounted steps taken in each state, and for a terminal one the arrivals."""
        stages = self.policy.stages(self.horizon)
        runs = ((self._chain(self.discount, steps.start), len(steps)) for steps in stages)
        with Watch("counting visits", progress=None) as watch:
            return chains.visits_within(runs, self._start(start), watch)[:-1]

    def long_run(self, start: Any = None) -> Floats:
        raise InputError("a horizon has no long run; ask for the visits, or use the average reward")

    def _sampled_steps(self, steps: int | None) -> int:
        return min(steps or self.horizon, self.horizon)

    def columns(self) -> Columns:
        """The rows of a `Solution` for each step, behind a column `step`."""
        check_rows(self.horizon, self.mdp.n_states)
        (worth,) = self._worth()

        def of_stage(steps: range) -> Columns:
            states, table = _rows(self.policy.at(steps.start))
            values = self._all_values[steps.start : steps.stop, states]
            return repeated(table, steps) | {worth: values.ravel()}

        return _without_certainty(stacked(map(of_stage, self.policy.stages(self.horizon))))


@dataclass(frozen=True, eq=False, repr=False)
class AverageSolution(Solution):
    """`values` are gains: the long-run reward for each step. That of a terminal state is 0."""

    @property
    def gain(self) -> Floats:
        return self.values

    @cached_property
    def bias(self) -> Floats:
        """The total that the policy earns above its gain, from each state. Its long-run mean is 0.

        It is computed on first use, and checked, but `error_bound` does not cover it.
        """
        with Watch("finding the bias", progress=None) as watch:
            return users_units(self.mdp, bias_of(self._chain(1.0), Job(None, "auto", watch)))

    @cached_property
    def pair_values(self) -> Floats:
        """The total above the state's gain after taking each pair once: infinite if that changes the gain."""
        system, gains = system_of(self.mdp, 1.0), self.gain[self.mdp.pair_states]
        change = q_values(system._replace(rewards=np.zeros(len(gains))), np.append(self.gain, 0.0)) - gains
        noise = 2 * self.error_bound + system.rounding(2 * np.abs(self.gain).max())
        relative = self._one_step_before(self.bias) - gains
        return np.where(np.abs(change) > noise, np.copysign(np.inf, change), relative)

    @cached_property
    def gain_and_bias(self) -> Columns:
        """Both by name. A bias that cannot be computed is left out, with a notice."""
        try:
            return {"gain": self.gain, "bias": self.bias}
        except ToleranceError as error:
            warnings.warn(str(error), Notice, stacklevel=3)
            return {"gain": self.gain}

    def _worth(self) -> Columns:
        return self.gain_and_bias


def _rows(policy: Policy) -> tuple[Ints, Columns]:
    """The state of each row, and the table. A terminal state has a row without an action."""
    counts = np.diff(policy.first_choice)
    states = np.repeat(np.arange(len(counts)), np.maximum(counts, 1))
    acting = counts[states] > 0
    actions, weights = policy.actions.array[policy.choices], policy.weights
    if not acting.all():
        actions, weights = np.full(len(states), None), np.zeros(len(states))
        actions[acting], weights[acting] = policy.actions.array[policy.choices], policy.weights
    return states, {"state": policy.states.array[states], "action": actions, "probability": weights}


def _without_certainty(table: Columns) -> Columns:
    certain = np.isin(table["probability"], (0, 1)).all()
    return {name: column for name, column in table.items() if not (certain and name == "probability")}
