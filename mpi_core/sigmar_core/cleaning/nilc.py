"""The needlet internal linear combination (Alonso §III.4), for one scalar field: T, E or B.

Weights that have seen a pixel's own CMB cancel part of it, which is the ILC bias. So each cell's covariance
comes from a ring around it, whose hole is as wide as the needlet's correlation function.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from scipy import sparse

from sigmar_core.arrays import Array
from sigmar_core.cleaning.pixels import scatter_matrices, weighted_sum
from sigmar_core.physics import harmonics

_LOWEST_PEAK = 20  # needlets below it have too few modes on the whole sky, and are merged
_MODES_PER_WEIGHT = 50  # estimating the weights then adds 2% to the variance
_HOLE_SHARE = 0.95  # of the squared correlation function
_FINEST_CELLS = 16


def needlet_windows(bandwidth: float, lmax: int) -> Array:
    """B-adic windows (needlet, ℓ) whose squares add up to 1. Needlet j spans B^(j−1) to B^(j+1)."""
    t = np.linspace(-1, 1, 2001)
    step = np.cumsum(np.exp(-1 / np.maximum(1 - t**2, 1e-12)))
    first, last = (int(np.ceil(np.log(ell) / np.log(bandwidth))) for ell in (_LOWEST_PEAK, lmax))
    ell = np.arange(lmax + 1)
    above = [
        np.interp(2 * (ell / peak - 1) / (bandwidth - 1) - 1, t, step / step[-1])
        for peak in bandwidth ** np.arange(first, last - 1)
    ]
    return np.sqrt(np.maximum(-np.diff([np.ones(lmax + 1), *above, np.zeros(lmax + 1)], axis=0), 0))


def _ring_radii(window: Array, bands: int) -> tuple[float, float]:
    """The radius of the hole, and the share of the sky that the ring needs."""
    modes = 2 * np.arange(len(window)) + 1
    power, squared = modes @ window**2, modes @ window**4
    angles = np.linspace(0, min(np.pi, 60 / np.sqrt(power)), 300)
    correlation = np.polynomial.legendre.legval(np.cos(angles), modes * window**2)
    enclosed = np.cumsum(correlation**2 * np.sin(angles)) * angles[1] / (2 * squared)
    return float(np.interp(_HOLE_SHARE, enclosed, angles)), _MODES_PER_WEIGHT * (
        bands - 1
    ) * squared / power**2


@cache
def _rings(hole: float, f_sky: float, nside: int) -> sparse.csr_array:
    """Which cells lie in the ring of each cell. Cells are as coarse as the ring allows."""
    radius = np.arccos(max(np.cos(hole) - 2 * f_sky, -1))
    cells = min(2 ** int(np.ceil(np.log2(5 / radius))), _FINEST_CELLS, nside)
    centres, cell_width = harmonics.pixel_vectors(cells), 1.0233 / cells
    inner = min(hole + 0.6 * cell_width, np.pi / 2)
    outer = min(np.cos(inner) - 2 * f_sky, np.cos(inner + 1.5 * cell_width))
    cosines = centres @ centres.T
    return sparse.csr_array((outer <= cosines) & (cosines < np.cos(inner))).astype(float)


def clean_needlet(alms: Array, window: Array, followers: Array | None = None) -> Array:
    """One needlet's part of the CMB in each split, from coefficients (split, band, nalm).

    `followers` (band, nalm) pass through the same weights. Returns (1 or 2, split, nalm).
    """
    lmax, bands = int(np.flatnonzero(window)[-1]), alms.shape[1]
    nside = max(2 ** int(np.ceil(np.log2(lmax / 2))), 8)
    rings = _rings(*_ring_radii(window, bands), nside)

    def needlet_maps(alm: Array) -> Array:
        return np.array(
            [
                harmonics.synthesis(harmonics.filtered(a[None], window), nside)
                for a in harmonics.resized(alm, lmax)
            ]
        )

    extra = [] if followers is None else [needlet_maps(followers)]
    cleaned = []
    for maps in map(needlet_maps, alms):
        cells = rings.shape[0]
        covariance = (rings @ scatter_matrices(maps, cells).reshape(cells, -1)).reshape(cells, bands, bands)
        weights = np.linalg.solve(covariance, np.ones(bands))
        weights /= weights.sum(axis=1, keepdims=True)
        cleaned.append([harmonics.analysis(weighted_sum(each, weights), lmax)[0] for each in (maps, *extra)])
    return harmonics.resized(harmonics.filtered(np.swapaxes(cleaned, 0, 1), window), len(window) - 1)


def clean(maps: Array, bandwidth: float, lmax: int, threads: int = 1) -> Array:
    """The CMB (npix,) in NESTED scalar maps (band, npix) in memory."""
    with ThreadPoolExecutor(threads) as pool:
        alms = np.concatenate(list(pool.map(lambda band: harmonics.analysis(band[None], lmax), maps)))
        parts = pool.map(
            lambda window: clean_needlet(alms[None], window), needlet_windows(bandwidth, lmax)[::-1]
        )
        return harmonics.synthesis(np.sum(list(parts), axis=0)[0], harmonics.nside_of(maps))[0]
