"""The index posterior of single superpixels: contours against the truth, and Markov chains."""

from collections.abc import Iterator

import numpy as np

from sigmar.report.drawing import Plot, finish, panels
from sigmar.report.finished import FinishedRun
from sigmar.report.wording import INDEX_LABELS
from sigmar_core.arrays import Array


def _by_superpixel(values: Array, superpixels: int) -> Array:
    """The mean of a NESTED map in each superpixel."""
    return np.repeat(values, max(superpixels // len(values), 1)).reshape(superpixels, -1).mean(axis=1)


def plots(run: FinishedRun) -> Iterator[Plot]:
    cleaned, foregrounds = run.product("cleaned"), run.product("foregrounds")
    if not cleaned or "index_mean" not in cleaned.layouts:
        return
    names = cleaned.layouts["index_mean"].attrs["indices"]
    if len(names) < 2:
        return
    mean, cov = (cleaned.read(name)[0, -1] for name in ("index_mean", "index_cov"))
    count = mean.shape[-1]
    chosen = np.flatnonzero(_by_superpixel(run.require("footprint").read("mask"), count))
    # Ranked by the sky itself where we can, so that runs with other priors show the same superpixels.
    brightness = -cov[1, 1]
    if foregrounds:
        highest = int(np.argmax(foregrounds.layouts["maps"].attrs["freq_ghz"]))
        brightness = _by_superpixel(np.sum(foregrounds.read("maps", (highest,))[-2:] ** 2, axis=0), count)
    shown = {
        "brightest": chosen[brightness[chosen].argmax()],
        "faintest": chosen[brightness[chosen].argmin()],
    }

    if count == 1:
        shown = {"only": 0}
    figure, row = panels(len(shown), height=3.2)
    circle = np.array([function(np.linspace(0, 2 * np.pi, 100)) for function in (np.cos, np.sin)])
    for axes, (label, pixel) in zip(row, shown.items(), strict=True):
        axes.plot(*mean[:2, pixel], "o", color="C3", label="posterior mean")
        for sigmas, style in enumerate(("-", "--", "-."), start=1):
            ellipse = mean[:2, pixel, None] + sigmas * np.linalg.cholesky(cov[:2, :2, pixel]) @ circle
            axes.plot(*ellipse, style, color="C0")
        if count > 1 and foregrounds and set(names[:2]) <= set(foregrounds.layouts):
            truth = (_by_superpixel(foregrounds.read(name), count)[pixel] for name in names[:2])
            axes.plot(*truth, "+", color="black", markersize=14, label="true mean")
        axes.set(
            xlabel=INDEX_LABELS[names[0]],
            ylabel=INDEX_LABELS[names[1]],
            title=f"The {label} superpixel of the footprint",
        )
        axes.legend(fontsize=8)
    yield finish(
        figure,
        "Index posteriors",
        "Ellipses at 1, 2 and 3σ of the posterior covariance, for Q/U in the first split.",
    )

    if "chains" in cleaned.layouts:
        pixel = next(iter(shown.values()))
        chains, samples, r_hat = (
            cleaned.read(name)[0, -1, ..., pixel] for name in ("chains", "effective_samples", "r_hat")
        )
        figure, row = panels(3, height=2.8)
        for index, axes in enumerate(row):
            axes.plot(
                np.linspace(0, run.manifest["cleaning"]["steps"], chains.shape[1]),
                chains[..., index].T,
                linewidth=0.7,
            )
            axes.set(xlabel="step", ylabel=INDEX_LABELS[names[index]])
            axes.set_title(f"{samples[index]:,.0f} effective samples, R̂ = {r_hat[index]:.3f}", fontsize=10)
        kind = run.manifest["cleaning"]["integrator"].capitalize()
        caption = f"{kind} chains of the brightest superpixel, thinned."
        yield finish(figure, "Chains", caption)
