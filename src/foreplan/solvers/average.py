"""Average reward, whatever the periods and however many chains there are.

Every policy settles in an end component or a terminal state. Each component has one best gain, and
choosing where to settle is a total-reward problem that pays that gain once. What the final policy earns
is proven apart, from its own recurrent classes.
"""

from dataclasses import dataclass, replace

import numpy as np

from foreplan.solvers.answer import DEFAULT_TOLERANCE, Answer, loosest_tolerance, require, reward_scale
from foreplan.solvers.arriving import solve_arriving
from foreplan.solvers.backup import q_values
from foreplan.solvers.chains import recurrent_classes
from foreplan.solvers.graph import (
    Inflow,
    approach,
    components,
    end_components,
    inflow_of,
    only_groups,
    safe_pairs,
)
from foreplan.solvers.iteration import Job
from foreplan.solvers.loops import Gains, best_gains, fold
from foreplan.solvers.system import NO_PAIR, ROUNDOFF, System, chain_of, positions, restricted
from foreplan.support.arrays import Flags, Floats, Indices, Ints
from foreplan.support.errors import ToleranceError

_BIAS_SHARE = 1e-6  # of the largest bias or reward: the most error that a bias may show


@dataclass(frozen=True, eq=False)
class _Loops:
    """End components, as `end_components` gives them, with their best gains."""

    component: Ints
    inside: Flags
    gains: Gains


def solve_average(system: System, job: Job, start: Floats | None = None) -> Answer:
    """The best gain of each state. `start` is a guess at the bias."""
    job = replace(job, method="auto")
    default = DEFAULT_TOLERANCE * reward_scale(system)
    tol = default if job.tol is None else job.tol
    component, inside = _end_components(system, job)
    width = min(tol, default) / 8  # telling which gains tie takes more digits than the user may want
    loops = _as_one(system, component, inside, job, tol / 2, start) or _Loops(
        component, inside, _gains(system, component, inside, job, width, start)
    )
    require(float((loops.gains.high - loops.gains.low).max(initial=0)), None)
    low, high, chosen = _settle(system, loops, job, width)
    has_choice = len(system.rewards) > np.count_nonzero(chosen != NO_PAIR)
    if has_choice and not (loops.inside.all() and _one_class(system, chosen)):
        better = _best_bias(system, loops, (low, high), chosen, job, default)
        earned = _least_gain(system, loops, better, job, width)
        if (high - earned).max() <= max(tol, 0.0 if job.tol else 16 * (high - low).max()):
            low, chosen = np.minimum(low, earned), better
    bound = float((high - low).max() + 4 * ROUNDOFF * np.abs(high).max())
    require(bound, job.tol or loosest_tolerance(system, high), 4 * bound)
    # Within rounding of 0 is most often exactly 0, as where all episodes end.
    values = np.where((chosen == NO_PAIR) | ((low <= 0) & (high >= 0)), 0.0, (low + high) / 2)
    return Answer(values, chosen, bound, "relative_policy_iteration")


def _end_components(system: System, job: Job) -> tuple[Ints, Flags]:
    everything = np.ones(len(system.rewards), np.bool_)
    if not system.ends and (found := components(system, system.size)[0].astype(np.int64)).max() == 1:
        return np.where(found == found[0], 0, -1), everything
    return end_components(system, inflow_of(system), everything, job.watch)


def _as_one(
    system: System, component: Ints, inside: Flags, job: Job, width: float, start: Floats | None = None
) -> _Loops | None:
    """With one end component and no ending, the states on the way in can be solved along with it.

    None if that does not apply, or if they are so slow or so well paid that they spoil the bounds.
    """
    if system.ends or component.max() > 0:
        return None
    everywhere, everything = np.append(np.zeros(system.size - 1, np.int64), -1), np.ones_like(inside)
    gains = _gains(system, everywhere, everything, job, width, start)
    own = system.rounding(16 * np.abs(gains.potentials[component == 0]).max()) + 4 * system.reward_error
    narrow = inside.all() or (gains.high - gains.low)[0] <= max(width, own if job.tol is None else 0.0)
    return _Loops(everywhere, everything, gains) if narrow else None


def _one_class(system: System, chosen: Indices) -> bool:
    return not system.ends and recurrent_classes(chain_of(system, chosen)).max() == 0


def _gains(
    system: System, component: Ints, inside: Flags, job: Job, width: float, start: Floats | None = None
) -> Gains:
    """`best_gains`, also where there are no loops, and from a guess at the potentials."""
    if not inside.any():
        return Gains(np.empty(0), np.empty(0), np.zeros(system.size), np.full(system.size, NO_PAIR))
    if start is None:
        return best_gains(system, component, inside, job, width)
    error = system.reward_error + system.rounding(4 * float(np.abs(start).max()))
    shaped = system._replace(rewards=_shaped(system, start), reward_error=error, widest=system.widest + 1)
    gains = best_gains(shaped, component, inside, job, width)
    return replace(gains, potentials=gains.potentials + np.where(component >= 0, start, 0.0))


def _shaped(system: System, potentials: Floats) -> Floats:
    """Each reward plus the expected rise in potential, which leaves every policy's gain as it was."""
    return q_values(system, potentials) - potentials[system.owners()]


def _unpaid(system: System) -> System:
    return system._replace(rewards=np.zeros(len(system.rewards)), reward_error=0.0)


def _settle(system: System, loops: _Loops, job: Job, width: float) -> tuple[Floats, Floats, Indices]:
    """For each state, bounds on the best gain, and a policy that earns the lower one."""
    acting = system.acting()
    if not loops.inside.all():
        inflow = inflow_of(system)
        loops = _with_sure_ways(system, inflow, loops, job, width)
    gains = loops.gains
    if loops.inside.all():
        lows, highs = np.append(gains.low, 0.0), np.append(gains.high, 0.0)
        return lows[loops.component], highs[loops.component], gains.chosen
    answer = _choose_stay(_unpaid(system), inflow, loops, (gains.low + gains.high) / 2, job)
    require(answer.bound, None)
    size = np.abs([gains.low, gains.high]).max()
    error = (answer.bound + (gains.high - gains.low).max() / 2 + 2 * ROUNDOFF * size) * acting
    return answer.values - error, answer.values + error, answer.chosen


def _with_sure_ways(system: System, inflow: Inflow, loops: _Loops, job: Job, width: float) -> _Loops:
    """The states that can be certain of the best gain, however long that takes, become the last component."""
    gains, acting, last = loops.gains, system.acting(), len(loops.gains.low)
    ending = 0.0 if system.ends else -np.inf  # last, where a state without a component finds it
    lows, most = np.append(gains.low, ending), np.append(gains.high, ending).max()
    best = most - lows <= max(width, 2 * (gains.high - gains.low).max(initial=0))
    goals = best[loops.component] & ((loops.component >= 0) | ~acting)
    ways = approach(system, inflow, safe_pairs(system, inflow, goals, job.watch), goals)
    sure = acting & (goals | (ways != NO_PAIR))
    component = np.where(sure, last, loops.component)
    kept = np.unique(component[component >= 0])
    low, high = np.append(gains.low, lows[best].min())[kept], np.append(gains.high, most)[kept]
    gains = replace(gains, low=low, high=high, chosen=np.where(ways == NO_PAIR, gains.chosen, ways))
    return _Loops(only_groups(component, kept), loops.inside | sure[inflow.owners], gains)


def _choose_stay(system: System, inflow: Inflow, loops: _Loops, stay_rewards: Floats, job: Job) -> Answer:
    """The best total, where moving within a component is free and staying in it pays once."""
    folded = fold(system, inflow.owners, loops.component, loops.inside, stay_rewards)
    answer = solve_arriving(folded.system._replace(ends=True), job)
    chosen = folded.unfold(system, inflow, loops.inside, answer.chosen, loops.gains.chosen)
    return replace(answer, values=answer.values[folded.rename], chosen=chosen)


def _best_bias(
    system: System, loops: _Loops, gain: tuple[Floats, Floats], chosen: Indices, job: Job, tie: float
) -> Indices:
    """Among the policies that keep the gain, one with the best bias. Nothing here is proven.

    Shaped by the potentials of the components worth staying in, no loop pays and the best ones are
    free. Staying in a free one for ever adds the long-run mean of minus the potentials to the bias.
    """
    owners, middle = system.owners(), (gain[0] + gain[1]) / 2
    keeps = q_values(_unpaid(system), gain[1]) + system.rounding(np.abs(middle).max()) >= gain[0][owners]
    keeps[chosen[chosen != NO_PAIR]] = True
    keeps |= loops.inside
    worth_staying = np.append(loops.gains.high, -np.inf)[loops.component] >= gain[0]
    potentials = np.where(worth_staying, loops.gains.potentials, 0.0)
    rewards = _shaped(system, potentials) - middle[owners]
    staying = np.flatnonzero(loops.inside & worth_staying[owners])
    best = np.full(system.size, -np.inf)
    np.maximum.at(best, owners[staying], rewards[staying])
    rewards[staying] -= best[owners[staying]]
    free = np.zeros(len(rewards), np.bool_)
    free[staying] = rewards[staying] >= -tie / 8 - system.rounding(4 * np.abs(potentials).max())

    pairs = positions(keeps)
    kept = system._replace(rewards=rewards)
    kept = kept if keeps.all() else restricted(kept, pairs)
    inflow = inflow_of(kept)
    component, inside = end_components(kept, inflow, free[pairs], job.watch)
    means = _gains(kept._replace(rewards=-potentials[inflow.owners]), component, inside, job, tie)
    answer = _choose_stay(kept, inflow, _Loops(component, inside, means), (means.low + means.high) / 2, job)
    return np.where(answer.chosen == NO_PAIR, chosen, pairs.take(answer.chosen, mode="clip"))


def _least_gain(system: System, loops: _Loops, chosen: Indices, job: Job, width: float) -> Floats:
    """For each state, a proven lower bound on the policy's gain: Odoni's, in each recurrent class."""
    chain, potentials = chain_of(system, chosen), loops.gains.potentials
    component, owners = recurrent_classes(chain), chain.owners()
    inside = component[owners] >= 0
    members, steps = owners[inside], _shaped(chain, potentials)[inside]
    sizes = np.abs(steps) + 2 * np.abs(potentials[members])
    lows = np.full(component.max() + 1, np.inf)
    np.minimum.at(lows, component[members], steps - chain.rounding(2 * sizes) - chain.reward_error)
    only = np.where(chosen == NO_PAIR, NO_PAIR, chain.first_pair[:-1])
    try:
        return _settle(chain, _Loops(component, inside, Gains(lows, lows, potentials, only)), job, width)[0]
    except ToleranceError:
        return np.full(system.size, -np.inf)


def bias_of(chain: System, job: Job) -> Floats:
    """The total that a policy earns above its gain, with long-run mean zero in each recurrent class.

    Refused if the equations that define it are not met to a millionth of the largest bias or reward.
    """
    component, owners = recurrent_classes(chain), chain.owners()
    inside = component[owners] >= 0
    width = DEFAULT_TOLERANCE * reward_scale(chain) / 1000
    if loops := _as_one(chain, component, inside, job, width):
        component, inside = loops.component, loops.inside
    gains = loops.gains if loops else _gains(chain, component, inside, job, width)
    potentials = gains.potentials
    paid_potentials = chain._replace(rewards=potentials[owners], reward_error=0.0)
    width = DEFAULT_TOLERANCE * float(np.abs(potentials).max()) / 1000
    means = _gains(paid_potentials, component, inside, job, width)
    bias = np.where(component >= 0, potentials - np.append(means.low + means.high, 0)[component] / 2, 0.0)
    errors = [*(gains.high - gains.low), *(means.high - means.low), 0.0]
    if not inside.all():
        low, high, _ = _settle(chain, _Loops(component, inside, gains), job, 0.0)
        rewards = q_values(chain, bias) - ((low + high) / 2)[owners]
        passing = restricted(chain._replace(rewards=rewards, ends=True), positions(~inside))
        answer = solve_arriving(passing, job)
        bias = bias + answer.values
        errors.append(answer.bound)
    cancelled = chain.reward_error / chain.rounding(1.0)  # about the size of rewards that a mixture hides
    scale = max(np.abs(bias).max(), np.abs(chain.rewards).max(), cancelled, 1e-280)
    if not np.max(errors) <= _BIAS_SHARE * scale:
        raise ToleranceError(
            "the bias cannot be computed in double precision, because the policy takes too long to "
            "settle; the gain and its bound still hold"
        )
    return bias
