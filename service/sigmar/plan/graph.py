"""The tasks behind one run. Each product that a method may list in `needs` is a method of `Graph`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sigmar.manifest.instrument import Band, Instrument
from sigmar.manifest.method import Method
from sigmar.manifest.ranking import sky_params
from sigmar.manifest.resolve import Run
from sigmar.manifest.settings import Settings
from sigmar.manifest.survey import Cleanest
from sigmar_core.jobs.task import Cost, Job, Task

_SPECTRA = Job("spectra", 1, "simulate", libraries=("camb",))
_FOREGROUNDS = Job("foregrounds", 1, "simulate", lifetime="cache", libraries=("numpy", "ducc0", "pysm3"))
_FOOTPRINT = Job("footprint", 2, "simulate", libraries=("numpy", "ducc0", "pysm3"))
_DELENSING = Job("delensing", 1, "simulate", place="inline")
_CMB = Job("cmb", 1, "simulate", lifetime="transient", libraries=("numpy", "ducc0"))
_OBSERVATION = Job("observation", 1, "simulate", lifetime="transient", libraries=("numpy", "ducc0"))
_COUPLING = Job("coupling", 1, "infer", libraries=("ducc0",))

_ACTOR_MEMORY = 350e6
_PER_REALIZATION = {"cmb", "observation", "cleaned", "fit"}


class Graph:
    """Builds tasks on demand into `tasks`, which the runs of a sweep share."""

    def __init__(self, run: Run, tasks: dict[str, Task]) -> None:
        self.run, self.settings, self.tasks = run, run.settings, tasks
        self.nside = run.settings.survey.nside
        self._keys: dict[tuple[str, int], str | None] = {}

    def key(self, product: str, realization: int = 0) -> str | None:
        """The key of a product, or None if this run has no such thing."""
        slot = product, realization if product in _PER_REALIZATION else 0
        if slot not in self._keys:
            build: Callable[[int], Task | None] = getattr(self, f"_{product}")
            task = build(realization)
            self._keys[slot] = self.tasks.setdefault(task.key, task).key if task else None
        return self._keys[slot]

    def variant(self, settings: Settings) -> "Graph":
        """The graph of this run with other settings, which adds to the same tasks."""
        return Graph(replace(self.run, settings=settings), self.tasks)

    def _task(
        self, job: Job, params: dict[str, Any], cost: Cost, needs: tuple[str, ...] = (), realization: int = 0
    ) -> Task:
        inputs = {product: key for product in needs if (key := self.key(product, realization))}
        return Task(job, params, inputs, job.versions(), cost)

    def _method(self, method: Method, realization: int) -> Task:
        params, cost = method.params(self.settings), method.cost(self.settings)
        return self._task(method.job, params, cost, method.needs, realization)

    def _sky(self, models: list[str]) -> dict[str, Any]:
        templates = {model: self.run.templates[model] for model in models if model in self.run.templates}
        return {"models": models, "seed": self.settings.sky.galaxy_seed, "templates": templates}

    def _transform_seconds(self) -> float:
        return 7e-9 * self.nside**3

    def _spectra_to(self, lmax: int) -> Task:
        cosmology = self.settings.cosmology.model_dump(exclude={"preset", "r"})
        return self._task(
            _SPECTRA, {"cosmology": cosmology, "lmax": lmax}, Cost(lmax / 1500, 500e6, 152 * lmax)
        )

    def _spectra(self, _: int) -> Task:
        return self._spectra_to(max(3 * self.nside, 1536))  # one product serves every usual Nside

    def _deep_spectra(self, _: int) -> Task:
        """Lensing draws on far smaller scales than the maps hold."""
        return self._spectra_to(max(3 * self.nside, 4000))

    def _delensing(self, _: int) -> Task:
        settings, survey = self.settings, self.settings.sky.delensing_survey
        params: dict[str, Any] = {"lensing_residual": settings.sky.lensing_residual}
        if settings.sky.lensing_residual != "auto":
            return self._task(_DELENSING, params, Cost(1e-3, 100e6, 1e3))
        instrument, indices = settings.instrument, settings.cleaning.forecast(settings)["indices"]
        if survey:
            instrument, indices = (
                Instrument(bands=[Band(freq_ghz=150, **survey.model_dump())]).resolved(1),
                None,
            )
        params |= {"instrument": instrument.for_jobs(), "indices": indices}
        return self._task(_DELENSING, params, Cost(0.01, 150e6, 3e3), ("deep_spectra",))

    def _cmb(self, realization: int) -> Task:
        settings, remap = self.settings, self.settings.sky.lensing == "remap"
        params = {
            "seed": settings.seed,
            "realization": realization,
            "r": settings.cosmology.r,
            "lensing": settings.sky.lensing,
            "nside": self.nside,
            "stokes": settings.cleaning.stokes,
            "fwhm_arcmin": settings.instrument.fwhm_arcmin,
        }
        remapped = remap * max(1, self.nside / 768) ** 2
        seconds, memory = (
            self._transform_seconds() + 3 * remapped,
            60 * settings.map_values + 700e6 * remapped,
        )
        cost = Cost(seconds, _ACTOR_MEMORY + memory, 4 * settings.map_values)
        return self._task(
            _CMB, params, cost, ("deep_spectra" if remap else "spectra", "delensing"), realization
        )

    def _foregrounds(self, _: int) -> Task | None:
        settings, bands = self.settings, self.settings.instrument.bands
        if not settings.sky.foregrounds:
            return None
        params = {
            "sky": self._sky(settings.sky.foregrounds),
            "variations": settings.sky.variations(),
            "nside": self.nside,
            "stokes": settings.cleaning.stokes,
            "freq_ghz": [band.freq_ghz for band in bands],
            "fwhm_arcmin": settings.instrument.fwhm_arcmin,
        }
        seconds = 1 + 3 * bool(self.run.templates) + (8 + 5 * len(bands)) * self._transform_seconds()
        cost = Cost(seconds, _ACTOR_MEMORY + 120 * settings.map_values, 4 * len(bands) * settings.map_values)
        return self._task(_FOREGROUNDS, params, cost)

    def _footprint(self, _: int) -> Task:
        footprint, npix = self.settings.survey.footprint, 12 * self.nside**2
        params = footprint.model_dump(exclude={"area_deg2", "foregrounds"})
        params |= {"f_sky": footprint.sky_share, "nside": self.nside}
        if isinstance(footprint, Cleanest):
            params["sky"] = self._sky(footprint.foregrounds or [])
        if (cut := footprint.galactic_cut) and cut.keep:
            params["galactic_cut"]["sky"] = sky_params(cut.foregrounds, self.settings.sky.galaxy_seed)
        return self._task(_FOOTPRINT, params, Cost(1 + 1e-6 * npix, _ACTOR_MEMORY + 200 * npix, npix))

    def _coupling(self, _: int) -> Task:
        lmax = self.settings.inference.band_limit(self.settings)
        cost = Cost(
            5 * self._transform_seconds() + 5e-9 * lmax**3,
            _ACTOR_MEMORY + 600 * self.nside**2,
            40 * lmax**2 + 60 * self.nside**2,
        )
        return self._task(_COUPLING, {"lmax": lmax}, cost, ("footprint",))

    def _observation(self, realization: int) -> Task:
        settings = self.settings
        params = {
            "seed": settings.seed,
            "realization": realization,
            "stokes": settings.cleaning.stokes,
            "instrument": settings.instrument.for_jobs(),
            **settings.survey.model_dump(include={"nside", "splits", "full_depth_splits"}),
        }
        transforms = settings.survey.splits * sum(band.ell_knee > 0 for band in settings.instrument.bands)
        seconds = transforms * self._transform_seconds() + 1e-8 * settings.observed_values
        cost = Cost(seconds, _ACTOR_MEMORY + 60 * settings.map_values, 4 * settings.observed_values)
        hits = ("footprint",) * settings.survey.footprint.uneven
        return self._task(_OBSERVATION, params, cost, ("cmb", "foregrounds", *hits), realization)

    def _cleaned(self, realization: int) -> Task:
        return self._method(self.settings.cleaning, realization)

    def _fit(self, realization: int) -> Task:
        inference = self.settings.inference
        return inference.task(self, realization) or self._method(inference, realization)
