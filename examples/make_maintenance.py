"""Write the example files: a small machine-maintenance world, and a log of a workshop's habit in it.

Each week a machine is run, serviced or replaced. Running earns less as it wears, and a worn-out
machine may break for good. The workshop mostly runs machines until they are failing.

Usage: python examples/make_maintenance.py [FOLDER]
"""

import csv
import random
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

# state -> action -> [(next state, probability, reward)]
WORLD = {
    "new": {"run": [("new", 0.7, 100), ("good", 0.3, 100)]},
    "good": {
        "run": [("good", 0.7, 90), ("worn", 0.3, 90)],
        "service": [("new", 0.2, -40), ("good", 0.8, -40)],
    },
    "worn": {
        "run": [("worn", 0.6, 60), ("failing", 0.35, 60), ("scrapped", 0.05, -300)],
        "service": [("good", 0.85, -40), ("worn", 0.15, -40)],
        "replace": [("new", 1.0, -400)],
    },
    "failing": {
        "run": [("failing", 0.7, 30), ("scrapped", 0.3, -300)],
        "service": [("worn", 0.2, -120), ("failing", 0.7, -120), ("scrapped", 0.1, -300)],
        "replace": [("new", 1.0, -400)],
    },
}
HABIT = {
    "new": {"run": 1.0},
    "good": {"run": 0.9, "service": 0.1},
    "worn": {"run": 0.75, "service": 0.2, "replace": 0.05},
    "failing": {"run": 0.3, "service": 0.4, "replace": 0.3},
}
MACHINES = 80
WEEKS = 26  # the records stop here, so the last row of a machine that still works is not `done`


def log_rows(seed: int = 0) -> Iterator[tuple[object, ...]]:
    rng = random.Random(seed)
    for machine in range(1, MACHINES + 1):
        state = "new"
        for _ in range(WEEKS):
            (action,) = rng.choices(list(HABIT[state]), list(HABIT[state].values()))
            outcomes = WORLD[state][action]
            ((next_state, _, reward),) = rng.choices(outcomes, [outcome[1] for outcome in outcomes])
            done = next_state == "scrapped"
            yield f"M{machine:02}", state, action, reward, next_state, int(done)
            if done:
                break
            state = next_state


def write(path: Path, header: str, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])


def main(folder: Path) -> None:
    outcomes = [(s, a, *outcome) for s in WORLD for a in WORLD[s] for outcome in WORLD[s][a]]
    habit = [(s, a, probability) for s in HABIT for a, probability in HABIT[s].items()]
    write(folder / "maintenance_log.csv", "episode state action reward next_state done", log_rows())
    write(folder / "maintenance_model.csv", "state action next_state probability reward", outcomes)
    write(folder / "maintenance_habit.csv", "state action probability", habit)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
