"""Noise power spectra."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics.harmonics import gaussian_beam
from sigmar_core.physics.units import ARCMIN, cmb_to_rj


@dataclass(frozen=True)
class Bands:
    """An instrument. Each field is (band,), and depths are of the full data set in µK_CMB·arcmin."""

    freq_ghz: Array
    depth_t: Array
    depth_p: Array
    fwhm_arcmin: Array
    ell_knee: Array
    alpha_knee: Array

    @classmethod
    def from_settings(cls, bands: Sequence[Mapping[str, Any]], depth_unit: str = "uK_CMB") -> Self:
        columns = {name: np.array([band[name] for band in bands], float) for name in cls.__annotations__}
        if depth_unit == "uK_RJ":
            columns |= {
                name: columns[name] / cmb_to_rj(columns["freq_ghz"]) for name in ("depth_t", "depth_p")
            }
        return cls(**columns)

    def depth(self, field: str) -> Array:
        """Of T, or of any of Q, U, E and B."""
        return self.depth_t if field == "T" else self.depth_p

    def colour(self, lmax: int) -> Array:
        """N_ℓ over its white level (Alonso Eq. 8), as (band, ℓ). ℓ < 2 gets the value at 2."""
        ell = np.maximum(np.arange(lmax + 1), 2)
        return 1 + (self.ell_knee[:, None] / ell) ** -self.alpha_knee[:, None]

    def inverse_noise(self, field: str, lmax: int) -> Array:
        """1/N_ℓ of each band with its beam divided out, (band, ℓ). It is 0 where a beam leaves nothing."""
        beams = np.array([gaussian_beam(fwhm, lmax) for fwhm in self.fwhm_arcmin])
        return beams**2 / ((self.depth(field)[:, None] * ARCMIN) ** 2 * self.colour(lmax))
