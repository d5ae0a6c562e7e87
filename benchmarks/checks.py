"""False alarms and power of the model check, and coverage of the model-free intervals.

python benchmarks/checks.py alarms power coverage [--logs 100] [--only TEXT]

An aliased world logs two hidden states under one label, and its habit sees only the label. Coverage is of
the true value of the policy fitted to the whole log. Large logs are drawn less often than --logs.
"""

import argparse
import sys
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np

import foreplan as fp
from foreplan.advice.model_free import model_free_estimates
from foreplan.models.checks import check_model

SHARED = Path(__file__).parents[2] / "shared"
sys.path.insert(0, str(SHARED / "benchmarks"))
import logs  # noqa: E402

sepsis = cache(logs.icu_sepsis)


def garnet_log(seed, episodes, skill=0.6):
    return logs.sample_log(logs.garnet(seed, skill), episodes, seed)


def aliased(seed, merged, skill=0.6):
    """A garnet in which `merged` states look like others, and the label of each state."""
    world, labels = logs.garnet(seed, skill), np.arange(50)
    labels[23 : 23 + merged] = np.arange(23 - merged, 23)
    return world._replace(habit=world.habit[labels]), labels


def relabelled(log, labels):
    return log | {name: labels[log[name]] for name in ("state", "next_state")}


def aliased_log(seed, episodes, merged):
    world, labels = aliased(seed, merged)
    return relabelled(logs.sample_log(world, episodes, seed), labels)


def noisy(log, seed, noise="heavy"):
    rng, n = np.random.default_rng(seed), len(log["reward"])
    draws = {
        "heavy": rng.standard_t(1.5, n),
        "rare": 50.0 * (rng.random(n) < 0.003),
        "normal": rng.normal(size=n),
    }
    return log | {"reward": log["reward"] + draws[noise] * (1 + log["state"] % 3)}


def joined(first, second):
    second = second | {"episode": second["episode"] + first["episode"].max() + 1}
    return {name: np.concatenate([first[name], second[name]]) for name in first}


def halves(before, after, episodes, seed):
    return joined(
        logs.sample_log(before, episodes // 2, seed), logs.sample_log(after, episodes // 2, seed + 999)
    )


def moved(seed, episodes, share):
    """Halfway, that share of every transition's probability moves to other states."""
    world, other = logs.garnet(seed), logs.garnet(seed + 999)
    mixed = (1 - share) * world.transitions + share * other.transitions
    return halves(world, world._replace(transitions=mixed), episodes, seed)


def deadlier(seed, episodes, share):
    """Halfway, that share of the recoveries become deaths."""
    transitions = sepsis().transitions.copy()
    transitions[:713, :, 713] += share * transitions[:713, :, 714]
    transitions[:713, :, 714] *= 1 - share
    return halves(sepsis(), sepsis()._replace(transitions=transitions), episodes, seed)


def rising(seed, episodes, by):
    log = noisy(garnet_log(seed, episodes), seed, "normal")
    return log | {"reward": log["reward"] + np.linspace(0, 2 * by, len(log["reward"]))}


def endless(seed, n_states=50, stay=0.0):
    rng = np.random.default_rng(seed)
    transitions = logs.garnet(seed, 0, n_states).transitions
    transitions = (1 - stay) * transitions + stay * np.eye(n_states)[:, None, :]
    rewards = rng.random((n_states, 4, 1)) * np.ones(n_states)
    habit = np.full((n_states, 4), 0.25)
    return logs.World(transitions, rewards, np.eye(n_states)[0], np.zeros(n_states, bool), habit, 0.9, 0)


def walk(world, rows, seed):
    """One episode of that many rows."""
    rng = np.random.default_rng(seed)
    n = len(world.start)
    ladders = (world.habit[:, :, None] * world.transitions).reshape(n, -1).cumsum(axis=1)
    state, steps = 0, []
    for draw in rng.random(rows) * (1 - 1e-12):
        action, after = divmod(int(ladders[state].searchsorted(draw, "right")), n)
        steps.append((state, action, after))
        state = after
    s, a, t = np.array(steps).T
    return {"state": s, "action": a, "next_state": t, "reward": world.rewards[s, a, t]}


def wear(seed, episodes):
    """Stay or move on along a line: every state is left for good, which strains a test that shuffles."""
    n = 60
    transitions = np.repeat((0.7 * np.eye(n) + 0.3 * np.eye(n, k=1))[:, None], 2, axis=1)
    rewards = np.repeat(np.eye(n, k=1)[:, None], 2, axis=1)
    world = logs.World(
        transitions, rewards, np.eye(n)[0], np.arange(n) == n - 1, np.full((n, 2), 0.5), 1, 400
    )
    return logs.sample_log(world, episodes, seed)


def deterministic(seed):
    world = logs.garnet(seed)
    return logs.sample_log(
        world._replace(transitions=np.eye(50)[world.transitions.argmax(axis=2)]), 300, seed
    )


def reordered(seed, by=None):
    log = garnet_log(seed, 500)
    del log["episode"]
    order = np.random.default_rng(seed).permutation(len(log["state"]))
    if by:
        order = np.lexsort([log[name] for name in reversed(by)])
    return {name: column[order] for name, column in log.items()}


# name: (log for a seed, one in how many of --logs)
MARKOV = {
    **{f"garnet, {n:,}": (lambda s, n=n: garnet_log(s, n), 1 + n // 2500) for n in (20, 100, 1000, 10_000)},
    "garnet, heavy-tailed noise, 30": (lambda s: noisy(garnet_log(s, 30), s), 1),
    "garnet, heavy-tailed noise, 500": (lambda s: noisy(garnet_log(s, 500), s), 1),
    "garnet, rare large rewards, 200": (lambda s: noisy(garnet_log(s, 200), s, "rare"), 1),
    "garnet, habit changes, 500": (lambda s: halves(logs.garnet(s, 0), logs.garnet(s, 0.9), 500, s), 1),
    "garnet, deterministic, 300": (deterministic, 2),
    "garnet, shuffled rows, 500": (reordered, 2),
    "garnet, sorted rows, 500": (lambda s: reordered(s, ("state", "action", "next_state")), 5),
    "endless, 3,000 rows": (lambda s: walk(endless(s), 3000, s), 1),
    "endless and sticky, 3,000 rows": (lambda s: noisy(walk(endless(s, stay=0.9), 3000, s), s), 1),
    "line, 3": (lambda s: wear(s, 3), 1),
    "line, 20": (lambda s: wear(s, 20), 1),
    "ICU-Sepsis, 20,000": (lambda s: logs.sample_log(sepsis(), 20_000, s), 8),
    "ICU-Sepsis, 200,000": (lambda s: logs.sample_log(sepsis(), 200_000, s), 40),
    "tic-tac-toe": (lambda s: SHARED / "data/tictactoe/tictactoe.csv.gz", 10**6),
}
FAULTY = {
    "23 of 46 states aliased, 30": (lambda s: aliased_log(s, 30, 23), 1),
    "23 of 46 states aliased, 100": (lambda s: aliased_log(s, 100, 23), 1),
    "5 states aliased, 100": (lambda s: aliased_log(s, 100, 5), 1),
    "5 states aliased, 1,000": (lambda s: aliased_log(s, 1000, 5), 1),
    "1 state aliased, 1,000": (lambda s: aliased_log(s, 1000, 1), 1),
    "10% of transitions move, 1,000": (lambda s: moved(s, 1000, 0.1), 1),
    "20% of transitions move, 1,000": (lambda s: moved(s, 1000, 0.2), 1),
    "rewards rise by 0.2 of their noise, 1,000": (lambda s: rising(s, 1000, 0.2), 1),
    "ICU-Sepsis, 10% fewer survive, 20,000": (lambda s: deadlier(s, 20_000, 0.1), 10),
    "negligible: 1% of transitions move, 20,000": (lambda s: moved(s, 20_000, 0.01), 10),
}


def alarms(cases, options):
    print("| log, episodes | logs | failed | check / learn |\n| --- | ---: | ---: | ---: |")
    for name, (draw, rarity) in cases.items():
        if options.only not in name:
            continue
        failed, learning, checking = [], [], []
        for seed in range(max(options.logs // rarity, 1)):
            log, began = draw(seed), time.perf_counter()
            model, learned = fp.learn(log), time.perf_counter()
            failed.append(not check_model(model).passed)
            learning.append(learned - began)
            checking.append(time.perf_counter() - learned)
        cost = np.median(checking) / np.median(learning)
        print(f"| {name} | {len(failed)} | {sum(failed)} | {cost:.1f} |", flush=True)


def fitter(model, discount, boldness):
    """That share of the counted model's greedy policy, and the habit for the rest."""
    mdp, tally, trail = model.mdp, model.tally, model.trail
    shape = mdp.n_states, len(mdp.actions)
    pairs = (tally.sources * shape[1] + tally.choices)[trail.entries]

    def choose(kept):
        rows = np.bincount(trail.entries[kept], minlength=len(tally.counts))
        counts = np.bincount(pairs[kept], minlength=np.prod(shape))
        paid = np.bincount(pairs[kept], trail.rewards[kept], len(counts))
        values = np.zeros(shape[0])
        for _ in range(40):
            later = rows * ~tally.done * values[tally.successors]
            totals = paid + discount * np.bincount(
                tally.sources * shape[1] + tally.choices, later, len(counts)
            )
            q = np.where(counts, totals / np.maximum(counts, 1), -1).reshape(shape)
            values = q.max(axis=1).clip(0)
        counts = counts.reshape(shape)
        greedy = np.eye(shape[1])[q.argmax(axis=1)] * (counts > 0)
        policy = boldness * greedy + (1 - boldness) * counts / np.maximum(
            counts.sum(axis=1, keepdims=True), 1
        )
        return policy[mdp.pair_states, mdp.pair_actions]

    return choose


def truth(world, labels, model, chances):
    mdp, table = model.mdp, np.zeros_like(world.habit)
    table[mdp.states.array[mdp.pair_states], mdp.actions.array[mdp.pair_actions]] = chances
    policy = table[labels] + (1 - table[labels].sum(axis=1, keepdims=True)) * world.habit
    value, logged = logs.true_value(world, policy), logs.true_value(world, world.habit)
    return value, logged, value - logged


def episodic(seed, episodes, skill=0.6, longest=50, discount=0.95, noise=None):
    world, labels = aliased(seed, 23, skill)
    log = logs.sample_log(world._replace(longest_episode=longest), episodes, seed)
    if noise:
        log["reward"] = log["reward"] + np.random.default_rng(seed).normal(0, noise, len(log["reward"]))
    return world._replace(discount=discount), labels, relabelled(log, labels)


def short(seed, episodes):
    """Episodes of about three steps, where the weights stay small."""
    world, labels = logs.garnet(seed, 0, 12, 2), np.array([0, 1, 2, 3, 0, 1, 2, 3, 8, 9, 10, 11])
    return world, labels, relabelled(logs.sample_log(world, episodes, seed), labels)


def unending(seed, rows):
    world, labels = endless(seed, 12)._replace(discount=0.8), np.array([0, 1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5])
    return world, labels, relabelled(walk(world, rows, seed), labels)


def coarse_sepsis(seed):
    world, labels = sepsis(), np.arange(716)
    labels[:712] -= labels[:712] % 2
    world = world._replace(habit=world.habit[labels])
    return world, labels, relabelled(logs.sample_log(world, 20_000, seed), labels)


# name: (world, labels and log for a seed, share of the greedy policy, one in how many of --logs)
ALIASED = {
    **{f"short episodes, {n:,}": (lambda s, n=n: short(s, n), 1, 1) for n in (30, 300, 3000)},
    "garnet, 100": (lambda s: episodic(s, 100), 1, 1),
    "garnet, 3,000": (lambda s: episodic(s, 3000), 1, 2),
    "garnet, 3,000, near the habit": (lambda s: episodic(s, 3000), 0.3, 2),
    "garnet, skill 0, discount 1, 1,000": (lambda s: episodic(s, 1000, 0, discount=1), 1, 1),
    "garnet, cut after 10 steps, 1,000": (lambda s: episodic(s, 1000, longest=10), 0.3, 1),
    "garnet, noisy rewards, 1,000": (lambda s: episodic(s, 1000, noise=0.3), 0.3, 1),
    "endless, 20,000 rows": (lambda s: unending(s, 20_000), 0.5, 2),
    "ICU-Sepsis, 20,000": (coarse_sepsis, 0.3, 10),
}


def coverage(options):
    print("| log, episodes | logs | value | logged value | gain | median widths |\n| --- |" + " ---: |" * 5)
    for name, (draw, boldness, rarity) in ALIASED.items():
        if options.only not in name:
            continue
        covered, widths = [], []
        for seed in range(max(options.logs // rarity, 1)):
            world, labels, log = draw(seed)
            model = fp.learn(log)
            choose = fitter(model, world.discount, boldness)
            found = model_free_estimates(model, choose, discount=world.discount, seed=seed)
            true = truth(world, labels, model, choose(np.ones(len(model.trail), bool)))
            covered.append([i.low - 1e-9 <= t <= i.high + 1e-9 for i, t in zip(found, true, strict=True)])
            widths.append([i.high - i.low for i in found])
        shares = " | ".join(f"{share:.0%}" for share in np.mean(covered, axis=0))
        print(
            f"| {name} | {len(covered)} | {shares} | {', '.join(f'{w:.2f}' for w in np.median(widths, 0))} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["alarms", "power", "coverage"])
    parser.add_argument("--logs", type=int, default=100)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    warnings.simplefilter("ignore", fp.Notice)
    for part in options.parts:
        coverage(options) if part == "coverage" else alarms(MARKOV if part == "alarms" else FAULTY, options)
