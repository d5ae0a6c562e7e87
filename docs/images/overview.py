"""Makes overview.png, the README's picture: python docs/images/overview.py"""

import warnings
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import foreplan as fp

HERE = Path(__file__).parent

warnings.simplefilter("ignore", fp.Notice)
advice = fp.plan(fp.learn(HERE.parents[1] / "examples" / "maintenance_log.csv"), discount=0.95)
figure = Figure(figsize=(9.5, 3.6), dpi=110, layout="constrained")
left, right = figure.subfigures(1, 2, width_ratios=(1.65, 1), wspace=0.04)
top, bottom = left.subfigures(2, 1, height_ratios=(1.15, 1))
advice.plot("policy", ax=top.add_subplot(), title="From a log: what to do in each state")
advice.plot(ax=bottom.add_subplot(), title="What it should earn, with 90% intervals")
solution = fp.solve(fp.worlds.gridworld(), discount=0.9)
solution.plot(ax=right.add_subplot(), ties=True, title="From a model: optimal values and moves")
figure.savefig(path := HERE / "overview.png")
Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
