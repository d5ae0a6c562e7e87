"""Agents that count what happens, and act where the counts leave most to hope for.

The solver replans, from its last values, every few steps. In between, each step's pair is backed up alone.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from foreplan.agents.agent import Agent
from foreplan.agents.counted import Counted
from foreplan.agents.loop import Records, run_steps
from foreplan.core.world import World
from foreplan.learning.table import Table, best_value
from foreplan.models.growing import ENDED, Counts, Experience, count, remember
from foreplan.support.arrays import Floats
from foreplan.support.compiled import bare_kernel, inlined
from foreplan.support.random import Rng

# Standard errors, and stakes for each try, that are added to a pair. No one setting suits every world: a
# large bonus is harvested on loops, and a small one gives up too soon. So the agent takes these in turn.
_MOODS, _MOOD_STEPS = ((1.0, 0.0), (0.5, 0.0), (2.0, 0.0), (1.0, 2.0)), 300
_NOVELTY_SHARE = 0.3  # of unseen outcomes, that are hoped to be good
_LONGEST_DISCOUNT = 0.995  # for exploring: a bonus on a loop must not add up without limit
_BANDS = 40  # of tries: 1, 2-3, 4-7, ...
_OUTLOOK = np.dtype(
    [
        (name, "f8")
        for name in (
            "least_reward",
            "greatest_reward",
            "next_plan",  # in steps counted
            "next_survey",
            "stake",  # the scale of the values
            "top",  # the greatest plain value
            "untried",  # the hoped value of an untried action
            "first_hope",  # the hope of a pair after its first try
        )
    ]
)


class Hopes(NamedTuple):
    counts: Counts
    experience: Experience
    hopes: Floats  # for each pair, what its Q has above its mean target, times the root of its tries
    surprises: Floats  # 2 x bands: the steps of pairs with so many tries, and those with a new outcome
    plain: Floats  # for each state, its value if the counts are exact
    hoped: Floats  # and with all that may be hoped for
    outlook: Records


@inlined
def note_step(
    brain: Hopes,
    table: Table,
    state: int,
    action: int,
    reward: float,
    after: int,
    terminated: bool,
    truncated: bool,
) -> None:
    pair, outlook = state * table.q.shape[1] + action, brain.outlook[0]
    remember(brain.experience, state, action, reward, after, terminated, truncated)
    before = brain.counts.tries[pair]
    new = count(brain.counts, pair, reward, after, terminated)
    if before == 0:
        brain.hopes[pair] = outlook["first_hope"]
    else:
        brain.surprises[0, int(math.log2(before))] += 1
        brain.surprises[1, int(math.log2(before))] += new
    least, greatest = min(outlook["least_reward"], reward), max(outlook["greatest_reward"], reward)
    if greatest - least > 1.5 * (outlook["greatest_reward"] - outlook["least_reward"]):
        outlook["next_plan"] = outlook["next_survey"] = 0
    outlook["least_reward"], outlook["greatest_reward"] = least, greatest


@inlined
def back_up_pair(brain: Hopes, table: Table, state: int, action: int) -> bool:
    """Returns whether it is time to replan."""
    counts, pair = brain.counts, state * table.q.shape[1] + action
    discount, tries = min(table.discount, _LONGEST_DISCOUNT), counts.tries[pair]
    position, total = np.int64(counts.newest[pair]), 0.0
    while position >= 0:
        outcome = counts.outcomes[position]
        total += outcome["reward_sum"]
        if outcome["after"] != ENDED:
            total += outcome["count"] * discount * best_value(table.q, outcome["after"])
        position = np.int64(outcome["older"])
    if table.q[state, action] > -np.inf:
        table.q[state, action] = total / tries + brain.hopes[pair] / math.sqrt(tries)
    return brain.experience.size[0] >= brain.outlook[0]["next_plan"]  # type: ignore[no-any-return]


@bare_kernel
def _learn(
    brain: Hopes,
    table: Table,
    state: int,
    action: int,
    reward: float,
    after: int,
    terminated: bool,
    truncated: bool,
) -> bool:
    note_step(brain, table, state, action, reward, after, terminated, truncated)
    return back_up_pair(brain, table, state, action)


@bare_kernel
def _run(brain: Hopes, table: Table, world: World, rng: Rng, clocks: Records, episodes: Records) -> bool:
    return run_steps(_learn, brain, table, world, rng, clocks, episodes)


class Optimism(Agent):
    """Acts as if each pair were as good as its counts allow. Its `policy` takes the counts as they are.

    A pair's hope has two parts: the standard error of its mean target, and the chance of an outcome that it
    has not shown yet, which is judged by how often pairs with as many tries have had one.
    """

    _learn, _run = staticmethod(_learn), staticmethod(_run)

    def __init__(self, env: Any, *, discount: float, seed: int = 0, episode_steps: int | None = None) -> None:
        super().__init__(env, discount=discount, exploration=0.0, seed=seed, episode_steps=episode_steps)
        pairs, states = self.table.q.size, len(self.table.q)
        tables = np.zeros(pairs), np.zeros((2, _BANDS)), np.zeros(states), np.zeros(states)
        self.brain = Hopes(Counts.empty(pairs), Experience.empty(), *tables, np.zeros(1, _OUTLOOK))

    @property
    def _hopes(self) -> Hopes:
        return self.brain  # type: ignore[no-any-return]

    @property
    def model(self) -> Any:
        """The `CountModel` that `learn` gives for all the steps so far."""
        return self._hopes.experience.counted(self.place.states, self.place.actions, self.place.minimise)

    def _reserve(self, steps: int) -> None:
        self.brain = with_room(self.brain, steps)

    def _values(self) -> Floats:
        q = self.table.q
        counted = Counted(self._hopes.counts, q, min(self.table.discount, 1 - 1e-6))
        if len(counted.pairs) == 0:
            return np.where(q > -np.inf, 0.0, q)
        _, tried, untried = self._plain(counted, 1e-9)
        values = np.where(q > -np.inf, untried, q)
        values.reshape(-1)[counted.pairs] = tried
        return values

    def _plain(self, counted: Counted, share: float) -> tuple[Floats, Floats, float]:
        """Without hope: what is untried is taken to pay the least reward for ever."""
        brain, outlook = self._hopes, self._hopes.outlook[0]
        precision = share * (outlook["greatest_reward"] - outlook["least_reward"])
        untried = outlook["least_reward"] / (1 - min(counted.discount, _LONGEST_DISCOUNT))
        values, q = counted.solve(
            counted.shares, np.zeros(len(counted.pairs)), untried, brain.plain, precision
        )
        return values, q, untried

    def _attend(self) -> None:
        brain, q, outlook = self._hopes, self.table.q.reshape(-1), self._hopes.outlook[0]
        counted = Counted(brain.counts, self.table.q, min(self.table.discount, _LONGEST_DISCOUNT))
        steps = int(brain.experience.size[0])
        outlook["next_plan"] = steps + max(20, len(counted.outcomes) / 40, steps / 150)
        if len(counted.pairs) == 0:
            return
        if steps >= outlook["next_survey"]:
            outlook["next_survey"] = 1.1 * steps
            self._survey(counted)
        scatter, novelty = counted.scatter(brain.plain), _NOVELTY_SHARE * self._novelty(counted.tries)
        chances, unseen, luck = self._imagine(counted, novelty, scatter)
        beyond = outlook["top"] + outlook["stake"]  # what an outcome not yet seen may be worth
        precision = 1e-5 * outlook["stake"]
        brain.hoped[:], q[counted.pairs] = counted.solve(
            chances, unseen * beyond + luck, outlook["untried"], brain.hoped, precision
        )
        means = counted.by_pair(counted.shares * counted.targets(brain.hoped))
        brain.hopes[counted.pairs] = (q[counted.pairs] - means) * np.sqrt(counted.tries)
        outlook["first_hope"] = np.median(scatter)

    def _survey(self, counted: Counted) -> None:
        """Take the scale of the values from the plain model."""
        brain, q, outlook = self._hopes, self.table.q.reshape(-1), self._hopes.outlook[0]
        values = self._plain(counted, 1e-5)[0]
        # States that lead only into the unknown say nothing of the scale.
        known = values[counted.states]
        brain.plain[:] = np.maximum(values, np.quantile(known, 0.1))
        outlook["top"] = max(known.max(), 0.0)
        reward_span = outlook["greatest_reward"] - outlook["least_reward"]
        outlook["stake"] = max(outlook["top"] - min(np.median(known), 0.0), reward_span) or 1.0
        outlook["untried"] = outlook["top"] + 3 * outlook["stake"]
        q[(brain.counts.tries == 0) & (q > -np.inf)] = outlook["untried"]

    def _mood(self) -> tuple[float, float]:
        return _MOODS[int(self._hopes.experience.size[0]) // _MOOD_STEPS % len(_MOODS)]

    def _novelty(self, tries: Floats) -> Floats:
        """The chance that a pair with so many tries shows a new outcome next."""
        steps, surprises = self._hopes.surprises
        bands = np.log2(tries).astype(np.int64)
        rates, rate = np.empty(bands.max() + 1), 1.0
        for band in range(len(rates)):
            rates[band] = rate = (surprises[band] + rate) / (steps[band] + 2)
        # A world that has been deterministic so far may still have an exception.
        return np.asarray(np.maximum(rates[bands] * 2.0**bands, 0.01) / tries)

    def _imagine(self, counted: Counted, novelty: Floats, scatter: Floats) -> tuple[Floats, Floats, Floats]:
        """The chance of each outcome; and for each pair the chance of an unseen one, and a bonus."""
        errors, stakes = self._mood()
        bonus = errors * scatter / np.sqrt(counted.tries)
        if stakes and not counted.has_untried.any():
            # Nothing bounds what lies beyond a run of bad luck, so go where tries are fewest.
            bonus += stakes * self._hopes.outlook[0]["stake"] * self._novelty(np.ones(1)) / counted.tries
        return counted.spread(1 - novelty) * counted.shares, novelty, bonus


class PosteriorSampling(Optimism):
    """Acts by the best policy of a model drawn from the posterior, and draws again at each replanning.

    Outcomes follow a Dirichlet, with a share for those not yet seen, and mean rewards a normal. Untried
    actions are hoped for as in `Optimism`.
    """

    def _imagine(self, counted: Counted, novelty: Floats, scatter: Floats) -> tuple[Floats, Floats, Floats]:
        rng = np.random.default_rng([self.seed, int(self._hopes.experience.size[0])])
        outcomes = counted.outcomes
        unseen = rng.beta(novelty * counted.tries, np.maximum(1 - novelty, 0.01) * counted.tries)
        chances = counted.spread(1 - unseen) * counted.normalised(rng.standard_gamma(outcomes["count"]))
        # The Dirichlet already varies the next state, so only the rewards' own scatter is added.
        errors = counted.scatter(np.zeros(len(self.table.q))) / np.sqrt(counted.tries)
        return chances, unseen, errors * rng.standard_normal(len(errors))


def with_room(brain: Hopes, steps: int) -> Hopes:
    return brain._replace(counts=brain.counts.with_room(steps), experience=brain.experience.with_room(steps))
