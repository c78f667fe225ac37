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
