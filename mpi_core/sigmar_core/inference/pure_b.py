"""Pure B modes on a cut sky (Smith 2006), which take nothing from E.

pymaster computes the coupling matrix. Its fields would work out the mask's derivatives again for every map, so
maps go through `Purifier`, which keeps them. Its taper's time grows as Nside⁴, so ours replaces it.
"""

import ducc0
import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics import edges, harmonics
from sigmar_core.physics.harmonics import filtered, to_nested, to_ring

_HITS_FWHM_ARCMIN = 120.0  # the weights need two derivatives, and hit maps have steps


def apodized(mask: Array, hits: Array | None, width_deg: float, shape: str) -> Array:
    """Weights that fall smoothly to zero at the edge of the mask, times the smoothed hits."""
    weights = mask.astype(float)
    if not mask.all():
        x = edges.depth(mask, width_deg)
        weights = x - np.sin(2 * np.pi * x) / (2 * np.pi) if shape == "C1" else np.sin(np.pi * x / 2) ** 2
    if hits is not None:
        weights *= np.maximum(harmonics.smooth(hits[None], _HITS_FWHM_ARCMIN)[0], 0)
    return weights


def coupling_matrix(weights: Array, lmax: int) -> Array:
    """From the true BB to the pseudo-spectrum of pure B, (ℓ, ℓ')."""
    import pymaster

    field = pymaster.NmtField(to_ring(weights), None, spin=2, purify_b=True, lmax=lmax, lmax_mask=lmax)
    bins = pymaster.NmtBin.from_edges([2], [lmax + 1])
    return pymaster.NmtWorkspace.from_fields(field, field, bins).get_coupling_matrix()[3::4, 3::4].copy()


def windows(weights: Array) -> Array:
    """The weights, and their derivatives of spin 1 and 2, (5, pixel)."""
    nside = harmonics.nside_of(weights)
    lmax, rings = 3 * nside - 1, harmonics.rings(nside)
    alm, ell = harmonics.analysis(weights[None], lmax, 3), np.arange(lmax + 1.0)
    first = filtered(alm, -np.sqrt(ell * (ell + 1)))
    second = filtered(first, -np.sqrt(np.maximum((ell + 2) * (ell - 1), 0)))
    derivatives = [
        to_nested(ducc0.sht.synthesis(alm=each, lmax=lmax, spin=spin, mode="GRAD_ONLY", **rings))
        for spin, each in ((1, first), (2, second))
    ]
    return np.vstack([weights, *derivatives]) * (weights > 0)  # their ringing would let the Galactic plane in


class Purifier:
    def __init__(self, windows: Array, lmax: int) -> None:
        self.weights, self._windows, self._lmax = windows[0], to_ring(windows), lmax
        ell = np.maximum(np.arange(lmax + 1.0), 2)
        first = (np.arange(lmax + 1) >= 2) / np.sqrt((ell + 2) * (ell - 1))
        self._factors = 2 * first, first / np.sqrt(ell * (ell + 1))

    def __call__(self, maps: Array) -> Array:
        """The weighted E and the pure B, (2, nalm), of Q and U."""
        (q, u), (weights, *derivative, second_re, second_im) = to_ring(maps), self._windows
        modes = harmonics.ring_sums(np.array([q * weights, u * weights]), self._lmax, 2)
        once = np.array([derivative[0] * q + derivative[1] * u, derivative[0] * u - derivative[1] * q])
        twice = second_re * u - second_im * q
        modes[1] += filtered(harmonics.ring_sums(once, self._lmax, 1)[1], self._factors[0])
        modes[1] += filtered(harmonics.ring_sums(twice[None], self._lmax, 0)[0], self._factors[1])
        return modes
