"""How far from the optimum each agent's policy ends, after a fixed number of real steps, at discount 0.99."""

import argparse
import warnings
from functools import partial
from itertools import product

import gymnasium
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

import foreplan as fp

DISCOUNT = 0.99
make = gymnasium.make
TUNED = {
    "Taxi-v4": (partial(make, "Taxi-v4"), 10_000),
    "FrozenLake8x8-v1": (partial(make, "FrozenLake8x8-v1"), 20_000),
    "CliffWalkingSlippery-v1": (partial(make, "CliffWalkingSlippery-v1"), 8_000),
    "RiverSwim": (fp.worlds.RiverSwim, 5_000),
}
UNTUNED = {
    "FrozenLake-v1": (partial(make, "FrozenLake-v1"), 5_000),
    "a random 7x7 lake": (partial(make, "FrozenLake-v1", desc=generate_random_map(7, 0.85, seed=11)), 20_000),
    "CliffWalking-v1": (partial(make, "CliffWalking-v1"), 1_000),
    "DynaMaze": (fp.worlds.DynaMaze, 1_000),
}


def median_loss(build, steps, seeds, **options):
    mdp = fp.MDP.from_gymnasium(build())
    best = fp.solve(mdp, discount=DISCOUNT).start_value
    agents = (fp.train(build(), discount=DISCOUNT, steps=steps, seed=seed, **options) for seed in seeds)
    values = [fp.evaluate(mdp, agent.policy, discount=DISCOUNT).start_value for agent in agents]
    return max(best - np.median(values), 0.0) / abs(best)


def tuned_q_learning(build, steps, seeds):
    """The best of six settings, chosen on the very seeds that are scored, which favours Q-learning."""
    return min(
        median_loss(build, steps, seeds, agent="q-learning", step_size=size, exploration=exploration)
        for size, exploration in product((0.1, 0.4, 1.0), (0.1, 0.5))
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    warnings.simplefilter("ignore", fp.Notice)
    print("| world | steps | `train` | posterior sampling | tuned Q-learning |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, (build, steps) in (TUNED | UNTUNED).items():
        losses = [median_loss(build, steps, seeds, agent=agent) for agent in ("auto", "posterior-sampling")]
        cells = " | ".join(f"{loss:.1%}" for loss in [*losses, tuned_q_learning(build, steps, seeds[:5])])
        print(f"| {name} | {steps:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
