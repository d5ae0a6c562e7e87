"""Going back up the tree.

An edge's value is its reward plus the value of where it leads, and a node's is made of its edges'. On a tree,
the mean of these is the mean of the returns. On a graph it also carries what other paths have found.
"""

import math
from typing import Any

import numpy as np

from foreplan.search.tree import END, Tree, add_edges, add_node, edge_at, node_at, set_edge, swap_edges
from foreplan.support.chains import NONE
from foreplan.support.compiled import inlined, inlined_kernel

_REFRESHED = 8  # up to so many outcomes are all valued anew at each visit
_ROOT_LOGS = np.sqrt(np.log(np.arange(4096) + 2.0))


@inlined_kernel
def back_up(tree: Tree, depth: int, tail: float, played: int) -> None:
    """`depth` is that of the last step, and `tail` is the first player's return after it.

    `tree.played` holds the playout's actions, up to `played`.
    """
    last = tree.path[np.uint64(depth)]
    if last["after"] != NONE:
        leaf = node_at(tree, last["after"])
        if leaf["count"] == NONE:
            leaf["total"] += tail
            leaf["weight"] += 1
            leaf["value"] = leaf["total"] / leaf["weight"]
        else:
            tail = leaf["value"]
    if tree.rules.rave > 0:
        _share_with_siblings(tree, depth, tail, played)
    for at in range(depth, -1, -1):
        step = tree.path[np.uint64(at)]
        node, edge = node_at(tree, step["node"]), edge_at(tree, step["edge"])
        if tree.rules.chance:
            _revalue(tree, node, step["edge"], _over_outcomes(tree, step, tail))
        elif step["after"] == NONE:
            sample = node["side"] * (step["reward"] + tree.rules.discount * tail)
            _revalue(tree, node, step["edge"], edge["value"] + (sample - edge["value"]) / edge["visits"])
        elif edge["action"] == step["action"] and step["edge"] < node["first"] + node["open"]:
            # Otherwise the path has a cycle, and the node's later visit has proven or moved the edge.
            child, edge["child"] = node_at(tree, step["after"]), step["after"]
            value = node["side"] * (step["reward"] + tree.rules.discount * child["value"])
            if child["open"] == 0 and tree.rules.proves:
                plies = edge_at(tree, child["first"] + child["count"] - 1)["plies"] if child["count"] else 0
                prove(tree, node, step["edge"], value, plies + 1)
            else:
                _revalue(tree, node, step["edge"], value)


@inlined
def _revalue(tree: Tree, node: Any, at: Any, value: float) -> None:
    edge = edge_at(tree, at)
    node["total"] += edge["visits"] * (value - edge["value"])
    edge["value"], node["low"], node["high"] = value, min(node["low"], value), max(node["high"], value)
    best = node["best"] if node["best"] != NONE else at
    node["best"] = at if value > edge_at(tree, best)["value"] else best
    sum_up(tree, node)


@inlined
def sum_up(tree: Tree, node: Any) -> None:
    """The mean is steady, but lags behind the best edge, which takes over as its visits grow."""
    rules, weight = tree.rules, node["weight"]
    value = node["total"] / weight if weight > 0.5 and node["open"] > 0 else -np.inf
    if node["best"] != NONE and not rules.fixed:
        best = edge_at(tree, node["best"])
        value += max(best["value"] - value, 0.0) * best["visits"] / (best["visits"] + rules.trusted)
    if node["open"] < node["count"]:
        value = max(value, edge_at(tree, node["first"] + node["count"] - 1)["value"])
    node["value"] = node["side"] * value
    if rules.best_return < np.inf:
        scale = 2 * rules.best_return
    else:
        scale = max(node["high"] - node["low"], 1e-12 * min(abs(node["high"]), 1e140))
    root_log = _ROOT_LOGS[np.uint64(weight)] if weight < len(_ROOT_LOGS) else math.sqrt(math.log(weight))
    node["spread"] = rules.exploration * scale * root_log + 1e-300


@inlined
def prove(tree: Tree, node: Any, at: Any, value: float, plies: int) -> None:
    """Close an edge whose value is exact: it leaves the mean, and is never taken again."""
    edge = edge_at(tree, at)
    node["total"] -= edge["visits"] * edge["value"]
    node["weight"] -= edge["visits"]
    edge["value"], edge["plies"] = value, plies
    node["open"] -= 1
    closed, last = np.int64(node["first"] + node["open"]), np.int64(node["first"] + node["count"] - 1)
    swap_edges(tree, np.int64(at), closed)  # type: ignore[arg-type]
    if proven_better(edge_at(tree, closed), edge_at(tree, last)):
        swap_edges(tree, closed, last)  # type: ignore[arg-type]
    node["best"] = NONE if node["best"] == at else at if node["best"] == closed else node["best"]
    if value >= tree.rules.best_return:
        node["open"], node["best"] = 0, NONE
    if node["open"] > 0 and node["weight"] < 0.5:  # no playout speaks for the open edges yet
        node["total"], node["weight"] = max(value, node["side"] * node["value"]), 1.0
    sum_up(tree, node)


@inlined
def proven_better(edge: Any, other: Any) -> bool:
    """Between equal values, win soon and lose late."""
    if edge["value"] != other["value"]:
        return bool(edge["value"] > other["value"])
    return bool(edge["plies"] < other["plies"] if edge["value"] >= 0 else edge["plies"] > other["plies"])


@inlined
def _over_outcomes(tree: Tree, step: Any, tail: float) -> float:
    """Add the step's outcome to its edge, and return the edge's new value.

    An outcome weighs as often as it was drawn; going back to it only improves its value.
    """
    edge, after, discount = edge_at(tree, step["edge"]), step["after"], tree.rules.discount
    side = node_at(tree, step["node"])["side"]
    sample = step["reward"] + discount * (tail if after == NONE else node_at(tree, after)["value"])
    if edge["child"] == NONE:
        edge["child"] = add_node(tree, 0)
        if edge["child"] == NONE:
            return edge["value"] + (side * sample - edge["value"]) / edge["visits"]  # type: ignore[no-any-return]
        new = node_at(tree, edge["child"])
        new["count"], new["side"] = 0, 0
    chance = node_at(tree, edge["child"])
    at = np.int64(chance["first"] + step["replayed"])
    if step["replayed"] == NONE or edge_at(tree, at)["child"] != after:
        at = _outcome(tree, chance, step) if after > END else NONE  # type: ignore[assignment]
        chance["weight"] += 1
        if at == NONE:
            chance["total"] += sample
        else:
            outcome = edge_at(tree, at)
            outcome["visits"] += 1
            outcome["reward"] += (step["reward"] - outcome["reward"]) / outcome["visits"]
            chance["total"] += outcome["value"]
    first, count = (
        (np.int64(chance["first"]), chance["count"]) if chance["count"] <= _REFRESHED else (at, at != NONE)
    )
    for place in range(first, first + count):
        outcome = edge_at(tree, place)
        value = outcome["reward"] + discount * node_at(tree, outcome["child"])["value"]
        chance["total"] += outcome["visits"] * (value - outcome["value"])
        outcome["value"] = value
    return side * chance["total"] / chance["weight"]  # type: ignore[no-any-return]


@inlined
def _outcome(tree: Tree, chance: Any, step: Any) -> int:
    """The edge to where the step led; a new one if need be, or NONE if there is no room."""
    first, count = np.int64(chance["first"]), np.int64(chance["count"])
    for at in range(first, first + count):
        if edge_at(tree, at)["child"] == step["after"]:
            return at
    if count & (count - 1) == 0:  # the block is full, and moves to one of twice the size
        moved = add_edges(tree, max(2 * count, 1))  # type: ignore[arg-type]
        if moved == NONE:
            return NONE
        for place in range(count):
            tree.edges[moved + place] = tree.edges[first + place]
        first = chance["first"] = moved  # type: ignore[assignment]
    set_edge(edge_at(tree, first + count), step["seed"], step["after"])
    chance["count"] += 1
    return first + count  # type: ignore[return-value]


@inlined
def _share_with_siblings(tree: Tree, depth: int, gain: float, played: int) -> None:
    """RAVE: credit the return to each action that the mover was the first to take later on."""
    owners, mask = tree.owners, len(tree.owners) - 1
    for at in range(played - 1, -1, -1):
        action = tree.played[at]
        owners[(action if action >= 0 else ~action) & mask] = 1 if action >= 0 else -1
    for at in range(depth, -1, -1):
        step = tree.path[at]
        node, gain = node_at(tree, step["node"]), step["reward"] + tree.rules.discount * gain
        side = owners[step["action"] & mask] = node["side"]
        for place in range(node["first"], node["first"] + node["open"]):
            if owners[edge_at(tree, place)["action"] & mask] == side:
                hint = tree.hints[np.uint64(place)]
                hint["rave_visits"] += 1
                hint["rave_value"] += (side * gain - hint["rave_value"]) / hint["rave_visits"]
    for at in range(played):
        owners[max(tree.played[at], ~tree.played[at]) & mask] = 0
    for at in range(depth + 1):
        owners[tree.path[at]["action"] & mask] = 0
