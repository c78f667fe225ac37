"""Bayesian cleaning. Ranks take turns at blocks of sky, and each holds one block at a time."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.cleaning import bayesian
from sigmar_core.cleaning.goodness import Residuals
from sigmar_core.cleaning.model import COMPONENTS, INDICES, Posterior, Priors
from sigmar_core.cleaning.pixels import scatter_matrices, weighted_sum
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.parallel.world import in_order, share
from sigmar_core.physics.harmonics import spin_groups
from sigmar_core.physics.seds import DUST_REF_GHZ, SYNCHROTRON_REF_GHZ
from sigmar_core.products.layout import Layout, healpix_attrs, map_layout

_UNITS = {"cmb": "uK_CMB", "synchrotron": "uK_RJ", "dust": "uK_RJ"}
_REFERENCE = {"synchrotron": {"freq_ghz": SYNCHROTRON_REF_GHZ}, "dust": {"freq_ghz": DUST_REF_GHZ}}


@dataclass(frozen=True)
class _Statistics:
    """All that the fit needs of the data. Scatter matrices are (split, field, superpixel, band, band)."""

    fitted: Array
    inside: Array  # of the pixels in the footprint
    pixels_inside: Array  # (superpixel,)


@dataclass(frozen=True)
class _Solution:
    posteriors: list[list[Posterior]]  # by split and field
    tables: dict[str, Array]  # (split, field, ..., superpixel)
    totals: Array  # χ², dof and unconverged fits, of Q and U in the footprint


class _Cleaning:
    """Each split has its own fit: shared weights would correlate with the noise and bias the cross-spectra."""

    def __init__(self, context: Context) -> None:
        self.params, self.output = context.params, context.output
        self.observation, self.foregrounds = context.inputs["observation"], context.inputs.get("foregrounds")
        maps = self.observation.layouts["maps"]
        self.attrs, self.blocks, self.splits = maps.attrs, maps.blocks, maps.dims["split"]
        self.freq_ghz, self.sigma = np.array(maps.attrs["freq_ghz"]), np.array(maps.attrs["pixel_sigma"])
        self.fields = spin_groups(maps.attrs["stokes"])
        self.mask = context.inputs["footprint"].read("mask").reshape(self.blocks, -1)
        self.superpixels = max(12 * self.params["nside_beta"] ** 2, 1)
        self.blocks_per_fit = max(self.blocks // self.superpixels, 1)
        self.priors = Priors.from_settings(self.params["index_priors"])
        self.components = [c for c in COMPONENTS if c == "cmb" or c in self.params["components"]]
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
        attrs = {**healpix_attrs(self.params["nside_beta"]), "fields": ["T", "QU"][-len(self.fields) :]}
        for name, middle in {
            "index_mean": {"index": 3},
            "index_cov": {"index": 3, "other_index": 3},
            "cmb_weights": {"band": len(self.freq_ghz)},
            "chi2": {},
            "dof": {},
            "converged": {},
        }.items():
            dims = {"split": self.splits, "field": len(self.fields), **middle, "superpixel": self.superpixels}
            named = {**attrs, "indices": INDICES} if "index" in middle else attrs
            dtype, blocks = "bool" if name == "converged" else "float64", min(self.blocks, self.superpixels)
            self.output.declare(name, Layout(dims, dtype, blocks=blocks, attrs=named))

    def read(self, block: int) -> Array:
        return self.observation.read("maps", block=block)

    def statistics(self, maps: Array, block: int) -> _Statistics:
        count, mask = max(self.superpixels // self.blocks, 1), self.mask[block]

        def scatter(maps: Array) -> Array:
            return np.array(
                [[scatter_matrices(part, count) for part in self._by_field(split)] for split in maps]
            )

        whole = scatter(maps)
        inside = scatter(maps * mask) if 0 < mask.sum() < len(mask) else whole * mask[0]
        # One global fit to the whole sky would be set by the Galactic plane, which the survey never sees.
        return _Statistics(inside if self.superpixels == 1 else whole, inside, mask.reshape(count, -1).sum(1))

    def _by_field(self, maps: Array) -> Iterator[Array]:
        return (np.ascontiguousarray(maps[:, rows]) for rows in self.fields)

    def solve(self, statistics: _Statistics) -> _Solution:
        pixels = self.mask.sum() if self.superpixels == 1 else self.mask.size // self.superpixels
        posteriors: list[list[Posterior]] = [[] for _ in range(self.splits)]
        rows, totals = [], np.zeros(3)
        for split, field in np.ndindex(self.splits, len(self.fields)):
            scatter, sigma = statistics.fitted[split, field], self.sigma[:, self.fields[field].start]
            if self.params["fit_indices"]:
                posterior = bayesian.fit(scatter, self.freq_ghz, sigma, self.priors, self.components)
            else:
                posterior = bayesian.fixed(
                    len(scatter), self.freq_ghz, sigma, self.priors.mean, self.components
                )
            posteriors[split].append(posterior)
            polarized = field == len(self.fields) - 1
            samples = pixels * (2 if polarized else 1)
            residuals = Residuals(posterior, self.freq_ghz, sigma, scatter, samples)
            dof = samples * (len(sigma) - 3) - residuals.effective_indices()
            rows.append(
                {
                    "index_mean": posterior.index_mean,
                    "index_cov": posterior.index_cov,
                    "cmb_weights": posterior.weights[:, 0],
                    "chi2": residuals.chi2(scatter),
                    "dof": dof,
                    "converged": posterior.converged,
                }
            )
            if polarized:
                covered = statistics.pixels_inside / pixels
                chi2 = residuals.chi2(statistics.inside[split, field]).sum()
                totals += chi2, covered @ dof, np.sum(~posterior.converged & (covered > 0))
        tables = {name: np.array([np.moveaxis(row[name], 0, -1) for row in rows]) for name in rows[0]}
        return _Solution(posteriors, tables, totals)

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


def run(context: Context) -> Facts:
    cleaning, world = _Cleaning(context), context.world
    mine, width = share(cleaning.blocks, world), cleaning.blocks_per_fit
    totals = []
    if width > 1:  # a fit spans blocks, so a first pass adds up their statistics
        parts = in_order(
            world.allgather([cleaning.statistics(cleaning.read(block), block) for block in mine])
        )
        shared = {}
        for fit in {block // width for block in mine}:
            columns = zip(
                *(vars(part).values() for part in parts[fit * width : (fit + 1) * width]), strict=True
            )
            shared[fit] = cleaning.solve(_Statistics(*(np.sum(column, axis=0) for column in columns)))
    for block in mine:
        maps = cleaning.read(block)
        solution = shared[block // width] if width > 1 else cleaning.solve(cleaning.statistics(maps, block))
        cleaning.write(maps, block, solution)
        totals.append(solution.totals * (block % width == 0))
    chi2, dof, unconverged = np.sum(in_order(world.allgather(totals)), axis=0)
    logging.getLogger(__name__).info("chi2 %.0f for %.0f dof; %d unconverged fits", chi2, dof, unconverged)
    return {"chi2": chi2, "dof": dof, "unconverged": int(unconverged)}
