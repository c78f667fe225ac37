"""The `cleaning` section: one class for each method."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from sigmar.manifest.method import RANK_MEMORY, Method
from sigmar.manifest.section import Positive, Problem, Section, one_of, power_of_two
from sigmar_core.jobs.task import Cost, Job

if TYPE_CHECKING:
    from sigmar.manifest.settings import Settings

# Mean, σ, half-width of the default bounds, and the limits within which the SEDs are usable.
_PRIORS = {
    "beta_s": (-3.0, 0.5, 0.75, (-7.0, 0.0)),
    "beta_d": (1.54, 0.5, 0.75, (-1.0, 5.0)),
    "temp_d": (20.0, 3.0, 12.0, (4.0, 100.0)),
}


class Prior(Section):
    """A Gaussian, cut off at bounds because noise drives faint superpixels to singular mixing matrices."""

    mean: float | None = None
    sigma: Positive | None = None
    bounds: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None


class IndexPriors(Section):
    beta_s: Prior = Field(default_factory=Prior, description="−3 ± 0.5, bounded to ±0.75")
    beta_d: Prior = Field(default_factory=Prior, description="1.54 ± 0.5, bounded to ±0.75")
    temp_d: Prior = Field(default_factory=Prior, description="20 ± 3 K, bounded to ±12 K")

    @field_validator("*")
    @classmethod
    def _filled(cls, prior: Prior, info: ValidationInfo) -> Prior:
        usual_mean, usual_sigma, reach, (floor, ceiling) = _PRIORS[str(info.field_name)]
        mean = usual_mean if prior.mean is None else prior.mean
        if not floor < mean < ceiling:
            raise Problem("mean", f"must be between {floor:g} and {ceiling:g}, not {mean:g}")
        lower, upper = prior.bounds or (max(mean - reach, floor), min(mean + reach, ceiling))
        if not floor <= lower < mean < upper <= ceiling:
            raise Problem(
                "bounds", f"must lie either side of the mean {mean:g}, within [{floor:g}, {ceiling:g}]"
            )
        return Prior(mean=mean, sigma=prior.sigma or usual_sigma, bounds=[lower, upper])


class Cleaning(Method):
    stokes: Literal["QU", "TQU"] = Field("QU", description="T is simulated and cleaned only if listed.")


class Bayesian(Cleaning):
    """Fit CMB, synchrotron and dust in every pixel, with indices constant over superpixels."""

    job = Job("bayesian", 1, "clean", place="mpi", lifetime="transient")
    needs = ("observation", "foregrounds", "footprint")

    method: Literal["bayesian"] = "bayesian"
    nside_beta: Annotated[int, AfterValidator(power_of_two)] = Field(
        16, ge=0, description="The resolution of the indices; 0 is one fit to the whole footprint."
    )
    fit_indices: bool = Field(True, description="If false, the indices are fixed at their prior means.")
    priors: Literal["fixed"] = Field("fixed", description="Every superpixel gets `index_priors`.")
    index_priors: IndexPriors = Field(default_factory=IndexPriors)
    components: list[Literal["cmb", "synchrotron", "dust"]] = Field(["cmb"], description="The maps to write.")

    def resolved(self, run: "Settings") -> Self:
        if self.nside_beta > run.survey.nside:
            raise Problem(
                "cleaning.nside_beta",
                f"{self.nside_beta} is above survey.nside; use {run.survey.nside} or less, or raise survey.nside",
            )
        bands, needed = len({band.freq_ghz for band in run.instrument.bands}), 3 + self.fit_indices
        if bands < needed:
            fixed = "`cleaning.fit_indices: false` (needs 3) or " if self.fit_indices else ""
            raise Problem(
                "instrument.bands",
                f"has {bands} distinct frequencies, and separating CMB, synchrotron and dust needs {needed}; "
                f"add bands, or set {fixed}`cleaning.method: none`",
            )
        return self.model_copy(update={"components": sorted({"cmb", *self.components})})

    def idealizations(self) -> list[str]:
        return ["gaussian_errors"] * self.fit_indices

    def cost(self, run: "Settings") -> Cost:
        fits = run.survey.splits * (len(self.stokes) - 1) * 12 * self.nside_beta**2
        seconds = 2e-4 * fits * len(self.components) * self.fit_indices + 1.3e-8 * run.observed_values
        maps = run.survey.splits * (2 * len(self.components) + 1)
        return Cost(seconds, RANK_MEMORY + 3 * run.map_values, 4 * maps * run.map_values + 170 * fits)


class NoCleaning(Cleaning):
    """Average the bands with inverse-variance weights, and leave the foregrounds in."""

    job = Job("coadd", 1, "clean", place="mpi", lifetime="transient")
    needs = ("observation", "foregrounds")

    method: Literal["none"]

    def cost(self, run: "Settings") -> Cost:
        return Cost(6e-9 * run.observed_values, RANK_MEMORY, 8 * run.survey.splits * run.map_values)


AnyCleaning = Annotated[Cleaning, one_of("method", Bayesian, NoCleaning)]
