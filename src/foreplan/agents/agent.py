"""What all agents share: acting, observing, and the training loop."""

import os
from time import monotonic
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from foreplan.agents.loop import CLOCK, EPISODE, advance, allow
from foreplan.agents.places import Place, no_action_at
from foreplan.core.policy import Policy
from foreplan.core.simulator import finite
from foreplan.learning.history import History
from foreplan.learning.table import Table, choose
from foreplan.models.growing import with_room
from foreplan.support.arrays import Columns, Floats
from foreplan.support.errors import InputError
from foreplan.support.options import check_seed, check_share, check_whole
from foreplan.support.output import to_frame
from foreplan.support.pinning import pinned
from foreplan.support.random import new_rng
from foreplan.support.shown import Shown
from foreplan.support.watch import Watch

if TYPE_CHECKING:
    import pandas as pd

_BATCH_SECONDS = 0.02  # so that Ctrl-C is heard
_NEVER = 2**62
_WORTH_PINNING = 256  # steps in a batch


class Agent(Shown):
    """Learns only from `reset` and `step`, or from what `observe` is told.

    A subclass keeps all that it learns in `table` and in `brain`, a tuple of arrays, numbers and such tuples.
    It supplies two kernels: `_learn`, of the type `loop.Learn`, and `_run`, which is `loop.run_steps` on it.
    `options` are the keywords that would make it again.
    """

    _learn: ClassVar[Any]
    _run: ClassVar[Any]
    brain: Any
    adrift = False  # it was loaded, and its environment has yet to be brought to where it was
    interrupted = False  # `foreplan.train` stopped it early

    def __new__(cls, *arguments: Any, **options: Any) -> Self:
        """For continuous observations, or with `features`, an agent makes way for its twin over features."""
        from foreplan.agents.train import check_discount, suited

        env = arguments[0] if arguments else options.get("env")
        if env is None:  # it is being copied
            return super().__new__(cls)
        check_discount(cls, options)
        kind = suited(cls, env, options)
        return super().__new__(cls) if kind is cls else kind(*arguments, **options)  # type: ignore[return-value]

    def __init__(
        self, env: Any, *, discount: float, exploration: float, seed: int, episode_steps: int | None
    ) -> None:
        check_seed(seed)
        if episode_steps is not None:
            check_whole("episode_steps", episode_steps)
        self.place, self.seed = env if isinstance(env, Place) else Place(env), int(seed)
        self.options: dict[str, Any] = {"discount": discount, "seed": seed, "episode_steps": episode_steps}
        q = np.zeros((len(self.place.states), len(self.place.actions)))
        if self.place.mdp is not None:
            q[self.place.world()[0].pairs < 0] = -np.inf
        shares = check_share("the discount", discount), check_share("exploration", exploration)
        self.table = Table(q, np.zeros((0, 0)), new_rng(seed, 0), *shares)
        self.world_rng = new_rng(seed, 1)
        self.clocks, self.episodes = np.zeros(1, CLOCK), np.zeros(0, EPISODE)
        self.clocks["state"], self.clocks["cut"] = -1, episode_steps or self.place.usual_cut() or _NEVER
        # The actions of the episode under way in a Python environment; None if it cannot be gone on with.
        self.trace: list[int] | None = []
        self._room, self._batch = 0, 64
        self._masks: dict[int, Any] = {}  # the last one applied in each state

    def _reserve(self, steps: int) -> None:
        """Make room in the brain for so many more steps."""

    def _attend(self) -> None:
        """Do the work in Python that `_learn` has asked for."""

    def _values(self) -> Floats:
        """The action values that the policy is greedy in."""
        return self.table.q

    @property
    def steps(self) -> int:
        """The real steps so far, without those of a log."""
        return int(self.clocks["steps"][0])

    @property
    def discount(self) -> float:
        return float(self.options["discount"])

    @property
    def history(self) -> History:
        return self._history(0)

    @property
    def q(self) -> Floats:
        """A copy of the action values, as states x actions. A masked action has the worst infinity."""
        return -self._values() if self.place.minimise else self._values().copy()

    def action_values(self, state: Any, /) -> dict[Any, float]:
        """{action: estimate} for the actions that a state allows."""
        values = self._values()[self.place.state(state)].tolist()
        pairs = zip(self.place.actions, values, strict=True)
        return {action: value * self.place.sign + 0.0 for action, value in pairs if value > -np.inf}

    def value(self, state: Any, /) -> float:
        """The best of the state's action values: an estimate, with no bound. A terminal state is worth 0."""
        best = float(self._values()[self.place.state(state)].max())
        return 0.0 if best == -np.inf else best * self.place.sign + 0.0

    @property
    def policy(self) -> Policy:
        """Greedy, without exploration. It answers for every state, visited or not."""
        values = self._values()
        acting = (values > -np.inf).any(axis=1)
        choices = values.argmax(axis=1)[acting].astype(np.uint32)
        first = np.append(0, np.cumsum(acting)).astype(np.uint32)
        return Policy(self.place.states, self.place.actions, first, choices, np.ones(len(choices)))

    def to_frame(self) -> "pd.DataFrame":
        """The rows of `policy`, each with the agent's estimate of its state's value or cost."""
        return to_frame(self._table())

    def _table(self) -> Columns:
        values = self._values()
        acting = (values > -np.inf).any(axis=1)
        return {
            "state": self.place.states.array[acting],
            "action": self.place.actions.array[values.argmax(axis=1)[acting]],
            "cost" if self.place.minimise else "value": values.max(axis=1)[acting] * self.place.sign + 0.0,
        }

    def act(self, observation: Any, info: Any = None) -> Any:
        """The action to take now, exploring as in training. `info` may hold an `action_mask`."""
        state = self._aside(observation, info)
        if self.place.is_terminal(state):
            raise InputError(f"state {observation!r} is terminal: there is no action to take")
        return self.place.action(choose(self.table, state))

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool = False,
        truncated: bool = False,
        info: Any = None,
    ) -> None:
        """Learn from one step of a loop that you own. `info` is what came with the next observation."""
        if isinstance(terminated, dict) or isinstance(truncated, dict):
            raise InputError("observe takes terminated and truncated as flags, and then info")
        state, choice = self._recall(observation), self.place.choice(action)
        reward = self._checked(reward, state, choice) * self.place.sign
        after = self._enter(next_observation, info, terminated)
        terminated = bool(terminated) or self.place.is_terminal(after)
        self._take(state, choice, reward, after, terminated, bool(truncated) and not terminated)
        self.trace = None  # the user's episode is not one that `train` can go on with

    def train(
        self,
        *,
        steps: int | None = None,
        episodes: int | None = None,
        time_limit: float | None = None,
        progress: bool | None = None,
    ) -> History:
        """Act for so many more steps or episodes, whichever comes first, and return the episodes finished.

        An unfinished episode goes on in the next call. Ctrl-C and `TimeLimitError` keep what was learned.
        """
        if steps is None and episodes is None and time_limit is None:
            raise InputError("say how long to train: steps=, episodes= or time_limit=")
        if steps is None and time_limit is None and self.is_endless():
            raise InputError("no episode ends in this world; give steps=, or cut them with episode_steps=")
        clock = self.clocks[0]
        check_whole("steps", 0 if steps is None else steps, 0)
        check_whole("episodes", 0 if episodes is None else episodes, 0)
        if self.adrift:
            from foreplan.agents.storage import bring_back

            self.trace, self.adrift = self.trace if bring_back(self) else None, False
        first, last = int(clock["episodes"]), _NEVER if steps is None else self.steps + steps
        clock["last_episode"] = _NEVER if episodes is None else first + episodes
        with Watch("training", time_limit=time_limit, progress=progress) as watch:
            while self.steps < last and clock["episodes"] < clock["last_episode"]:
                started, batch = monotonic(), min(self._batch, last - self.steps)
                if self.trace is None:
                    self._abandon_episode()
                self._in_python(batch) if self.place.mdp is None else self._compiled(batch)
                quick = monotonic() - started < _BATCH_SECONDS
                self._batch = min(2 * self._batch, 2**18) if quick else max(self._batch // 2, 1)
                watch.note = f"{self.steps:,} steps, {clock['episodes']:,} episodes"
                watch.tick()
        return self._history(first)

    def learn_from(self, log: Any) -> Self:
        """Learn from a log, or what `learn` made of one, as if its steps had just been taken."""
        from foreplan.agents.table_logs import steps_of

        for step in steps_of(log, self.place):
            self.absorb(*step)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.npz` file, from which `load_agent` goes on exactly as this agent would."""
        from foreplan.agents.storage import save_agent

        save_agent(self, path)

    def absorb(
        self, state: int, choice: int, reward: float, after: int, terminated: bool, truncated: bool
    ) -> None:
        """Learn from a step given as positions, without counting it as a real one."""
        if self._room == 0:
            self._make_room(256)
        self._room -= 1
        if self._learn(self.brain, self.table, state, choice, reward, after, terminated, truncated):
            self._attend()

    def _take(
        self, state: int, choice: int, reward: float, after: int, terminated: bool, truncated: bool
    ) -> None:
        self.absorb(state, choice, reward, after, terminated, truncated)
        advance(self.clocks, self.episodes, reward, after, terminated or truncated)

    def _make_room(self, steps: int) -> None:
        self._reserve(steps)
        self.episodes, self._room = with_room(self.episodes, self.clocks["episodes"][0] + steps), steps

    def _compiled(self, steps: int) -> None:
        (world, lasts), before = self.place.world(), self.steps
        self._make_room(steps)
        self.clocks["last_step"], self._room = before + min(steps, lasts), 0
        try:
            while self._run(self.brain, self.table, world, self.world_rng, self.clocks, self.episodes):
                self._attend()
        finally:
            if self.place.env is not None:
                self.place.env.clock += self.steps - before

    def _in_python(self, steps: int) -> None:
        env, clock, action_of = self.place.env, self.clocks[0], self.place.action
        state, cut, trace = int(clock["state"]), int(clock["cut"]), self.trace or []
        self._make_room(steps)
        self._room, learn, pick = 0, self._learn, choose
        if steps >= _WORTH_PINNING:
            learn = pinned(learn, self.brain, self.table, 0, 0, 0.0, 0, False, False)
            pick = pinned(choose, self.table, 0)
        self.trace = None  # if this is interrupted, the environment may be a step ahead
        for _ in range(steps):
            if state < 0:
                if clock["episodes"] >= clock["last_episode"]:
                    break
                state, trace = self._begin(*self.reset()), []
            choice = pick(self.table, state)
            observation, reward, terminated, truncated, info = env.step(action_of(choice))
            trace.append(choice)
            terminated = bool(terminated)
            truncated = bool(truncated or len(trace) == cut) and not terminated
            reward, after = self._checked(reward, state, choice), self._enter(observation, info, terminated)
            if learn(self.brain, self.table, state, choice, reward, after, terminated, truncated):
                self._attend()
                learn, pick = self._learn, choose  # the brain may hold other types now
            advance(self.clocks, self.episodes, reward, after, terminated or truncated)
            state = -1 if terminated or truncated else after
        self.trace = trace if state >= 0 else []

    def reset(self) -> tuple[Any, Any]:
        """Each episode has its own seed, so that a saved agent can bring the environment back."""
        started = self.steps - int(self.clocks["length"][0])
        return self.place.env.reset(seed=(self.seed << 40) + started)  # type: ignore[no-any-return]

    def _abandon_episode(self) -> None:
        self.clocks["state"], self.clocks["return"], self.clocks["length"], self.trace = -1, 0.0, 0, []

    def is_endless(self) -> bool:
        """Whether it is known that none of its episodes ends or is cut."""
        return bool(self.clocks["cut"][0] == _NEVER) and self.place.is_endless()

    def is_at(self, observation: Any) -> bool:
        """Whether the episode under way has got there."""
        return bool(self.place.state(observation) == self.clocks["state"][0])

    def stored_options(self) -> dict[str, Any]:
        """`options`, fit for JSON."""
        return self.options

    def _begin(self, observation: Any, info: Any) -> int:
        return self._enter(observation, info, False)

    _aside = _begin  # for an observation that is only asked about

    def _recall(self, observation: Any) -> int:
        return self.place.state(observation)

    def _named(self, state: int) -> Any:
        return self.place.states[state]

    def _enter(self, observation: Any, info: Any, terminated: bool) -> int:
        state = self.place.state(observation)
        if terminated or not info:
            return state
        given = info.get("action_mask")
        key = (given.dtype, given.tobytes()) if type(given) is np.ndarray else None
        if key is not None and self._masks.get(state) == key:
            return state
        mask = self.place.mask(info, observation)
        if mask is not None and not allow(self.table.q, state, mask):
            raise no_action_at(observation)
        self._masks[state] = key
        return state

    def _checked(self, reward: Any, state: int, choice: int) -> float:
        try:
            return finite(reward, "the reward")
        except InputError as error:
            pair = f"action {self.place.actions[choice]!r} in state {self._named(state)!r}"
            raise InputError(f"at step {self.steps + 1:,}, for {pair}, {error}") from None

    def _history(self, first: int) -> History:
        done = self.episodes[first : self.clocks["episodes"][0]]
        return History(done["return"] * self.place.sign + 0.0, done["length"].copy(), done["steps"].copy())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.steps:,} steps, {len(self.history):,} episodes)"
