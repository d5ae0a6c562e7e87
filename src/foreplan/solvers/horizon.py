"""A finite horizon: backward induction, whose only error is rounding.

A backup passes on the error that it is given, times the discount, and adds its own rounding. The
computed values are that near to the optimum, and to what the chosen actions earn.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foreplan.core.mdp import MDP
from foreplan.core.policy import Policy
from foreplan.core.policy_input import pair_weights
from foreplan.core.policy_steps import Schedule, StepPolicy
from foreplan.solvers.answer import WIDEST_MARGIN, require, reward_scale
from foreplan.solvers.backup import Backups, back_up_states
from foreplan.solvers.system import ROUNDOFF, System, mixture, system_of
from foreplan.support.arrays import Floats, Indices
from foreplan.support.compiled import kernel
from foreplan.support.errors import InputError
from foreplan.support.watch import Watch

_MOST_STEPS = 100_000_000
_MOST_CELLS = 2_000_000_000  # steps times states; the policy can take a byte for each
_BLOCK_WORK = 1_000_000  # outcomes backed up in one compiled call


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """Backups that followed one another, a row for each. `sizes` are as in `Backup.size`."""

    values: Floats
    chosen: Indices
    sizes: Floats


def repeat_backups(system: System, values: Floats, steps: int, watch: Watch) -> Iterator[Block]:
    """Back up `steps` times. A later pair is chosen only if it wins by more than rounding."""
    at_once = _BLOCK_WORK // (len(system.successors) + 4 * system.size)
    back_ups, share, most = Backups(system), system.rounding(1.0), WIDEST_MARGIN * reward_scale(system)
    while steps:
        watch.tick()
        if at_once > 4:  # small enough that Python's overhead counts, and threads do not
            shape = min(at_once, steps), system.size
            block = Block(np.empty(shape), np.empty(shape, np.uint32), np.empty(shape[0]))
            _fill_block(system, values, share, most, block.values, block.chosen, block.sizes)
        else:
            backup = back_ups(values, min(share * max(values.max(), -values.min()), most))
            block = Block(backup.best[None], backup.chosen[None], np.array([backup.size]))
        require(float(block.sizes.max()), None)
        yield block
        values, steps = block.values[-1], steps - len(block.sizes)


@kernel
def _fill_block(
    system: System, values: Floats, share: float, most: float, rows: Floats, chosen: Indices, sizes: Floats
) -> None:
    before = 0.0
    for value in values:
        before = max(before, abs(value))
    for step in range(len(sizes)):
        found = back_up_states(
            system, values, min(share * before, most), None, rows[step], chosen[step], 0, len(values)
        )
        after = max(-found[2], found[3])
        sizes[step], values, before = before + after, rows[step], after


@dataclass(frozen=True, eq=False)
class Horizon:
    """A problem of so many steps, under a given policy or else the best one."""

    mdp: MDP
    steps: int
    discount: float
    final: Floats  # for each state of the system
    policy: Policy | None = None

    def __post_init__(self) -> None:
        if self.steps > _MOST_STEPS or self.steps * self.mdp.n_states > _MOST_CELLS:
            raise InputError(
                f"a horizon of {self.steps:,} steps with {self.mdp.n_states:,} states is over the limit of "
                f"{_MOST_STEPS:,} steps, or {_MOST_CELLS:,} steps times states; use a shorter one, "
                "a discount or the average reward"
            )

    def backwards(self, watch: Watch, *, down_to: int = 0) -> Iterator[tuple[System, Block]]:
        """The backups of each step, from the last one down."""
        whole, values, step = system_of(self.mdp, self.discount), self.final, self.steps
        stages = [range(self.steps)] if self.policy is None else self.policy.stages(self.steps)
        for stage in reversed([stage for stage in stages if stage.stop > down_to]):
            system = whole
            if self.policy is not None:
                system = mixture(whole, pair_weights(self.mdp, self.policy.at(stage.start)))
            for block in repeat_backups(system, values, stage.stop - max(stage.start, down_to), watch):
                values, step = block.values[-1], step - len(block.sizes)
                watch.note = f"{step:,} steps left"
                yield system, block

    def solve(self, tol: float | None, watch: Watch) -> tuple[Floats, Policy, float]:
        """The values at step 0, the policy, and the bound."""
        recorder = _Recorder(self.mdp, self.steps)
        error = ROUNDOFF * float(np.abs(self.final).max())
        for system, block in self.backwards(watch):
            fading = self.discount ** np.arange(len(block.sizes), -1, -1)
            own = system.rounding(block.sizes) + system.reward_error  # type: ignore[arg-type]
            error = float(fading[0] * error + fading[1:] @ own)
            if self.policy is None:
                recorder.add(block.chosen)
        # The best policy may earn `error` more than the values. The chosen one may earn that much less,
        # and as much again for the margin on ties.
        bound = (3 if self.policy is None else 1) * error * (1 + 8 * (self.steps + 1) * ROUNDOFF)
        require(bound, tol)
        return block.values[-1].copy(), self.policy or recorder.policy(), bound


class _Recorder:
    """Keeps the rules of the steps, last step first, but none that repeats the one before."""

    def __init__(self, mdp: MDP, steps: int) -> None:
        self._mdp, self._step = mdp, steps
        self._rule_of_pair = np.append(mdp.pair_actions + 1, 0).astype(np.min_scalar_type(len(mdp.actions)))
        self._stops: list[np.ndarray] = []
        self._rules: list[np.ndarray] = []
        self._last: Indices | None = None

    def add(self, chosen: Indices) -> None:
        changed = np.empty(len(chosen), np.bool_)
        changed[0] = self._last is None or not np.array_equal(chosen[0], self._last)
        changed[1:] = (chosen[1:] != chosen[:-1]).any(axis=1)
        if changed.any():
            self._stops.append(self._step - np.flatnonzero(changed))
            self._rules.append(self._rule_of_pair.take(chosen[changed, :-1], mode="clip"))
        self._last, self._step = chosen[-1], self._step - len(chosen)

    def policy(self) -> StepPolicy:
        first_step = np.append(0, np.concatenate(self._stops)[::-1])
        rules = np.concatenate([part[::-1] for part in reversed(self._rules)])
        schedule = Schedule.certain(first_step, np.ascontiguousarray(rules), len(self._mdp.actions))
        return StepPolicy.from_schedule(self._mdp.states, self._mdp.actions, schedule)
