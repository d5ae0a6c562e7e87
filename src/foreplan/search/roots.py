"""Between searches: a new root, what is kept of the tree below it, and the answer that a tree gives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foreplan.search.backup import prove, proven_better, sum_up
from foreplan.search.descent import give_edges, key_at
from foreplan.search.tree import (
    END,
    Records,
    Rules,
    Tree,
    add_edges,
    add_node,
    cleared,
    edge_at,
    node_at,
    rehashed,
)
from foreplan.support.arrays import Floats, Ints
from foreplan.support.chains import NONE, find
from foreplan.support.compiled import bare_kernel, inlined


@bare_kernel
def known_node(tree: Tree, key: int) -> int:
    """The expanded node that knows most about a state, or NONE."""
    key, known, root = key_at(tree, key, 0), NONE, tree.head[0]["root"]
    if root != NONE and node_at(tree, root)["key"] == key:
        return root  # type: ignore[no-any-return]
    at = find(tree.nodes, tree.slots, key)
    while at != NONE:  # without transpositions there may be several
        node = node_at(tree, at)
        if node["key"] == key and node["count"] > 0:
            known = at if known == NONE or node["weight"] > node_at(tree, known)["weight"] else known
        at = node["next"]
    return known


@bare_kernel
def plant_root(tree: Tree, key: int, known: int, side: int, legal: Ints, priors: Floats) -> bool:
    """A root with an edge for every legal action, which takes over from `known`. False if there is no room.

    It is never the node that a simulation comes back to, which may lack actions, or follow a fixed policy.
    """
    root = add_node(tree, key_at(tree, key, 0))
    if root == NONE or not give_edges(tree, root, side, legal, priors, len(legal), True):
        return False
    node, tree.head[0]["root"], tree.head[0]["cuts"] = node_at(tree, root), root, 0
    if known == NONE:
        return True
    old, first = node_at(tree, known), np.int64(node["first"])
    node["value"], node["low"], node["high"] = old["value"], old["low"], old["high"]
    for at in range(first, first + len(legal)):
        for source in range(old["first"], old["first"] + old["count"]):
            if edge_at(tree, source)["action"] == edge_at(tree, at)["action"]:
                _copy_edge(tree, source, tree, at)
        node["total"] += edge_at(tree, at)["visits"] * edge_at(tree, at)["value"]
        node["weight"] += edge_at(tree, at)["visits"]
    if node["weight"] > 0:
        sum_up(tree, node)
    won = NONE
    for at in range(first + len(legal) - 1, first - 1, -1):
        edge = edge_at(tree, at)
        if edge["plies"] and edge["value"] < tree.rules.best_return:
            prove(tree, node, at, edge["value"], edge["plies"])
    for at in range(first, first + node["open"]):
        won = at if edge_at(tree, at)["plies"] else won
    if won != NONE:  # last, as it closes the node
        prove(tree, node, won, edge_at(tree, won)["value"], edge_at(tree, won)["plies"])
    return True


@inlined
def _copy_edge(source: Tree, origin: Any, target: Tree, place: Any) -> None:
    target.edges[place] = source.edges[origin]
    if len(source.hints):
        target.hints[place] = source.hints[origin]


def pruned(tree: Tree, known: int, share: float, most_edges: float) -> tuple[Tree, int]:
    """Keep the top of what lies below `known`, in `share` of the room or less. Also gives its new number."""
    edges = int(min(share * len(tree.edges), most_edges))
    nodes = min(int(share * len(tree.nodes)), edges) + 2
    small = tree._replace(
        nodes=np.empty(nodes, tree.nodes.dtype),
        edges=np.empty(edges, tree.edges.dtype),
        hints=np.empty(min(edges, len(tree.hints)), tree.hints.dtype),
        head=tree.head.copy(),
    )
    if not copy_below(tree, known, cleared(small)):
        return cleared(tree), NONE
    nodes, edges = int(small.head["nodes"][0]), int(small.head["edges"][0])
    for name, count in (("nodes", nodes), ("edges", edges), ("hints", edges), ("head", 1)):
        getattr(tree, name)[:count].view(np.uint8)[:] = getattr(small, name)[:count].view(np.uint8)
    return rehashed(tree, nodes), 1


@bare_kernel
def copy_below(old: Tree, top: int, new: Tree) -> bool:
    """Breadth first, while there is room. An edge that loses its child keeps its value. It spoils `old`."""
    if _moved(old, top, new) == NONE:
        return False
    at = 1
    while at < new.head[0]["nodes"]:
        node, kept = node_at(new, at), 0
        for place in range(node["first"], node["first"] + node["count"]):
            edge = edge_at(new, place)
            edge["child"] = _moved(old, edge["child"], new) if edge["child"] > END else edge["child"]
            if node["side"] == 0 and edge["child"] != NONE:  # a lost outcome lives on in the node's total
                new.edges[node["first"] + kept] = new.edges[place]
                kept += 1
        node["count"] = kept if node["side"] == 0 else node["count"]
        at += 1
    return True


_MOVED = 2  # as an old node's `side`; its `first` is then its new number


@inlined
def _moved(old: Tree, at: Any, new: Tree) -> int:
    source = node_at(old, at)
    if source["side"] == _MOVED:
        return np.int64(source["first"])  # type: ignore[return-value]
    count, room = max(source["count"], 0), 1
    while room < count:  # a chance node's block is a power of two long
        room = 2 * room if source["side"] == 0 else count
    first = add_edges(new, room) if new.head[0]["nodes"] < len(new.nodes) else NONE
    if first == NONE:
        return NONE
    number = add_node(new, 0)
    new.nodes[number] = old.nodes[at]
    node = node_at(new, number)
    for place in range(count):
        _copy_edge(old, source["first"] + place, new, first + place)
    node["best"] = NONE if source["best"] == NONE else source["best"] - source["first"] + first
    node["first"], node["next"] = first, number if source["next"] == at else NONE
    source["side"], source["first"] = _MOVED, number
    return number


@bare_kernel
def favourite(edges: Records, rules: Rules) -> int:
    """The best value among the well-tried edges and the proven ones. A sure loss is the last resort."""
    most, tried, sure = 0.0, NONE, NONE
    for edge in edges:
        most = max(most, 0.0 if edge["plies"] else edge["visits"])
    for at in range(len(edges)):
        edge = edges[at]
        if edge["plies"]:
            sure = at if sure == NONE or proven_better(edge, edges[sure]) else sure
        elif edge["visits"] >= rules.well_tried * most and (
            tried == NONE or (edge["value"], edge["visits"]) > (edges[tried]["value"], edges[tried]["visits"])
        ):
            tried = at
    if tried == NONE or sure == NONE:
        return max(tried, sure)
    if edges[sure]["value"] <= -rules.best_return:
        return tried
    return tried if most > 0 and edges[tried]["value"] > edges[sure]["value"] else sure


@bare_kernel
def trace_line(tree: Tree, action: int, line: NDArray[np.int64]) -> int:
    """Write the main line that starts with `action`, through the likeliest outcomes; return its length."""
    at, length = tree.head[0]["root"], 0
    while at != NONE and node_at(tree, at)["count"] > 0 and length < len(line):
        node = node_at(tree, at)
        edges, chosen = tree.edges[node["first"] : node["first"] + node["count"]], 0
        if length and node["side"]:
            chosen = len(edges) - 1 if node["open"] == 0 else favourite(edges, tree.rules)
        else:
            for place in range(len(edges)):
                better = (
                    edges[place]["visits"] > edges[chosen]["visits"]
                    if length
                    else edges[place]["action"] == action
                )
                chosen = place if better else chosen
        if node["side"]:
            if length and edges[chosen]["visits"] == 0:
                break
            line[length], length = edges[chosen]["action"], length + 1
        at = edges[chosen]["child"]
    return length


def root_edges(trees: list[Tree]) -> Records:
    """The roots' edges as one, in the order of the actions: visits add up, and a proof counts for all."""
    blocks = []
    for tree in trees:
        root = tree.nodes[tree.head["root"][0]]
        block = tree.edges[root["first"] : root["first"] + root["count"]]
        blocks.append(block.take(block["action"].argsort()))
    merged: Records = blocks[0]
    for block in blocks[1:]:
        visits, unproven = merged["visits"] + block["visits"], merged["plies"] == 0
        share = np.where(block["plies"] > 0, 1.0, block["visits"] / np.maximum(visits, 1)) * unproven
        merged["value"] = (1 - share) * merged["value"] + share * block["value"]
        merged["visits"], merged["plies"] = visits, np.where(unproven, block["plies"], merged["plies"])
    return merged
