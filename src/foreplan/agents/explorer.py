"""The recommended agent: optimism, for as long as the model deserves it."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from foreplan.agents.audit import earned, has_memory, mispredicts_returns
from foreplan.agents.exploring import Hopes, Optimism, back_up_pair, note_step, with_room
from foreplan.agents.loop import Records, run_steps
from foreplan.core.world import World
from foreplan.learning.table import Table
from foreplan.learning.traces import SarsaBrain, sarsa_step
from foreplan.support.arrays import Floats
from foreplan.support.compiled import bare_kernel
from foreplan.support.errors import Notice
from foreplan.support.random import Rng

_FIRST_CHECK = 1_000  # steps; then each time that they grow by half
# After a failed check the agent goes round these, and follows whichever policy earns more in its trials.
_PLANNING, _LEARNING, _TRYING_LEARNED, _TRYING_PLANNED = range(4)
_ROUND = (_LEARNING, _LEARNING, _TRYING_LEARNED, _TRYING_PLANNED)
_COURSE = np.dtype([("mode", "i8"), ("turn", "i8"), ("began", "i8"), ("until", "i8")])


class _Brain(NamedTuple):
    hopes: Hopes
    sarsa: SarsaBrain
    course: Records  # `until` is the next check, or the end of the turn, in steps counted
    set_aside: Floats  # Sarsa's values, while the planned policy acts
    scores: Floats  # of the learned and the planned policy; NaN before a trial


@bare_kernel
def _learn(
    brain: _Brain,
    table: Table,
    state: int,
    action: int,
    reward: float,
    after: int,
    terminated: bool,
    truncated: bool,
) -> bool:
    note_step(brain.hopes, table, state, action, reward, after, terminated, truncated)
    course = brain.course[0]
    if course["mode"] == _PLANNING:
        return back_up_pair(brain.hopes, table, state, action)
    if course["mode"] != _TRYING_PLANNED:
        sarsa_step(brain.sarsa, table, state, action, reward, after, terminated, truncated)
    return brain.hopes.experience.size[0] >= course["until"]  # type: ignore[no-any-return]


@bare_kernel
def _run(brain: _Brain, table: Table, world: World, rng: Rng, clocks: Records, episodes: Records) -> bool:
    return run_steps(_learn, brain, table, world, rng, clocks, episodes)


class Explorer(Optimism):
    """`Optimism`, with a check of its model.

    If earlier steps clearly help to predict what happens, the observation is not the whole state, and
    planning can mislead. The agent then learns by Sarsa(lambda), from the values that it has, and its
    `policy` is the learned or the planned one, whichever has lately earned more.
    """

    _learn, _run = staticmethod(_learn), staticmethod(_run)  # type: ignore[assignment]

    def __init__(self, env: Any, *, discount: float, seed: int = 0, episode_steps: int | None = None) -> None:
        super().__init__(env, discount=discount, seed=seed, episode_steps=episode_steps)
        sarsa = SarsaBrain.empty(self.table, step_size=0.05, trace_decay=0.95)
        course = np.array([(_PLANNING, 0, 0, _FIRST_CHECK)], _COURSE)
        self.brain = _Brain(self.brain, sarsa, course, np.zeros(self.table.q.shape), np.full(2, np.nan))

    @property
    def fell_back(self) -> bool:
        """Whether it has stopped trusting its model."""
        return bool(self.brain.course["mode"][0] != _PLANNING)

    @property
    def _hopes(self) -> Hopes:
        return self.brain.hopes  # type: ignore[no-any-return]

    def _reserve(self, steps: int) -> None:
        self.brain = self.brain._replace(hopes=with_room(self._hopes, steps))

    def _values(self) -> Floats:
        learned, planned = self.brain.scores
        return self._learned() if learned > planned else super()._values()

    def _learned(self) -> Floats:
        if self.brain.course["mode"][0] != _TRYING_PLANNED:
            return self.table.q
        return np.where(self.table.q == -np.inf, -np.inf, np.nan_to_num(self.brain.set_aside, neginf=0.0))

    def _attend(self) -> None:
        steps, course = int(self._hopes.experience.size[0]), self.brain.course[0]
        if not self.fell_back and steps >= course["until"]:
            course["until"] = 1.5 * steps
            if self.place.mdp is None and self._is_misled():
                self.table.q[:], course["mode"] = super()._values(), _LEARNING
                warnings.warn(
                    f"After {steps:,} steps, the observation clearly leaves out something that matters. The "
                    "agent now learns by Sarsa(lambda), and keeps its plan only while that earns more.",
                    Notice,
                    stacklevel=2,
                )
        if self.fell_back:
            self._next_turn(steps)
            return
        super()._attend()
        # A wrong model can be sure that an action is useless. Only random tries then show its fault.
        audits = self._mood()[1] > 0 and self.brain.hopes.counts.size[0] < steps / 20
        self.table = self.table._replace(exploration=min(0.5, 25 / steps**0.5) if audits else 0.0)

    def _next_turn(self, steps: int) -> None:
        course, scores = self.brain.course[0], self.brain.scores
        if course["mode"] != _LEARNING:
            trial = int(course["mode"] == _TRYING_PLANNED)
            score = earned(self._hopes.experience.steps[course["began"] : steps], self.table.discount)
            scores[trial] = score if np.isnan(scores[trial]) else (scores[trial] + score) / 2
        self.table.q[:] = self._learned()
        mode = _ROUND[course["turn"] % len(_ROUND)]
        if mode == _TRYING_PLANNED:
            self.brain.set_aside[:], self.table.q[:] = self.table.q, super()._values()
        self.brain.course[0] = mode, course["turn"] + 1, steps, steps + max(300, steps // 20)
        self.table = self.table._replace(exploration=0.1 if mode == _LEARNING else 0.0)

    def _is_misled(self) -> bool:
        hopes = self._hopes
        steps = hopes.experience.steps[: hopes.experience.size[0]]
        misled = mispredicts_returns(steps, hopes.plain, self.table.discount, self.table.q.shape[1])
        return misled or has_memory(self.model)
