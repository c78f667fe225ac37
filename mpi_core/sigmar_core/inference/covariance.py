"""The analytic covariance of cross-split bandpowers, from smooth spectra.

Built from the measured bandpowers instead, it would weight low fluctuations up and pull r low.
"""

import numpy as np

from sigmar_core.arrays import Array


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


def cross_split_covariance(signal: Array, noise: Array, splits: float, squared_coupling: Array) -> Array:
    """Covariance (ℓ, ℓ') of the mean pseudo-cross-spectrum, in the narrow-kernel approximation.

    `signal` and `noise` (that of the mean of the splits) are pseudo-spectra over the mask's mean square.
    `squared_coupling` is the coupling matrix of the squared mask. Infinitely many splits lose nothing.
    """
    s, n = ((spectrum[:, None] + spectrum) / 2 for spectrum in (signal, noise))
    kernel = squared_coupling / (2 * np.arange(len(signal)) + 1)
    return 2 * kernel * (s**2 + 2 * s * n + n**2 / (1 - 1 / splits))
