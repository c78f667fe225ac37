"""Figures of a run's first realization on the sky."""

from collections.abc import Iterator

import numpy as np

from sigmar.report.drawing import Plot, finish, panels, sky_map
from sigmar.report.finished import FinishedRun
from sigmar.report.wording import INDEX_LABELS
from sigmar_core.physics import harmonics


def plots(run: FinishedRun) -> Iterator[Plot]:
    footprint, cleaned = run.product("footprint"), run.product("cleaned")
    if not footprint:
        return
    mask, hits, frame = (
        footprint.read("mask"),
        footprint.optional("hits"),
        footprint.layouts["mask"].attrs["frame"],
    )
    figure, (axes,) = panels(1, height=2.6)
    sky_map(
        axes,
        mask if hits is None else mask * (0.2 + 0.8 * hits / hits.max()),
        "",
        vmin=-0.3,
        vmax=1.1,
        cmap="Blues",
    )
    yield finish(
        figure, "Footprint", f"The analysed area, {mask.mean():.1%} of the sky, in {frame} coordinates."
    )
    if not cleaned:
        return

    q_and_u, observed = cleaned.read("cmb").mean(axis=0)[-2:], footprint.optional("observed")
    nside = harmonics.nside_of(mask)
    lmax = min(2 * nside, 100)
    if observed is None:
        third = f"B at ℓ ≤ {lmax}", harmonics.synthesis(harmonics.analysis(q_and_u, lmax)[1:], nside)[0]
        shown = {"Q": q_and_u[0], "U": q_and_u[1], third[0]: third[1]}
    else:  # the noisy rim would set the scale
        seen = observed if hits is None else hits > 0.02 * hits.max()
        shown = dict(zip("QU", np.where(seen, q_and_u, np.nan), strict=True))
    figure, row = panels(len(shown), height=2.7 if observed is None else 3.4)
    for axes, (title, values) in zip(row, shown.items(), strict=True):
        sky_map(axes, values, f"{title} [µK]", mask)
    weighted = " NILC on a cut sky gives the weighted, purified modes." * bool(
        cleaned.layouts["cmb"].attrs.get("weighted")
    )
    yield finish(figure, "Cleaned CMB", f"The mean of the splits, with the footprint outlined.{weighted}")

    if "index_mean" in cleaned.layouts and cleaned.layouts["index_mean"].shape[-1] > 1:
        mean, cov = (cleaned.read(name)[0, -1] for name in ("index_mean", "index_cov"))
        figure, grid = panels(len(mean), 2, height=2.6)
        for index, label in enumerate(map(INDEX_LABELS.get, cleaned.layouts["index_mean"].attrs["indices"])):
            sky_map(grid[index], mean[index], str(label), mask, cmap="viridis")
            sky_map(grid[len(mean) + index], cov[index, index] ** 0.5, f"σ of {label}", mask, cmap="magma")
        caption = (
            "Posterior means and widths for Q/U in the first split. Faint regions fall back on the priors."
        )
        yield finish(figure, "Spectral indices", caption)
