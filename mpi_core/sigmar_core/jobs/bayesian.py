"""Bayesian cleaning. Ranks take turns at blocks of sky, and each holds one block at a time."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.cleaning import bayesian, goodness, null_distribution, samplers
from sigmar_core.cleaning.goodness import Residuals
from sigmar_core.cleaning.model import COMPONENTS, INDICES, Posterior, Priors
from sigmar_core.cleaning.pixels import scatter_matrices, weighted_sum
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.parallel.world import in_order, share
from sigmar_core.physics.harmonics import band_limit, spin_groups
from sigmar_core.physics.noise import Bands
from sigmar_core.physics.seds import DUST_REF_GHZ, SYNCHROTRON_REF_GHZ
from sigmar_core.products.layout import Layout, healpix_attrs, map_layout
from sigmar_core.sky.noise import correlated_variance

_UNITS = {"cmb": "uK_CMB", "synchrotron": "uK_RJ", "dust": "uK_RJ"}
_REFERENCE = {"synchrotron": {"freq_ghz": SYNCHROTRON_REF_GHZ}, "dust": {"freq_ghz": DUST_REF_GHZ}}


@dataclass(frozen=True)
class _Statistics:
    """All that the fit needs of the data. Scatter matrices are (split, field, superpixel, band, band)."""

    fitted: Array
    inside: Array  # of the pixels in the footprint
    surrogate: Array  # under 1/f noise, of `goodness.surrogate`
    pixels_inside: Array  # (superpixel,)


@dataclass(frozen=True)
class _Solution:
    posteriors: list[list[Posterior]]  # by split and field
    tables: dict[str, Array]  # (split, field, ..., superpixel)
    totals: Array  # χ², dof and unconverged fits, of Q and U in the footprint
    mixing: Array  # the largest R̂ and the negative of the smallest effective sample size, there


class _Cleaning:
    """Each split has its own fit: shared weights would correlate with the noise and bias the cross-spectra."""

    def __init__(self, context: Context) -> None:
        self.params, self.output = context.params, context.output
        self.observation, self.foregrounds = context.inputs["observation"], context.inputs.get("foregrounds")
        maps, observed = self.observation.layouts["maps"], self.observation.marker["params"]
        self.attrs, self.blocks, self.splits = maps.attrs, maps.blocks, maps.dims["split"]
        self.bands, self.sigma = (
            Bands.from_settings(**observed["instrument"]),
            np.array(maps.attrs["pixel_sigma"]),
        )
        self.name = observed["seed"], observed["realization"], "chains"
        self.fields = spin_groups(maps.attrs["stokes"])
        self.mask = context.inputs["footprint"].read("mask").reshape(self.blocks, -1)
        self.superpixels = max(12 * self.params["nside_beta"] ** 2, 1)
        self.blocks_per_fit = max(self.blocks // self.superpixels, 1)
        self.priors = Priors.from_settings(self.params["index_priors"])
        self.components = [c for c in COMPONENTS if c == "cmb" or c in self.params["components"]]
        self.measures_freedom = self.params["fit_indices"] and self.bands.ell_knee.any()
        self.sampler = None
        if (integrator := self.params["integrator"]) != "quadrature":
            self.sampler = bayesian.Sampler(
                integrator == "gibbs", self.params["steps"], self.params["chains"]
            )
        self._declare()

    def _declare(self) -> None:
        def declare_map(name: str, **attrs: object) -> None:
            nside, stokes, fwhm = (self.attrs[key] for key in ("nside", "stokes", "fwhm_arcmin"))
            layout = map_layout({"split": self.splits}, nside, stokes, False, fwhm_arcmin=fwhm, **attrs)
            self.output.declare(name, layout)

        for name in self.components:
            declare_map(name, units=_UNITS[name], **_REFERENCE.get(name, {}))
            declare_map(f"{name}_variance", units=f"{_UNITS[name]}^2", **_REFERENCE.get(name, {}))
        if self.foregrounds:
            declare_map("foreground_residual")
        tables: dict[str, dict[str, int]] = {
            "index_mean": {"index": 3},
            "index_cov": {"index": 3, "other_index": 3},
            "cmb_weights": {"band": len(self.sigma)},
            **{name: {} for name in ("chi2", "dof", "converged")},
        }
        if self.sampler:
            tables |= {name: {"index": 3} for name in ("effective_samples", "r_hat")}
            tables["chains"] = {"chain": self.sampler.chains, "point": samplers.KEPT, "index": 3}
        attrs = {**healpix_attrs(self.params["nside_beta"]), "fields": ["T", "QU"][-len(self.fields) :]}
        for name, middle in tables.items():
            dims = {"split": self.splits, "field": len(self.fields), **middle, "superpixel": self.superpixels}
            named = {**attrs, "indices": INDICES} if "index" in middle else attrs
            dtype = {"converged": "bool", "chains": "float32"}.get(name, "float64")
            self.output.declare(
                name, Layout(dims, dtype, blocks=min(self.blocks, self.superpixels), attrs=named)
            )

    def read(self, block: int) -> Array:
        return self.observation.read("maps", block=block)

    def statistics(self, maps: Array, block: int) -> _Statistics:
        count, mask = max(self.superpixels // self.blocks, 1), self.mask[block]

        def scatter(maps: Array) -> Array:
            # The Galactic plane, which the survey never sees, would set a global fit.
            maps = maps * mask if self.superpixels == 1 else maps
            return np.array(
                [[scatter_matrices(part, count) for part in self._by_field(split)] for split in maps]
            )

        whole = scatter(maps)
        inside = scatter(maps * mask) if 0 < mask.sum() < len(mask) else whole * mask[0]
        surrogate = scatter(self._surrogate(maps, block)) if self.measures_freedom else whole
        return _Statistics(whole, inside, surrogate, mask.reshape(count, -1).sum(1))

    def _surrogate(self, maps: Array, block: int) -> Array:
        """Its noise is a split difference from far across the sky."""
        result = np.empty_like(maps)
        for split in range(self.splits):
            far = (block + (6 + split % 5) * self.blocks // 12) % self.blocks
            first, second = (
                self.observation.read("maps", (each % self.splits,), far) for each in (split, split + 1)
            )
            for rows in self.fields:
                model = self.priors.mean, self.bands.freq_ghz, self.sigma[:, rows.start]
                noise = (first - second)[:, rows] / np.sqrt(2)
                result[split, :, rows] = goodness.surrogate(maps[split, :, rows], noise, *model)
        return result

    def _measured_freedom(self, scatter: Array, sigma: Array, samples: int) -> Array:
        freq_ghz = self.bands.freq_ghz
        at_truth = goodness.misfit_projector(self.priors.mean, freq_ghz, sigma) / np.outer(sigma, sigma)
        fitted = Residuals(
            bayesian.fit(scatter, freq_ghz, sigma, self.priors), freq_ghz, sigma, scatter, samples
        )
        return np.sum(at_truth * scatter, axis=(1, 2)) - fitted.chi2(scatter)

    def _by_field(self, maps: Array) -> Iterator[Array]:
        return (np.ascontiguousarray(maps[:, rows]) for rows in self.fields)

    def _fit(
        self, scatter: Array, sigma: Array, samples: int, *name: int | str
    ) -> tuple[Posterior, dict[str, Array]]:
        """The posterior, and the tables of its chains if it has any."""
        freq_ghz, priors = (
            self.bands.freq_ghz,
            replace(self.priors, volume=samples * (not self.params["volume_prior"])),
        )
        if not self.params["fit_indices"]:
            return bayesian.fixed(len(scatter), freq_ghz, sigma, priors.mean, self.components), {}
        if not self.sampler:
            return bayesian.fit(scatter, freq_ghz, sigma, priors, self.components), {}
        posterior, chains = bayesian.sample(
            scatter, freq_ghz, sigma, priors, samples, self.sampler, (*self.name, *name), self.components
        )
        return posterior, {
            "chains": chains.points,
            "effective_samples": chains.effective_samples,
            "r_hat": chains.r_hat,
        }

    def solve(self, statistics: _Statistics, part: int) -> _Solution:
        pixels = int(self.mask.sum()) if self.superpixels == 1 else self.mask.size // self.superpixels
        posteriors: list[list[Posterior]] = [[] for _ in range(self.splits)]
        rows, totals, mixing, covered = (
            [],
            np.zeros(3),
            np.full(2, -np.inf),
            statistics.pixels_inside / pixels,
        )
        for split, field in np.ndindex(self.splits, len(self.fields)):
            scatter, sigma = statistics.fitted[split, field], self.sigma[:, self.fields[field].start]
            polarized = field == len(self.fields) - 1
            samples = pixels * (2 if polarized else 1)
            posterior, row = self._fit(scatter, sigma, samples, split, "QU" if polarized else "T", part)
            posteriors[split].append(posterior)
            residuals = Residuals(posterior, self.bands.freq_ghz, sigma, scatter, samples)
            freedom = residuals.effective_indices()
            if self.measures_freedom:
                freedom = self._measured_freedom(statistics.surrogate[split, field], sigma, samples)
            dof = samples * (len(sigma) - 3) - freedom
            row |= {"index_mean": posterior.index_mean, "index_cov": posterior.index_cov, "dof": dof}
            row |= {"cmb_weights": posterior.weights[:, 0], "converged": posterior.converged}
            rows.append({**row, "chi2": residuals.chi2(scatter)})
            if polarized:
                chi2 = residuals.chi2(statistics.inside[split, field]).sum()
                totals += chi2, covered @ dof, np.sum(~posterior.converged & (covered > 0))
                if self.sampler and covered.any():
                    worst = row["r_hat"][covered > 0].max(), -row["effective_samples"][covered > 0].min()
                    mixing = np.maximum(mixing, worst)
        tables = {name: np.array([np.moveaxis(row[name], 0, -1) for row in rows]) for name in rows[0]}
        return _Solution(posteriors, tables, totals, mixing)

    def write(self, maps: Array, block: int, solution: _Solution) -> None:
        foregrounds = self.foregrounds and list(self._by_field(self.foregrounds.read("maps", block=block)))
        for split, posteriors in enumerate(solution.posteriors):
            fields = list(zip(self._by_field(maps[split]), posteriors, strict=True))
            for number, name in enumerate(self.components):
                mean, variance = zip(*(bayesian.amplitude(*field, number) for field in fields), strict=True)
                self.output.write(name, np.concatenate(mean), (split,), block)
                self.output.write(f"{name}_variance", np.concatenate(variance), (split,), block)
            if foregrounds:
                weights = (np.ascontiguousarray(posterior.weights[:, 0]) for posterior in posteriors)
                residual = np.concatenate(list(map(weighted_sum, foregrounds, weights)))
                self.output.write("foreground_residual", residual, (split,), block)
        if block % self.blocks_per_fit == 0:
            for name, table in solution.tables.items():
                self.output.write(name, table, block=block // self.blocks_per_fit)

    def pte(self, chi2: float, dof: float) -> float | None:
        nominal = self.splits * 2 * self.mask.sum() * (len(self.sigma) - 3)
        if not nominal or dof <= 0:
            return None
        if not self.bands.ell_knee.any():
            return null_distribution.pte(chi2, dof, 2 * dof, np.sqrt(8 / dof))
        excess = self.bands.colour(band_limit(self.attrs["nside"])) - 1
        white = 1 / (1 + correlated_variance(excess, self.attrs["nside"]))
        projector = goodness.misfit_projector(self.priors.mean, self.bands.freq_ghz, self.sigma[:, -1])
        widening, skewness = null_distribution.correlated_cumulants(
            projector, white, excess, self.mask.ravel()
        )
        return null_distribution.pte(chi2, dof, 2 * nominal * widening, skewness / np.sqrt(self.splits))


def run(context: Context) -> Facts:
    cleaning, world = _Cleaning(context), context.world
    mine, width = share(cleaning.blocks, world), cleaning.blocks_per_fit
    if width > 1:  # a fit spans blocks, so a first pass adds up their statistics
        parts = in_order(
            world.allgather([cleaning.statistics(cleaning.read(block), block) for block in mine])
        )
        shared = {}
        for fit in {block // width for block in mine}:
            columns = zip(
                *(vars(part).values() for part in parts[fit * width : (fit + 1) * width]), strict=True
            )
            shared[fit] = cleaning.solve(_Statistics(*(np.sum(column, axis=0) for column in columns)), fit)
    summaries = []
    for block in mine:
        maps = cleaning.read(block)
        solution = (
            shared[block // width] if width > 1 else cleaning.solve(cleaning.statistics(maps, block), block)
        )
        cleaning.write(maps, block, solution)
        summaries.append((solution.totals * (block % width == 0), solution.mixing))
    totals, mixing = zip(*in_order(world.allgather(summaries)), strict=True)
    if world.rank:
        return {}
    (chi2, dof, unconverged), (r_hat, fewest) = np.sum(totals, axis=0), np.max(mixing, axis=0)
    logging.getLogger(__name__).info("chi2 %.0f for %.0f dof; %d unconverged fits", chi2, dof, unconverged)
    details = {"largest_r_hat": r_hat, "fewest_effective_samples": -fewest} if cleaning.sampler else {}
    return {
        "chi2": chi2,
        "dof": dof,
        "pte": cleaning.pte(chi2, dof),
        "unconverged": int(unconverged),
        "details": details,
    }
