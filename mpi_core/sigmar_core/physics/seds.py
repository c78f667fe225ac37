"""Foreground spectral energy distributions in Rayleigh-Jeans units, equal to 1 at the reference frequency."""

from typing import Any

import numpy as np

from sigmar_core.compiled import helper
from sigmar_core.physics.units import H_OVER_K

SYNCHROTRON_REF_GHZ = 23.0
DUST_REF_GHZ = 353.0
AME_REF_GHZ = 30.0


@helper
def synchrotron(freq_ghz: Any, beta: Any, curvature: Any = 0.0) -> Any:
    """A power law (Alonso Eq. 12) whose index runs as β + c·ln(ν/ν₀). Arguments broadcast."""
    log_ratio = np.log(freq_ghz / SYNCHROTRON_REF_GHZ)
    return np.exp((beta + curvature * log_ratio) * log_ratio)


@helper
def planck(freq_ghz: Any, temp_k: Any) -> Any:
    """A black body, up to a constant."""
    return freq_ghz / np.expm1(H_OVER_K * freq_ghz / temp_k)


@helper
def dust(freq_ghz: Any, beta: Any, temp_k: Any) -> Any:
    """A modified black body (Alonso Eq. 13). Arguments broadcast."""
    return (freq_ghz / DUST_REF_GHZ) ** beta * planck(freq_ghz, temp_k) / planck(DUST_REF_GHZ, temp_k)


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


@helper
def _spinning_emission(ratio: Any) -> Any:
    return ratio**1.094 / (1 + 0.4203 * ratio**2.973) ** 3.729


@helper
def spinning_dust(freq_ghz: Any, peak_ghz: float) -> Any:
    """A fit to SpDust2's cold neutral medium, shifted to a peak in intensity."""
    return _spinning_emission(freq_ghz / peak_ghz) / _spinning_emission(AME_REF_GHZ / peak_ghz)


@helper
def of_component(kind: int, freq_ghz: Any, indices: Any) -> Any:
    """The SED of a fitted foreground. `kind` and `indices` follow the lists in `cleaning.model`."""
    if kind == 1:
        return synchrotron(freq_ghz, indices[0], indices[3])
    if kind == 3:
        return spinning_dust(freq_ghz, indices[4])
    first = 1 if kind == 2 else 5
    return dust(freq_ghz, indices[first], indices[first + 1])
