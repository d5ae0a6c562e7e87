"""Going down the tree: the tree policies, and new nodes."""

import math
from typing import Any

import numpy as np

from foreplan.search.tree import END, Tree, add_edges, add_node, edge_at, node_at, set_edge
from foreplan.support.arrays import Floats, Ints
from foreplan.support.chains import NONE, enlist, find
from foreplan.support.compiled import inlined, inlined_kernel
from foreplan.support.errors import InputError
from foreplan.support.hashing import mix
from foreplan.support.random import below, reseed, uniform

# What a simulation does next, unless it is told a node to go on from.
BACK_UP, PLAY_OUT, LOCATE, EXPAND = -1, -2, -3, -4

_PRIOR_WEIGHT = 2.0  # of PUCT's margin, against that of UCT
# A RAVE value starts from so many made-up playouts, or its first few real ones would decide all that follows.
# Each pays the node's value, plus _LEAN * best return * log(prior / _FAIR_PRIOR).
_PRESUMED, _LEAN, _FAIR_PRIOR = 12.0, 0.12, 0.1
_SEEDS = 2**31
_ROAMING = 16  # one simulation in so many
_TURN = 32  # one visit in so many goes to the edges in turn


@inlined_kernel
def select(tree: Tree, at: int, depth: int, forced: int) -> int:
    """Take an edge of node `at`, by the tree policy unless `forced` is an action, and return its action.

    The visit counts at once, so that a simulation that comes round to the node again can choose otherwise.
    """
    node, step = node_at(tree, at), tree.path[np.uint64(depth)]
    chosen = _by_policy(tree, node, depth) if forced == NONE else _by_action(tree, node, forced)
    edge = edge_at(tree, chosen)
    if edge["visits"] == 0:
        edge["value"] = node["side"] * node["value"]
    edge["visits"] += 1
    edge["bonus"] = np.float32(1) / np.sqrt(np.float32(edge["visits"]))
    node["total"] += edge["value"]
    node["weight"] += 1
    step["node"], step["edge"], step["action"] = at, chosen, edge["action"]
    if tree.rules.chance:
        _set_dice(tree, edge, step)
    return np.int64(edge["action"])  # type: ignore[return-value]


@inlined
def _by_action(tree: Tree, node: Any, action: int) -> int:
    for at in range(node["first"], node["first"] + node["count"]):
        if edge_at(tree, at)["action"] == action:
            return at
    raise InputError("two states with the same key allow different actions")


@inlined
def _by_policy(tree: Tree, node: Any, depth: int) -> int:
    rules, first, count = tree.rules, np.int64(node["first"]), np.int64(node["open"])
    if rules.epsilon > 0 and uniform(tree.rng) < rules.epsilon:
        return first + below(tree.rng, count)  # type: ignore[arg-type,no-any-return]
    if rules.insists:
        # A rare large reward lies outside any range seen so far. Visits that grow as a square root find it.
        rarest = _highest(tree, first, count, 0.0, 1.0)
        share = (4.0 if depth == 0 else 0.25) * min(1.0, 4 / count)
        # Some simulations take the rarest edge all the way, and so get to where no single detour leads.
        simulation = np.int64(node_at(tree, tree.head[0]["root"])["weight"] + (depth == 0))
        roams = rules.transposes and simulation % _ROAMING == _ROAMING // 2  # never on the root's turn
        if rules.fixed or roams or edge_at(tree, rarest)["visits"] ** 2 < share * node["weight"]:
            return rarest
        # On a graph, other paths change what an edge leads to. Without a turn, its old value would stand.
        turn = np.int64(node["weight"])
        if rules.transposes and turn % _TURN == _TURN - 1:
            return first + turn // _TURN % count  # type: ignore[return-value]
    if len(tree.hints):
        return _highest_with_hints(tree, node)
    return _highest(tree, first, count, 1.0, node["spread"])


@inlined
def _highest(tree: Tree, first: Any, count: Any, trust: float, spread: float) -> int:
    """UCB1. An untried edge has an infinite bonus."""
    chosen, highest = first, -np.inf
    for at in range(first, first + count):
        edge = edge_at(tree, at)
        score = trust * edge["value"] + spread * edge["bonus"]
        chosen, highest = (at if score > highest else chosen), (score if score > highest else highest)
    return chosen  # type: ignore[no-any-return]


@inlined
def _highest_with_hints(tree: Tree, node: Any) -> int:
    """RAVE stands in for an edge's value while that is young. With a prior, the margin is that of PUCT."""
    rules, chosen, highest = tree.rules, int(node["first"]), -np.inf
    usual, spread = node["side"] * node["value"], node["spread"]
    if rules.has_prior:
        spread *= _PRIOR_WEIGHT * math.sqrt((node["weight"] + 1) / math.log(node["weight"] + 2))
    for at in range(node["first"], node["first"] + node["open"]):
        edge, hint = edge_at(tree, at), tree.hints[np.uint64(at)]
        visits, others = edge["visits"], hint["rave_visits"]
        value = edge["value"] if visits > 0 else usual
        if rules.rave > 0:
            total = others * hint["rave_value"] + _PRESUMED * (usual + hint["lean"])
            others += _PRESUMED
            value += (
                (total - others * value) * rules.rave / ((others + visits) * rules.rave + others * visits)
            )
        if rules.has_prior:
            score = value + spread * hint["prior"] / (1 + visits)
        else:
            score = value + spread * min(edge["bonus"], np.float32(1.5))
        chosen, highest = (at if score > highest else chosen), (score if score > highest else highest)
    return chosen


@inlined
def _set_dice(tree: Tree, edge: Any, step: Any) -> None:
    """Progressive widening: where most draws were new, go back to a known outcome, by its seed."""
    step["seed"], step["replayed"] = below(tree.rng, _SEEDS), NONE
    if edge["child"] != NONE and tree.rules.widening < 1:
        chance = node_at(tree, edge["child"])
        count = chance["count"]
        if 2 * count > chance["weight"] and count >= 2 * edge["visits"] ** tree.rules.widening:
            step["replayed"] = below(tree.rng, count)
            step["seed"] = edge_at(tree, chance["first"] + step["replayed"])["action"]
    reseed(tree.words, step["seed"])


@inlined_kernel
def follow(tree: Tree, depth: int, reward: float, done: bool) -> int:
    """Note what the step paid, and say what comes next."""
    step = tree.path[np.uint64(depth)]
    edge, done = edge_at(tree, step["edge"]), done or depth + 1 == tree.rules.horizon
    step["reward"], step["after"] = reward, END if done else NONE
    if done:
        return BACK_UP
    if tree.rules.chance:
        reseed(tree.words, below(tree.rng, _SEEDS))  # or a replayed outcome would replay its playout too
        return LOCATE
    if edge["child"] == NONE:  # most edges are visited only once, and so need no node
        return LOCATE if edge["visits"] > tree.rules.patience else PLAY_OUT
    return _enter(tree, depth, np.int64(edge["child"]))  # type: ignore[arg-type]


@inlined
def key_at(tree: Tree, key: int, depth: int) -> int:
    """With a horizon, the steps left are part of the state."""
    return mix(key, tree.rules.horizon - depth) if tree.rules.horizon else key


@inlined_kernel
def locate(tree: Tree, depth: int, key: int) -> int:
    """Find or make the node that the step led to, and say what comes next."""
    rules, step = tree.rules, tree.path[np.uint64(depth)]
    edge, key = edge_at(tree, step["edge"]), key_at(tree, key, depth + 1)
    after = find(tree.nodes, tree.slots, key) if rules.transposes else _among_outcomes(tree, edge, key)
    if after != NONE:
        return _enter(tree, depth, after)
    after = step["after"] = add_node(tree, key)
    if after == NONE:
        return PLAY_OUT
    enlist(tree.nodes, tree.slots, after)
    if rules.chance:
        return PLAY_OUT
    if rules.discount > 0:  # the node takes over the playouts that the edge has had
        node = node_at(tree, after)
        node["value"] = (
            node_at(tree, step["node"])["side"] * edge["value"] - step["reward"]
        ) / rules.discount
        node["weight"] = edge["visits"] - 1
        node["total"] = node["weight"] * node["value"]
    return _enter(tree, depth, after)


@inlined
def _among_outcomes(tree: Tree, edge: Any, key: int) -> int:
    if edge["child"] != NONE:
        chance = node_at(tree, edge["child"])
        for at in range(chance["first"], chance["first"] + chance["count"]):
            child = np.int64(edge_at(tree, at)["child"])
            if node_at(tree, child)["key"] == key:
                return child  # type: ignore[return-value]
    return NONE


@inlined
def _enter(tree: Tree, depth: int, after: int) -> int:
    tree.path[np.uint64(depth)]["after"] = after
    node, last = node_at(tree, after), depth + 1 == tree.rules.reach
    if node["count"] == NONE:
        return PLAY_OUT if last else EXPAND
    if last and node["open"] > 0:  # it went round cycles, and never left the tree
        tree.head[0]["cuts"] += 1
    return BACK_UP if last or node["open"] == 0 else after


@inlined_kernel
def expand(tree: Tree, depth: int, side: int, actions: Ints, priors: Floats, count: int) -> int:
    """Give edges to the node that the step led to, and say what comes next."""
    after = np.int64(tree.path[np.uint64(depth)]["after"])
    if not give_edges(tree, after, side, actions, priors, count, tree.rules.shuffles):
        return PLAY_OUT
    return after if count else BACK_UP  # type: ignore[return-value]


@inlined
def give_edges(
    tree: Tree, at: Any, side: int, actions: Ints, priors: Floats, count: int, shuffles: bool
) -> bool:
    """Returns whether there was room."""
    node, first = node_at(tree, at), add_edges(tree, count)
    if first == NONE:
        return False
    node["first"], node["count"], node["open"], node["side"] = first, count, count, side
    node["total"] *= side
    for place in range(count):
        if shuffles:
            other = place + below(tree.rng, count - place)
            actions[place], actions[other] = actions[other], actions[place]
            priors[place], priors[other] = priors[other], priors[place]
        set_edge(edge_at(tree, first + place), actions[place], NONE)
    if len(tree.hints):
        rules, total = tree.rules, 1e-300
        lean = _LEAN * rules.best_return if rules.has_prior and rules.best_return < np.inf else 0.0
        for place in range(count):
            total += priors[place]
        for place in range(count):
            hint = tree.hints[first + place]
            hint["prior"], hint["rave_visits"], hint["rave_value"] = priors[place] / total, 0.0, 0.0
            hint["lean"] = lean * math.log((hint["prior"] + 1e-4) / _FAIR_PRIOR) if lean else 0.0
    return True
