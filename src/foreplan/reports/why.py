"""The backup of one state, from a solution or from advice. It costs only that state's outcomes."""

import csv
from dataclasses import replace
from typing import Any

import numpy as np

from foreplan.core.coding import bin_names
from foreplan.core.labels import quoted
from foreplan.core.mdp import MDP
from foreplan.core.policy_steps import check_step
from foreplan.reports.backups import Backup, Branch
from foreplan.reports.views import is_a, number
from foreplan.support.arrays import Floats
from foreplan.support.errors import InputError

_NEIGHBOURS = 50


def why(result: Any, state: Any, step: int = 0) -> Backup:
    """`step` counts only under a horizon. An unknown state is refused."""
    if is_a(result, "MeasuredEstimate"):
        return _of_measured(result, state)
    if is_a(result, "Estimate"):
        return _of_estimate(result, state)
    mdp, notes = result.mdp, []
    at, values, later, gain = mdp.states.index(state), result.values, result.values, 0.0
    worth, pay = ("cost", "cost") if mdp.minimise else ("value", "reward")
    discount = result.discount
    formula = f"{pay} + {'discount * ' * (discount != 1)}{worth} of the next state"
    if is_a(result, "HorizonSolution"):
        check_step(step, result.horizon - 1)
        values, later = result.values_at(step), result.values_at(step + 1)
        notes.append(
            f"This is step {step}, with {result.horizon - step:,} to go, and next states have one fewer."
        )
    elif is_a(result, "AverageSolution"):
        values = later = result.bias
        worth, discount, gain = "bias", 1.0, float(result.gain[at])
        formula = f"{pay} - gain + bias of the next state"
        notes.append(
            f"The gain is {number(gain, 6)} a step in the long run, and the bias is the total above that."
        )
    average = worth == "bias"
    rule = {} if mdp.terminal[at] else result.policy.probabilities(state, step)
    shares = {mdp.actions.find(action): share for action, share in rule.items()}
    ranked = []
    for pair in mdp.pairs_of(state):
        branch = _branch(mdp, pair, shares.get(int(mdp.pair_actions[pair]), 0.0), later, discount, gain)
        lead = mdp.sign * (branch.value - float(values[at])) if branch.value != values[at] else 0.0
        noise = 2 * result.error_bound + 1e-9 * (abs(gain) + np.nan_to_num(abs(values[at]), posinf=0))
        change = _branch(mdp, pair, 0, result.gain, 1, 0, paid=False).value - gain if average else 0.0
        if change := change * (abs(change) > noise):
            branch = replace(branch, remark=f"changes the gain to {number(gain + change, 6)}")
        elif branch.share < 1:
            words = f"{'better' if lead > 0 else 'worse'} by {number(abs(lead))}"
            branch = replace(branch, remark="a tie" if abs(lead) <= noise else words)
        ranked.append(((-branch.share, -mdp.sign * change, -lead), branch))
    if mdp.terminal[at]:
        notes = [f"It is terminal, and its {worth} is {number(values[at], 6)}."]
    else:
        notes.insert(0, f"Each line is probability * ({formula}).")
    branches = tuple(branch for _, branch in sorted(ranked, key=lambda one: one[0]))
    return Backup(mdp.states[at], float(values[at]), worth, discount, branches, tuple(notes), gain)


def _branch(
    mdp: MDP, pair: int, share: float, values: Floats, discount: float, gain: float, *, paid: bool = True
) -> Branch:
    """Outcomes with the same next state and reward are merged."""
    span = slice(mdp.first_outcome[pair], mdp.first_outcome[pair + 1])
    each = mdp.rewards[pair] if mdp.outcome_rewards is None else mdp.outcome_rewards[span]
    distinct, groups = np.unique(mdp.successors[span] + 1j * each, return_inverse=True)  # sorts by both
    successors, rewards = distinct.real.astype(np.int64), paid * mdp.sign * distinct.imag + 0.0
    chances = np.bincount(groups, mdp.probabilities[span]).astype(float)
    order = np.argsort(-chances, kind="stable")
    successors, chances, rewards = successors[order], chances[order], rewards[order]
    ahead = np.where(successors == mdp.n_states, 0.0, values.take(successors, mode="clip"))
    with np.errstate(invalid="ignore"):
        amounts = chances * (rewards - gain + (discount * ahead if discount else 0.0))
        value = float(amounts.sum())
    states = [None if state == mdp.n_states else mdp.states[state] for state in successors.tolist()]
    return Branch(mdp.actions[mdp.pair_actions[pair]], share, value, states, chances, rewards, ahead, amounts)


def _of_estimate(result: Any, state: Any) -> Backup:
    model = result.model
    mdp, tally, state = model.mdp, model.tally, _binned(model, state)
    weights, values, q = result._believed
    at, values, worth = mdp.states.index(state), mdp.sign * values + 0.0, "cost" if mdp.minimise else "value"
    here = tally.sources == tally.states.index(state)
    rows = np.bincount(tally.choices[here], tally.counts[here], len(tally.actions))
    branches = []
    for pair in mdp.pairs_of(state):
        counted = _branch(mdp, pair, float(weights[pair]), values, result.discount, 0.0)
        value, seen = float(mdp.sign * q[pair]), int(rows[tally.actions.index(counted.action)])
        allowance = _unless_rounding(value - counted.value, value)
        remark = f"in {seen:,} of {rows.sum():,.0f} rows"
        branches.append(replace(counted, value=value, allowance=allowance, remark=remark))
    branches.sort(key=lambda branch: (-branch.share, -mdp.sign * branch.value))
    notes = [_reason(result, at)] if is_a(result, "Advice") and branches else []
    if branches:
        pay = "cost" if mdp.minimise else "reward"
        notes += [
            f"Each line is share of rows * (mean {pay} + discount * {worth} of the next state).",
            "These estimates have no interval, and may flatter an action that was chosen for them.",
            *["The model failed its check, and they rest on it."] * result.model_free,
        ]
    else:
        notes.append(
            "The log stops before showing what follows it." if model.unknown[at] else "It ends an episode."
        )
    rest = _unless_rounding(values[at] - sum(one.share * one.value for one in branches), values[at])
    return Backup(
        mdp.states[at],
        float(values[at]),
        f"estimated {worth}",
        result.discount,
        tuple(branches),
        tuple(notes),
        rest=rest,
    )


def _unless_rounding(difference: float, value: float) -> float:
    return float(difference) if abs(difference) > 1e-6 * abs(value) else 0.0


def _binned(model: Any, state: Any) -> Any:
    """A number in a column that was cut stands for its bin."""
    coding = model.coding
    parts = coding.parse(state) if len(coding.columns) > 1 else (state,)
    if state in model.mdp.states or not isinstance(parts, tuple | list) or len(parts) != len(coding.edges):
        return state
    cells = []
    for cell, edges in zip(parts, coding.edges, strict=True):
        try:
            cells.append(bin_names(edges)[np.searchsorted(edges, float(cell), "right")] if edges else cell)
        except (TypeError, ValueError):
            cells.append(cell)
    return tuple(cells) if len(cells) > 1 else cells[0]


def _reason(advice: Any, at: int) -> str:
    first, last = advice.policy.first_choice[at : at + 2].tolist()
    if first == last:
        return "Every action that the log shows here is forbidden."
    likeliest = first + int(advice.policy.weights[first:last].argmax())
    row = {name: column[likeliest] for name, column in advice._reasons.items()}
    habit = f"The habit here is {quoted(row['habit'])}, in {row['habit_share']:.0%} of rows"
    if row["forced"]:
        return f"{habit}, but it is forbidden."
    if not row["changed"]:
        return f"{habit}. The advice keeps to it: the log shows no allowed change to be surely better."
    action = quoted(advice.policy.actions[advice.policy.choices[likeliest]])
    chance = f"{row['sureness']:.0%}" if row["sureness"] < 0.99 else "over 99%"
    return f"{habit}. The chance that {action} beats the habit is {chance}."


def _of_measured(result: Any, state: Any) -> Backup:
    """There are no outcomes to list, so it tells what the log did nearby."""
    model = result.model
    steps, measures = model.transitions, model.measures
    cells = next(csv.reader([state]), []) if isinstance(state, str) else state
    cells = cells if hasattr(cells, "__len__") else [cells]
    try:
        vector = np.array(measures.vector(cells), float).reshape(1, len(steps.names))
    except InputError:
        raise
    except (TypeError, ValueError):
        vector = np.array([[np.nan]])
    if not np.isfinite(vector).all():
        raise InputError(
            f"a state needs a value for each of {', '.join(map(quoted, measures.columns))}, not {state!r}"
        )
    nearest = np.argsort((((steps.states - vector) * model.neighbours.scale) ** 2).sum(axis=1))[:_NEIGHBOURS]
    rows = np.bincount(steps.choices[nearest], minlength=len(steps.actions))
    taken = int(result.choices(vector)[0])
    if is_a(result, "MeasuredAdvice") and not result.kept_habit:
        # Only the differences between a state's scores have a meaning.
        scores, worth = result.policy.scores(vector)[0], "relative score"
        scores = scores - scores[taken] if np.isfinite(scores[taken]) else scores
        notes = ["A score says how far the plan ranks an action below its choice; -inf is ruled out here."]
    else:
        scores, worth = rows / len(nearest), "share of the nearest rows"
        notes = [
            f"It imitates the log: {result.kept_habit}." if result.kept_habit else "The policy was given."
        ]
    if (
        is_a(result.policy, "FeaturePolicy")
        and result.policy.names == steps.names
        and result.policy.far(vector)[0]
    ):
        notes.append("This state lies far from any in the log.")
    branches = tuple(
        Branch(
            steps.actions[at],
            float(at == taken),
            float(scores[at]),
            remark=f"in {rows[at]} of the {len(nearest)} nearest rows",
        )
        for at in sorted(range(len(scores)), key=lambda at: (at != taken, -scores[at]))
    )
    return Backup(
        measures.shown(vector)[0] if any(measures.labels) else tuple(vector[0].tolist()),
        float(scores[taken]),
        worth,
        result.discount,
        branches,
        tuple(notes),
    )
