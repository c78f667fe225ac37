"""How well the fitted sky model describes the frequency maps."""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.cleaning.model import Posterior, SkyModel
from sigmar_core.cleaning.tangent import Tangent, by_superpixel


class Residuals:
    """What the model at the posterior mean indices leaves of the data, in each superpixel.

    `scatter` is that of the fitted data, which are `samples` (cell,) values in each band.
    """

    def __init__(
        self, posterior: Posterior, model: SkyModel, sigma: Array, scatter: Array, samples: Array
    ) -> None:
        self._whiten, self._count = 1 / (sigma[..., None] * sigma[..., None, :]), len(posterior.index_mean)
        self._scatter = scatter * self._whiten
        self._signal = self._scatter - np.multiply.outer(samples, np.eye(sigma.shape[-1]))
        # The mean of a thin curved ridge lies off the ridge. It shows as an axis along which the posterior
        # is wider than the curvature allows: step back along that axis, and narrow it.
        mean = Tangent(model, posterior.index_mean, sigma)
        variances, axes = np.linalg.eigh(posterior.index_cov)
        axes = axes * np.sqrt(np.maximum(variances, 0))[:, None]
        curvature, turn = np.linalg.eigh(axes.mT @ mean.information(self._signal) @ axes)
        excess = np.maximum(curvature, 1)[:, None]
        axes = axes @ turn / np.sqrt(excess)
        step = (axes * (1 - 1 / excess)) @ axes.mT @ mean.score(self._scatter)[..., None]
        peak = np.clip(posterior.index_mean + step[..., 0], model.priors.lower, model.priors.upper)
        self._model = Tangent(model, peak, sigma)
        self._index_cov, self.misfit = axes @ axes.mT, self._model.misfit

    def chi2(self, scatter: Array) -> Array:
        """χ² of the pixels summed in `scatter`, (superpixel,)."""
        return by_superpixel(np.einsum("cab,cab->c", self.misfit, scatter * self._whiten), self._count)

    def effective_indices(self) -> Array:
        """By how much fitting the indices lowers the expected χ².

        It is their number in a bright superpixel and 0 where priors fix them. In a faint one it can be more:
        the fitted amplitudes are then mostly noise, which makes the score vary more than the curvature implies.
        With posterior covariance Σ, score variance K and curvature H it is 2 tr(ΣK) − tr(ΣHΣK).
        """
        freedom = self._index_cov @ self._model.information(self._scatter)
        fitted = self._index_cov @ self._model.information(self._signal)
        return np.trace(2 * freedom - fitted @ freedom, axis1=1, axis2=2)


def misfit_projector(model: SkyModel, sigma: Array) -> Array:
    """Keeps what the model at its prior means cannot fit, in units of each band's noise."""
    return Tangent(model, model.priors.mean[None], sigma).misfit[0]


def surrogate(maps: Array, noise: Array, model: SkyModel, sigma: Array) -> Array:
    """Maps (band, stokes, pixel) with the amplitudes of `maps`, exactly the prior means, and other noise.

    1/f noise resembles foregrounds, so fitting the indices lowers χ² many times more than
    `Residuals.effective_indices` says, and not linearly. Fitting a surrogate measures by how much.
    """
    projector = sigma[:, None] * misfit_projector(model, sigma) / sigma
    return maps + np.tensordot(projector, noise - maps, 1)


def shared_misfit(residuals: Array) -> Array:
    """The sum over pairs of splits of their residuals' product in each pixel, from (split, …, pixel).

    Its mean is zero whatever the noise is, unless the sky has something that the model lacks.
    """
    products = residuals.sum(axis=0) ** 2 - np.sum(residuals**2, axis=0)
    return products.reshape(-1, products.shape[-1]).sum(axis=0)
