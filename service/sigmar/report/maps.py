"""Figures of a run's first realization on the sky."""

from collections.abc import Iterator

from sigmar.report.drawing import Plot, finish, panels, sky_map
from sigmar.report.finished import FinishedRun
from sigmar.report.wording import INDEX_LABELS
from sigmar_core.physics import harmonics


def plots(run: FinishedRun) -> Iterator[Plot]:
    footprint, cleaned = run.product("footprint"), run.product("cleaned")
    if not footprint:
        return
    mask = footprint.read("mask")
    figure, (axes,) = panels(1, height=2.6)
    sky_map(axes, mask, "", vmin=-0.3, vmax=1.1, cmap="Blues")
    yield finish(
        figure, "Footprint", f"The analysed area, {mask.mean():.1%} of the sky, in Galactic coordinates."
    )
    if not cleaned:
        return

    q_and_u = cleaned.read("cmb").mean(axis=0)[-2:]
    nside = harmonics.nside_of(mask)
    lmax = min(2 * nside, 100)
    b_modes = harmonics.synthesis(harmonics.analysis(q_and_u, lmax)[1:], nside)[0]
    figure, row = panels(3, height=2.7)
    for axes, values, title in zip(row, (*q_and_u, b_modes), ("Q", "U", f"B at ℓ ≤ {lmax}"), strict=True):
        sky_map(axes, values, f"{title} [µK]", mask)
    yield finish(figure, "Cleaned CMB", "The mean of the splits, with the footprint outlined.")

    if "index_mean" in cleaned.layouts:
        mean, cov = (cleaned.read(name)[0, -1] for name in ("index_mean", "index_cov"))
        figure, grid = panels(3, 2, height=2.6)
        for index, label in enumerate(INDEX_LABELS):
            sky_map(grid[index], mean[index], label, mask, cmap="viridis")
            sky_map(grid[3 + index], cov[index, index] ** 0.5, f"σ of {label}", mask, cmap="magma")
        caption = (
            "Posterior means and widths for Q/U in the first split. Faint regions fall back on the priors."
        )
        yield finish(figure, "Spectral indices", caption)
