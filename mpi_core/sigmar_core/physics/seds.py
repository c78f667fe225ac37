"""Foreground spectral energy distributions in Rayleigh-Jeans units, equal to 1 at the reference frequency."""

from typing import Any

import numpy as np

from sigmar_core.compiled import helper
from sigmar_core.physics.units import H_OVER_K

SYNCHROTRON_REF_GHZ = 23.0
DUST_REF_GHZ = 353.0


@helper
def synchrotron(freq_ghz: Any, beta: Any) -> Any:
    """A power law (Alonso Eq. 12). Arguments broadcast."""
    return (freq_ghz / SYNCHROTRON_REF_GHZ) ** beta


@helper
def black_body(freq_ghz: Any, temp_k: Any) -> Any:
    """The Planck function relative to its value at the dust reference frequency."""
    scale = H_OVER_K / temp_k
    return freq_ghz / DUST_REF_GHZ * np.expm1(scale * DUST_REF_GHZ) / np.expm1(scale * freq_ghz)


@helper
def dust(freq_ghz: Any, beta: Any, temp_k: Any) -> Any:
    """A modified black body (Alonso Eq. 13). Arguments broadcast."""
    return (freq_ghz / DUST_REF_GHZ) ** beta * black_body(freq_ghz, temp_k)


def two_component_dust(freq_ghz: float, warm_k: Any) -> Any:
    """The two modified black bodies of Meisner & Finkbeiner 2015, given the temperature of the warmer."""
    from scipy.special import gamma, zeta

    betas, cold_share, cold_emissivity, pivot_ghz = np.array([1.63, 2.82]), 0.0485, 8.219, 2997.92
    # Both absorb the same starlight, which ties their temperatures.
    cold_power, warm_power = gamma(4 + betas) * zeta(4 + betas) / (H_OVER_K * pivot_ghz) ** betas
    cold_k = (warm_power * warm_k ** (4 + betas[1]) / (cold_emissivity * cold_power)) ** (1 / (4 + betas[0]))

    def emission(freq: float) -> Any:
        cold, warm = (freq / pivot_ghz) ** (betas + 1) * [cold_share * cold_emissivity, 1 - cold_share]
        return cold / np.expm1(H_OVER_K * freq / cold_k) + warm / np.expm1(H_OVER_K * freq / warm_k)

    return emission(freq_ghz) / emission(DUST_REF_GHZ)


def spinning_dust(freq_ghz: Any, peak_ghz: float) -> Any:
    """A fit to SpDust2's cold neutral medium, shifted to a peak in intensity. Its reference is 30 GHz."""

    def emission(freq: Any) -> Any:
        return (freq / peak_ghz) ** 3.094 / (1 + 0.4203 * (freq / peak_ghz) ** 2.973) ** 3.729 / freq**2

    return emission(freq_ghz) / emission(30.0)
