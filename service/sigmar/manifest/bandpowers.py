"""`inference.method: bandpowers`."""

import math
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field

from sigmar.manifest.footprints import FULL_SKY_DEG2, FromFile
from sigmar.manifest.method import RANK_MEMORY, Inference
from sigmar.manifest.section import Problem
from sigmar_core.jobs.task import Cost, Job

if TYPE_CHECKING:
    from sigmar.manifest.settings import Settings

_MIN_BINS = 3
_MAX_BEAM_SUPPRESSION = math.log(1e6)  # of power
_PURE_B = {"apodization_deg": 10.0, "apodization": "C1", "weighting": "hits"}


def check_beam(fwhm_arcmin: float, ell: int, key: str) -> None:
    width = math.radians(fwhm_arcmin / 60) / math.sqrt(8 * math.log(2))
    if (ell * width) ** 2 > _MAX_BEAM_SUPPRESSION:
        reach = int(math.sqrt(_MAX_BEAM_SUPPRESSION) / width)
        raise Problem(f"inference.{key}", f"the beam leaves no signal at {ell}; use {reach} or less")


class Bandpowers(Inference):
    """Fit r and A_L to cross-split pseudo-C_ℓ bandpowers (Alonso §II.4)."""

    job = Job("bandpowers", 1, "infer", place="mpi", libraries=("ducc0",))
    needs = ("cleaned", "spectra", "footprint", "coupling")

    method: Literal["bandpowers"] = "bandpowers"
    estimator: Literal["scalar_b", "pure_b"] = Field(
        description="`scalar_b` rotates Q and U to B on the full sky before masking, which no real survey can. "
        "`pure_b` uses only the observed pixels."
    )
    apodization_deg: float | None = Field(None, ge=0.5, le=45, description="For `pure_b`; 10 by default.")
    apodization: Literal["C1", "C2"] | None = Field(None, description="NaMaster's shapes; C1 by default.")
    weighting: Literal["hits", "uniform"] | None = Field(None, description="For `pure_b`; `hits` by default.")
    dust_template: bool = Field(False, description="Marginalize a residual with the highest band's spectrum.")
    delta_ell: int | None = Field(
        None, ge=1, description="The width of a bin; 10 unless the area needs more."
    )
    covariance: Literal["analytic", "monte_carlo"] = Field(
        "analytic", description="The paper used the second."
    )
    covariance_realizations: int = Field(1000, ge=50, le=100_000, description="For `monte_carlo`.")

    @property
    def whole_sky(self) -> bool:
        return self.estimator == "scalar_b"

    def _check_scalar_b(self, run: "Settings") -> dict[str, Any]:
        for key in (key for key in _PURE_B if getattr(self, key)):
            raise Problem(f"inference.{key}", "applies only to `estimator: pure_b`; remove it")
        footprint = run.survey.footprint
        from_file = isinstance(footprint, FromFile) and footprint.sky_share < 1 and run.data.source != "files"
        if from_file or footprint.uneven or run.band_hits or run.data.is_partial:
            raise Problem(
                "inference.estimator",
                "`scalar_b` is the paper's idealization and needs even data on the whole sky, but this sky is "
                "partly or unevenly observed; use `pure_b`",
            )
        return {}

    def _check_pure_b(self, run: "Settings") -> dict[str, Any]:
        if not find_spec("pymaster"):
            raise Problem(
                "inference.estimator",
                "`pure_b` needs pymaster, which has no wheel; install it with `conda install -c conda-forge "
                "namaster`, or with `pip install 'sigmar[namaster]'` if you have a C compiler",
            )
        if self.covariance == "monte_carlo":
            raise Problem(
                "inference.covariance", "`monte_carlo` is for `scalar_b`; check `pure_b` with `realizations`"
            )
        filled: dict[str, Any] = {key: getattr(self, key) or usual for key, usual in _PURE_B.items()}
        narrowest = 4 * 58.6 / run.survey.nside  # with fewer pixels across the taper, E leaks into B
        if filled["apodization_deg"] < narrowest and run.survey.footprint.analysed_share < 1:
            raise Problem(
                "inference.apodization_deg",
                f"{filled['apodization_deg']:g}° is too sharp for these pixels; "
                f"use {math.ceil(narrowest)} or more, or raise survey.nside",
            )
        return filled

    def resolved(self, run: "Settings") -> Self:
        filled = self._check_scalar_b(run) if self.whole_sky else self._check_pure_b(run)
        if run.survey.splits < 2:
            raise Problem("data.maps", "cross-spectra need two `splits` of each band, or a `noise` map")
        nside, area = run.survey.nside, run.survey.footprint.sky_share * FULL_SKY_DEG2
        ell_max = self.ell_max or min(300, 2 * nside)
        if ell_max > 2 * nside:
            raise Problem(
                "inference.ell_max",
                f"{ell_max} is above 2·nside; use {2 * nside} or less, or raise survey.nside",
            )
        check_beam(run.cleaning.beam_arcmin(run), ell_max, "ell_max")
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
        return self.model_copy(update={**filled, "ell_max": ell_max, "delta_ell": delta_ell})

    def band_limit(self, run: "Settings") -> int:
        assert self.ell_max and self.delta_ell
        return min(self.ell_max + 3 * self.delta_ell, 23 * run.survey.nside // 10)

    def params(self, run: "Settings") -> dict[str, Any]:
        return {**self.model_dump(), "r": run.cosmology.r, "seed": run.seed, "simulated": run.is_simulated}

    def inputs(self, run: "Settings") -> tuple[str, ...]:
        return (*self.needs, *["observation"] * self.dust_template)

    def taper(self) -> dict[str, Any]:
        return self.model_dump(include={"estimator", *_PURE_B})

    def cost(self, run: "Settings") -> Cost:
        lmax, nside = self.band_limit(run), run.survey.nside
        seconds = (
            (3 if self.whole_sky else 5)
            * run.survey.splits
            * (1.5e-9 * lmax**2 * nside + 5e-8 * 12 * nside**2)
        )
        if self.covariance == "monte_carlo":
            seconds += self.covariance_realizations * run.survey.splits * 4e-10 * lmax**2 * nside
        return Cost(seconds, RANK_MEMORY + 50 * 12 * nside**2 + 60 * lmax**2, 0.4 * lmax**2 + 2e4)

    def idealizations(self) -> list[str]:
        return ["scalar_b"] * self.whole_sky
