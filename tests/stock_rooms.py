"""One small stock-control problem, written in several ways."""

from typing import NamedTuple

import numpy as np

import foreplan as fp

DEMANDS = ((0.25, 0), (0.5, 1), (0.25, 2))


def sell(stock, order, demand):
    sold = min(stock + order, demand)
    return stock + order - sold, 5.0 * sold - 2 * order - 0.5 * stock


class Sampled:
    discount = 0.8

    def start(self):
        return 1

    def actions(self, stock):
        return range(4 - stock)

    def step(self, stock, order, rng):
        return sell(stock, order, (rng.random() < 0.5) + (rng.random() < 0.5))


class Listed(Sampled):
    def outcomes(self, stock, order):
        return [(share, *sell(stock, order, demand)) for share, demand in DEMANDS]


MODEL = fp.MDP.from_function(1, Listed().actions, Listed().outcomes)


@fp.compiled
class Shelf(NamedTuple):
    """With an array for a state, a class attribute, a property and a helper with a default."""

    shelves: int = 2
    discount = 0.8
    price = 5.0

    @property
    def room(self):
        return 2 * self.shelves

    def _cost(self, order, each=2):
        return each * order

    def start(self):
        return np.array([1])

    def actions(self, state):
        return range(self.room - state[0])

    def step(self, state, order, rng):
        stock = state[0]
        sold = min(stock + order, int(rng.random() < 0.5) + int(rng.random() < 0.5))
        state[0] += order - sold
        return state, self.price * sold - self._cost(order) - 0.5 * stock
