"""The `inference` section: one class for each method."""

import math
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field

from sigmar.manifest.method import RANK_MEMORY, Method
from sigmar.manifest.section import Problem, one_of
from sigmar.manifest.survey import FULL_SKY_DEG2
from sigmar_core.jobs.task import Cost, Job

if TYPE_CHECKING:
    from sigmar.manifest.settings import Settings

_MIN_BINS = 3
_MAX_BEAM_SUPPRESSION = math.log(1e4)  # of power


class Inference(Method):
    ell_min: int = Field(ge=2, description="The lowest multipole used. Low values flatter a forecast.")
    ell_max: int | None = Field(None, ge=3, description="The highest; 300 or 2·nside by default.")
    fit_a_lens: bool = Field(True, description="If false, A_L is fixed at `sky.lensing_residual`.")

    def band_limit(self, run: "Settings") -> int:
        """The highest multipole that the method looks at."""
        raise NotImplementedError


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

    def resolved(self, run: "Settings") -> Self:
        nside, area = run.survey.nside, run.survey.footprint.sky_share * FULL_SKY_DEG2
        ell_max = self.ell_max or min(300, 2 * nside)
        if ell_max > 2 * nside:
            raise Problem(
                "inference.ell_max",
                f"{ell_max} is above 2·nside; use {2 * nside} or less, or raise survey.nside",
            )
        beam_width = math.radians(run.instrument.fwhm_arcmin / 60) / math.sqrt(8 * math.log(2))
        if (ell_max * beam_width) ** 2 > _MAX_BEAM_SUPPRESSION:
            reach = int(math.sqrt(_MAX_BEAM_SUPPRESSION) / beam_width)
            raise Problem("inference.ell_max", f"the beam leaves no signal at {ell_max}; use {reach} or less")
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
        return self.model_copy(update={"ell_max": ell_max, "delta_ell": delta_ell})

    def band_limit(self, run: "Settings") -> int:
        assert self.ell_max and self.delta_ell
        return min(self.ell_max + 3 * self.delta_ell, 23 * run.survey.nside // 10)

    def params(self, run: "Settings") -> dict[str, Any]:
        return {**self.model_dump(), "r": run.cosmology.r, "lensing_residual": run.sky.lensing_residual}

    def cost(self, run: "Settings") -> Cost:
        lmax, nside = self.band_limit(run), run.survey.nside
        seconds = 2 * run.survey.splits * (1.5e-9 * lmax**2 * nside + 5e-8 * 12 * nside**2)
        return Cost(seconds, RANK_MEMORY + 50 * 12 * nside**2 + 60 * lmax**2, 0.4 * lmax**2 + 2e4)

    def idealizations(self) -> list[str]:
        return ["scalar_b"]


AnyInference = Annotated[Inference, one_of("method", Bandpowers)]
