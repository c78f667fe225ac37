"""How well the fitted sky model describes the frequency maps."""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.cleaning.model import Posterior, mixing_matrix

_COMPONENT_OF_INDEX = [1, 2, 2]
_STEP = 1e-5


class Residuals:
    """What the model at the posterior mean indices leaves of the data, in each superpixel."""

    def __init__(self, posterior: Posterior, freq_ghz: Array, sigma: Array) -> None:
        self._index_cov = posterior.index_cov
        self._whiten = 1 / np.outer(sigma, sigma)
        mixing = mixing_matrix(freq_ghz, posterior.index_mean) / sigma[:, None]
        q, r = np.linalg.qr(mixing, mode="complete")
        self._null = q[:, :, 3:]
        self._weights = np.linalg.solve(r[:, :3], q[:, :, :3].mT)[:, _COMPONENT_OF_INDEX]
        stepped = mixing_matrix(freq_ghz, posterior.index_mean[:, None] + _STEP * np.eye(3)) / sigma[:, None]
        slopes = (stepped - mixing[:, None]).sum(axis=-1) / _STEP  # an index moves one column only
        self._unabsorbed = slopes @ self._null

    def chi2(self, scatter: Array) -> Array:
        """χ² of the pixels summed in `scatter`, (superpixel,)."""
        return np.sum(self._null * ((scatter * self._whiten) @ self._null), axis=(1, 2))

    def effective_indices(self, scatter: Array, samples: Array | int) -> Array:
        """By how much fitting the indices to these `samples` pixel values lowers the expected χ².

        It is 3 in a bright superpixel and 0 where priors fix the indices. In a faint one it can pass 3: the
        fitted amplitudes are then mostly noise, which makes the score vary more than the curvature implies.
        With posterior covariance Σ, score variance K and curvature H it is 2 tr(ΣK) − tr(ΣHΣK).
        """
        geometry = self._unabsorbed @ self._unabsorbed.mT
        score = geometry * (self._weights @ (scatter * self._whiten) @ self._weights.mT)
        from_noise = geometry * (self._weights @ self._weights.mT) * np.reshape(samples, (-1, 1, 1))
        freedom = self._index_cov @ score
        fitted = self._index_cov @ (score - from_noise)
        return np.trace(2 * freedom - fitted @ freedom, axis1=1, axis2=2)
