"""The Gaussian bandpower likelihood of r and A_L (Alonso Eqs. 18–19). It is linear, so it is solved exactly."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from sigmar_core.arrays import Array


@dataclass(frozen=True)
class Fit:
    r_hat: float
    sigma_r: float
    a_lens: float
    chi2: float
    dof: int
    r_weights: Array  # (bin,): adding ΔB to the bandpowers adds r_weights·ΔB to r_hat


def fit_r(bandpowers: Array, covariance: Array, tensor: Array, lensing: Array, a_lens: float | None) -> Fit:
    """Fit r·tensor + A_L·lensing with flat priors. A_L is marginalized unless it is given."""
    templates = np.array([tensor, lensing] if a_lens is None else [tensor])
    data = bandpowers - (a_lens or 0.0) * lensing
    weighted = np.linalg.solve(covariance, templates.T).T
    errors = np.linalg.inv(weighted @ templates.T)
    best = errors @ weighted @ data
    residual = data - best @ templates
    return Fit(
        r_hat=float(best[0]),
        sigma_r=float(np.sqrt(errors[0, 0])),
        a_lens=float(best[1]) if a_lens is None else a_lens,
        chi2=float(residual @ np.linalg.solve(covariance, residual)),
        dof=len(data) - len(best),
        r_weights=errors[0] @ weighted,
    )


def upper_limit(r_hat: float, sigma_r: float, level: float = 0.95) -> float:
    """The limit below which lies `level` of a Gaussian posterior cut off at r = 0."""
    log_tail = np.log1p(-level) + special.log_ndtr(r_hat / sigma_r)
    return float(r_hat - sigma_r * special.ndtri_exp(log_tail))


def pte(chi2: float, dof: float) -> float | None:
    """The probability to exceed `chi2`, or None when there is nothing left to test."""
    return float(special.chdtrc(dof, chi2)) if dof > 0 else None
