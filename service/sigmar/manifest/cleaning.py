"""The `cleaning` section: one class for each method."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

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

    def forecast(self, run: "Settings") -> dict[str, Any]:
        """What `sigmar_core.cleaning.forecast` needs to predict the noise after this cleaning."""
        return {"indices": None}


def _require_frequencies(run: "Settings", needed: int, purpose: str, other_cure: str = "") -> None:
    if (found := len({band.freq_ghz for band in run.instrument.bands})) < needed:
        raise Problem(
            "instrument.bands",
            f"has {found} distinct frequencies, and {purpose} needs {needed}; "
            f"add bands, or set {other_cure}`cleaning.method: none`",
        )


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
    volume_prior: bool = Field(True, description="Without it the indices are biased (Alonso Appendix B).")
    integrator: Literal["quadrature", "metropolis", "gibbs"] = Field(
        "quadrature", description="The last two are the samplers of Alonso's Appendix A."
    )
    steps: int | None = Field(
        None, ge=200, le=10**8, description="Of each chain; 2,000, or 20,000 for Gibbs."
    )
    chains: int | None = Field(None, ge=1, le=64, description="In each superpixel; 4 by default.")
    components: list[Literal["cmb", "synchrotron", "dust"]] = Field(["cmb"], description="The maps to write.")

    def resolved(self, run: "Settings") -> Self:
        if self.nside_beta > run.survey.nside:
            raise Problem(
                "cleaning.nside_beta",
                f"{self.nside_beta} is above survey.nside; use {run.survey.nside} or less, or raise survey.nside",
            )
        fixed = "`cleaning.fit_indices: false` (needs 3) or " * self.fit_indices
        _require_frequencies(run, 3 + self.fit_indices, "separating CMB, synchrotron and dust", fixed)
        filled: dict[str, Any] = {
            "components": sorted({"cmb", *self.components}),
            "steps": None,
            "chains": None,
        }
        if self.integrator != "quadrature":
            if not self.fit_indices:
                raise Problem(
                    "cleaning.integrator", "has nothing to sample with `fit_indices: false`; remove it"
                )
            steps = self.steps or (20_000 if self.integrator == "gibbs" else 2000)
            filled |= {"steps": steps, "chains": self.chains or 4}
        return self.model_copy(update=filled)

    def forecast(self, run: "Settings") -> dict[str, Any]:
        priors = [getattr(self.index_priors, name) for name in _PRIORS]
        known: dict[str, Any] = {"indices": [prior.mean for prior in priors]}
        if self.fit_indices:
            # A flat prior between the bounds has a σ of their distance over √12.
            known["prior_sigma"] = [min(p.sigma, (p.bounds[1] - p.bounds[0]) / 12**0.5) for p in priors]
            known["patch_f_sky"] = min(1 / max(12 * self.nside_beta**2, 1), run.survey.footprint.sky_share)
        return known

    def idealizations(self) -> list[str]:
        return ["gaussian_errors"] * self.fit_indices

    def cost(self, run: "Settings") -> Cost:
        fits = run.survey.splits * (len(self.stokes) - 1) * 12 * self.nside_beta**2
        chains, step_seconds = self.chains or 0, 1.2e-6 if self.integrator == "gibbs" else 4e-7
        each = (1.5e-4 + chains * (self.steps or 0) * step_seconds) * len(self.components) * self.fit_indices
        maps = run.survey.splits * (2 * len(self.components) + 1)
        memory = RANK_MEMORY + 3 * run.map_values + 3000 * chains * fits
        disk = 4 * maps * run.map_values + (170 + 2400 * chains) * fits
        return Cost(each * fits + 1.3e-8 * run.observed_values, memory, disk)


class Nilc(Cleaning):
    """A needlet internal linear combination of each of T, E and B, which assumes no foreground SEDs."""

    job = Job("nilc", 1, "clean", place="mpi", lifetime="transient", libraries=("ducc0",))
    needs = ("observation", "foregrounds")

    method: Literal["nilc"]
    bandwidth: float = Field(1.5, ge=1.1, le=4, description="B: needlet j spans B^(j−1) to B^(j+1) in ℓ.")

    def resolved(self, run: "Settings") -> Self:
        _require_frequencies(run, 2, "a linear combination")
        return self

    def params(self, run: "Settings") -> dict[str, Any]:
        return {**self.model_dump(), "lmax": run.inference.band_limit(run)}

    def forecast(self, run: "Settings") -> dict[str, Any]:
        return {"indices": [mean for mean, *_ in _PRIORS.values()], "minimum_variance": True}

    def cost(self, run: "Settings") -> Cost:
        lmax, bands = run.inference.band_limit(run), len(run.instrument.bands)
        maps = (run.survey.splits + 1) * bands * len(self.stokes)
        seconds = maps * (1.5e-9 * lmax**3 + 3e-8 * 12 * run.survey.nside**2)
        memory = RANK_MEMORY + 150e6 + (16 * maps + 150 * bands) * lmax**2 + 20 * run.map_values
        return Cost(seconds, memory, 8 * run.survey.splits * run.map_values)


class NoCleaning(Cleaning):
    """Average the bands with inverse-variance weights, and leave the foregrounds in."""

    job = Job("coadd", 1, "clean", place="mpi", lifetime="transient")
    needs = ("observation", "foregrounds")

    method: Literal["none"]

    def cost(self, run: "Settings") -> Cost:
        return Cost(6e-9 * run.observed_values, RANK_MEMORY, 8 * run.survey.splits * run.map_values)


AnyCleaning = Annotated[Cleaning, one_of("method", Bayesian, Nilc, NoCleaning)]
