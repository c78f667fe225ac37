"""Cross-split B-mode bandpowers of a cleaned sky, the fit for r, and null tests. Ranks transform whole maps."""

import logging

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.inference import covariance, likelihood, null_tests, pseudo_cl
from sigmar_core.inference.covariance import cross_split_covariance, smooth_spectrum
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.jobs.spectra import read_spectra
from sigmar_core.parallel.world import in_order, share
from sigmar_core.physics.harmonics import Cut, analysis, filtered, gaussian_beam
from sigmar_core.physics.spectra import BB, EE


class _Analysis:
    """Region 0 is the whole footprint, and the others are its parts."""

    def __init__(self, context: Context) -> None:
        self.params, self.world, self.cleaned = context.params, context.world, context.inputs["cleaned"]
        masks, couplings = (context.inputs["coupling"].read(name) for name in ("masks", "matrices"))
        self.lmax, self.splits = couplings.shape[-1] - 1, self.cleaned.layouts["cmb"].dims["split"]
        self.cuts = [Cut(mask) for mask in masks]
        self.high_pass = pseudo_cl.high_pass(self.params["ell_min"], self.lmax)
        beam = self.high_pass * gaussian_beam(self.cleaned.layouts["cmb"].attrs["fwhm_arcmin"], self.lmax)
        self.estimators = []
        for region, (mask, coupling) in enumerate(zip(masks, couplings, strict=True)):
            width = self.params["delta_ell"] * (2 if region else 1)
            edges = pseudo_cl.bin_edges(self.params["ell_min"], self.params["ell_max"], width)
            self.estimators.append(pseudo_cl.estimator(coupling, mask.mean(), beam, edges))
        spectra, used = read_spectra(context.inputs["spectra"]), slice(self.lmax + 1)
        self.lensing_residual = self.cleaned.facts["lensing_residual"]
        self.tensor, self.lensing = spectra.tensor[BB, used], spectra.lensed[BB, used]
        self.signal = (
            beam**2 * (spectra.scalar(self.lensing_residual) + self.params["r"] * spectra.tensor)[:, used]
        )

    def masked_modes(self, name: str, split: int) -> Array:
        """B in each region and then E in the footprint; of a foreground residual, only the first of those."""
        e, b = filtered(analysis(self.cleaned.read(name, (split,))[-2:], self.lmax), self.high_pass)
        if name != "cmb":
            return self.cuts[0](b)
        parts = [cut(b) for cut in self.cuts[1:]]
        return np.array([sum(parts), *parts, self.cuts[0](e)])

    def smooth_noise(self, b: Array) -> Array:
        return smooth_spectrum(pseudo_cl.split_spectra(b)[1], self.estimators[0].edges)

    def analytic_covariance(self, region: int, b: Array, splits: float) -> Array:
        estimator = self.estimators[region]
        return cross_split_covariance(
            estimator, estimator.coupling @ self.signal[BB], self.smooth_noise(b), splits
        )

    def simulated_covariance(self, b: Array) -> Array:
        whole = self.estimators[0]
        noise, seed = self.high_pass**2 * self.smooth_noise(b) / whole.f_sky, self.params["seed"]
        spectra = [
            covariance.simulated_cross_spectrum(
                self.cuts[0], self.signal[BB], noise, self.splits, (seed, "covariance", n)
            )
            for n in share(self.params["covariance_realizations"], self.world)
        ]
        return covariance.sample_covariance(in_order(self.world.allgather(spectra)) @ whole.decouple.T)

    def fit(self, region: int, b: Array, matrix: Array, a_lens: float | None) -> likelihood.Fit:
        estimator = self.estimators[region]
        bandpowers = estimator.decouple @ pseudo_cl.split_spectra(b)[0]
        return likelihood.fit_r(
            bandpowers, matrix, estimator.windows @ self.tensor, estimator.windows @ self.lensing, a_lens
        )

    def foreground_error(self, residual: Array, noise: Array, fit: likelihood.Fit) -> float:
        """Noisy weights make the residual noisy. The foregrounds themselves are the same in every sky."""
        whole, level = self.estimators[0], np.maximum(residual, 0)
        noisy, fixed = (
            cross_split_covariance(whole, level, each, self.splits) for each in (noise, 0 * noise)
        )
        return float(np.sqrt(max(fit.r_weights @ (noisy - fixed) @ fit.r_weights, 0)))

    def null_tests(self, modes: Array, a_lens: float) -> dict[str, null_tests.Null]:
        whole, (b, *parts, e) = self.estimators[0], modes
        fits = [
            self.fit(region, part, self.analytic_covariance(region, part, self.splits), a_lens)
            for region, part in enumerate(parts, start=1)
        ]
        signal_e, signal_b = self.signal[[EE, BB]] @ whole.coupling.T
        return {
            "regions": null_tests.consistency(*np.array([[fit.r_hat, fit.sigma_r] for fit in fits]).T),
            "difference": null_tests.split_difference(whole, b, signal_b),
            "eb": null_tests.eb(whole, e, b, signal_e, signal_b),
        }


def run(context: Context) -> Facts:
    job, params, world, output = _Analysis(context), context.params, context.world, context.output
    names = [name for name in ("cmb", "foreground_residual") if name in job.cleaned.layouts]
    mine = (divmod(item, job.splits) for item in share(len(names) * job.splits, world))
    gathered = in_order(world.allgather([job.masked_modes(names[name], split) for name, split in mine]))
    modes = np.swapaxes(gathered[: job.splits], 0, 1)
    b, whole = modes[0], job.estimators[0]
    simulated = job.simulated_covariance(b) if params["covariance"] == "monte_carlo" else None
    if world.rank:
        return {}

    a_lens = None if params["fit_a_lens"] else job.lensing_residual
    analytic, ideal = (job.analytic_covariance(0, b, splits) for splits in (job.splits, np.inf))
    matrix = analytic if simulated is None else simulated
    fit, analytic_fit, ideal_fit = (job.fit(0, b, each, a_lens) for each in (matrix, analytic, ideal))
    cross, noise = pseudo_cl.split_spectra(b)
    residual, residual_noise = pseudo_cl.split_spectra(np.array(gathered[job.splits :] or 0 * b))
    nulls = job.null_tests(modes, fit.a_lens)

    bands = {
        "bandpowers": whole.decouple @ cross,
        "noise": whole.decouple @ noise,
        "foreground_residual": whole.decouple @ residual,
        "tensor": whole.windows @ job.tensor,
        "lensing": whole.windows @ job.lensing,
    }
    for name in ("difference", "eb"):
        bands |= {name: nulls[name].values, f"{name}_sigma": nulls[name].sigma}
    for name, values in bands.items():
        output.put(name, values, ("bin",), units="uK_CMB^2", edges=whole.edges.tolist())
    output.put("covariance", matrix, ("bin", "other_bin"), units="uK_CMB^4")
    output.put("windows", whole.windows.astype(np.float32), ("bin", "ell"))
    regions = np.array([nulls["regions"].values, nulls["regions"].sigma])
    output.put("regions", regions, ("quantity", "region"), quantities=["r_hat", "sigma_r"])
    logging.getLogger(__name__).info("r = %.3g +/- %.3g, A_L = %.3f", fit.r_hat, fit.sigma_r, fit.a_lens)
    details = {f"pte_{name}": null.pte for name, null in nulls.items()}
    return {
        "r_hat": fit.r_hat,
        "sigma_r": fit.sigma_r,
        "a_lens": fit.a_lens,
        "r_upper_95": likelihood.upper_limit(fit.r_hat, fit.sigma_r),
        "bias_foreground": float(fit.r_weights @ bands["foreground_residual"]),
        "bias_foreground_err": job.foreground_error(residual, residual_noise, fit),
        "pte_bandpowers": likelihood.pte(fit.chi2, fit.dof),
        "split_cost": analytic_fit.sigma_r / ideal_fit.sigma_r - 1,
        "details": details | ({} if simulated is None else {"sigma_r_analytic": analytic_fit.sigma_r}),
    }
