"""An instrument's bands, and their noise power spectra."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics.bandpass import Lines, Passbands, top_hat
from sigmar_core.physics.harmonics import gaussian_beam
from sigmar_core.physics.units import ARCMIN

_COLUMNS = ("freq_ghz", "depth_t", "depth_p", "fwhm_arcmin", "ell_knee", "alpha_knee")


def band_lines(band: Mapping[str, Any]) -> Lines:
    """Of a band's settings, which give measured `lines`, a top-hat's `bandwidth`, or neither."""
    if band.get("bandwidth"):
        return top_hat(band["freq_ghz"], band["bandwidth"])
    return band.get("lines") or [[band["freq_ghz"], 1.0]]


@dataclass(frozen=True)
class Bands:
    """Each field is (band,), and depths are of the full data set in µK_CMB·arcmin."""

    freq_ghz: Array
    depth_t: Array
    depth_p: Array
    fwhm_arcmin: Array
    ell_knee: Array
    alpha_knee: Array
    lines: Sequence[Lines] = ()  # none for sharp bands

    @classmethod
    def from_settings(cls, bands: Sequence[Mapping[str, Any]]) -> Self:
        columns: dict[str, Any] = {name: np.array([band[name] for band in bands], float) for name in _COLUMNS}
        columns["lines"] = [band_lines(band) for band in bands]
        if any(in_rj := [band.get("depth_unit") == "uK_RJ" for band in bands]):
            unit = np.where(in_rj, Passbands.from_lines(columns["lines"]).cmb_to_rj, 1)
            columns |= {name: columns[name] / unit for name in ("depth_t", "depth_p")}
        return cls(**columns)

    @cached_property
    def passbands(self) -> Passbands:
        return Passbands.from_lines(self.lines) if self.lines else Passbands.sharp(self.freq_ghz)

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
