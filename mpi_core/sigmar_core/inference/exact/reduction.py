"""From maps at a survey's resolution to the few pixels that the exact likelihood can take.

Averaging pixels would alias small-scale E into B in a way that no spectrum describes. So maps are smoothed in
harmonic space and then sampled, which the likelihood can model exactly.
"""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics import harmonics
from sigmar_core.physics.units import ARCMIN

_FWHM_PIXELS = 2.2


class Reduction:
    def __init__(self, nside: int) -> None:
        self.nside, self.lmax = nside, 4 * nside
        self.fwhm_arcmin = _FWHM_PIXELS * np.sqrt(np.pi / 3) / nside / ARCMIN
        beam = harmonics.gaussian_beam(self.fwhm_arcmin, self.lmax)
        self.window = (beam - beam[-1]) / (1 - beam[-1])

    def __call__(self, maps: Array) -> Array:
        """Of (T,) Q and U."""
        alms = (
            harmonics.analysis(maps[rows], self.lmax) for rows in harmonics.spin_groups("TQU"[-len(maps) :])
        )
        return np.concatenate(
            [harmonics.synthesis(harmonics.filtered(a, self.window), self.nside) for a in alms]
        )

    def variance(self, variance: Array) -> Array:
        """The local mean of a map of variance, under the squared kernel."""
        alm = harmonics.analysis(variance[None], min(2 * self.lmax, 2 * harmonics.nside_of(variance)))
        kernel = harmonics.gaussian_beam(self.fwhm_arcmin / np.sqrt(2), harmonics.lmax_of(alm))
        return harmonics.synthesis(harmonics.filtered(alm, kernel), self.nside)[0]

    def patterns(self, errors: Array, own: slice) -> list[Array]:
        """The reduced maps of independent errors (mode, 2, pixel) within `own`, as few as describe them."""
        _, sizes, shapes = np.linalg.svd(errors[..., own].reshape(len(errors), -1), full_matrices=False)
        found = []
        for shape in (sizes[:, None] * shapes)[sizes > 0.1 * sizes[0]]:
            pattern = np.zeros(errors.shape[1:])
            pattern[:, own] = shape.reshape(2, -1)
            alm = harmonics.filtered(harmonics.pixel_sums(pattern, self.lmax), self.window)
            found.append(harmonics.synthesis(alm, self.nside))
        return found
