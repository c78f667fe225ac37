"""Combinations of the cleaned splits that vanish unless foregrounds or the noise model are at fault."""

from dataclasses import dataclass

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.inference.covariance import Part, product_covariance
from sigmar_core.inference.likelihood import pte
from sigmar_core.inference.pseudo_cl import Estimator
from sigmar_core.physics import harmonics
from sigmar_core.physics.harmonics import cross_spectrum

REGIONS = 4


@dataclass(frozen=True)
class Null:
    values: Array
    sigma: Array
    pte: float | None


def _null(values: Array, covariance: Array) -> Null:
    chi2 = float(values @ np.linalg.solve(covariance, values))
    return Null(values, np.sqrt(np.diag(covariance)), pte(chi2, len(values)))


def subregions(mask: Array) -> Array:
    """Four masks of equal weight, from halving the footprint twice across its longest axis."""
    vectors, parts = harmonics.pixel_vectors(harmonics.nside_of(mask)), [np.flatnonzero(mask)]
    while len(parts) < REGIONS:
        pixels = parts.pop(0)
        # A fixed tilt settles the ties of a round footprint the same way on every machine.
        tilt = np.array([1.0, 0.6, 0.3])
        axis = np.linalg.eigh(np.cov(vectors[pixels].T) * (1 + 1e-3 * np.diag(tilt)))[1][:, -1]
        pixels = pixels[np.argsort(vectors[pixels] @ axis * np.sign(axis @ tilt), kind="stable")]
        running = np.cumsum(mask[pixels])
        parts += np.split(pixels, [np.searchsorted(running, running[-1] / 2, "right")])
    regions = np.zeros((REGIONS, len(mask)), bool)
    for region, pixels in zip(regions, parts, strict=True):
        region[pixels] = True
    return regions


def consistency(r_hat: Array, sigma: Array) -> Null:
    """Whether independent regions agree on one r."""
    chi2 = np.sum(((r_hat - np.average(r_hat, weights=sigma**-2)) / sigma) ** 2)
    return Null(r_hat, sigma, pte(chi2, len(r_hat) - 1))


def split_difference(estimator: Estimator, b: Array, signal: Part, noise: Part, imbalance: float) -> Null:
    """The half-difference of the first two splits (split, nalm), crossed with their mean.

    `noise` is that of the mean of all splits. Their own weights leave the two splits different noise, and
    `imbalance` is the difference of its levels over their sum.
    """
    noise = noise.scaled(len(b) / 2)
    crossed = cross_spectrum((b[0] - b[1]) / 2, (b[0] + b[1]) / 2)
    values = estimator.decouple @ (crossed - imbalance * noise.spectrum)
    return _null(values, product_covariance(estimator, [noise], [signal, noise]))


def eb(estimator: Estimator, e: Array, b: Array, parts_e: list[Part], parts_b: list[Part]) -> Null:
    """E of each split crossed with B of the others. The parts of each are its signal and its noise."""
    splits = len(e)
    pairs = splits**2 * cross_spectrum(e.mean(axis=0), b.mean(axis=0)) - sum(map(cross_spectrum, e, b))
    covariance = product_covariance(estimator, parts_e, parts_b)
    covariance += product_covariance(estimator, parts_e[1:], parts_b[1:]) / (splits - 1)
    return _null(estimator.decouple @ pairs / (splits * (splits - 1)), covariance)
