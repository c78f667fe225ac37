"""The sky model to first order in the indices."""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.cleaning.model import COMPONENT_OF_INDEX, mixing_matrix, mixing_slopes


class Tangent:
    """About indices (superpixel, 3). Data and scatter matrices are in units of each band's noise."""

    def __init__(self, indices: Array, freq_ghz: Array, sigma: Array) -> None:
        q, r = np.linalg.qr(mixing_matrix(freq_ghz, indices) / sigma[:, None], mode="complete")
        self.null = q[:, :, 3:]  # what no amplitudes can fit
        self._weights = np.linalg.solve(r[:, :3], q[:, :, :3].mT)[:, COMPONENT_OF_INDEX]
        self._slopes = mixing_slopes(freq_ghz, indices) / sigma
        self._unabsorbed = self._slopes @ self.null @ self.null.mT

    def score(self, products: Array) -> Array:
        """The gradient of ln L, from Σ n dᵀ of the residual (or noise) n and the data d."""
        return np.sum((self._unabsorbed @ products) * self._weights, axis=-1)

    def information(self, scatter: Array, amplitudes_free: bool = True) -> Array:
        """The variance of the score under white noise, when the amplitudes come from this scatter matrix."""
        slopes = self._unabsorbed if amplitudes_free else self._slopes
        return (slopes @ slopes.mT) * (self._weights @ scatter @ self._weights.mT)
