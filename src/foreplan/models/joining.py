"""Add one batch of a log to those before it, and let episodes go on across the seam."""

import numpy as np

from foreplan.core.build import pair_keys
from foreplan.core.labels import quoted, united
from foreplan.models.record import Ends, Groups, Kept, Record, compact, keep, stack, take, thin
from foreplan.models.trail import TRAIL_ROWS
from foreplan.support.arrays import Flags, Ints
from foreplan.support.errors import InputError
from foreplan.support.tables import option

MOSTLY = 0.8  # of the episodes must follow on; a few may have lost a row


def join(
    old: Record, new: Record, heads: Ends, name: str, carry_on: bool | None, *, is_latest: bool = True
) -> tuple[Record, list[str]]:
    """The record of both, and what was assumed. `heads` are the new batch's, which messages call `name`.

    Unless the new batch `is_latest`, the log's last row stays the old one's.
    """
    states, (_, state_of) = united([old.states, new.states])
    actions, (_, action_of) = united([old.actions, new.actions])
    state_of, shift = np.append(state_of, -1), len(old.groups.counts)

    def moved(ends: Ends) -> Ends:
        groups = np.where(ends.groups < 0, -1, ends.groups + shift)
        return ends._replace(
            groups=groups, states=state_of[ends.states], positions=ends.positions + old.length
        )

    added = new.groups._replace(
        sources=state_of[new.groups.sources],
        choices=action_of[new.groups.choices],
        successors=state_of[new.groups.successors],
    )
    groups, heads = stack(old.groups, added), moved(heads)
    old_starts = np.pad(old.starts, (0, len(states) - len(old.starts)))
    starts = old_starts + np.bincount(state_of[:-1], new.starts, len(states)).astype(np.int64)
    later = new.kept._replace(
        groups=new.kept.groups + shift,
        positions=new.kept.positions + old.length,
        runs=new.kept.runs + old.length,
    )
    share = TRAIL_ROWS / groups.counts.sum()
    kept = stack(_thinned(old.kept, old, share), _thinned(later, new, share))

    head_of = {episode: at for at, episode in enumerate(heads.names.tolist())}
    partners = np.array([head_of.get(episode, -1) for episode in old.tails.names.tolist()], np.int64)
    before, after = take(old.tails, partners >= 0), take(heads, partners[partners >= 0])
    notes = []
    if carry_on and (back := after.times < before.times).any():
        episode = before.names[back.argmax()]
        raise InputError(
            f"{name}: {f'episode {quoted(episode)}' if episode else 'this'} goes back in time, so it cannot "
            "carry on from the rows before; learn from all the files at once"
        )
    if carry_on is None:
        again = [episode for episode in old.early if episode in head_of]
        carry_on, why = _carries_on(old, new, groups, old_starts, before, after, again)
        if why and (len(before.names) or again):
            notes.append(carry_on_note(carry_on, why, named="" not in head_of))
    waiting = take(old.tails, (partners < 0) & carry_on)
    if carry_on:
        starts -= np.bincount(after.states[after.groups >= 0], minlength=len(states))
        blind = groups.successors[before.groups] < 0
        groups.successors[before.groups[blind]] = after.states[blind]
        groups.done[before.groups[(after.groups < 0) & after.done]] = True
        kept = _linked(kept, before, after)
    tails = stack(waiting, moved(new.tails))
    length, last = old.length + new.length, new.last + shift if is_latest else old.last
    both = Record(states, actions, groups, starts, kept, tails, new.early, last, length)
    return compact(both, heads)[0], notes


def _thinned(kept: Kept, record: Record, share: float) -> Kept:
    return keep(kept, thin(kept.runs, share * record.groups.counts.sum() / max(len(kept.runs), 1)))


def _carries_on(
    old: Record, new: Record, groups: Groups, starts: Ints, before: Ends, after: Ends, again: list[str]
) -> tuple[bool, str]:
    """Whether a name in both batches is one episode; and the reason, unless it goes without saying."""
    unfinished = set(before.names.tolist())
    if 2 * sum(episode in unfinished for episode in again) < len(again):
        return False, "" if again == [""] else "most of them had ended"
    if not unfinished:
        return True, ""
    if (after.times < before.times).any():
        return False, "the time goes back"
    successors = groups.successors[before.groups]
    if (successors >= 0).all():
        follows = bool((successors == after.states).mean() >= MOSTLY)
        why = "they go on from the states where they stopped" if follows else "the states do not follow on"
        return follows, "" if unfinished == {""} else why
    if unfinished == {""}:
        return True, "no episodes are named"
    if len(unfinished) == 1 and len(old.early) + len(new.early) > 2 and before.groups[0] == old.last:
        return True, "only the last episode comes again"
    if _evidence(groups, starts, before, after) >= 0:
        return True, "their first states look more like next steps than like starts"
    return False, "their first states look more like starts than like next steps"


def _evidence(groups: Groups, starts: Ints, before: Ends, after: Ends) -> float:
    """The log likelihood ratio of the first states as next steps, against as starts."""
    n_states = len(starts)
    visits = np.bincount(groups.sources, groups.counts, n_states) + 1
    usual = (visits / visits.sum())[after.states]
    shown = (groups.successors >= 0) & ~groups.done
    pairs = np.unique(
        pair_keys(groups.sources, groups.choices, groups.choices.max() + 1), return_inverse=True
    )[1]

    def count(keys: Ints, wanted: Ints) -> Ints:
        order = np.argsort(keys[shown])
        below = np.append(0, groups.counts[shown][order].cumsum())
        first, last = np.searchsorted(keys[shown][order], [wanted, wanted + 1])
        return np.asarray(below[last] - below[first])

    last = pairs[before.groups]
    steps = count(pair_keys(pairs, groups.successors, n_states), pair_keys(last, after.states, n_states))
    as_step = (steps + usual) / (count(pairs, last) + 1)
    as_start = (starts[after.states] + usual) / (starts.sum() + 1)
    return float(np.log(as_step / as_start).sum())


def carry_on_note(carry_on: bool, why: str, *, named: bool) -> str:
    if named:
        taken = "the same episodes, carrying on" if carry_on else "new episodes"
        what = f"Episode names that come again in a later table are taken as {taken}"
    else:
        what = f"A later table is taken to {'carry on from the one before' if carry_on else 'start afresh'}"
    return f"{what}, because {why}. If that is wrong, say so with {option('carry_on')}."


def _linked(kept: Kept, before: Ends, after: Ends) -> Kept:
    """Put the rows that continue an episode behind those that began it."""
    by_position = np.argsort(kept.positions)

    def find(positions: Ints) -> tuple[Ints, Flags]:
        places = np.searchsorted(kept.positions, positions, sorter=by_position)
        rows = by_position[np.minimum(places, len(by_position) - 1)]
        return rows, kept.positions[rows] == positions

    (tails, has_tail), (heads, has_head) = find(before.positions), find(after.positions)
    starts = kept.starts.copy()
    starts[heads[has_head]] = False
    firsts, runs = np.unique(kept.runs, return_inverse=True)
    firsts[runs[heads[has_head & has_tail]]] = kept.runs[tails[has_head & has_tail]]
    kept = kept._replace(runs=firsts[runs], starts=starts)
    return take(kept, np.argsort(kept.runs, kind="stable"))
