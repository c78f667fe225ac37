"""Continuing a degree-scale template to smaller scales (Alonso Eqs. 2–3)."""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics import harmonics
from sigmar_core.physics.harmonics import filtered, synthesis
from sigmar_core.physics.streams import Name, stream

DUST_SLOPE, SYNCHROTRON_SLOPE = -2.3, -2.7  # of C_ℓ

_TRUSTED_ELL = 100  # where the template starts to hand over
_MODULATION_POWER, _MODULATION_FWHM_ARCMIN = 1.5, 600.0
_MATCHED_SHARE = 0.25


def extend(template: Array, nside: int, slope: float, name: Name) -> Array:
    """A scalar or Q/U template at `nside`, whose small scales are a modulated Gaussian power law.

    The paper leaves the amplitude open. We make the spectrum continuous on the faintest quarter of the
    sky, where surveys look; matching the whole sky would match the Galactic plane.
    """
    start = min(_TRUSTED_ELL, 1.6 * harmonics.nside_of(template))
    known = int(1.4 * start)
    if start >= harmonics.band_limit(nside):
        return harmonics.resample(template, nside)
    ell = np.arange(max(harmonics.band_limit(nside), known) + 1.0)

    def below(edge: float) -> Array:
        return np.cos(np.pi / 2 * np.clip((ell / edge - 1) / 0.4, 0, 1))

    alm = harmonics.analysis(template, known, iterations=1)
    large = synthesis(filtered(alm, below(start)), nside)
    brightness = harmonics.analysis(np.linalg.norm(large, axis=0)[None], min(60, 2 * nside))
    smooth = synthesis(filtered(brightness, harmonics.gaussian_beam(_MODULATION_FWHM_ARCMIN, 60)), nside)[0]
    modulation = np.maximum(smooth / smooth.mean(), 0) ** _MODULATION_POWER
    faint = modulation <= np.quantile(modulation, _MATCHED_SHARE)

    shape, band = np.maximum(ell, 1) ** (slope / 2), below(start / 1.4) * (1 - below(start / 2))
    predicted = np.mean(modulation[faint] ** 2) * np.sum((2 * ell + 1) * (shape * band) ** 2) / (4 * np.pi)
    small = []
    for field, only in enumerate(np.eye(len(alm))):
        measured = np.sum(synthesis(filtered(alm * only[:, None], band), nside)[:, faint] ** 2, axis=0).mean()
        draw = harmonics.unit_alm(stream(*name, "small scales", len(alm), field), len(ell) - 1)
        small.append(filtered(draw, shape * np.sqrt(measured / predicted * (1 - below(start) ** 2))))
    return large + modulation * synthesis(np.array(small), nside)
