"""The `inference` section: one class for each method."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field

from sigmar.manifest.exact import Exact
from sigmar.manifest.method import RANK_MEMORY, Inference
from sigmar.manifest.section import Problem, one_of
from sigmar.manifest.survey import FULL_SKY_DEG2
from sigmar_core.jobs.task import Cost, Job

if TYPE_CHECKING:
    from sigmar.manifest.settings import Settings

_MIN_BINS = 3
_MAX_BEAM_SUPPRESSION = math.log(1e4)  # of power


def _check_beam(fwhm_arcmin: float, ell: int, key: str) -> None:
    width = math.radians(fwhm_arcmin / 60) / math.sqrt(8 * math.log(2))
    if (ell * width) ** 2 > _MAX_BEAM_SUPPRESSION:
        reach = int(math.sqrt(_MAX_BEAM_SUPPRESSION) / width)
        raise Problem(f"inference.{key}", f"the beam leaves no signal at {ell}; use {reach} or less")


class Bandpowers(Inference):
    """Fit r and A_L to cross-split pseudo-C_ℓ bandpowers (Alonso §II.4)."""

    job = Job("scalar_b", 1, "infer", place="mpi", libraries=("ducc0",))
    needs = ("cleaned", "spectra", "footprint", "coupling")

    method: Literal["bandpowers"] = "bandpowers"
    estimator: Literal["scalar_b"] = Field(
        description="`scalar_b` rotates Q and U to B on the full sky before masking, which no real survey can."
    )
    delta_ell: int | None = Field(
        None, ge=1, description="The width of a bin; 10 unless the area needs more."
    )
    covariance: Literal["analytic", "monte_carlo"] = Field(
        "analytic", description="The paper used the second."
    )
    covariance_realizations: int = Field(1000, ge=50, le=100_000, description="For `monte_carlo`.")

    def resolved(self, run: "Settings") -> Self:
        nside, area = run.survey.nside, run.survey.footprint.sky_share * FULL_SKY_DEG2
        ell_max = self.ell_max or min(300, 2 * nside)
        if ell_max > 2 * nside:
            raise Problem(
                "inference.ell_max",
                f"{ell_max} is above 2·nside; use {2 * nside} or less, or raise survey.nside",
            )
        _check_beam(run.instrument.fwhm_arcmin, ell_max, "ell_max")
        narrowest = math.ceil(180 / math.sqrt(area))
        delta_ell = self.delta_ell or max(10, narrowest)
        if delta_ell < narrowest:
            raise Problem(
                "inference.delta_ell", f"is finer than {area:.0f} deg² resolves; use {narrowest} or more"
            )
        if ell_max + 1 - self.ell_min < _MIN_BINS * delta_ell:
            raise Problem(
                "inference.ell_min",
                f"{self.ell_min} to ell_max {ell_max} holds fewer than {_MIN_BINS} bins of width {delta_ell}; "
                "widen the range or lower `delta_ell`",
            )
        bins = (ell_max + 1 - self.ell_min) // delta_ell
        if self.covariance == "monte_carlo" and self.covariance_realizations < 5 * bins:
            raise Problem(
                "inference.covariance_realizations", f"is too few for {bins} bins; use {5 * bins} or more"
            )
        return self.model_copy(update={"ell_max": ell_max, "delta_ell": delta_ell})

    def band_limit(self, run: "Settings") -> int:
        assert self.ell_max and self.delta_ell
        return min(self.ell_max + 3 * self.delta_ell, 23 * run.survey.nside // 10)

    def params(self, run: "Settings") -> dict[str, Any]:
        return {**self.model_dump(), "r": run.cosmology.r, "seed": run.seed}

    def cost(self, run: "Settings") -> Cost:
        lmax, nside = self.band_limit(run), run.survey.nside
        seconds = 2 * run.survey.splits * (1.5e-9 * lmax**2 * nside + 5e-8 * 12 * nside**2)
        if self.covariance == "monte_carlo":
            seconds += self.covariance_realizations * run.survey.splits * 4e-10 * lmax**2 * nside
        return Cost(seconds, RANK_MEMORY + 50 * 12 * nside**2 + 60 * lmax**2, 0.4 * lmax**2 + 2e4)

    def idealizations(self) -> list[str]:
        return ["scalar_b"]


class Fisher(Inference):
    """σ(r) by counting modes, with no maps (Alonso §III.1). Bands may have their own beams."""

    job = Job("fisher", 1, "infer", place="inline")
    needs = ("spectra", "delensing")

    method: Literal["fisher"]
    ell_max: int | None = Field(None, ge=3, le=1500, description="The highest multipole; 300 by default.")

    def resolved(self, run: "Settings") -> Self:
        ell_max = self.ell_max or 300
        if ell_max <= self.ell_min:
            raise Problem("inference.ell_min", f"must be below ell_max, which is {ell_max}")
        _check_beam(min(band.fwhm_arcmin for band in run.instrument.bands), self.ell_min, "ell_min")
        if not run.survey.footprint.cut_is_known:
            raise Problem(
                "survey.footprint.galactic_cut",
                "leaves an area that only a map can tell; remove it, and give the area that is left",
            )
        if run.realizations > 1:
            raise Problem("realizations", "a Fisher forecast draws no skies; remove it")
        return self.model_copy(update={"ell_max": ell_max})

    def params(self, run: "Settings") -> dict[str, Any]:
        return {
            **self.model_dump(),
            "r": run.cosmology.r,
            "f_sky": run.survey.footprint.analysed_share,
            "instrument": run.instrument.for_jobs(),
            "cleaning": run.cleaning.forecast(run),
            "foregrounds": bool(run.sky.foregrounds),
        }

    def cost(self, run: "Settings") -> Cost:
        return Cost(4e-3, 150e6, 3e3 + 24 * (self.ell_max or 0))

    def idealizations(self) -> list[str]:
        return ["mode_counting"]


AnyInference = Annotated[Inference, one_of("method", Bandpowers, Fisher, Exact)]
