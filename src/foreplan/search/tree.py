"""The search tree as flat arrays. With transpositions it is a graph, and may have cycles.

A node is a state, and owns a block of edges, one for each action. Where there is chance, such an edge leads
to a chance node, whose edges are the outcomes that were drawn.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from foreplan.support.arrays import Ints
from foreplan.support.chains import NONE, Slots, new_slots, rehash
from foreplan.support.compiled import inlined, inlined_kernel
from foreplan.support.random import Rng

Records = NDArray[Any]

END = 0  # the node for every ending
_MOST_ITEMS = 2**31 - 1

NODE = np.dtype(
    [
        ("key", "i8"),
        ("value", "f8"),  # the first player's; `total`, `low` and `high` are the mover's
        ("total", "f8"),  # of visits times value over the open edges, and of the node's own playouts
        ("weight", "f8"),  # how many there are in `total`
        ("low", "f8"),  # the least and greatest value that an edge has had, which scale exploration
        ("high", "f8"),
        ("spread", "f8"),  # times an edge's `bonus`, it is the margin of UCT
        ("first", "i4"),
        ("count", "i4"),  # NONE until it is expanded
        ("open", "i4"),  # the first so many edges are not proven; the best proven one is the last
        ("best", "i4"),  # an open edge with a high value
        ("next", "i4"),  # in the same slot
        ("side", "i4"),  # 1 or -1 for the mover, and 0 for chance
    ]
)
EDGE = np.dtype(
    [
        ("value", "f8"),  # the mover's; for an outcome, the first player's
        ("bonus", "f4"),  # visits ** -0.5
        ("action", "i4"),  # for an outcome, the seed that draws it
        ("visits", "f8"),
        ("child", "i4"),
        ("plies", "i4"),  # to the end if the value is proven, and otherwise 0
        ("reward", "f8"),  # an outcome's mean
    ]
)
HINT = np.dtype([("prior", "f4"), ("lean", "f4"), ("rave_visits", "f8"), ("rave_value", "f8")])
STEP = np.dtype(
    [("reward", "f8"), *((name, "i4") for name in ("node", "edge", "action", "after", "seed", "replayed"))]
)
HEAD = np.dtype([(name, "i8") for name in ("nodes", "edges", "root", "cuts")])


class Rules(NamedTuple):
    discount: float
    exploration: float  # c of UCT, as a share of the range of values
    epsilon: float  # of an epsilon-greedy tree policy
    widening: float  # the exponent; 1 for none
    rave: float  # the visits at which RAVE and an edge's own value count the same; 0 for none
    trusted: float  # the visits at which the best edge's value counts as much as the mean
    well_tried: float  # an action with less than this share of the most visits is not chosen for its value
    best_return: float
    horizon: int  # 0 for none
    reach: int  # the most steps in the tree
    playout_steps: int
    patience: int  # an edge gets this many playouts before it gets a node
    chance: bool
    fixed: bool  # the tree policy is the default policy
    proves: bool
    insists: bool  # each action gets a least number of visits, as values have no known range
    transposes: bool
    has_prior: bool
    evaluates: bool
    shuffles: bool


class Tree(NamedTuple):
    nodes: Records
    edges: Records
    hints: Records  # one for each edge, if there is a prior or RAVE
    slots: Slots  # to find a node by its key
    head: Records  # one record
    path: Records  # the steps of the simulation under way
    played: Ints  # its actions, for RAVE
    owners: NDArray[np.int8]  # for RAVE: who played each action first, from some step on
    rng: Rng
    words: Rng  # of the simulator's dice
    rules: Rules


def new_tree(rules: Rules, megabytes: float, rng: Rng, words: Rng) -> Tree:
    """It reserves all its memory, but the system gives only the pages that come to be used."""
    hinted, room = rules.has_prior or rules.rave > 0, megabytes * 2**20
    nodes = min(int(0.3 * room / (NODE.itemsize + 16)) + 4, _MOST_ITEMS)  # with up to four slots each
    edges = min(int(0.7 * room / (EDGE.itemsize + hinted * HINT.itemsize)), _MOST_ITEMS)
    notes = (rules.reach + rules.playout_steps) * (rules.rave > 0)
    tree = Tree(
        np.empty(nodes, NODE),
        np.empty(edges, EDGE),
        np.empty(edges * hinted, HINT),
        np.zeros(1, np.int32),
        np.zeros(1, HEAD),
        np.zeros(rules.reach, STEP),
        np.zeros(notes, np.int64),
        np.zeros(2**16 * (rules.rave > 0), np.int8),
        rng,
        words,
        rules,
    )
    return cleared(tree)


def cleared(tree: Tree) -> Tree:
    tree.head[0], tree.nodes[END] = (1, 0, NONE, 0), (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, NONE, NONE, 1)
    return tree._replace(slots=new_slots(2**10))


def with_slots(tree: Tree, nodes: int) -> Tree:
    """With a hash table that suits so many nodes."""
    nodes = min(nodes, len(tree.nodes))
    return tree if nodes <= len(tree.slots) else rehashed(tree, nodes)


def rehashed(tree: Tree, nodes: int) -> Tree:
    tree = tree._replace(slots=new_slots(nodes))
    rehash(tree.nodes, tree.slots, END + 1, int(tree.head["nodes"][0]))
    return tree


@inlined
def node_at(tree: Tree, node: Any) -> Any:
    return tree.nodes[np.uint64(node)]  # unsigned, so that Numba does not check for a negative index


@inlined
def edge_at(tree: Tree, edge: Any) -> Any:
    return tree.edges[np.uint64(edge)]


@inlined
def add_node(tree: Tree, key: int) -> int:
    """A node that is not expanded, or NONE if there is no room. Until enlisted, it is its own `next`."""
    node: int = tree.head[0]["nodes"]
    if node == len(tree.nodes):
        return NONE
    tree.head[0]["nodes"] += 1
    new = node_at(tree, node)
    new["key"], new["value"], new["total"], new["weight"] = key, 0.0, 0.0, 0.0
    new["low"], new["high"], new["spread"] = np.inf, -np.inf, 1.0
    new["first"], new["count"], new["open"], new["best"], new["next"], new["side"] = (
        0,
        NONE,
        NONE,
        NONE,
        node,
        1,
    )
    return node


@inlined
def add_edges(tree: Tree, count: int) -> int:
    """The first of a block, or NONE if there is no room."""
    first: int = tree.head[0]["edges"]
    if first + count > len(tree.edges):
        return NONE
    tree.head[0]["edges"] += count
    return first


@inlined
def set_edge(edge: Any, action: int, child: int) -> None:
    edge["value"], edge["bonus"], edge["action"], edge["visits"] = 0.0, np.inf, action, 0.0
    edge["child"], edge["plies"], edge["reward"] = child, 0, 0.0


@inlined
def swap_edges(tree: Tree, one: int, other: int) -> None:
    a, b = edge_at(tree, one), edge_at(tree, other)
    a["value"], a["bonus"], b["value"], b["bonus"] = b["value"], b["bonus"], a["value"], a["bonus"]
    a["action"], a["visits"], b["action"], b["visits"] = b["action"], b["visits"], a["action"], a["visits"]
    a["child"], a["plies"], b["child"], b["plies"] = b["child"], b["plies"], a["child"], a["plies"]
    if len(tree.hints):
        a, b = tree.hints[one], tree.hints[other]
        a["prior"], b["prior"] = b["prior"], a["prior"]
        a["rave_visits"], b["rave_visits"] = b["rave_visits"], a["rave_visits"]
        a["rave_value"], b["rave_value"] = b["rave_value"], a["rave_value"]


@inlined_kernel
def is_settled(tree: Tree) -> bool:
    """Whether the root's value is proven."""
    return bool(node_at(tree, tree.head[0]["root"])["open"] == 0)
