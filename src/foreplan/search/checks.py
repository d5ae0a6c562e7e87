"""Explain what is wrong with a user's simulator."""

import random
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from foreplan.core.plain_simulator import GENERATORS
from foreplan.core.simulator import Problem
from foreplan.search import claims
from foreplan.search.claims import Visit
from foreplan.search.probing import Probe, brief, generator, likeness
from foreplan.support.errors import InputError
from foreplan.support.options import check_seed, check_share, check_whole

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class SimulatorReport:
    """What random play showed of a simulator in which no fault was found."""

    name: str
    compiled: bool
    players: int
    chance: bool
    steps: int
    mean_actions: float
    most_actions: int
    episodes: int  # that came to an end
    mean_length: float  # of those; NaN if there were none
    notes: tuple[str, ...]  # speed-ups on offer, and things to look at

    def to_frame(self) -> "pd.DataFrame":
        from foreplan.support.output import to_frame

        row = asdict(self) | {"notes": " ".join(self.notes)}
        return to_frame({name: np.array([value]) for name, value in row.items()})

    def __repr__(self) -> str:
        length = f"episodes of {self.mean_length:.3g} steps" if self.episodes else "no episode ended"
        return "\n".join(
            [
                f"{self.name}: no fault found in {self.steps:,} random steps.",
                f"{'Compiled' if self.compiled else 'Plain Python'}, "
                f"{'two players' if self.players == 2 else 'one player'}, {'with' if self.chance else 'no'} "
                f"chance, {self.mean_actions:.3g} actions a state (at most {self.most_actions}), {length}.",
                *(f"- {note}" for note in self.notes),
            ]
        )


def check_simulator(
    simulator: Any,
    *,
    state: Any = None,
    discount: float | None = None,
    horizon: int | None = None,
    steps: int = 2_000,
    seed: int = 0,
) -> SimulatorReport:
    """Play at random from the start, or from `state`, and test the simulator against the protocol.

    The first fault raises an `InputError` that names the method, the state and the fix. An exception of the
    simulator's own passes through, with a note of the call. Faults in states that random play does not reach
    are not found. Give the `discount` or `horizon` that the searcher will get.
    """
    check_whole("steps", steps)
    check_seed(seed)
    if horizon is not None:
        check_whole("the horizon", horizon)
    if isinstance(simulator, type):
        raise InputError(f"{simulator.__name__} is a class; call it, as in {simulator.__name__}()")
    probe = Probe(simulator)
    discount = probe.traits.discount if discount is None else check_share("the discount", discount)
    outside, rng = _outside(simulator), generator(seed)
    longest = horizon or (Problem.longest if discount == 1 else max(steps // 10, 1))
    episodes: list[list[Visit]] = []
    visits: list[Visit] = []
    while len(visits) < steps:
        first = probe.start(int(rng.integers(2**62))) if state is None else state
        episodes.append(_episode(probe, first, longest, rng, outside))
        visits += episodes[-1]
    for at in rng.permutation(len(visits))[:500]:
        _repeat(probe, visits[at], outside)

    chance = _has_chance(probe, visits, rng)
    ended = [len(episode) for episode in episodes if episode[-1].ended]
    if not ended and discount == 1 and horizon is None:
        raise probe.fault(
            "step",
            f"ended no episode in {longest:,} random steps, and the discount is 1; return done or allow no "
            "actions at the end, or else give a discount below 1 or a horizon",
        )
    for episode in episodes:
        claims.check_best_return(probe, episode, discount)
    notes = claims.check_sides(probe, visits)
    if "key" in probe.has:
        claims.check_key(probe, visits, chance)
    if "outcomes" in probe.has:
        claims.check_outcomes(probe, visits)
    if compiled := hasattr(simulator, "_foreplan_engine"):
        claims.check_compiled(probe, visits)
    counts = [len(visit.actions) for visit in visits]
    return SimulatorReport(
        probe.name,
        compiled,
        probe.traits.players,
        chance,
        len(visits),
        float(np.mean(counts)),
        max(counts),
        len(ended),
        float(np.mean(ended)) if ended else float("nan"),
        (*notes, *_offers(probe, visits, chance)),
    )


def _episode(
    probe: Probe, state: Any, longest: int, rng: np.random.Generator, outside: dict[str, Any]
) -> list[Visit]:
    visits: list[Visit] = []
    if not (actions := probe.actions(state)):
        raise probe.fault(
            "actions", "allows nothing, though an episode starts there; list its actions", state
        )
    while actions and len(visits) < longest:
        action, seed = actions[rng.integers(len(actions))], int(rng.integers(2**62))
        player, dice = probe.player(state), generator(seed)
        unused = dice.bit_generator.state["state"]["state"].tolist()
        result = probe.step(state, action, dice)
        drew = dice.bit_generator.state["state"]["state"].tolist() != unused
        try:
            following = [] if result.done else probe.actions(result.after)
        except (TypeError, IndexError, KeyError, AttributeError, ValueError) as error:
            if isinstance(error, InputError) or type(result.after) is type(state):
                raise
            text = f"gave the next state {brief(result.after)}, which actions cannot read"
            raise probe.fault(
                "step", f"{text}; return (next_state, reward) in that order", state, action
            ) from error
        visits.append(Visit(state, actions, player, action, seed, result, drew, not following))
        if len(visits) <= 3:  # early, before a state that is kept in self leads to stranger errors
            _repeat(probe, visits[-1], outside)
        state, actions = result.after, following
    return visits


def _outside(simulator: Any) -> dict[str, Any]:
    """What a method may depend on, though it is not given it."""
    found = {"random": hash(random.getstate()), "np.random": likeness(np.random.get_state())}  # noqa: NPY002
    for name, part in getattr(simulator, "__dict__", {}).items():
        try:
            found[f"{'the generator ' * isinstance(part, GENERATORS)}self.{name}"] = likeness(part)
        except (TypeError, RecursionError, InputError):  # such as a file, which has no content to compare
            continue
    return found


def _repeat(probe: Probe, visit: Visit, outside: dict[str, Any]) -> None:
    """Asked again, later, with the same generator, each method must give the same answer."""
    state, actions = visit.state, visit.actions

    def compare(method: str, one: Any, other: Any, *action: Any) -> None:
        if likeness(one) == likeness(other):
            return
        changed = [name for name, part in _outside(probe.simulator).items() if outside.get(name) != part]
        if dice := [name for name in changed if not name.startswith("self.")]:
            cause = f"the simulator draws from {dice[0]}; take all chance from the rng that step is given"
        elif changed:
            cause = (
                f"the simulator changes {', '.join(changed)}; keep all that changes in the state, not in self"
            )
        else:
            cause = "use only the arguments: take chance from rng, and keep what changes in the state"
        raise probe.fault(method, f"gave {brief(one)} and then {brief(other)}; {cause}", state, *action)

    compare("actions", actions, probe.actions(state))
    compare("player", visit.player, probe.player(state))
    again = probe.step(state, visit.action, generator(visit.seed))
    compare("step", tuple(visit.result), tuple(again), visit.action)
    if "key" in probe.has:
        compare("key", probe.key(state), probe.key(state))
    if "playout" in probe.has:
        compare("playout", *(probe.playout(state, actions, generator(visit.seed)) for _ in range(2)))
    if "prior" in probe.has:
        probe.prior(state, actions)
    if "value" in probe.has:
        probe.value(state)


def _has_chance(probe: Probe, visits: list[Visit], rng: np.random.Generator) -> bool:
    drawing = [visit for visit in visits if visit.drew]
    if not probe.traits.deterministic:
        return bool(drawing)
    for visit in drawing:
        if likeness(again := probe.step(visit.state, visit.action, rng)) != likeness(visit.result):
            text = f"gave {brief(tuple(visit.result))} and then {brief(tuple(again))}"
            raise probe.fault("step", f"{text}; remove deterministic = True", visit.state, visit.action)
    return False


def _offers(probe: Probe, visits: list[Visit], chance: bool) -> list[str]:
    offers = []
    if not chance and not probe.traits.deterministic:
        offers.append(
            "No step used rng. If none ever does, deterministic = True allows proofs, and is faster."
        )
    if chance and "outcomes" not in probe.has:
        offers.append("With outcomes(state, action), Expectimax could search it too.")
    if "player" in probe.has and len({visit.player for visit in visits}) == 1:
        offers.append(f"Only player {visits[0].player} ever moved.")
    paid = [visit for visit in visits if visit.result.reward]
    if not paid:
        offers.append("Random play earned no reward, so a search may need playout or value to guide it.")
    elif not chance and probe.traits.best_return == np.inf and all(visit.ended for visit in paid):
        offers.append("Rewards came only at the end. With best_return, a search stops at a sure win.")
    state = visits[0].state
    parts = state if isinstance(state, tuple) else (state,)
    numeric = isinstance(state, np.ndarray) or all(
        isinstance(part, int | float | np.number) for part in parts
    )
    numbered = all(isinstance(visit.action, int | np.integer) and visit.action >= 0 for visit in visits)
    if (
        numeric
        and numbered
        and not any(hasattr(probe.simulator, a) for a in ("_foreplan_engine", "as_problem"))
    ):
        offers.append("Its states and actions are numbers, so it could be @compiled.")
    return offers
