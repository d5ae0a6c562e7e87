"""Results that have no chance in them."""

from typing import cast

import numpy as np

from foreplan.experiments.textbook.result import Chart, Claim, Reproduction, table_of
from foreplan.learning.returns import Returns, monte_carlo_update, note_step
from foreplan.models.counts import CountModel, learn
from foreplan.solvers.solve import evaluate, solve
from foreplan.worlds.grids import gridworld

_UNIFORM = """
    3.3 8.8 4.4 5.3 1.5
    1.5 3.0 2.3 1.9 0.5
    0.1 0.7 0.7 0.4 -0.4
    -1.0 -0.4 -0.4 -0.6 -1.2
    -1.9 -1.3 -1.2 -1.4 -2.0
"""
_OPTIMAL = """
    22.0 24.4 22.0 19.4 17.5
    19.8 22.0 19.8 17.8 16.0
    17.8 19.8 17.8 16.0 14.4
    16.0 17.8 16.0 14.4 13.0
    14.4 16.0 14.4 13.0 11.7
"""
_ARROWS = """
    e nsew w nsew w
    ne n nw w w
    ne n nw nw nw
    ne n nw nw nw
    ne n nw nw nw
"""


def grid_values() -> Reproduction:
    grid = gridworld()
    uniform, best = evaluate(grid, "uniform", discount=0.9), solve(grid, discount=0.9)
    claims, table = [], {"state": grid.states.array}
    for name, found, typed in ("uniform", uniform, _UNIFORM), ("optimal", best, _OPTIMAL):
        published = np.array(typed.split(), float)
        table |= {name: found.values, f"{name}_published": published}
        claims.append(
            Claim(f"{name} policy, value of A", f"{found.value((1, 0)):.1f}", f"{published[1]:.1f}")
        )
        agreeing = np.count_nonzero(np.abs(found.values - published) <= 0.05)
        claims.append(Claim(f"{name} policy, values that round alike", str(agreeing), "25"))
    chosen = [best.policy.action(state) for state in grid.states]
    among = sum(action[0] in arrows for action, arrows in zip(chosen, _ARROWS.split(), strict=True))
    claims.append(Claim("optimal actions among the published arrows", str(among), "25"))
    table["action"] = np.array(chosen, object)
    source = "Sutton and Barto (2018), Figures 3.2 and 3.5"
    return Reproduction(
        "The gridworld", source, claims, table, {"uniform policy": uniform, "optimal policy": best}
    )


def ab_example() -> Reproduction:
    """Eight episodes: A, 0, B, 0; six times B, 1; and B, 0."""
    steps = [("A", 0.0, "B"), ("B", 0.0, "end"), *[("B", 1.0, "end")] * 6, ("B", 0.0, "end")]
    log = table_of(("state", "reward", "next_state"), steps)
    log |= {
        "action": np.full(9, "go", object),
        "episode": np.array([0, *range(8)]),
        "done": log["next_state"] == "end",
    }
    modelled = solve(cast(CountModel, learn(log)).mdp, discount=1)
    averaged, returns = np.zeros((2, 1)), Returns.empty((2, 1), None)
    returns = returns._replace(steps=np.zeros(2, returns.steps.dtype))
    for state, reward, after in steps:
        note_step(returns, "AB".index(state), 0, reward, 1)
        if after == "end":
            monte_carlo_update(returns, averaged, 1.0, 0.0)
    rows = [
        ("A, in the model", modelled.value("A"), 0.75),
        ("B, in the model", modelled.value("B"), 0.75),
        ("A, by Monte-Carlo", averaged[0, 0], 0.0),
        ("B, by Monte-Carlo", averaged[1, 0], 0.75),
    ]
    claims = [Claim(f"value of {what}", f"{ours:.2f}", f"{published:.2f}") for what, ours, published in rows]
    table = table_of(("estimate", "value", "published"), rows)
    return Reproduction(
        "The AB example", "Sutton and Barto (2018), Example 6.4", claims, table, Chart("estimate", "value")
    )
