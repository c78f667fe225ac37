"""How well the fitted sky model describes the frequency maps."""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.cleaning.model import Posterior
from sigmar_core.cleaning.tangent import Tangent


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
        mean = Tangent(posterior.index_mean, freq_ghz, sigma)
        variances, axes = np.linalg.eigh(posterior.index_cov)
        axes = axes * np.sqrt(np.maximum(variances, 0))[:, None]
        curvature, turn = np.linalg.eigh(axes.mT @ mean.information(self._signal) @ axes)
        excess = np.maximum(curvature, 1)[:, None]
        axes = axes @ turn / np.sqrt(excess)
        step = (axes * (1 - 1 / excess)) @ axes.mT @ mean.score(self._scatter)[..., None]
        self._model = Tangent(posterior.index_mean + step[..., 0], freq_ghz, sigma)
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


def misfit_projector(indices: Array, freq_ghz: Array, sigma: Array) -> Array:
    """Keeps what the model with these indices (3,) cannot fit, in units of each band's noise."""
    (null,) = Tangent(indices[None], freq_ghz, sigma).null
    return null @ null.T


def surrogate(maps: Array, noise: Array, indices: Array, freq_ghz: Array, sigma: Array) -> Array:
    """Maps (band, stokes, pixel) with the amplitudes of `maps`, exactly these indices, and other noise.

    1/f noise resembles foregrounds, so fitting the indices lowers χ² many times more than
    `Residuals.effective_indices` says, and not linearly. Fitting a surrogate measures by how much.
    """
    projector = sigma[:, None] * misfit_projector(indices, freq_ghz, sigma) / sigma
    return maps + np.tensordot(projector, noise - maps, 1)
