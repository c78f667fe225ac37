"""Bayesian component separation with spectral indices constant over superpixels (Alonso §II.3)."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.cleaning import diagnostics, importance, marginal, pixels, quadrature, samplers
from sigmar_core.cleaning.model import COMPONENTS, Posterior, SkyModel
from sigmar_core.cleaning.tangent import Tangent
from sigmar_core.physics.streams import Name, stream

_MAX_R_HAT, _MIN_EFFECTIVE_SAMPLES = 1.05, 100


@dataclass(frozen=True)
class Sampler:
    gibbs: bool  # or else Metropolis on the marginal
    steps: int  # of each chain
    chains: int = 4


@dataclass(frozen=True)
class Chains:
    points: Array  # (superpixel, chain, point, index), evenly thinned
    effective_samples: Array  # (superpixel, index), of all chains together
    r_hat: Array  # (superpixel, index)


def _posterior(
    integrals: Sequence[Sequence[Array]],
    components: Sequence[str],
    basis: Array,
    sigma: Array,
    converged: Array,
) -> Posterior:
    """From each component's origin and sums, as the quadrature and the samplers give them."""
    parts = []
    for component, (origin, sums, *_) in zip(components, integrals, strict=True):
        moments = (sums + np.tril(sums, -1).mT) / sums[:, :1, :1]
        offset = moments[:, 0, 1:]
        mean, cov = origin[:, 1:] + offset, moments[:, 1:, 1:] - offset[:, :, None] * offset[:, None, :]
        is_cmb = component == "cmb"
        scale = 1 / np.linalg.norm(1 / sigma) if is_cmb else 1.0
        weights = scale * np.pad(mean[:, 3:], ((0, 0), (1, 0)), constant_values=float(is_cmb))
        weight_cov = scale**2 * cov[:, 3:, 3:]
        noise_variance = np.sum(weights**2, axis=1) + np.trace(weight_cov, axis1=1, axis2=2)
        parts.append(
            ((weights[:, None] @ basis)[:, 0], basis[:, 1:].mT @ weight_cov @ basis[:, 1:], noise_variance)
        )
    weights, weight_cov, noise_variance = (np.stack(part, axis=1) for part in zip(*parts, strict=True))
    return Posterior(mean[:, :3], cov[:, :3, :3], weights, weight_cov, noise_variance, converged)


def _from_whitened(
    mean: Array, cov: Array, weights: Array, weight_cov: Array, converged: Array, sigma: Array
) -> Posterior:
    """From the moments of weights on whitened data, for noise (cell, band)."""
    noise_variance = np.sum(weights**2, axis=-1) + np.trace(weight_cov, axis1=-2, axis2=-1)
    weight_cov = weight_cov / (sigma[:, None, :, None] * sigma[:, None, None])
    return Posterior(mean, cov, weights / sigma[:, None], weight_cov, noise_variance, converged)


def linear(
    model: SkyModel, mean: Array, cov: Array, sigma: Array, components: Sequence[str] = ("cmb",)
) -> Posterior:
    """For indices that are known, or known so well that the weights are linear in them (Alonso Eq. 26)."""
    tangent, chosen = Tangent(model, mean, sigma), [model.components.index(name) for name in components]
    slopes = tangent.weight_slopes()[:, chosen]
    weight_cov = slopes.mT @ np.repeat(cov, len(slopes) // len(cov), axis=0)[:, None] @ slopes
    converged = np.ones(len(mean), bool)
    return _from_whitened(mean, cov, tangent.weights[:, chosen], weight_cov, converged, np.atleast_2d(sigma))


def fit(
    scatter: Array, model: SkyModel, sigma: Array, components: Sequence[str] = ("cmb",), cells: int = 1
) -> Posterior:
    """The posterior of each superpixel, from the scatter matrices (cell, band, band) of its `cells` cells.

    `sigma` is each band's noise per pixel in µK_CMB: (band,), or (cell, band) where it varies.
    """
    count, bands = len(scatter) // cells, len(model.bands)
    if not model.free:
        return linear(model, np.empty((count, 0)), np.empty((count, 0, 0)), sigma, components)
    if model.is_the_papers and sigma.ndim == 1:
        basis, power = marginal.frames(scatter, sigma)
        plane, room = marginal.new_plane(model), quadrature.new_room(bands)
        integrals = [
            quadrature.integrate(plane, room, basis, power, COMPONENTS.index(name)) for name in components
        ]
        converged = np.min([each[2] for each in integrals], axis=0)
        return _posterior(integrals, components, basis, sigma, converged)
    sigma = np.broadcast_to(sigma, scatter.shape[:2])
    whitened = (scatter / (sigma[:, None] * sigma[..., None])).reshape(count, cells, bands, bands)
    integral = importance.Integral(model, whitened, sigma.reshape(count, cells, bands))
    mean, cov, weights, weight_cov, converged = integral.moments(
        np.array([model.components.index(name) for name in components])
    )
    return _from_whitened(mean, cov, np.concatenate(weights), np.concatenate(weight_cov), converged, sigma)


def sample(
    scatter: Array,
    model: SkyModel,
    sigma: Array,
    samples: int,
    sampler: Sampler,
    name: Name,
    components: Sequence[str] = ("cmb",),
) -> tuple[Posterior, Chains]:
    """As `fit` of the paper's model, by Markov chains. A superpixel holds `samples` values of each band.

    The quadrature only shapes the proposals and spreads the starting points, which saves a long burn-in.
    """
    guide, priors = fit(scatter, model, sigma), model.priors
    spread = proposals = np.linalg.cholesky(guide.index_cov)
    offsets = stream(*name, "start").standard_normal((len(scatter), sampler.chains, 3)) @ spread.mT
    starts = np.clip(guide.index_mean[:, None] + 1.5 * offsets, priors.lower, priors.upper)
    if sampler.gibbs:
        tangent = Tangent(model, guide.index_mean, sigma)
        precision = tangent.information(scatter / np.outer(sigma, sigma), amplitudes_free=False)
        proposals = np.linalg.cholesky(np.linalg.inv(precision + np.diag(priors.sigma**-2.0)))
    basis, power = marginal.frames(scatter, sigma)
    plane, thin = marginal.new_plane(model), -(-sampler.steps // samplers.KEPT)
    integrals = [
        samplers.run_chains(
            plane, basis, power, starts, proposals, number, samples * sampler.gibbs, thin, stream(*name)
        )
        for number in map(COMPONENTS.index, components)
    ]
    converged = np.empty(len(scatter), bool)
    posterior, (*_, points, batch_means) = (
        _posterior(integrals, components, basis, sigma, converged),
        integrals[0],
    )
    variance = np.diagonal(posterior.index_cov, axis1=1, axis2=2)
    chains = Chains(
        points, diagnostics.effective_samples(batch_means, variance), diagnostics.r_hat(batch_means, variance)
    )
    converged[:] = np.all(
        (chains.r_hat < _MAX_R_HAT) & (chains.effective_samples > _MIN_EFFECTIVE_SAMPLES), axis=1
    )
    return posterior, chains


def amplitude(
    maps: Array, posterior: Posterior, component: int = 0, hits: Array | None = None
) -> tuple[Array, Array]:
    """The posterior mean and total variance of one component, (stokes, pixel) each.

    The noise variance goes as 1/`hits`, and is 0 where nothing was observed.
    """
    weights, weight_cov, noise_variance = (
        np.ascontiguousarray(field[:, component])
        for field in (posterior.weights, posterior.weight_cov, posterior.noise_variance)
    )
    variance = pixels.total_variance(maps, noise_variance * (hits is None), weight_cov)
    if hits is not None:
        variance += np.repeat(noise_variance, len(hits) // len(weights)) / np.where(hits > 0, hits, np.inf)
    return pixels.weighted_sum(maps, weights), variance


def clean(
    maps: Array, model: SkyModel, sigma: Array, nside_beta: int, threads: int = 1
) -> tuple[Posterior, Array, Array]:
    """Clean NESTED maps (band, stokes, pixel) in memory: the posterior, and the CMB's mean and variance."""
    superpixels = max(12 * nside_beta**2, 1)
    pieces = min(superpixels, 12)

    def one(piece: Array) -> tuple[Posterior, Array, Array]:
        piece = np.ascontiguousarray(piece)
        posterior = fit(pixels.scatter_matrices(piece, superpixels // pieces), model, sigma)
        return posterior, *amplitude(piece, posterior)

    with ThreadPoolExecutor(threads) as pool:
        posteriors, means, variances = zip(*pool.map(one, np.split(maps, pieces, axis=-1)), strict=True)
    fields = zip(*(vars(posterior).values() for posterior in posteriors), strict=True)
    return Posterior(*map(np.concatenate, fields)), np.hstack(means), np.hstack(variances)
