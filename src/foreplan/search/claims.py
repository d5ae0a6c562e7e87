"""Test what a simulator says of itself against the steps that it took."""

import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from foreplan.core.compiled_simulator import CompiledProblem
from foreplan.search.probing import Probe, Result, brief, generator, likeness
from foreplan.support.errors import InputError

_SAMPLES, _PAIRS = 300, 20
_SURPRISE = 22  # a true claim fails one comparison with a chance of about exp(-22)


class Visit(NamedTuple):
    state: Any
    actions: list[Any]
    player: int
    action: Any
    seed: int
    result: Result
    drew: bool  # from the generator
    ended: bool


def check_best_return(probe: Probe, episode: list[Visit], discount: float) -> None:
    total, best = 0.0, probe.traits.best_return
    for visit in reversed(episode if episode[-1].ended else []):
        total = visit.result.reward + discount * total
        if (most := abs(total) if "player" in probe.has else total) > best + 1e-9 * abs(best):
            raise probe.fault(
                "best_return",
                f"is {best:g}, but a player got {most:g} from state {brief(visit.state)} on; raise it",
            )


def check_sides(probe: Probe, visits: list[Visit]) -> list[str]:
    """The mark of paying the mover is that the same prize goes to whoever ends the game."""
    paid = [visit for visit in visits if visit.result.reward]
    if len({visit.player for visit in paid}) < 2 or len({visit.result.reward > 0 for visit in paid}) > 1:
        return []
    way_out = "rewards are always the first player's, so negate the reward when the second player earns it"
    endings = [[v.result.reward != 0 for v in visits if v.ended and v.player == side] for side in (0, 1)]
    one_prize = all(visit.ended and visit.result.reward == paid[0].result.reward for visit in paid)
    if one_prize and min(map(sum, endings)) >= 5 and max(map(np.mean, endings)) > 0.95:
        visit = next(visit for visit in paid if visit.player)
        text = f"pays {visit.result.reward:g} whichever player ends the game; {way_out}"
        raise probe.fault("step", text, visit.state, visit.action)
    return [f"Both players' moves earn rewards of one sign. Check that this is meant: {way_out}."]


def _sampled(probe: Probe, state: Any, action: Any, seed: int) -> list[tuple[float, Result]]:
    rng = generator(seed)
    return [(1 / _SAMPLES, probe.step(state, action, rng)) for _ in range(_SAMPLES)]


def _rewards_differ(one: list[tuple[float, Result]], other: list[tuple[float, Result]]) -> bool:
    """By Bernstein's bound on a mean of `_SAMPLES`."""
    means = [sum(share * result.reward for share, result in side) for side in (one, other)]
    variance = sum(
        share * (result.reward - mean) ** 2
        for side, mean in zip((one, other), means, strict=True)
        for share, result in side
    )
    span = max(float(np.ptp([result.reward for _, result in side])) for side in (one, other))
    slack = math.sqrt(2 * variance * _SURPRISE / _SAMPLES) + span * _SURPRISE / _SAMPLES
    return abs(means[0] - means[1]) > slack + 1e-5 * max(map(abs, means)) + 1e-12


def _landing(probe: Probe, result: Result) -> Any:
    """All endings are alike."""
    return None if result.done or not probe.actions(result.after) else (probe.key(result.after),)


def _surprise(seen: float, listed: float) -> float:
    """Chernoff's exponent for seeing this share. A list may leave out a rare tail."""
    listed = min(max(listed, 1e-5), 1 - 1e-5)
    return _SAMPLES * sum(a * math.log(a / b) for a, b in ((seen, listed), (1 - seen, 1 - listed)) if a > 0)


def check_outcomes(probe: Probe, visits: list[Visit]) -> None:
    """Each step must be a listed one, and the likeliest faults, and some others, are sampled many times."""
    pairs = {(likeness(visit.state), visit.action): visit for visit in visits}
    suspects, others = list[Visit](), list[Visit]()
    for visit in list(pairs.values())[: 10 * _PAIRS]:
        listed = probe.outcomes(visit.state, visit.action)
        if likeness(listed) != likeness(probe.outcomes(visit.state, visit.action)):
            text = "gave two different lists; list every outcome, and draw nothing"
            raise probe.fault("outcomes", text, visit.state, visit.action)
        is_listed = likeness(visit.result[:2]) in (likeness(result[:2]) for _, result in listed)
        if visit.drew or len(listed) > 1 or not is_listed or listed[0][1].done != visit.result.done:
            (others if is_listed else suspects).append(visit)
    for visit in suspects[: _PAIRS // 2] + others[:: len(others) // _PAIRS + 1]:
        place = visit.state, visit.action
        listed, drawn = probe.outcomes(*place), _sampled(probe, *place, visit.seed)
        shares: dict[Any, float] = defaultdict(float)
        counts: Counter[Any] = Counter()
        examples = {}
        for share, result in listed:
            examples[landing := _landing(probe, result)] = result.after
            shares[landing] += share
        for _, result in drawn:
            examples[landing := _landing(probe, result)] = result.after
            counts[landing] += 1
        for landing, after in examples.items():
            if _surprise(counts[landing] / _SAMPLES, shares[landing]) > _SURPRISE:
                text = (
                    f"gives {'an ending' if landing is None else f'the next state {brief(after)}'} the "
                    f"probability {shares[landing]:.3g}, but in step it is {counts[landing]} in {_SAMPLES}"
                )
                raise probe.fault("outcomes", f"{text}; make them agree", *place)
        if _rewards_differ(listed, drawn):
            means = [sum(share * result.reward for share, result in side) for side in (listed, drawn)]
            text = f"has the mean reward {means[0]:.4g}, but step's is {means[1]:.4g}; make them agree"
            raise probe.fault("outcomes", text, *place)


def check_key(probe: Probe, visits: list[Visit], chance: bool) -> None:
    first: dict[Any, Visit] = {}
    samplings = _PAIRS
    for visit in visits:
        twin = first.setdefault(probe.key(visit.state), visit)
        if likeness(twin.state) == likeness(visit.state):
            continue
        difference = ""
        if set(twin.actions) != set(visit.actions):
            difference = "allow different actions"
        elif twin.player != visit.player:
            difference = "have different players to move"
        else:
            result = probe.step(twin.state, visit.action, generator(visit.seed))
            alike = math.isclose(result.reward, visit.result.reward, abs_tol=1e-12)
            alike = alike and _landing(probe, result) == _landing(probe, visit.result)
            if not alike and chance:  # the same luck may fall differently, so compare many steps
                alike, samplings = samplings <= 0 or _alike_by_chance(probe, twin.state, visit), samplings - 1
            difference = "" if alike else f"differ in what action {brief(visit.action)} brings"
        if difference:
            raise probe.fault(
                "key",
                f"is the same for {brief(twin.state)} and {brief(visit.state)}, which {difference}; "
                "put all that affects the future in the key, or remove the method",
            )


def _alike_by_chance(probe: Probe, other: Any, visit: Visit) -> bool:
    sides = [_sampled(probe, state, visit.action, visit.seed) for state in (other, visit.state)]
    one, two = (Counter(_landing(probe, result) for _, result in side) for side in sides)
    apart = any((one[at] - two[at]) ** 2 > 2 * _SURPRISE * (one[at] + two[at]) for at in one | two)
    return not (apart or _rewards_differ(*sides))


def check_compiled(probe: Probe, visits: list[Visit]) -> None:
    """Numba's generator draws what NumPy's does, so each step must come out as it did in Python."""
    problem = CompiledProblem(probe.simulator)
    engine, kit = problem.engine, problem.kit(0)
    hint = (
        "; compiled whole numbers wrap at 64 bits, an array keeps the start's dtype, and a global keeps the "
        "value that it had when it was compiled"
    )
    for visit in visits[:: len(visits) // 300 + 1]:
        try:
            state = problem.root(visit.state, kit)
            actions = kit.actions[: engine.fill_actions(state, kit.actions)].tolist()
            player = int(engine.side(state) < 0)
            result = engine.advance(state, int(visit.action), generator(visit.seed))
        except InputError as error:
            raise probe.fault("step", f"fails compiled: {error}", visit.state, visit.action) from None
        for method, got, plain in (
            ("actions", sorted(actions), sorted(visit.actions)),
            ("player", player, visit.player),
            ("step", result, tuple(visit.result)),
        ):
            if not _close(got, plain):
                text = f"gives {brief(got)} compiled, but {brief(plain)} in Python{hint}"
                raise probe.fault(method, text, *(visit.state, visit.action)[: 1 + (method == "step")])


def _close(one: Any, other: Any) -> bool:
    if isinstance(one, tuple | list):
        return len(one) == len(other) and all(map(_close, one, other))
    if np.asarray(one).dtype.kind == "f":
        return bool(np.allclose(one, other, rtol=1e-5, atol=1e-9, equal_nan=True))
    return bool(np.array_equal(one, other))
