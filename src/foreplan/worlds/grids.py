"""Small worlds on a grid. A state is (x, y), counted from 0 at the top left."""

from itertools import product

from foreplan.core.build import from_outcomes
from foreplan.core.labels import Labels
from foreplan.core.mdp import MDP

MOVES = {"north": (0, -1), "south": (0, 1), "east": (1, 0), "west": (-1, 0)}


def gridworld() -> MDP:
    """The 5x5 grid of Sutton and Barto's Example 3.5.

    Any action in A = (1, 0) leads to (1, 4) and pays 10; in B = (3, 0), to (3, 2) and pays 5.
    Walking off the edge pays -1 and goes nowhere. It never ends, and has no start state.
    """
    size = 5
    jumps = {(1, 0): ((1, 4), 10), (3, 0): ((3, 2), 5)}
    cells = Labels([(x, y) for y in range(size) for x in range(size)], "state")
    outcomes = []
    for (source, (x, y)), (choice, (right, down)) in product(enumerate(cells), enumerate(MOVES.values())):
        ahead = (x + right, y + down)
        successor, reward = jumps.get((x, y), (ahead, 0) if ahead in cells else ((x, y), -1))
        outcomes.append((source, choice, cells.index(successor), 1, reward))
    sources, choices, successors, probabilities, rewards = zip(*outcomes, strict=True)
    actions = Labels(list(MOVES), "action")
    return from_outcomes(
        cells, actions, sources, choices, successors, probabilities, rewards, grid=(size, size)
    )
