"""Episodes, cuts and endings among measurements: the rules for labels, with nearness for sameness."""

from dataclasses import replace

import numpy as np

from foreplan.core.labels import Labels
from foreplan.core.transitions import Transitions
from foreplan.models.joining import MOSTLY, carry_on_note
from foreplan.models.layout import Options, Shape
from foreplan.models.rows import Rows, link, pool
from foreplan.support.arrays import Flags, Floats, Ints
from foreplan.support.errors import InputError
from foreplan.support.tables import option

_SAME = 1e-6  # relative: a state and the last row's next state may differ by rounding to single precision
_MOST_COMPARED = 50_000


def link_measured(
    rows: Rows, points: Floats, names: tuple[str, ...], shape: Shape, options: Options
) -> tuple[Transitions, list[str]]:
    """The steps of rows whose states are positions in `points`, and what was assumed about the endings."""
    order, opens, successors, done = link(rows)
    sources, choices = rows.sources[order], rows.choices[order]
    if shape.has_next_state and not shape.has_episode:
        opens[1:] |= ~_same(points[sources[1:]], points[successors[:-1]])
    acts = choices >= 0
    order, sources, choices, successors = (column[acts] for column in (order, sources, choices, successors))
    done = done[acts]
    episodes = np.unique(opens.cumsum()[acts], return_inverse=True)[1]
    lasts = np.flatnonzero(np.diff(episodes, append=-1))
    blind = successors < 0
    successors = np.where(blind, sources, successors)
    notes = []
    if options.last_row == "ending":
        done[lasts] |= blind[lasts] | (not shape.has_done)
    elif not shape.has_done and options.last_row is None:
        done[lasts] = _endings(points[successors], lasts)
        ended = int(done.sum())
        notes.append(
            f"There is no done column: {ended:,} of {len(lasts):,} episodes are taken to have ended, and the "
            "others to be cut short, going by their lengths and by where they stop. If that is wrong, mark "
            f"the true endings with {option('done')}."
        )
    kept = done | ~blind
    if not kept.any():
        raise InputError(
            f"no row of the log is followed by another of its episode; check {option('episode')}, or name "
            f"the next state's columns with {option('next_state')}"
        )
    rewards = rows.rewards[order] * (-1.0 if shape.minimise else 1.0)
    known = (successors != sources)[kept]
    return Transitions(
        names,
        rows.actions,
        points[sources[kept]],
        choices[kept],
        rewards[kept],
        points[successors[kept]],
        done[kept],
        np.unique(episodes[kept], return_inverse=True)[1],
        shape.minimise,
        None if known.all() else known,
    ), notes


def _same(one: Floats, other: Floats) -> Flags:
    return np.asarray(np.isclose(one, other, _SAME, 0).all(axis=1))


def _endings(reached: Floats, lasts: Ints) -> Flags:
    """For each episode: it stops where others stop too, and not at a time limit or with the file."""
    from scipy.spatial import KDTree

    lengths = np.diff(lasts, prepend=-1)
    at_limit = lengths == lengths.max()
    ends = ~at_limit if at_limit.sum() > max(1, 0.02 * len(lasts)) else np.ones(len(lasts), np.bool_)
    ends[-1] = False
    reached, stops = reached[:_MOST_COMPARED], lasts[ends & (lasts < _MOST_COMPARED)]
    if len(stops) < 3:
        return np.zeros_like(ends)
    scaled = reached / np.where(np.ptp(reached, axis=0) > 0, reached.std(axis=0), 1)
    near = KDTree(scaled).query(scaled[stops], min(8, len(scaled)))[1]
    others = np.searchsorted(lasts, near) != np.searchsorted(lasts, stops)[:, None]
    expected = others.sum() * len(stops) / len(reached)
    return ends & bool(np.isin(near[others], stops).sum() > 2 * expected + 3 * expected**0.5 + 1)


def join_measured(old: Rows, new: Rows, points: Floats, carry_on: bool | None, notes: list[str]) -> Rows:
    """Both as one table. If episodes do not carry on, the old ones give up their names."""
    places = old.names.find_all(new.names)
    if (places >= 0).any():
        before, after = _ends(old, last=True)[places[places >= 0]], _ends(new, last=False)[places >= 0]
        back = (
            old.times is not None and new.times is not None and (new.times[after] < old.times[before]).any()
        )
        if carry_on and back:
            raise InputError(
                "an episode goes back in time, so it cannot carry on; learn from all files at once"
            )
        if carry_on is None:
            carry_on, why = (
                (False, "the time goes back") if back else _carries_on(old, new, before, after, points)
            )
            notes.append(carry_on_note(carry_on, why, named="" not in new.names))
        if not carry_on:
            old = replace(old, names=Labels([f"\n{at}" for at in range(len(old.names))], "episode"))
    return pool([old, new])


def _ends(rows: Rows, *, last: bool) -> Ints:
    """For each episode name, its first or last row."""
    assert rows.episodes is not None
    order = np.lexsort([key for key in (rows.times, rows.episodes) if key is not None])
    return order[np.searchsorted(rows.episodes[order], np.arange(len(rows.names)) + last) - last]


def _carries_on(old: Rows, new: Rows, before: Ints, after: Ints, points: Floats) -> tuple[bool, str]:
    if (old.done[before] | (old.choices[before] < 0)).mean() > 0.5:
        return False, "most of them had ended"
    firsts = points[new.sources[after]]
    if old.successors is not None:
        follows = bool(_same(points[old.successors[before]], firsts).mean() >= MOSTLY)
        return (
            follows,
            "they go on from the states where they stopped" if follows else "the states do not follow on",
        )
    if len(before) == 1 and before[0] == len(old.sources) - 1 and after[0] == 0:
        return True, "only the last episode comes again"
    spread = points[old.sources].std(axis=0)
    stopped, started = points[old.sources[before]], points[old.sources[_ends(old, last=False)]].mean(axis=0)
    as_step, as_start = (
        np.median(np.abs(firsts - one) @ (1 / np.where(spread > 0, spread, np.inf)))
        for one in (stopped, started)
    )
    if as_step <= as_start:
        return True, "their first states look more like next steps than like starts"
    return False, "their first states look more like starts than like next steps"
