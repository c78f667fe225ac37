"""Fisher matrices by mode counting, for any set of fields and parameters."""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics.spectra import BB, EE, TE, TT


def mode_counts(ell: Array, f_sky: float) -> Array:
    return (2 * ell + 1) * f_sky


def teb_matrices(cl: Array) -> Array:
    """Spectra (..., 4, ℓ) as the covariance of T, E and B, (..., ℓ, 3, 3)."""
    matrices = np.zeros((*cl.shape[:-2], cl.shape[-1], 3, 3))
    for spectrum, row, column in ((TT, 0, 0), (EE, 1, 1), (BB, 2, 2), (TE, 0, 1), (TE, 1, 0)):
        matrices[..., row, column] = cl[..., spectrum, :]
    return matrices


def fisher_matrix(covariance: Array, derivatives: Array, modes: Array) -> Array:
    """Σ_ℓ modes/2 · tr(C⁻¹ ∂ᵢC C⁻¹ ∂ⱼC), for C (ℓ, field, field) and its derivatives (parameter, ℓ, …)."""
    relative = np.linalg.inv(covariance) @ derivatives
    count = len(derivatives)
    return (relative * modes[:, None, None] / 2).reshape(count, -1) @ relative.mT.reshape(count, -1).T


def parameter_covariance(fisher: Array, prior_sigma: Array | None = None) -> Array:
    """The inverse of a Fisher matrix with Gaussian priors added. An infinite width is no prior."""
    total = fisher if prior_sigma is None else fisher + np.diag(prior_sigma**-2.0)
    scale = np.outer(*[np.diag(total) ** -0.5] * 2)  # parameters differ by many orders of magnitude
    return np.linalg.inv(total * scale) * scale
