"""Superpixels that borrow strength from each other, through priors learned from the data alone.

An index is a sum of Gaussian steps, one for each nested HEALPix pixel that holds the superpixel, from the whole
sky down. The steps' variances, one for each level and index, maximize the evidence. So the fit is fine where
foregrounds are bright, coarse where they are faint, and as fine for each index as its own variation asks.
"""

from dataclasses import dataclass, replace

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.cleaning.model import Priors, SkyModel
from sigmar_core.cleaning.tangent import Tangent, by_superpixel

_LEARNING_STEPS = (2, 5, 4, 3)  # after each linearization
# What a prior holds back is the same in every split, and so biases r, while the noise that it saves only
# adds variance. The total error of r is least with priors this much wider in variance than the sky's own.
_WIDENING = 6.0


@dataclass(frozen=True)
class Pooled:
    mean: Array  # (superpixel, index)
    cov: Array  # (superpixel, index, index)
    variances: Array  # (level, index): of the steps, root first
    gains: list[
        Array
    ]  # for each level, (node, index, index): the share of a parent's error that a node keeps
    factors: Array  # (level, index): by which the evidence wants the variances to change (MacKay 1992)
    freedom: Array | None = None  # (superpixel,): by how much the fit lowers the expected χ²

    @property
    def spread(self) -> Array:
        """The learned standard deviation of each index over the sky."""
        return np.sqrt(self.variances[1:].sum(axis=0) / _WIDENING)

    def error_modes(self) -> Array:
        """(superpixel, level, index, mode). Superpixels under one node of a level share that level's modes."""
        kept, modes = np.eye(self.mean.shape[1]), []
        for variance, gain in zip(self.variances[::-1], self.gains[::-1], strict=True):
            gain, root = (
                np.repeat(each, len(self.mean) // len(gain), 0)
                for each in (gain, np.linalg.cholesky(gain * variance))
            )
            modes.append(kept @ root)
            kept = kept @ gain
        return np.stack(modes[::-1], axis=1)


def tree_posterior(precision: Array, pull: Array, variances: Array, mean: Array) -> Pooled:
    """For ln L = pull·x − x·precision·x/2 in each superpixel, and a root with this `mean`."""
    passed, identity = [], np.eye(pull.shape[1])
    for variance in variances[::-1]:
        gain = np.linalg.inv(identity + precision * variance)
        precision, pull = gain @ precision, (gain @ pull[..., None])[..., 0]
        passed.append((gain.mT, precision, pull))
        parents = len(pull) // 4 if len(pull) > 12 else 1
        precision, pull = by_superpixel(precision, parents), by_superpixel(pull, parents)
    mean, cov, factors = mean[None], np.zeros((1, *identity.shape)), []
    for variance, (gain, precision, pull) in zip(variances, passed[::-1], strict=True):
        mean, cov = (np.repeat(each, len(pull) // len(each), axis=0) for each in (mean, cov))
        surprise = pull - (precision @ mean[..., None])[..., 0]
        expected = np.diagonal(precision - precision @ cov @ precision, axis1=1, axis2=2)
        factors.append(np.sum(surprise**2, axis=0) / np.maximum(expected.sum(axis=0), 1e-300))
        mean, cov = mean + variance * surprise, gain * variance + gain @ cov @ gain.mT
    return Pooled(mean, cov, variances, [gain for gain, *_ in passed[::-1]], np.array(factors))


def _messages(
    model: SkyModel, indices: Array, scatter: Array, sigma: Array, samples: Array
) -> tuple[Array, Array, Array]:
    """Each superpixel's likelihood as a Gaussian, from its score at `indices`; and its pull's covariance with that.

    The fitted amplitudes are partly noise. That part adds to the score's variance, but not to its response to
    the indices, so the curvature alone would trust faint superpixels far too much.
    """
    tangent, count = Tangent(model, indices, sigma), len(indices)
    variance = tangent.information(scatter)
    noise = tangent.information(np.multiply.outer(samples, np.eye(scatter.shape[-1])))
    regions = min(count, 768)
    total, noisy = (by_superpixel(each.diagonal(axis1=1, axis2=2), regions) for each in (variance, noise))
    signal_share = np.repeat(np.clip(1 - noisy / np.maximum(total, 1e-300), 0, 1), count // regions, axis=0)
    # Where the indices vary within a superpixel, its misfit says how much less it can be trusted.
    dof = by_superpixel(samples, count) * (scatter.shape[-1] - len(model.components))
    chi2 = by_superpixel(np.sum(tangent.misfit * scatter, axis=(1, 2)), count)
    trust = 1 / np.maximum(chi2 / np.maximum(dof, 1), 1)[:, None]
    precision = variance * signal_share[:, None] * (signal_share * trust)[..., None]
    pull = signal_share * trust * tangent.score(scatter) + (precision @ indices[..., None])[..., 0]
    return precision, pull, variance * (signal_share * trust)[..., None]


def fit(scatter: Array, model: SkyModel, sigma: Array, samples: Array, cells: int = 1) -> Pooled:
    """For scatter matrices (cell, band, band) of the whole sky, with `samples` (cell,) values in each band."""
    priors: Priors = model.priors
    scatter, count = scatter / (sigma[..., None] * sigma[..., None, :]), len(scatter) // cells
    levels = (count // 12).bit_length() // 2 + 2
    widest = np.minimum(priors.sigma, (priors.upper - priors.lower) / 2) ** 2
    variances = np.array([widest, *[widest / 100] * (levels - 1)])
    mean = np.tile(priors.mean, (count, 1))
    for steps in _LEARNING_STEPS:
        precision, pull, shared = _messages(model, mean, scatter, sigma, samples)
        for _ in range(steps):
            factors = tree_posterior(precision, pull, variances, priors.mean).factors
            variances[1:] = np.clip(variances[1:] * factors[1:], 1e-12 * widest, widest)
        found = tree_posterior(precision, pull, np.minimum(_WIDENING * variances, widest), priors.mean)
        mean = np.clip(found.mean, priors.lower, priors.upper)
    fitted = found.cov @ precision
    return replace(
        found, mean=mean, freedom=np.trace(2 * found.cov @ shared - fitted @ fitted, axis1=1, axis2=2)
    )
