"""The posterior of one realization as a chain in GetDist's text format, with r ≥ 0."""

from pathlib import Path

import numpy as np

from sigmar_core.inference.exact.posterior import cell_widths
from sigmar_core.physics.streams import stream
from sigmar_core.products.arrays import Product

_SAMPLES = 20_000
_LABELS = {
    "a_lens": "A_L",
    "a_dust": "A_d",
    "tau": r"\tau",
    "ns": "n_s",
    "nt": "n_t",
    "r_BB": "r_{BB}",
    "r_EE": "r_{EE}",
}


def write_chain(fit: Product, number: int, folder: Path) -> None:
    """Independent draws from the tabulated likelihood. `number` picks among a batch of realizations."""
    if "log_like" in fit.layouts and number == 0:
        names, log_like = list(fit.layouts["log_like"].dims), fit.read("log_like")
    elif names := [name for name in ("r", "r_BB") if name in fit.layouts]:
        log_like = fit.read(f"log_like_{names[0]}")[number]
    else:
        return
    grids, rng = [fit.read(name) for name in names], stream("chain", fit.key, number)
    widths = [cell_widths(grid, 0.0 if axis == 0 else -np.inf) for axis, grid in enumerate(grids)]
    allowed = np.where(np.expand_dims(widths[0] > 0, tuple(range(1, log_like.ndim))), log_like, -np.inf)
    mass = np.exp(allowed - allowed.max()) * (np.outer(*widths) if len(names) > 1 else widths[0])
    cells = np.unravel_index(rng.choice(mass.size, _SAMPLES, p=mass.ravel() / mass.sum()), mass.shape)
    columns = [
        grid[-1] - width.sum() + np.cumsum(width)[cell] - width[cell] * rng.random(_SAMPLES)
        for grid, width, cell in zip(grids, widths, cells, strict=True)
    ]
    minus_log_like = -log_like[cells]
    if "parameter_covariance" in fit.layouts:  # given r, the other amplitudes of a bandpower fit are Gaussian
        cov, best = fit.read("parameter_covariance"), dict(fit.layouts["parameter_covariance"].attrs["best"])
        slopes, draws = cov[1:, :1] / cov[0, 0], rng.standard_normal((len(cov) - 1, _SAMPLES))
        scatter = np.linalg.cholesky(cov[1:, 1:] - slopes * cov[0, 1:]) @ draws
        columns += list(np.array([*best.values()])[1:, None] + slopes * (columns[0] - best["r"]) + scatter)
        names, minus_log_like = list(best), minus_log_like + np.sum(draws**2, axis=0) / 2
    np.savetxt(folder / "chain.txt", np.transpose([np.ones(_SAMPLES), minus_log_like, *columns]), "%.7g")
    (folder / "chain.paramnames").write_text(
        "".join(f"{name}\t{_LABELS.get(name, name)}\n" for name in names)
    )
    (folder / "chain.ranges").write_text(f"{names[0]} 0 N\n")
