"""Choose a policy over measurements, by solving a finite model whose states are some of the logged ones."""

import numpy as np

from foreplan.core.build import from_outcomes
from foreplan.core.feature_policy import FeaturePolicy, Support
from foreplan.core.labels import Labels
from foreplan.core.nearby import Nearby
from foreplan.models.measured import MeasuredModel
from foreplan.models.neighbours import LABEL_GAP, Neighbours
from foreplan.solvers.solve import solve
from foreplan.support.arrays import Flags, Floats
from foreplan.support.errors import InputError

_MOST_ANCHORS = 4_000
_OUTCOMES = 100_000  # in the finite model, about
_VOTERS = (5, 11, 25, 61)  # nearest rows that may settle the usual action
_CAUTION = 1.0  # standard errors that a departure from the habit must gain


def choose_policy(
    model: MeasuredModel, near: Neighbours, discount: float, allowed: Flags, *, cautious: bool
) -> FeaturePolicy:
    """From the steps in `near` alone. At each anchor it offers only the actions that they show around it."""
    steps, n_actions = near.steps, len(near.steps.actions)
    count = int(np.clip(_OUTCOMES / (n_actions * near.count), 300, _MOST_ANCHORS))
    basis = Nearby(_anchors(steps.states, near.scale, count), near.scale)
    anchors, n = basis.anchors, basis.size
    shares, shown, reach = _surroundings(near, basis)
    shown[:, model.known_actions] = True
    shown &= allowed
    if not shown.any():
        raise InputError("every action that the log shows is forbidden, so there is nothing to advise")
    stuck = np.asarray(~shown.any(axis=1))
    shares *= shown

    spread, parts = model.dynamics(near), []
    for choice in np.flatnonzero(shown.any(axis=0)).tolist():
        sources = np.flatnonzero(shown[:, choice])
        found = spread(anchors[sources], choice)
        pairs = (sources * n_actions + choice).repeat(len(found.rewards) // len(sources))
        targets, weights = basis.encode(found.states)
        targets = np.column_stack([targets, np.full(len(targets), n)])  # the last is the end of the episode
        weights = np.column_stack([weights * (1.0 - found.ended[:, None]), found.ended])
        parts.append((pairs, found.rewards, targets, weights))
    pairs, rewards, targets, weights = map(np.concatenate, zip(*parts, strict=True))
    tries = np.maximum(np.bincount(pairs, minlength=shown.size), 1)
    # Thin data can close a loop that the world does not have, so even totals are a little discounted.
    discount = discount if discount < 1 else 0.999
    # Where nothing is allowed, the worst reward of the log goes on for ever.
    floor = min(rewards.min(), rewards.min() / (1 - discount))
    lost = discount * floor * (weights * np.append(stuck, False)[targets]).sum(axis=1)

    def solved(charges: Floats) -> tuple[Floats, Floats]:
        """For each pair its value, and the scatter of its outcomes."""
        paid, width = rewards + lost - charges[pairs], targets.shape[1]
        keys = np.divmod(pairs.repeat(width), n_actions)
        outcomes = targets.ravel(), (weights / tries[pairs, None]).ravel(), paid.repeat(width)
        mdp = from_outcomes(Labels(range(n), "state"), steps.actions, *keys, *outcomes)
        values = np.append(solve(mdp, discount=discount, progress=False).values, 0.0)
        each = paid + discount * (weights * values[targets]).sum(axis=1)
        means = np.bincount(pairs, each, shown.size) / tries
        return means, np.sqrt(np.bincount(pairs, (each - means[pairs]) ** 2, shown.size) / tries)

    q, scatter = solved(np.zeros(shown.size))
    if cautious and model.fitted is None and not model.rules:
        unusual = 1 - shares / np.maximum(shares.max(axis=1, keepdims=True), 1e-300)
        evidence = np.column_stack([near.evidence(anchors, choice) for choice in range(n_actions)]).ravel()
        errors = np.maximum(scatter, np.median(scatter[shown.ravel()])) / np.sqrt(evidence)
        # At the thin edge of the log, a few lucky rows would otherwise make a paying loop.
        q = solved(_CAUTION * errors * np.maximum(unusual.ravel(), 1 - evidence / near.count))[0]
    q = q.reshape(shown.shape)
    # Only leads count, so that an anchor that lacks an action does not speak for it. The habit breaks ties.
    leads = np.where(shown, q - np.where(shown, q, q.min()).max(axis=1, keepdims=True), 0.0)
    leads = np.where(shown, leads + 1e-7 * np.abs(q).max() * shares, leads.min(axis=1, keepdims=True))
    return FeaturePolicy(
        steps.names, steps.actions, basis, leads, model.measures, _support(shown, allowed, reach)
    )


def imitate_habit(model: MeasuredModel, near: Neighbours, allowed: Flags) -> FeaturePolicy:
    """Takes the allowed action that is commonest in the nearest rows of `near`, whatever it earned."""
    steps = near.steps
    basis = Nearby(_anchors(steps.states, near.scale, _MOST_ANCHORS), near.scale)
    _, shown, reach = _surroundings(near, basis)

    def votes(states: Floats, first: int, count: int) -> Floats:
        ranks = range(min(first, len(steps)), min(first + count - 1, len(steps)) + 1)
        distances, rows = near.everywhere.query(states * near.scale, ranks)
        tally, places = np.zeros((len(states), len(allowed))), np.arange(len(states))[:, None]
        np.add.at(tally, (places, steps.choices[rows]), distances < LABEL_GAP / 2)
        return tally / count

    def misses(count: int) -> float:
        """The squared error in predicting a row's action from the others."""
        probes = steps.take(slice(None, None, len(steps) // _MOST_ANCHORS + 1))
        shares = votes(probes.states, 2, count)
        return float((shares**2).sum() - 2 * shares[np.arange(len(probes)), probes.choices].sum())

    shares = votes(basis.anchors, 1, min(_VOTERS, key=misses))
    support = _support(shown & allowed, allowed, reach)
    return FeaturePolicy(steps.names, steps.actions, basis, shares, model.measures, support)


def _support(shown: Flags, allowed: Flags, reach: Floats) -> Support:
    """Where the log shows nothing that is allowed, every state counts as far."""
    stuck = np.asarray(~shown.any(axis=1))
    return Support(np.where(stuck[:, None], allowed, shown), np.where(stuck, -1.0, reach))


def _anchors(states: Floats, scale: Floats, count: int) -> Floats:
    """Half lie where the log is dense, and half cover it evenly, to its edges."""
    rng = np.random.default_rng(0)
    pool = states[rng.permutation(len(states))[: 15 * count]]
    mixer, width, firsts = rng.random(len(scale)), 8.0, np.zeros(1, np.int64)
    while len(firsts) < min(count / 3, len(pool)) and width > 1e-4:
        width /= 2 ** (1 / min(len(scale) + 1, 8))
        firsts = np.unique(np.floor(pool * scale / width) @ mixer, return_index=True)[1]
    return np.unique(np.concatenate([pool[firsts[:count]], pool[: count // 2]]), axis=0)


def _surroundings(near: Neighbours, basis: Nearby) -> tuple[Floats, Flags, Floats]:
    """Around each anchor: each action's share, whether the log shows it, and how far the log reaches."""
    steps, n_actions = near.steps, len(near.steps.actions)
    count = min(int(np.clip(len(steps) ** 0.5 / 2, 20, 150) * max(n_actions / 3, 1)), len(steps))
    distances, rows = near.everywhere.query(basis.anchors * near.scale, range(1, count + 1))
    close = distances < LABEL_GAP / 2
    pairs = np.arange(basis.size)[:, None] * n_actions + steps.choices[rows]
    tries = np.bincount(pairs[close], minlength=basis.size * n_actions).reshape(basis.size, n_actions)
    shown = tries >= np.minimum(tries.max(axis=1, keepdims=True), 2)
    gaps = basis.nearest(steps.states[:: len(steps) // 20_000 + 1])[0]
    between = basis.nearest(basis.anchors, min(basis.size, 2))[0][:, -1]
    usual = max(1.5 * np.quantile(gaps, 0.995), near.reach, np.quantile(between, 0.95), 1e-9)
    return tries / tries.sum(axis=1, keepdims=True), shown, np.full(basis.size, min(usual, LABEL_GAP / 2))
