"""Fit the weights that guide Go's prior and playouts to the moves of 9x9 games.

python benchmarks/go_moves.py --output src/foreplan/worlds/go/moves.npz [--ignore PLAYER ...] GAME.sgf ...

`foreplan match --records` writes such games. A move's chance is a softmax over the sums of its traits'
weights (Coulom, 2007). Every tenth game is held out, to score the fit.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import optimize, sparse
from sgfmill import sgf

import foreplan as fp
from foreplan.support.compiled import kernel
from foreplan.worlds.go.priors import remembered_gain
from foreplan.worlds.go.traits import CORNER, RING, SIDE, TRAITS, traits_of
from foreplan.worlds.go.weights import save_move_weights

MOVES = 60  # of each game: later ones seldom matter
PENALTY = 3.0  # on the squares of the weights
KINDS = 20  # of traits
NEARBY = [0, 10, 12, 14, 15, 16, 17, 19]  # the ring, and what other rules of a playout answer
SURE = 3.0  # the squared odds of a ring at which a playout always takes the point


@kernel
def describe(grid, known, board, actions):
    traits, gains = np.zeros((len(actions), KINDS), np.int32), np.zeros(len(actions))
    for at, action in enumerate(actions):
        point = np.int64(grid.points[action])
        gains[at] = remembered_gain(board, known, point)
        for kind, trait in enumerate(traits_of(grid, board, point)):
            traits[at, kind] = trait
    return traits, gains


def choices(paths, ignored):
    """For each distinct choice: the traits and gains of the moves on offer, which was made, and the game."""
    game, seen = fp.worlds.Go(prior=True), set()
    for number, path in enumerate(paths):
        record, state = sgf.Sgf_game.from_bytes(path.read_bytes()), game.start()
        for node in record.get_main_sequence()[1 : MOVES + 1]:
            colour, point = node.get_move()
            action = game.pass_action if point is None else game.size * point[0] + point[1]
            offered = np.setdiff1d(game.sensible_actions(state), game.pass_action)
            key = game.stones(state).tobytes(), action
            if (
                action in offered
                and key not in seen
                and not record.get_player_name(colour).startswith(ignored)
            ):
                seen.add(key)
                traits, gains = describe(game.engine.grid, game.engine.known, state, offered)
                yield traits, gains, offered == action, [number]
            state = game.step(state, action)[0]


def ties():
    """For each trait, the first of those that differ from it only by a turn or a mirror."""
    first_of, ring = np.arange(TRAITS), np.insert(np.arange(8), 4, -1).reshape(3, 3)
    turns = [np.delete(np.rot90(side, turn), 4) for side in (ring, ring.T) for turn in range(4)]
    for first, orders in (
        (RING, turns),
        (SIDE, [range(6), [2, 1, 0, 5, 4, 3]]),
        (CORNER, [range(4), [0, 2, 1, 3]]),
    ):
        digits = 4 ** np.arange(len(orders[0]))[::-1]
        colours = np.arange(4 * digits[0])[:, None] // digits % 4
        first_of[first : first + len(colours)] = first + np.min([colours[:, o] @ digits for o in orders], 0)
    return first_of


def fit(traits, gains, made, counts, held_out):
    """The weight of each trait, and that of the gain."""
    kept, columns = np.unique(ties(), return_inverse=True)
    rows = np.arange(len(traits) + 1) * traits.shape[1]
    table = sparse.csr_array(
        ((traits > 0).ravel() * 1.0, columns[traits].ravel(), rows), (len(traits), len(kept))
    )
    table, starts = sparse.hstack([table, gains[:, None]], "csr"), counts.cumsum() - counts
    scale = (table.power(2).T @ made + 2 * PENALTY) ** -0.5  # so that all weights settle at one pace

    def chances(weights):
        odds = np.exp(table @ weights)
        return odds / np.repeat(np.add.reduceat(odds, starts), counts)

    def loss(scaled):
        weights = scaled * scale
        found = chances(weights)
        slope = table.T @ ((found - made) * np.repeat(~held_out, counts)) + PENALTY * weights
        return PENALTY / 2 * weights @ weights - np.log(found[made])[~held_out].sum(), slope * scale

    weights = (
        scale * optimize.minimize(loss, 0 * scale, jac=True, method="L-BFGS-B", options={"maxiter": 50}).x
    )
    found = chances(weights)
    guessed = found[made] == np.maximum.reduceat(found, starts)
    print(
        f"{traits.shape[1]} traits guess {guessed[held_out].mean():.1%} of {held_out.sum():,} held-out moves"
    )
    return weights[columns], weights[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("games", nargs="+", type=Path)
    parser.add_argument("--output", required=True)
    parser.add_argument(
        "--ignore", action="append", default=[], help="a weak player, whose moves teach nothing"
    )
    options = parser.parse_args()
    found = list(choices(options.games, tuple(options.ignore)))
    traits, gains, made, games = map(np.concatenate, zip(*found, strict=True))
    counts, held_out = np.array([len(choice[1]) for choice in found]), games % 10 == 0
    print(f"{len(found):,} moves of {len(options.games):,} games")
    weights, sharpness = fit(traits, gains, made, counts, held_out)
    rings = fit(traits[:, NEARBY], 0 * gains, made, counts, held_out)[0][RING:SIDE]
    save_move_weights(options.output, weights, sharpness, np.minimum(np.exp(2 * rings) / SURE, 1))


if __name__ == "__main__":
    main()
