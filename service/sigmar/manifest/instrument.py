"""The `instrument` section."""

import math
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from sigmar.manifest.section import Problem, Section

MAX_BANDS = 64

# Alonso Table 2: the beam, and each band's depth in µK_RJ·arcmin, in intensity, if it covered the full sky.
# The paper gives no beam for S4; 3′ is ours.
_PRESETS = {
    "alonso_s3": (1.4, {28: 171, 41: 152, 90: 14.2, 150: 8.9, 230: 16.5, 353: 24}),
    "alonso_s4": (3.0, {30: 29, 40: 29, 85: 4.7, 95: 3.7, 145: 3.5, 155: 3.4, 215: 5.2, 270: 4.5}),
}
_PLANCK_GHZ = 353
# Farhang Table 1: the wider beam, and each band's ΔT in T and in Q or U, in nK_CMB over the whole observation.
_FARHANG_PRESETS = {
    "spider_like": (50.0, {96: (3.2, 4.5), 150: (2.7, 3.8)}),
    "planck_like": (10.0, {100: (3.8, 6.1), 143: (2.4, 4.6)}),
    "cmbpol": (8.0, {100: (0.18, 0.26), 150: (0.19, 0.27)}),
}
_NK_TO_DEPTH = 1e-3 * math.sqrt(4 * math.pi) * 10800 / math.pi  # on the full sky, N_ℓ = 4π ΔT²


class Band(Section):
    freq_ghz: float = Field(ge=1, le=1000)
    depth_p: float = Field(gt=0, description="Noise in Q or U of the full data set, in µK·arcmin.")
    depth_t: float | None = Field(None, gt=0, description="Noise in T; depth_p/√2 by default.")
    fwhm_arcmin: float = Field(0.0, ge=0, le=1200, description="The Gaussian beam.")
    ell_knee: float = Field(
        0.0, ge=0, le=10_000, description="N_ℓ ∝ 1 + (ℓ/ell_knee)^alpha_knee; 0 is white."
    )
    alpha_knee: float = Field(-1.9, ge=-6, lt=0)
    external: bool = Field(False, description="Another survey's map, whose depth does not follow the area.")


class Instrument(Section):
    """Either a preset or a list of bands."""

    preset: Literal["alonso_s3", "alonso_s4", "spider_like", "planck_like", "cmbpol"] | None = None
    label: str | None = Field(None, max_length=60, description="What tables and legends call it in a sweep.")
    bands: list[Band] = Field([], max_length=MAX_BANDS)
    depth_unit: Literal["uK_CMB", "uK_RJ"] = Field("uK_CMB", description="Of the depths in `bands`.")
    ell_knee: float | None = Field(None, ge=0, le=10_000, description="For every band that gives none.")
    alpha_knee: float | None = Field(None, ge=-6, lt=0, description="For every band that gives none.")
    without_ghz: list[float] = Field([], description="Leave out the bands at these frequencies.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.preset) == bool(self.bands):
            raise Problem("", "give either `preset` or `bands`, and not both")
        if self.preset and "depth_unit" in self.model_fields_set:
            raise Problem("depth_unit", "applies only to `bands`; remove it")
        freqs = (
            list((_PRESETS | _FARHANG_PRESETS)[self.preset][1])
            if self.preset
            else [band.freq_ghz for band in self.bands]
        )
        if not set(self.without_ghz) < set(freqs):
            raise Problem("without_ghz", f"must list some, and not all, of {freqs}")
        return self

    def require_one_beam(self) -> None:
        for number, band in enumerate(self.bands):
            if band.fwhm_arcmin != self.fwhm_arcmin:
                raise Problem(
                    f"instrument.bands.{number}.fwhm_arcmin",
                    f"differs from the first band's {self.fwhm_arcmin:g}; give all bands one beam, "
                    "or use `inference.method: fisher`",
                )

    def for_jobs(self) -> dict[str, Any]:
        """What `sigmar_core.physics.noise.Bands.from_settings` takes."""
        return self.model_dump(include={"bands", "depth_unit"})

    @property
    def is_satellite(self) -> bool:
        """Such a preset scans the whole sky, whatever part of it is analysed."""
        return self.preset in ("planck_like", "cmbpol")

    @property
    def fwhm_arcmin(self) -> float:
        return self.bands[0].fwhm_arcmin

    def resolved(self, area_ratio: float) -> Self:
        """Explicit bands, with the same observing time spread over `area_ratio` times the area."""
        bands = self.bands
        if self.preset in _FARHANG_PRESETS:
            fwhm, channels = _FARHANG_PRESETS[self.preset]
            bands = [
                Band(freq_ghz=freq, depth_t=_NK_TO_DEPTH * t, depth_p=_NK_TO_DEPTH * p, fwhm_arcmin=fwhm)
                for freq, (t, p) in channels.items()
            ]
        elif self.preset:
            fwhm, table = _PRESETS[self.preset]
            bands = [
                Band(
                    freq_ghz=freq,
                    depth_p=math.sqrt(2) * depth,
                    fwhm_arcmin=fwhm,
                    external=freq == _PLANCK_GHZ,
                )
                for freq, depth in table.items()
            ]
        scaled, shared = [], self.model_dump(include={"ell_knee", "alpha_knee"}, exclude_none=True)
        for band in (band for band in bands if band.freq_ghz not in self.without_ghz):
            scale = 1.0 if band.external else math.sqrt(area_ratio)
            depths = {
                "depth_p": scale * band.depth_p,
                "depth_t": scale * (band.depth_t or band.depth_p / math.sqrt(2)),
            }
            knee = {key: value for key, value in shared.items() if key not in band.model_fields_set}
            scaled.append(band.model_copy(update=depths | knee))
        return type(self)(bands=scaled, depth_unit="uK_RJ" if self.preset in _PRESETS else self.depth_unit)
