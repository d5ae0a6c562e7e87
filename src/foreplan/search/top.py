"""A copy of a tree's top levels, small enough to take after every search."""

import numpy as np

from foreplan.search.tree import END, Records
from foreplan.support.arrays import Floats, Ints
from foreplan.support.compiled import bare_kernel, inlined

FIRST_MOVES = 5
MOST_ROWS = FIRST_MOVES * (2 + 4)
PARENT, ACTION, VISITS, VALUE, PROVEN, AFTER_CHANCE = range(6)


@bare_kernel
def copy_top(
    nodes: Records, edges: Records, root: int, moves: Ints, sign: float, queue: Ints, out: Floats
) -> int:
    """Write a row for the two most tried replies to each of the root's `moves`, and for two to each of those.

    It returns the number of rows. A parent is a position in `moves` followed by the rows. Values are those of
    the root's mover, times `sign`. After chance, the likeliest outcome is followed. `queue` is scratch.
    """
    for at in range(len(moves)):
        for place in range(nodes[root]["first"], nodes[root]["first"] + nodes[root]["count"]):
            if edges[place]["action"] == moves[at]:
                queue[at] = edges[place]["child"]
    count, parent, parents = 0, 0, len(moves)
    while parent < parents:
        node = queue[parent]
        drawn = node > END and nodes[node]["side"] == 0
        if drawn:
            place = _most_tried(nodes, edges, node, -1)
            node = edges[place]["child"] if place >= 0 else END
        place = -1
        for _ in range(2 if node > END else 0):
            place = _most_tried(nodes, edges, node, place)
            if place < 0:
                break
            edge = edges[place]
            out[count, PARENT], out[count, ACTION] = parent, edge["action"]
            out[count, VISITS], out[count, PROVEN] = edge["visits"], edge["plies"] > 0
            out[count, VALUE] = sign * edge["value"] * nodes[node]["side"] * nodes[root]["side"]
            out[count, AFTER_CHANCE], queue[len(moves) + count] = drawn, edge["child"]
            count += 1
        parent += 1
        if parent == len(moves):
            parents += count
    return count


@inlined
def _most_tried(nodes: Records, edges: Records, node: int, but: int) -> int:
    """Or -1. In a node that is proven, the proven best comes first."""
    first, count = np.int64(nodes[node]["first"]), np.int64(nodes[node]["count"])
    if but < 0 and count > 0 and nodes[node]["side"] != 0 and nodes[node]["open"] == 0:
        return first + count - 1  # type: ignore[return-value]
    best, most = -1, 0.0
    for place in range(first, first + count):
        if place != but and edges[place]["visits"] > most:
            best, most = place, edges[place]["visits"]
    return best
