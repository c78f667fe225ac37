"""The covariance of cross-split bandpowers, from smooth spectra.

Built from the measured bandpowers instead, it would weight low fluctuations up and pull r low.
"""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.inference.pseudo_cl import Estimator, split_spectra
from sigmar_core.physics.harmonics import Cut, filtered, unit_alm
from sigmar_core.physics.streams import Name, stream


def smooth_spectrum(measured: Array, edges: Array) -> Array:
    """A cubic in ln ℓ fitted to ln of a positive spectrum within the bins, and constant outside them."""
    ell = np.arange(len(measured))
    inside = slice(edges[0], edges[-1])
    x = np.interp(np.log(np.maximum(ell, 1)), np.log([edges[0], edges[-1] - 1]), [-1, 1])
    design = np.polynomial.legendre.legvander(x, min(3, len(edges) - 2))
    root_modes = np.sqrt(2 * ell[inside] + 1)
    project = design @ np.linalg.pinv(design[inside] * root_modes[:, None]) * root_modes
    log_model = project @ np.log(measured[inside])
    for _ in range(10):  # Fisher scoring of the χ² likelihood; a fit to the logarithm alone comes out low
        log_model += project @ (measured[inside] / np.exp(log_model[inside]) - 1)
    return np.exp(log_model)


def product_covariance(estimator: Estimator, first: Array, second: Array) -> Array:
    """Of the cross-bandpowers of two independent fields with these pseudo-spectra.

    This is the narrow-kernel approximation, for a mask of 0 and 1, which is its own square.
    """
    one, other = ((spectrum[:, None] + spectrum) / (2 * estimator.f_sky) for spectrum in (first, second))
    kernel = estimator.coupling / (2 * np.arange(len(first)) + 1)
    return estimator.decouple @ (kernel * one * other) @ estimator.decouple.T


def cross_split_covariance(estimator: Estimator, signal: Array, noise: Array, splits: float) -> Array:
    """Of the mean cross-spectrum, given the pseudo-spectrum of the splits' mean noise.

    Infinitely many splits lose nothing.
    """
    total = product_covariance(estimator, signal + noise, signal + noise)
    return 2 * (total + product_covariance(estimator, noise, noise) / (splits - 1))


def simulated_cross_spectrum(cut: Cut, signal: Array, noise: Array, splits: int, name: Name) -> Array:
    """The mean pseudo-cross-spectrum of one Gaussian sky with these true spectra."""

    def draw(spectrum: Array, part: int | str) -> Array:
        return filtered(unit_alm(stream(*name, part), len(spectrum) - 1), np.sqrt(spectrum))

    sky = draw(signal, "sky")
    return split_spectra(np.array([cut(sky + draw(splits * noise, split)) for split in range(splits)]))[0]


def sample_covariance(bandpowers: Array) -> Array:
    """Of (realization, bin), scaled so that its inverse is unbiased."""
    count, bins = bandpowers.shape
    return np.cov(bandpowers.T) * (count - 1) / (count - bins - 2)
