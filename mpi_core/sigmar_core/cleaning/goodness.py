"""How well the fitted sky model describes the frequency maps."""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.cleaning.model import Posterior, mixing_matrix

_COMPONENT_OF_INDEX = [1, 2, 2]
_STEP = 1e-5


class _Tangent:
    """The sky model to first order about some indices (superpixel, 3), in units of the noise."""

    def __init__(self, indices: Array, freq_ghz: Array, sigma: Array) -> None:
        mixing = mixing_matrix(freq_ghz, indices) / sigma[:, None]
        q, r = np.linalg.qr(mixing, mode="complete")
        self.null = q[:, :, 3:]
        self.weights = np.linalg.solve(r[:, :3], q[:, :, :3].mT)[:, _COMPONENT_OF_INDEX]
        stepped = mixing_matrix(freq_ghz, indices[:, None] + _STEP * np.eye(3)) / sigma[:, None]
        slopes = (stepped - mixing[:, None]).sum(axis=-1) / _STEP  # an index moves one column only
        self.unabsorbed = slopes @ self.null @ self.null.mT

    def score(self, products: Array) -> Array:
        """The gradient of ln L, from Σ n dᵀ of the residual (or noise) n and the data d."""
        return np.sum((self.unabsorbed @ products) * self.weights, axis=-1)

    def information(self, scatter: Array) -> Array:
        """The variance of the score under white noise, when the amplitudes come from this scatter matrix."""
        return (self.unabsorbed @ self.unabsorbed.mT) * (self.weights @ scatter @ self.weights.mT)


class Residuals:
    """What the model at the posterior mean indices leaves of the data, in each superpixel.

    `scatter` is that of the fitted data, which are `samples` values in each band.
    """

    def __init__(
        self, posterior: Posterior, freq_ghz: Array, sigma: Array, scatter: Array, samples: int
    ) -> None:
        self._whiten = 1 / np.outer(sigma, sigma)
        self._scatter, self._signal = (
            scatter * self._whiten,
            scatter * self._whiten - samples * np.eye(len(sigma)),
        )
        # The mean of a thin curved ridge lies off the ridge. It shows as an axis along which the posterior
        # is wider than the curvature allows: step back along that axis, and narrow it.
        mean = _Tangent(posterior.index_mean, freq_ghz, sigma)
        variances, axes = np.linalg.eigh(posterior.index_cov)
        axes = axes * np.sqrt(np.maximum(variances, 0))[:, None]
        curvature, turn = np.linalg.eigh(axes.mT @ mean.information(self._signal) @ axes)
        excess = np.maximum(curvature, 1)[:, None]
        axes = axes @ turn / np.sqrt(excess)
        step = (axes * (1 - 1 / excess)) @ axes.mT @ mean.score(self._scatter)[..., None]
        self._model = _Tangent(posterior.index_mean + step[..., 0], freq_ghz, sigma)
        self._index_cov = axes @ axes.mT

    def chi2(self, scatter: Array) -> Array:
        """χ² of the pixels summed in `scatter`, (superpixel,)."""
        null = self._model.null
        return np.sum(null * ((scatter * self._whiten) @ null), axis=(1, 2))

    def effective_indices(self) -> Array:
        """By how much fitting the indices lowers the expected χ².

        It is 3 in a bright superpixel and 0 where priors fix the indices. In a faint one it can pass 3: the
        fitted amplitudes are then mostly noise, which makes the score vary more than the curvature implies.
        With posterior covariance Σ, score variance K and curvature H it is 2 tr(ΣK) − tr(ΣHΣK).
        """
        freedom = self._index_cov @ self._model.information(self._scatter)
        fitted = self._index_cov @ self._model.information(self._signal)
        return np.trace(2 * freedom - fitted @ freedom, axis1=1, axis2=2)
