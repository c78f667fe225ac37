"""Bayesian component separation with spectral indices constant over superpixels (Alonso §II.3)."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.cleaning import marginal, pixels, quadrature
from sigmar_core.cleaning.model import COMPONENTS, Posterior, Priors, mixing_matrix


def fit(
    scatter: Array, freq_ghz: Array, sigma: Array, priors: Priors, components: Sequence[str] = ("cmb",)
) -> Posterior:
    """The posterior of each superpixel, from its scatter matrix (superpixel, band, band) in µK_CMB².

    `sigma` is each band's noise per pixel.
    """
    basis, power = marginal.frames(scatter, sigma)
    plane, room = marginal.new_plane(freq_ghz, priors), quadrature.new_room(len(freq_ghz))
    parts = []
    for component in components:
        origin, sums, converged = quadrature.integrate(plane, room, basis, power, COMPONENTS.index(component))
        moments = (sums + np.tril(sums, -1).mT) / sums[:, :1, :1]
        offset = moments[:, 0, 1:]
        mean, cov = origin[:, 1:] + offset, moments[:, 1:, 1:] - offset[:, :, None] * offset[:, None, :]
        is_cmb = component == "cmb"
        scale = 1 / np.linalg.norm(1 / sigma) if is_cmb else 1.0
        weights = scale * np.pad(mean[:, 3:], ((0, 0), (1, 0)), constant_values=float(is_cmb))
        weight_cov = scale**2 * cov[:, 3:, 3:]
        parts.append(
            (
                (weights[:, None] @ basis)[:, 0],
                basis[:, 1:].mT @ weight_cov @ basis[:, 1:],
                np.sum(weights**2, axis=1) + np.trace(weight_cov, axis1=1, axis2=2),
                converged,
            )
        )
    weights, weight_cov, noise_variance, converged = (
        np.stack(part, axis=1) for part in zip(*parts, strict=True)
    )
    return Posterior(mean[:, :3], cov[:, :3, :3], weights, weight_cov, noise_variance, converged.min(axis=1))


def fixed(
    superpixels: int, freq_ghz: Array, sigma: Array, indices: Array, components: Sequence[str] = ("cmb",)
) -> Posterior:
    """The posterior when the indices (3,) are known (Alonso Eq. 26)."""
    whitened = np.linalg.pinv(mixing_matrix(freq_ghz, indices) / sigma[:, None])
    whitened = whitened[[COMPONENTS.index(component) for component in components]]
    bands = len(freq_ghz)
    one = indices, np.zeros((3, 3)), whitened / sigma, np.zeros((len(components), bands, bands))
    fields = (*one, np.sum(whitened**2, axis=1), np.array(True))
    return Posterior(*(np.repeat(field[None], superpixels, axis=0) for field in fields))


def amplitude(maps: Array, posterior: Posterior, component: int = 0) -> tuple[Array, Array]:
    """The posterior mean and total variance of one component, (stokes, pixel) each."""
    weights, weight_cov, noise_variance = (
        np.ascontiguousarray(field[:, component])
        for field in (posterior.weights, posterior.weight_cov, posterior.noise_variance)
    )
    return pixels.weighted_sum(maps, weights), pixels.total_variance(maps, noise_variance, weight_cov)


def clean(
    maps: Array, freq_ghz: Array, sigma: Array, priors: Priors, nside_beta: int, threads: int = 1
) -> tuple[Posterior, Array, Array]:
    """Clean NESTED maps (band, stokes, pixel) in memory: the posterior, and the CMB's mean and variance."""
    superpixels = max(12 * nside_beta**2, 1)
    pieces = min(superpixels, 12)

    def one(piece: Array) -> tuple[Posterior, Array, Array]:
        piece = np.ascontiguousarray(piece)
        posterior = fit(pixels.scatter_matrices(piece, superpixels // pieces), freq_ghz, sigma, priors)
        return posterior, *amplitude(piece, posterior)

    with ThreadPoolExecutor(threads) as pool:
        posteriors, means, variances = zip(*pool.map(one, np.split(maps, pieces, axis=-1)), strict=True)
    fields = zip(*(vars(posterior).values() for posterior in posteriors), strict=True)
    return Posterior(*map(np.concatenate, fields)), np.hstack(means), np.hstack(variances)
