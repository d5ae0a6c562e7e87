"""What a picture needs to know of a result's states, whatever the result."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.core.coding import Coding, bin_names
from foreplan.core.labels import Labels, label_text, quoted
from foreplan.core.mdp import MDP
from foreplan.core.policy import Policy
from foreplan.support.arrays import Floats, Ints
from foreplan.support.errors import InputError

_ARROWS = {"north": "↑", "south": "↓", "east": "→", "west": "←"}
_MESH = 64


def is_a(result: Any, *names: str) -> bool:
    """`isinstance` by the names of our classes, so that no room is loaded only to be ruled out."""
    return any(
        kind.__name__ in names and kind.__module__.startswith("foreplan.") for kind in type(result).__mro__
    )


def shown(label: Any, most: int = 28) -> str:
    """A label on one line. A long one loses its middle, as labels often differ only at the end."""
    text = quoted(label)[1:-1]
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most - most // 2 - 1) :]}"


def number(value: float, digits: int = 4) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"


class Column(NamedTuple):
    """One part of the states: numbers, or positions in `labels`."""

    name: str
    cells: NDArray[Any]
    labels: list[Any] | None = None
    ordered: bool = True


class Grid(NamedTuple):
    width: int
    height: int
    cells: Ints  # each state's (x, y) from the top left, or -1
    arrows: str  # one for each action, or ? if it is no move


@dataclass(frozen=True, eq=False)
class View:
    """Entry i gives action `choices[i]` the weight `weights[i]` in state `sources[i]`."""

    states: Labels | None  # None for measurements, which are `given`
    actions: Labels
    sources: Ints
    choices: NDArray[Any]
    weights: NDArray[Any]
    values: Floats | None = None
    worth: str = "value"
    coding: Coding | None = None
    mdp: MDP | None = None
    sketch: tuple[int, int, str] | None = None
    given: tuple[Column, ...] = ()
    remark: str = ""

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return self.given if self.states is None else _columns(self.states, self.coding)

    @cached_property
    def grid(self) -> Grid | None:
        mdp = self.mdp
        if mdp is not None and mdp.grid is not None:
            if mdp.cells is not None:
                return Grid(*mdp.grid, mdp.cells, "↑↓→←")
            arrows = "".join(_ARROWS.get(action, "?") for action in self.actions)
            return Grid(*mdp.grid, np.array(list(mdp.states)), arrows)
        if (sketch := self.sketch if mdp is None else mdp.sketch) is None:
            return None
        width, height, arrows = sketch
        return Grid(width, height, np.column_stack(np.divmod(np.arange(width * height), width)[::-1]), arrows)


def view_of(result: Any, step: int = 0, x: Any = None, y: Any = None, at: Any = None) -> View:
    """The policy of a result, and its values if it has any."""
    if is_a(result, "Solution"):
        values = result.values_at(step) if is_a(result, "HorizonSolution") else result.values
        worth = "cost" if result.mdp.minimise else "value"
        if is_a(result, "AverageSolution"):
            worth = f"{'cost' if result.mdp.minimise else 'reward'} a step"
        view = replace(_of_policy(result.policy.at(step)), values=values, worth=worth, mdp=result.mdp)
        return replace(view, remark=f" at step {step}" * is_a(result, "HorizonSolution"))
    if is_a(result, "FeatureAgent", "FeaturePolicy"):
        policy = result.policy if is_a(result, "Agent") else result
        states, view = mesh(policy.names, policy.basis.low, policy.basis.high, x, y, at, policy.measures)
        scores, near = policy.scores(states), np.flatnonzero(~policy.far(states))
        view = replace(view, actions=policy.actions, sources=near, choices=scores.argmax(axis=1)[near])
        values = scores.max(axis=1) if is_a(result, "Agent") else None
        return replace(view, weights=np.ones(len(near)), values=values)
    if is_a(result, "Agent"):
        return _of_agent(result)
    if is_a(result, "MeasuredEstimate"):
        return replace(counts_of(result.model), choices=result.choices(result.model.transitions.states))
    return _of_policy((result if isinstance(result, Policy) else result.policy).at(step))


def counts_of(result: Any) -> View:
    """The weights are the rows of the log."""
    model = result.model if is_a(result, "Estimate", "MeasuredEstimate") else result
    if is_a(model, "CountModel"):
        tally = model.tally
        return View(
            tally.states, tally.actions, tally.sources, tally.choices, tally.counts, coding=model.coding
        )
    steps = model.transitions
    given = _measured(steps.names, steps.states, getattr(model, "measures", None))
    return View(None, steps.actions, np.arange(len(steps)), steps.choices, np.ones(len(steps)), given=given)


def _of_policy(policy: Policy) -> View:
    sources = np.repeat(np.arange(len(policy.states)), np.diff(policy.first_choice))
    return View(policy.states, policy.actions, sources, policy.choices, policy.weights, coding=policy.coding)


def _of_agent(agent: Any) -> View:
    from foreplan.adapters.gymnasium_model import sketch_of

    place = agent.place
    if is_a(agent, "Evaluator"):
        values = np.where(agent.visits > 0, agent.values, np.nan)
    else:
        values = agent.q.min(axis=1) if place.minimise else agent.q.max(axis=1)
    return replace(
        _of_policy(agent.policy),
        values=np.where(np.isinf(values), 0.0, values),
        worth="estimated cost" if place.minimise else "estimated value",
        mdp=getattr(place.env, "mdp", None) if place.env and place.mdp else place.mdp,
        sketch=sketch_of(place.env.unwrapped) if place.env else None,
    )


def _measured(names: tuple[str, ...], states: Floats, measures: Any) -> tuple[Column, ...]:
    if measures is None:
        return tuple(map(Column, names, states.T))
    return tuple(
        Column(name, cells) if labels is None else _named(name, cells.tolist())
        for name, cells, labels in zip(measures.columns, measures.cells(states), measures.labels, strict=True)
    )


def chosen(names: list[str], x: Any, y: Any) -> list[int]:
    """The positions of the one or two columns to draw, which are given by name or position."""
    picked = []
    for given in (x, y):
        if given is not None and given not in names and given not in range(len(names)):
            raise InputError(
                f"the state has no column {quoted(given)}; it has {', '.join(map(quoted, names))}"
            )
        picked.append(names.index(given) if given in names else given)
    if picked[0] is not None:
        return list(dict.fromkeys(place for place in picked if place is not None))
    others = [place for place in range(len(names)) if place != picked[1]]
    return others[:2] if y is None else [*others[:1], picked[1]]


def mesh(
    names: tuple[str, ...],
    low: Floats,
    high: Floats,
    x: Any,
    y: Any,
    at: Any,
    measures: Any,
    side: int = _MESH,
) -> tuple[Floats, View]:
    """States spread over one or two measurements. The rest are as in `at`, or in mid-range."""
    titles = list(names if measures is None else measures.columns)
    labels = [None] * len(titles) if measures is None else measures.labels
    if not isinstance(at := at or {}, Mapping):
        raise InputError(f"at must be {{column: value}}, not {at!r}")
    held, drawn = {chosen(titles, name, None)[0]: cell for name, cell in at.items()}, chosen(titles, x, y)
    if len(low) != len(names) or not np.isfinite([low, high]).all():
        raise InputError(
            "these features have no known range of states, so there is nothing to draw them over"
        )
    spans, first, fixed = [], 0, []
    span: Any
    for place, own in enumerate(labels):
        if own:
            span = list(own) if place in drawn else [label_text(held.get(place, own[0]))]
            spans.append(np.eye(len(own))[[Labels(own, "label").index(label) for label in span]])
        else:
            ends = low[first], high[first]
            span = (
                list(np.linspace(*ends, side)) if place in drawn else [float(held.get(place, sum(ends) / 2))]
            )
            spans.append(np.array(span)[:, None])
        if place not in drawn:
            fixed.append(f"{shown(titles[place])} = {shown(span[0]) if own else number(span[0], 3)}")
        first += len(own or "-")
    rows = np.arange(np.prod([len(span) for span in spans]))
    parts = []
    for span in spans:
        parts.append(span[rows % len(span)])
        rows = rows // len(span)
    states, nothing = np.hstack(parts), np.zeros(0, np.int64)
    remark = f"\nat {', '.join(fixed[:3])}{', …' * (len(fixed) > 3)}" if fixed else ""
    given = _measured(names, states, measures)
    return states, View(None, Labels([], "action"), nothing, nothing, nothing, given=given, remark=remark)


def _columns(states: Labels, coding: Coding | None) -> tuple[Column, ...]:
    """A state that does not fit the others, such as "end" among pairs of numbers, is NaN or -1."""
    if states.array.dtype != object and (coding is None or coding.edges == (None,)):
        return (Column(coding.columns[0] if coding else "state", states.array.astype(float)),)
    parts = [_parts(coding.parse(state) if coding else state, split=coding is None) for state in states]
    width = len(coding.columns) if coding else int(np.bincount(list(map(len, parts))).argmax())
    names = coding.columns if coding else [f"state[{at}]" for at in range(width)] if width > 1 else ["state"]
    columns = []
    for place, name in enumerate(names):
        cells = [own[place] if len(own) == width else None for own in parts]
        if coding and (edges := coding.edges[place]):
            bins = Labels(bin_names(edges), "bin")
            columns.append(Column(name, bins.find_all(cells), list(bins)))
        else:
            columns.append(column_of(name, cells))
    return tuple(columns)


def _parts(state: Any, *, split: bool) -> tuple[Any, ...]:
    """A file holds the state (3, 4) as the text 3,4."""
    if split and isinstance(state, str) and "," in state:
        parts = tuple(state.strip("()[]").split(","))
        return parts if all(math.isfinite(_numeric(part)) for part in parts) else (state,)
    return state if isinstance(state, tuple) and state else (state,)


def column_of(name: str, cells: list[Any]) -> Column:
    """Numbers if nearly all are, and no two of them are the same number, as "1.1" and "1.10" are."""
    numbers = {cell: _numeric(cell) for cell in set(cells) - {None}}
    real = [value for value in numbers.values() if math.isfinite(value)]
    if len(real) < 0.8 * len(numbers) or len(set(real)) < max(len(real), 1):
        return _named(name, cells)
    values = np.array([numbers.get(cell, np.nan) for cell in cells])
    return Column(name, np.where(np.isfinite(values), values, np.nan))


def _named(name: str, cells: list[Any]) -> Column:
    labels = [cell for cell in dict.fromkeys(cells) if cell is not None]
    codes = {label: code for code, label in enumerate(labels)}
    return Column(name, np.array([codes.get(cell, -1) for cell in cells], np.int64), labels, ordered=False)


def _numeric(cell: Any) -> float:
    try:
        return np.nan if isinstance(cell, bool) else float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan
