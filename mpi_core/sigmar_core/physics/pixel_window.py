"""The window of HEALPix pixels, computed from their shapes."""

from functools import cache

import numpy as np
from scipy import special

from sigmar_core.arrays import Array
from sigmar_core.physics.harmonics import pixelization

_SAMPLED_PIXELS = 400
_BINS = 120


def _mean_over_pairs(nside: int, lmax: int, divisions: int) -> Array:
    """The means of P_ℓ and d^ℓ_22 over pairs among divisions² points in the same pixel."""
    count = 12 * nside**2
    rings = np.unique(((np.arange(_SAMPLED_PIXELS) + 0.5) * count / _SAMPLED_PIXELS).astype(int))
    pixels = pixelization(nside).ring2nest(rings) if count > 2 * _SAMPLED_PIXELS else np.arange(count)
    points = pixelization(nside * divisions).pix2vec(pixels[:, None] * divisions**2 + np.arange(divisions**2))
    z = (points @ points.mT).ravel().clip(max=1)
    place = ((1 - z) / (1 - z.min()) * _BINS).astype(int)
    pairs = np.bincount(place)
    z, weights = np.bincount(place, z)[pairs > 0] / pairs[pairs > 0], pairs[pairs > 0] / len(z)
    values, slopes = special.legendre_p_all(lmax, z, diff_n=1)
    ell = np.arange(2, lmax + 1)[:, None]
    square, ratio = ell * (ell + 1), (1 - z) / (1 + z)
    spin_two = (square + 4 * (z - 2) / (1 + z)) * values[2:] + 4 * ratio * (
        1 + z + (z - 2) / square
    ) * slopes[2:]
    spin_two /= square - 2
    return np.array([values, spin_two[np.maximum(np.arange(lmax + 1) - 2, 0)]]) @ weights


@cache
def pixel_window(nside: int, lmax: int) -> Array:
    """w_ℓ of temperature and of polarization, (2, lmax + 1)."""
    coarse, fine = (_mean_over_pairs(nside, lmax, divisions) for divisions in (4, 8))
    return np.sqrt((4 * fine - coarse) / 3)  # the error falls as 1/divisions²
