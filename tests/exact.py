"""Random small models with decimals as a user would type them, and their answers in exact fractions.

A model is {state: {action: [(probability, next_state, reward), ...]}}, with states 0..n-1.
"""

import random
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
from scipy import sparse

import foreplan as fp

MINUS_INFINITY = float("-inf")


def random_model(seed, *, rewards=None, terminal=0.2, most_states=5):
    rng = random.Random(seed)
    size = rng.randint(1, most_states)
    scale = Fraction(10) ** rng.choice([0, 0, -9, 7])
    model = {}
    for state in range(size):
        model[state] = {}
        for action in range(0 if state and rng.random() < terminal else rng.randint(1, 3)):
            whole = rng.choice([10, 10, 1000])
            cuts = [0, *sorted(rng.sample(range(1, whole), rng.choice([0, 0, 1, 2]))), whole]
            reward = Fraction(rng.choice(rewards) if rewards else Fraction(rng.randint(-99, 99), 10)) * scale
            model[state][action] = [
                (Fraction(high - low, whole), rng.randrange(size), reward) for low, high in pairwise(cuts)
            ]
    return model


def to_mdp(model, **options):
    pairs = [(state, action) for state in model for action in model[state]]
    transitions, rewards = np.zeros((len(pairs), len(model))), []
    for row, (state, action) in enumerate(pairs):
        chances, reward = step(model, state, {action: 1})
        transitions[row] = [float(chance) for chance in chances]
        rewards.append(float(reward))
    return fp.MDP.from_pairs(
        *map(np.array, zip(*pairs, strict=True)), sparse.csr_array(transitions), rewards, **options
    )


def step(model, state, rule):
    """The chance of each next state, and the expected reward, under {action: probability}."""
    chances, expected = [Fraction(0)] * len(model), Fraction(0)
    for action, weight in rule.items():
        for probability, successor, reward in model[state][action]:
            chances[successor] += weight * probability
            expected += weight * probability * reward
    return chances, expected


def chain(model, policy):
    """The matrix and rewards of {state: {action: probability}}. A terminal state stays put."""
    rows = [step(model, state, policy.get(state, {})) for state in model]
    for state in model:
        if not model[state]:
            rows[state][0][state] = Fraction(1)
    return [row[0] for row in rows], [row[1] for row in rows]


def policies(model):
    acting = [state for state in model if model[state]]
    for actions in product(*(model[state] for state in acting)):
        yield {state: {action: 1} for state, action in zip(acting, actions, strict=True)}


def rules_of(policy):
    """A deterministic `Policy` in the form that `chain` takes."""
    return {state: dict.fromkeys(rule, 1) for state, rule in policy.to_dict().items()}


def solve_linear(matrix, target):
    rows = [[*map(Fraction, row), Fraction(value)] for row, value in zip(matrix, target, strict=True)]
    for column in range(len(rows)):
        pivot = next(row for row in range(column, len(rows)) if rows[row][column])
        rows[column], rows[pivot] = rows[pivot], rows[column]
        rows[column] = [entry / rows[column][column] for entry in rows[column]]
        for row in range(len(rows)):
            if row != column and (factor := rows[row][column]):
                rows[row] = [a - factor * b for a, b in zip(rows[row], rows[column], strict=True)]
    return [row[-1] for row in rows]


def discounted_values(model, policy, discount):
    matrix, rewards = chain(model, policy)
    return solve_linear([[(i == j) - discount * matrix[i][j] for j in model] for i in model], rewards)


def reachable(matrix):
    reach = [{i} | {j for j, chance in enumerate(row) if chance} for i, row in enumerate(matrix)]
    for middle in range(len(matrix)):
        reach = [seen | reach[middle] if middle in seen else seen for seen in reach]
    return reach


def recurrent_classes(matrix):
    """Each closed class as {state: long-run share}."""
    reach = reachable(matrix)
    closed = {tuple(sorted(seen)) for i, seen in enumerate(reach) if all(i in reach[j] for j in seen)}
    classes = []
    for members in sorted(closed):
        balance = [[matrix[i][j] - (i == j) for i in members] for j in members[1:]]
        shares = solve_linear([[1] * len(members), *balance], [1] + [0] * len(balance))
        classes.append(dict(zip(members, shares, strict=True)))
    return classes


def total_values(model, policy):
    """Undiscounted values; or "unbounded" or "never settles" if the policy has such a loop."""
    matrix, rewards = chain(model, policy)
    classes = recurrent_classes(matrix)
    gains = [sum(share * rewards[state] for state, share in shares.items()) for shares in classes]
    if max(gains) > 0:
        return "unbounded"
    if any(
        gain == 0 and any(rewards[s] for s in shares) for gain, shares in zip(gains, classes, strict=True)
    ):
        return "never settles"
    losing = {state for gain, shares in zip(gains, classes, strict=True) if gain < 0 for state in shares}
    recurrent = {state for shares in classes for state in shares}
    equations = [[(i == j) - (i not in recurrent) * matrix[i][j] for j in model] for i in model]
    values = solve_linear(equations, [0 if i in recurrent else rewards[i] for i in model])
    return [
        MINUS_INFINITY if seen & losing else value
        for seen, value in zip(reachable(matrix), values, strict=True)
    ]


def distance(computed, exact):
    """The largest gap, exactly. Equal infinities have none."""
    return max(
        (0 if a == b else float("inf")) if MINUS_INFINITY in (a, b) else abs(Fraction(a) - Fraction(b))
        for a, b in zip(computed, exact, strict=True)
    )


def gain_and_bias(model, policy):
    """The long-run reward for each step, and the total above it, whose long-run mean is 0."""
    matrix, rewards = chain(model, policy)
    limit = limiting_matrix(matrix)
    gain = [sum(share * reward for share, reward in zip(row, rewards, strict=True)) for row in limit]
    equations = [[(i == j) - matrix[i][j] + limit[i][j] for j in model] for i in model]
    return gain, solve_linear(equations, [rewards[i] - gain[i] for i in model])


def limiting_matrix(matrix):
    """Row i is the long-run share of time in each state, starting from i."""
    states, classes = range(len(matrix)), recurrent_classes(matrix)
    recurrent = {state for shares in classes for state in shares}
    equations = [[(i == j) - (i not in recurrent) * matrix[i][j] for j in states] for i in states]
    limit = [[Fraction(0)] * len(matrix) for _ in states]
    for shares in classes:
        for i, chance in enumerate(solve_linear(equations, [i in shares for i in states])):
            for j, share in shares.items():
                limit[i][j] = chance * share
    return limit
