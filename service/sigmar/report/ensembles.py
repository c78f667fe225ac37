"""Figures of a run's realizations together."""

from collections.abc import Iterator

import numpy as np

from sigmar.report.drawing import Plot, finish, panels
from sigmar.report.finished import FinishedRun

_FEWEST = 8


def plots(run: FinishedRun) -> Iterator[Plot]:
    row, facts = run.row, [fit.facts for fit in run.fits]
    if len(facts) < _FEWEST or row["r_scatter"] is None:
        return
    figure, (left, right) = panels(2)
    left.hist([each["r_hat"] for each in facts], "auto", density=True, color="0.8")
    pulls, sigma = np.linspace(-4, 4, 200), row["sigma_r"]
    density = np.exp(-(pulls**2) / 2) / (np.sqrt(2 * np.pi) * sigma)
    left.plot(row["r_true"] + sigma * pulls, density, "--", color="black", label="true r ± σ(r)")
    if row["bias_foreground"]:
        shifted = row["r_true"] + row["bias_foreground"] + sigma * pulls
        left.plot(shifted, density, color="C3", label="with the foreground bias")
    left.set(xlabel="r̂", yticks=[])
    left.ticklabel_format(axis="x", scilimits=(-2, 2), useMathText=True)
    right.plot([0, 1], [0, 1], "--", color="black", label="uniform")
    for name, label in (("pte", "sky model"), ("pte_bandpowers", "bandpowers")):
        if row[name] is not None:
            right.ecdf([each[name] for each in facts], label=label)
    right.set(xlabel="PTE", ylabel="share of realizations below", xlim=(0, 1))
    for axes in (left, right):
        axes.legend(fontsize=8)
    ratio = row["r_scatter"] / sigma
    caption = f"r̂ scatters by {ratio:.2f} ± {ratio / np.sqrt(2 * len(facts) - 2):.2f} times σ(r)."
    yield finish(figure, f"{len(facts)} realizations", caption)
