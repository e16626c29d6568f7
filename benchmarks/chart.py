"""Draws docs/retrieval.svg from the retrieval table in docs/benchmarks.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
ROW = r"^\| ((?:LoCoMo|LongMemEval|BEAM)[^|]*) \| ([\d.]+) \| ([\d.]+) \|"

names, ours, theirs = zip(*re.findall(ROW, (DOCS / "benchmarks.md").read_text(), re.MULTILINE), strict=True)
plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart"})
figure, axes = plt.subplots(figsize=(8, 1 + 0.6 * len(names)), layout="constrained")
for shift, label, values, colour in [
    (-0.2, "langmem_plus", ours, "#3b5bdb"),
    (0.2, "InMemoryStore", theirs, "#adb5bd"),
]:
    bars = axes.barh(
        [row + shift for row in range(len(names))], list(map(float, values)), 0.38, label=label, color=colour
    )
    axes.bar_label(bars, padding=3, fmt="%.2f")
axes.set(yticks=range(len(names)), yticklabels=names, xlim=(0, 1))
axes.invert_yaxis()
axes.spines[["top", "right"]].set_visible(False)
figure.legend(loc="outside lower center", ncols=2, frameon=False)
figure.savefig(DOCS / "retrieval.svg", metadata={"Date": None, "Creator": None})
