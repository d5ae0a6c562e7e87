"""Dyna-Q and Dyna-Q+: Q-learning on each real step, and then on steps drawn from a model."""

import math
from typing import Any, NamedTuple

import numpy as np

from foreplan.agents.agent import Agent
from foreplan.agents.loop import Records, run_steps
from foreplan.core.world import World
from foreplan.learning.table import Table, q_learning_update
from foreplan.models.growing import ENDED, Counts, Experience, count, draw_outcome, fade, remember
from foreplan.models.tried import Tried, enlist, note_try, put_down_to_chance
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import bare_kernel, inlined
from foreplan.support.errors import InputError
from foreplan.support.options import check_number, check_share, check_whole
from foreplan.support.random import Rng, below, new_rng

_MODELS = ("auto", "counts", "tuples", "recent")
_AUTO, _COUNTS, _TUPLES, _RECENT = range(4)
_KEPT = 1 - 1 / 50  # of a pair's past, each time that the recent model sees it tried


class _Brain(NamedTuple):
    experience: Experience
    counts: Counts
    tried: Tried
    plain: Floats  # the action values without the bonus; no rows if there is no bonus
    rng: Rng  # for planning only
    updates: Ints  # one number
    model: int
    planning_steps: int
    step_size: float
    kappa: float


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
    q_learning_update(table, brain.step_size, state, action, reward, after, terminated)
    brain.updates[0] += 1
    remember(brain.experience, state, action, reward, after, terminated, truncated)
    if brain.model == _TUPLES:
        _plan_on_tuples(brain, table)
        return False
    pair = state * table.q.shape[1] + action
    if brain.model == _RECENT:
        fade(brain.counts, pair, _KEPT)
    count(brain.counts, pair, reward, after, terminated)
    entry, now = brain.tried.entries[enlist(brain.tried, pair, state, action)], brain.experience.size[0]
    note_try(brain.tried, entry, reward, ENDED if terminated else after, now)
    if brain.model == _AUTO and entry["varied"] and not brain.tried.chancy[0]:
        put_down_to_chance(brain.tried)
    if brain.kappa == 0:
        _plan(brain, table)
        return False
    plain = Table(brain.plain, table.behaviour, table.rng, table.discount, table.exploration)
    _open_actions(brain, table, state)
    if not terminated:
        _open_actions(brain, table, after)
    q_learning_update(plain, brain.step_size, state, action, reward, after, terminated)
    _plan_with_bonus(brain, table, plain, now)
    return False


@inlined
def _recall(brain: _Brain, table: Table, entry: Any) -> tuple[float, int]:
    """A reward and an `after`, from the model of a tried pair."""
    if entry["varied"]:
        return draw_outcome(brain.counts, entry["state"] * table.q.shape[1] + entry["action"], brain.rng)
    return entry["reward"], np.int64(entry["after"])  # type: ignore[return-value]


@inlined
def _plan(brain: _Brain, table: Table) -> None:
    for _ in range(brain.planning_steps):
        entry = brain.tried.entries[np.uint64(below(brain.rng, brain.tried.size[0]))]
        reward, after = _recall(brain, table, entry)
        q_learning_update(
            table, brain.step_size, entry["state"], entry["action"], reward, after, after == ENDED
        )
    brain.updates[0] += brain.planning_steps


@inlined
def _plan_on_tuples(brain: _Brain, table: Table) -> None:
    for _ in range(brain.planning_steps):
        step = brain.experience.steps[below(brain.rng, brain.experience.size[0])]
        q_learning_update(
            table,
            brain.step_size,
            step["state"],
            step["action"],
            step["reward"],
            step["after"],
            step["terminated"],
        )
    brain.updates[0] += brain.planning_steps


@inlined
def _plan_with_bonus(brain: _Brain, table: Table, plain: Table, now: int) -> None:
    for _ in range(brain.planning_steps):
        entry = brain.tried.entries[np.uint64(below(brain.rng, brain.tried.size[0]))]
        reward, after = _recall(brain, table, entry)
        state, action, bonus = entry["state"], entry["action"], brain.kappa * math.sqrt(now - entry["time"])
        q_learning_update(table, brain.step_size, state, action, reward + bonus, after, after == ENDED)
        if entry["run"] > 0:
            q_learning_update(plain, brain.step_size, state, action, reward, after, after == ENDED)
    brain.updates[0] += brain.planning_steps


@inlined
def _open_actions(brain: _Brain, table: Table, state: int) -> None:
    """Let planning reach all of a state's allowed actions, and copy its mask to the plain values."""
    for action in range(table.q.shape[1]):
        if table.q[state, action] == -np.inf:
            brain.plain[state, action] = -np.inf
        else:
            enlist(brain.tried, state * table.q.shape[1] + action, state, action)
            if brain.plain[state, action] == -np.inf:
                brain.plain[state, action] = 0.0


@bare_kernel
def _run(brain: _Brain, table: Table, world: World, rng: Rng, clocks: Records, episodes: Records) -> bool:
    return run_steps(_learn, brain, table, world, rng, clocks, episodes)


class Planner(Agent):
    """An agent whose brain holds `experience` and `updates`."""

    @property
    def updates(self) -> int:
        """The updates of an action value so far, real and planned."""
        return int(self.brain.updates[0])

    @property
    def model(self) -> Any:
        """The `CountModel` that `learn` gives for a log of all the steps so far."""
        return self.brain.experience.counted(self.place.states, self.place.actions, self.place.minimise)


class DynaQ(Planner):
    """Q-learning, and `planning_steps` updates from a model after each real step; 0 is `QLearning`.

    `model` says where those steps come from. Each choice is sound in a stochastic world.

    - "counts": a tried pair drawn evenly, and one of its outcomes in proportion to their counts.
    - "auto": the counts, once the world has shown chance: some pair has given a new outcome, and lost it
      within 5 tries. Until then a pair gives its last outcome, as in the textbook, so moving walls are seen.
    - "tuples": one of the real steps, drawn evenly.
    - "recent": for a world that changes. A pair gives its last outcome until it has shown chance itself.
      From then on it is counted, with most of the weight on its last 50 tries.
    """

    _learn, _run = staticmethod(_learn), staticmethod(_run)

    def __init__(
        self,
        env: Any,
        *,
        discount: float,
        planning_steps: int = 50,
        step_size: float = 0.1,
        exploration: float = 0.1,
        model: str = "auto",
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        super().__init__(
            env, discount=discount, exploration=exploration, seed=seed, episode_steps=episode_steps
        )
        check_whole("planning_steps", planning_steps, 0)
        if model not in _MODELS:
            raise InputError(f'model must be "auto", "counts", "tuples" or "recent", not {model!r}')
        self.options |= {
            "planning_steps": planning_steps,
            "step_size": step_size,
            "exploration": exploration,
            "model": model,
        }
        pairs = 0 if model == "tuples" else self.table.q.size
        self.brain = _Brain(
            Experience.empty(),
            Counts.empty(pairs),
            Tried.empty(pairs, chancy=model == "counts"),
            np.zeros((0, 0)),
            new_rng(seed, 2),
            np.zeros(1, np.int64),
            _MODELS.index(model),
            int(planning_steps),
            check_share("step_size", step_size, above_zero=True),
            0.0,
        )

    def _reserve(self, steps: int) -> None:
        brain = self.brain
        self.brain = brain._replace(
            experience=brain.experience.with_room(steps),
            counts=brain.counts.with_room(steps),
            tried=brain.tried.with_room(steps * (2 * len(self.place.actions) if brain.kappa else 1)),
        )


class DynaQPlus(DynaQ):
    """Dyna-Q on the "recent" model, planning with a bonus of `kappa` * sqrt(steps since a pair was tried).

    Untried actions of visited states are planned too, as staying put for no reward. The bonus steers
    acting only: `q` and `policy` come from a second table, which gets the same updates without it.
    """

    def __init__(
        self,
        env: Any,
        *,
        discount: float,
        planning_steps: int = 50,
        kappa: float = 1e-3,
        step_size: float = 0.1,
        exploration: float = 0.1,
        seed: int = 0,
        episode_steps: int | None = None,
    ) -> None:
        super().__init__(
            env,
            discount=discount,
            planning_steps=planning_steps,
            step_size=step_size,
            exploration=exploration,
            model="recent",
            seed=seed,
            episode_steps=episode_steps,
        )
        del self.options["model"]
        self.options["kappa"] = kappa
        if check_number("kappa", kappa) > 0:
            self.brain = self.brain._replace(kappa=float(kappa), plain=self.table.q.copy())

    def _values(self) -> Floats:
        if self.brain.kappa == 0:
            return self.table.q
        # `act` may have met a mask that no step has copied yet.
        return np.where(self.table.q > -np.inf, np.nan_to_num(self.brain.plain, neginf=0.0), -np.inf)
