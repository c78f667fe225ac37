"""The sky model that Bayesian cleaning fits: CMB, synchrotron and one dust component."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics import seds
from sigmar_core.physics.units import cmb_to_rj

COMPONENTS = ("cmb", "synchrotron", "dust")
INDICES = ("beta_s", "beta_d", "temp_d")
COMPONENT_OF_INDEX = [1, 2, 2]


@dataclass(frozen=True)
class Priors:
    """Gaussians cut off at bounds, each field (3,) in the order of INDICES."""

    mean: Array
    sigma: Array
    lower: Array
    upper: Array
    volume: int = 0  # to leave out the volume prior, the number of pixel values in a superpixel

    @classmethod
    def from_settings(cls, priors: Mapping[str, Any]) -> Self:
        """From a mean, sigma and bounds under the name of each index."""
        rows = [[priors[name]["mean"], priors[name]["sigma"], *priors[name]["bounds"]] for name in INDICES]
        mean, sigma, lower, upper = np.array(rows, float).T
        return cls(mean, sigma, lower, upper)


@dataclass(frozen=True)
class Posterior:
    """Moments in each superpixel. A component's posterior mean in a pixel is its `weights` times the data."""

    index_mean: Array  # (superpixel, 3)
    index_cov: Array  # (superpixel, 3, 3)
    weights: Array  # (superpixel, component, band)
    weight_cov: Array  # (superpixel, component, band, band)
    noise_variance: Array  # (superpixel, component): the posterior mean of Alonso's N_T
    converged: Array  # (superpixel,)


def mixing_matrix(freq_ghz: Array, indices: Array) -> Array:
    """Alonso's F for indices (..., 3), as (..., band, 3): µK_CMB per unit of each of COMPONENTS.

    The CMB is in µK_CMB, and the foregrounds are in µK_RJ at their reference frequencies.
    """
    beta_s, beta_d, temp_d = np.moveaxis(indices, -1, 0)[..., None]
    to_rj = cmb_to_rj(freq_ghz)
    synchrotron = seds.synchrotron(freq_ghz, beta_s) / to_rj
    return np.stack([np.ones_like(synchrotron), synchrotron, seds.dust(freq_ghz, beta_d, temp_d) / to_rj], -1)


def mixing_slopes(freq_ghz: Array, indices: Array) -> Array:
    """The derivative along each index of the one column of F that it moves, (..., index, band)."""
    step = 1e-5 * np.eye(3)
    above, below = (mixing_matrix(freq_ghz, indices[..., None, :] + sign * step) for sign in (1, -1))
    return (above - below).sum(axis=-1) / 2e-5
