"""The covariance of cross-split bandpowers, from smooth spectra.

Built from the measured bandpowers instead, it would weight low fluctuations up and pull r low.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.inference.pseudo_cl import Estimator, split_spectra
from sigmar_core.physics.harmonics import Cut, filtered, unit_alm
from sigmar_core.physics.streams import Name, stream

_DEGREES = (3, 5, 7)
_EVIDENCE = 12.0  # the gain in χ² that two more terms must bring


def smooth_spectrum(measured: Array, edges: Array, f_sky: float = 0.0) -> Array:
    """A polynomial in ln ℓ fitted to ln of a positive spectrum within the bins, and constant outside them.

    It is a cubic, unless the modes that this sky fraction has ask for more.
    """
    ell, inside = np.arange(len(measured)), slice(edges[0], edges[-1])
    x = np.interp(np.log(np.maximum(ell, 1)), np.log([edges[0], edges[-1] - 1]), [-1, 1])
    root_modes, fits = np.sqrt(2 * ell[inside] + 1), []
    for number, degree in enumerate(_DEGREES if f_sky else _DEGREES[:1]):
        design = np.polynomial.legendre.legvander(x, min(degree, len(edges) - 2))
        project = design @ np.linalg.pinv(design[inside] * root_modes[:, None]) * root_modes
        log_model = project @ np.log(measured[inside])
        for _ in range(10):  # Fisher scoring of the χ² likelihood; a fit to the logarithm alone comes out low
            log_model += project @ np.minimum(measured[inside] / np.exp(log_model[inside]) - 1, 3)
        deviance = f_sky * root_modes**2 @ (log_model[inside] + measured[inside] / np.exp(log_model[inside]))
        fits.append((deviance + number * _EVIDENCE, number, log_model))
    return np.exp(min(fits)[2])


@dataclass(frozen=True)
class Part:
    """A Gaussian field's pseudo-spectrum, and its variance over the sky once weighted, up to a factor."""

    spectrum: Array
    profile: Array | None = None  # None if all fields are even

    def scaled(self, factor: float) -> Self:
        return replace(self, spectrum=factor * self.spectrum)


def profile(variance: Array | float, squared_weights: Array) -> Array:
    """For a field with this variance in each pixel. Two profiles' product is 1 if both fields are even."""
    weighted = variance * squared_weights
    return weighted / weighted.sum() * squared_weights.sum() / np.linalg.norm(squared_weights)


def product_covariance(estimator: Estimator, first: Sequence[Part], second: Sequence[Part]) -> Array:
    """Of the cross-bandpowers of two independent sums of fields, in the narrow-kernel approximation.

    Uneven noise has fewer modes than its area suggests, by the product of the profiles.
    """

    def paired(part: Part) -> Array:
        """The geometric mean, since an arithmetic one of a steep spectrum can give negative variances."""
        root = np.sqrt(np.maximum(part.spectrum, 0) / estimator.f_sky)
        return np.outer(root, root)

    total = np.zeros_like(estimator.kernel)
    for one in first:
        for other in second:
            overlap = 1.0 if one.profile is None or other.profile is None else one.profile @ other.profile
            total += overlap * paired(one) * paired(other)
    total *= estimator.kernel / (2 * np.arange(len(total)) + 1)
    return estimator.decouple @ total @ estimator.decouple.T


def cross_split_covariance(estimator: Estimator, signal: Sequence[Part], noise: Part, splits: float) -> Array:
    """Of the mean cross-spectrum, given the noise of the splits' mean. Infinitely many splits lose nothing."""
    total = product_covariance(estimator, [*signal, noise], [*signal, noise])
    return 2 * (total + product_covariance(estimator, [noise], [noise]) / (splits - 1))


def index_covariance(bandpowers: Array, modes: float, splits: int) -> Array:
    """What index errors add beyond Gaussian noise, given their `bandpowers` in one split.

    Each error scales a whole pattern of foregrounds, so all bins move together, by the product of two
    splits' errors. `modes` is the effective number of independent errors.
    """
    return np.outer(bandpowers, bandpowers) / modes * 2 / (splits * (splits - 1))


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
