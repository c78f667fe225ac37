"""The posterior of r."""

from collections.abc import Iterator

import numpy as np

from sigmar.report.drawing import Plot, finish, panels
from sigmar.report.finished import FinishedRun

_MOST_CURVES = 30


def plots(run: FinishedRun) -> Iterator[Plot]:
    row = run.row
    if "grid" in run.manifest["inference"] or row["r_hat"] is None:  # tabulated, or not drawn from data
        return
    figure, (axes,) = panels(1, height=3)
    for number, fit in enumerate(run.fits[:_MOST_CURVES]):
        pulls = np.linspace(-4, 4, 200)
        r, density = fit.facts["r_hat"] + fit.facts["sigma_r"] * pulls, np.exp(-(pulls**2) / 2)
        axes.plot(r, density, color="C0", alpha=0.25 if number else 1)
    axes.axvline(row["r_true"], color="black", linestyle="--", label="true r")
    if row["bias_foreground"]:
        axes.axvline(row["r_true"] + row["bias_foreground"], color="C3", label="true r + foreground bias")
    axes.set(xlabel="r", ylabel="relative probability", ylim=(0, 1.05))
    axes.ticklabel_format(axis="x", scilimits=(-2, 2), useMathText=True)
    axes.legend(fontsize=8)
    others = " The first realization is dark and others are pale." * (len(run.fits) > 1)
    yield finish(figure, "Posterior of r", f"With r ≥ 0, the 95% limit is {row['r_upper_95']:.2e}.{others}")
