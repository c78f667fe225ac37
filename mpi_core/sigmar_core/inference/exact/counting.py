"""The same likelihood in ℓ-space, with f_sky (2ℓ + 1) independent modes and no E/B mixing (Farhang §4.4)."""

from dataclasses import dataclass

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.inference import fisher


@dataclass(frozen=True)
class Line:
    """The ensemble's ln L for spectra base + x · slope, which is a sum over independent eigenmodes."""

    modes: Array
    growth: Array  # the variance of each is 1 + x · growth
    power: Array  # and in the fiducial sky it is this
    offset: float

    @property
    def singular(self) -> float:
        """How far below zero x can go before a variance vanishes."""
        return float(1 / self.growth.max())

    def __call__(self, x: Array) -> Array:
        variance = 1 + x[:, None] * self.growth
        return self.offset - (np.log(variance) + self.power / variance) @ self.modes / 2


@dataclass(frozen=True)
class ModeCounting:
    window: Array  # (4, ℓ)
    noise: Array  # (4, ℓ), as in the map
    f_sky: float
    ell_min: int
    stokes: str
    whole: bool = False  # round each multipole's modes down, as the paper does

    @property
    def modes(self) -> Array:
        modes = fisher.mode_counts(np.arange(self.ell_min, self.window.shape[1]), self.f_sky)
        return np.floor(modes) if self.whole else modes

    def _matrices(self, cl: Array) -> Array:
        first = 3 - len(self.stokes)
        return fisher.teb_matrices(cl)[..., self.ell_min :, first:, first:]

    def covariance(self, cl: Array) -> Array:
        return self._matrices(self.window * cl + self.noise)

    def fisher_matrix(self, cl: Array, directions: Array) -> Array:
        return fisher.fisher_matrix(self.covariance(cl), self._matrices(self.window * directions), self.modes)

    def line(self, base: Array, slope: Array, fiducial: Array) -> Line:
        covariance = self.covariance(base)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        growth, vectors = np.linalg.eigh(whitening @ self._matrices(self.window * slope) @ whitening.mT)
        rows = vectors.mT @ whitening
        power = np.sum(rows @ self.covariance(fiducial) * rows, axis=-1)
        offset = -float(np.linalg.slogdet(covariance)[1] @ self.modes) / 2
        seen = self.modes > 0  # the variance of the others may turn negative first
        modes = np.repeat(self.modes[seen], len(self.stokes))
        return Line(modes, growth[seen].ravel(), power[seen].ravel(), offset)
