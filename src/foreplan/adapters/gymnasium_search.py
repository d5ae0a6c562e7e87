"""A Gymnasium environment as a problem: its table if it has a faithful one, and otherwise copies of it."""

import dataclasses
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from typing import Any

import gymnasium
from gymnasium import spaces, wrappers

from foreplan.adapters.gymnasium_copies import Snapshot, borrowing, detached
from foreplan.adapters.gymnasium_model import (
    from_table,
    is_built_in_table,
    is_transparent,
    name_of,
    time_limit,
    wrappers_of,
)
from foreplan.adapters.gymnasium_steps import UNKNOWN, Copy, Stepper, mask_in, plain
from foreplan.adapters.gymnasium_trial import Trial, hidden_state
from foreplan.core.labels import Labels
from foreplan.core.mdp import MDP
from foreplan.core.model_simulator import ModelProblem
from foreplan.core.simulator import Interpreted, Kit, Problem
from foreplan.support.errors import InputError
from foreplan.support.hashing import key_of

_PASS_BOTH = "pass what its last reset or step returned, as in search((observation, info))"
_RETRACES = 16  # draws of each step that may have led to the present


def env_problem(env: Any) -> Problem:
    """The environment itself is only ever read."""
    if not isinstance(env, gymnasium.Env):
        raise InputError("a search takes one environment, not a vector of them; make it with gymnasium.make")
    inner: Any = env.unwrapped
    if getattr(inner, "fickle_passenger", False):
        raise hidden_state(env, "whether the passenger is fickle is drawn at reset")
    if all(is_transparent(each) and not hasattr(each, "action_masks") for each in wrappers_of(env)):
        if is_built_in_table(inner):
            return TableProblem(env, _BuiltInTable(inner))
        is_toy = type(inner).step.__module__.startswith("gymnasium.envs.toy_text") and hasattr(inner, "P")
        if is_toy and "step" not in vars(inner) and not hasattr(inner, "action_masks"):
            return TableProblem(env, _ToyTable(inner))
    return CopiesProblem(env)


def _idle(env: Any) -> InputError:
    return InputError(f"{name_of(env)} has not been reset, or its episode is over; call env.reset() first")


def _refuse_idle_wrappers(env: Any) -> None:
    for each in wrappers_of(env):
        if (
            (isinstance(each, wrappers.OrderEnforcing) and not each.has_reset)
            or (isinstance(each, wrappers.Autoreset) and each.autoreset)
            or (
                isinstance(each, wrappers.TimeLimit) and (each._elapsed_steps or 0) >= each._max_episode_steps
            )
        ):
            raise _idle(env)


def _with_info(env: Any, state: Any) -> bool:
    """Whether it is (observation, info), and not an observation that looks so."""
    space = env.observation_space
    looks_so = isinstance(space, spaces.Tuple) and len(space) == 2 and isinstance(space[1], spaces.Dict)
    is_pair = isinstance(state, tuple) and len(state) == 2 and isinstance(state[1], dict)
    return is_pair and not (looks_so and state in space)


class _BuiltInTable:
    """The phase that holds now, in the environment's terms: positions and rewards."""

    def __init__(self, world: Any) -> None:
        self._world, self._source = world, None

    def __call__(self) -> MDP:
        if (mdp := self._world.mdp) is not self._source:
            states, actions = Labels(range(mdp.n_states), "state"), Labels(range(len(mdp.actions)), "action")
            self._mdp: MDP = dataclasses.replace(mdp, states=states, actions=actions, minimise=False)
            self._source = mdp
        return self._mdp

    def now(self) -> int | None:
        return self._world._state if self._world._state >= 0 else None


class _ToyTable:
    """`P` without the masked actions. It is read again if it has been edited."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner
        self._table: Any = None

    def __call__(self) -> MDP:
        inner = self._inner
        if self._table != inner.P:
            table = {state: {act: list(to) for act, to in row.items()} for state, row in inner.P.items()}
            masks = {state: inner.action_mask(state) for state in table if hasattr(inner, "action_mask")}
            allowed = {
                state: {act: to for act, to in row.items() if not masks or masks[state][act]}
                for state, row in table.items()
            }
            self._mdp, self._table = from_table(allowed, inner.initial_state_distrib), table
            self._ends = _ends(table, inner.initial_state_distrib.nonzero()[0].tolist())
        return self._mdp

    def now(self) -> int | None:
        self()
        state = getattr(self._inner, "s", None)
        return None if state is None or state in self._ends else int(state)


def _ends(table: Any, starts: list[int]) -> set[int]:
    """The states that an episode reaches only as it ends."""
    live, waiting, ends = set(starts), starts, set()
    while waiting:
        for outcomes in table[waiting.pop()].values():
            for probability, after, _, terminated in outcomes:
                if probability > 0 and terminated:
                    ends.add(after)
                elif probability > 0 and after not in live:
                    live.add(after)
                    waiting.append(after)
    return ends - live


class TableProblem(ModelProblem):
    """It runs compiled, and any observation may be searched."""

    def __init__(self, env: Any, table: _BuiltInTable | _ToyTable) -> None:
        self._env, self._table = env, table
        super().__init__(table)

    def _use(self, mdp: MDP) -> None:
        super()._use(mdp)
        self.longest = time_limit(self._env) or self.longest

    def root(self, state: Any, kit: Kit) -> int:
        if state is None:
            _refuse_idle_wrappers(self._env)
            if (state := self._table.now()) is None:
                raise _idle(self._env)
        return super().root(state[0] if _with_info(self._env, state) else state, kit)


class CopiesProblem(Interpreted):
    """Only the present can be searched. A state is a `Copy`, whose generators are all the kit's dice."""

    def __init__(self, env: Any) -> None:
        super().__init__()
        self._env, self._stepper = env, Stepper(env)
        self._trial = Trial(env, self._stepper)
        self.n_actions, self.longest = len(self._stepper.all), time_limit(env) or self.longest
        self.advance = self._advance_on_path if self._trial.remembers else self._stepper.step
        self._root: Any = None
        self._snapshot: Any = None
        self._dice_in_use: Any = None

    def measured(self) -> tuple[Any, Any, None]:
        """The bounds of a `Box`, to fit features to. There are no states at hand."""
        space = self._env.observation_space
        return getattr(space, "low", None), getattr(space, "high", None), None

    def start(self, kit: Kit) -> Copy:
        self._dice_in_use = kit.dice
        return self._stepper.reset(detached(self._env, kit.dice)(), kit.dice)

    def root(self, state: Any, kit: Kit) -> Copy:
        _refuse_idle_wrappers(self._env)
        snapshot, self._dice_in_use = detached(self._env, kit.dice), kit.dice
        if self._trial.is_idle(snapshot()):
            raise _idle(self._env)
        root = borrowing(self._stepper.borrowed, kit.dice, partial(self._present, snapshot, state, kit))
        self._root, self._snapshot = root, snapshot
        try:
            if root.legal:
                self._stepper.step(self.fork(root), root.legal[0], kit.dice)
        except gymnasium.error.ResetNeeded:
            raise _idle(self._env) from None
        return root  # type: ignore[no-any-return]

    def _present(self, snapshot: Snapshot, state: Any, kit: Kit) -> Copy:
        """An environment need not keep what it last returned, so that is given, read or retraced."""
        env, name = snapshot(), name_of(self._env)
        if _with_info(self._env, state):
            state, legal = state[0], self._stepper.legal(env, *state)
            known = Copy(env, self._trial.observation(snapshot()), legal)
            known.observation = state if known.observation is UNKNOWN else known.observation
        else:
            known = self._read(env, snapshot, kit)
        if state is not None and known.observation is UNKNOWN:
            raise InputError(
                f"{name} can be searched only from where it is now; give no state, or {_PASS_BOTH}"
            )
        if state is not None and plain(state) != plain(known.observation):
            raise InputError(
                f"{name} can be searched only from where it is now, at {known.observation!r}, "
                f"not from {state!r}"
            )
        return known

    def _read(self, env: Any, snapshot: Snapshot, kit: Kit) -> Copy:
        stepper, observation = self._stepper, self._trial.observation(snapshot())
        legal = stepper.legal(snapshot(), observation, None)
        if legal is not stepper.all or not stepper.masked:
            return Copy(env, observation, legal)
        if (read := self._trial.legal(snapshot())) is not None:
            return Copy(env, observation, read)
        for candidate in self._next_states(snapshot, kit):
            if _contents(candidate.env, kit) == _contents(env, kit):
                return Copy(env, candidate.observation, candidate.legal)
        raise InputError(
            f"{name_of(self._env)} masks actions, and the mask that holds now cannot be found; {_PASS_BOTH}, "
            "or give it a method action_masks()"
        )

    def _next_states(self, snapshot: Snapshot, kit: Kit) -> Iterator[Copy]:
        """Where it may be: where it was last searched, at a start, or one step on."""
        if self._root is not None:
            yield self._root
        for _ in range(_RETRACES):
            yield self._stepper.reset(snapshot(), kit.dice)
            for action in self._root.legal if self._root is not None else ():
                yield self._stepper.step(self.fork(self._root), action, kit.dice)[0]

    def observed(self, state: Any, kit: Kit) -> Copy:
        observation, info = state if _with_info(self._env, state) else (state, {})
        mask = mask_in(observation, info)
        legal = self._stepper.all if mask is None else self._stepper.allowed(mask, observation)
        return Copy(None, observation, legal)

    def has_changed(self) -> bool:
        return True

    def shown(self, state: Copy) -> Any:
        if state.observation is UNKNOWN:
            raise InputError(f"{name_of(self._env)} does not keep its last observation; {_PASS_BOTH}")
        return state.observation

    def label(self, action: int) -> Any:
        return self._stepper.actions.labels[action]

    def number(self, label: Any) -> int:
        try:
            return self._stepper.actions.position(label)
        except InputError:
            return -1

    def fork(self, state: Copy) -> Copy:
        if state.env is None:  # it was only observed, and is never advanced
            return state
        env = self._snapshot() if state is self._root else Snapshot(state.env, self._dice_in_use)()
        return Copy(env, deepcopy(state.observation), state.legal, state.path)

    def legal(self, state: Copy) -> list[int]:
        return state.legal

    def state_key(self, state: Copy) -> int:
        return key_of((plain(state.observation), state.legal, state.path))

    def _advance_on_path(self, copy: Copy, action: int, dice: Any) -> tuple[Copy, float, bool]:
        before = self.state_key(copy)
        copy, reward, done = self._stepper.step(copy, action, dice)
        copy.path = key_of((before, action, reward))
        return copy, reward, done


def _contents(env: Any, kit: Kit) -> bytes:
    """Equal only for copies in the same state."""
    env.unwrapped.np_random = kit.dice  # this also forgets the seed
    return Snapshot(Snapshot(env, kit.dice)(), kit.dice).written
