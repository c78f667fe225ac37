"""Foreground components, and those that Alonso et al. derive from the dust."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics import seds

# The warmer component of PySM's d4 has 15.7 ± 0.57 K, where d1 has 20.9 ± 2.1 K.
_WARM_DUST_K, _SINGLE_DUST_K, _WARM_PER_SINGLE = 15.7, 20.9, 0.27
# Peak frequency (Alonso Eq. 6), and µK_RJ at 30 GHz for each µK_RJ of dust at 353 GHz. These reproduce
# PySM's a2 at 30 and 100 GHz on the quarter of the sky with the least dust.
_AME_COMPONENTS = ((19.0, 0.45), (33.35, 0.30))


@dataclass(frozen=True)
class Emitter:
    """`emission` maps a frequency in GHz to (T,) Q and U in µK_RJ. `indices` are its true index maps."""

    name: str
    emission: Callable[[float], Array]
    indices: dict[str, Array] = field(default_factory=dict)
    template_nside: int | None = None


def two_component(dust: Emitter) -> Emitter:
    """The same dust at 353 GHz, with the SED of two modified black bodies (Alonso Eq. 5)."""
    reference = dust.emission(seds.DUST_REF_GHZ)
    warm_k = _WARM_DUST_K + _WARM_PER_SINGLE * (dust.indices["temp_d"] - _SINGLE_DUST_K)
    return replace(dust, emission=lambda freq: reference * seds.two_component_dust(freq, warm_k), indices={})


def anomalous(dust: Emitter, polarization: float) -> Emitter:
    """Spinning dust that follows the thermal dust's intensity and polarization angle (Alonso Eqs. 6–7)."""
    intensity, q, u = dust.emission(seds.DUST_REF_GHZ)
    twice_angle = np.arctan2(u, q)
    pattern = intensity * np.array([np.ones_like(q), np.cos(twice_angle), np.sin(twice_angle)])
    pattern[1:] *= polarization

    def emission(freq_ghz: float) -> Array:
        return pattern * sum(level * seds.spinning_dust(freq_ghz, peak) for peak, level in _AME_COMPONENTS)

    return Emitter("ame", emission)
