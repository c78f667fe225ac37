"""Cross-split B-mode bandpowers of a cleaned sky, the fit for r, its error budget and null tests."""

import logging

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.inference import covariance, likelihood, null_tests, pseudo_cl
from sigmar_core.inference.covariance import Part, cross_split_covariance, product_covariance, smooth_spectrum
from sigmar_core.inference.pseudo_cl import split_spectra
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.jobs.followers import RESIDUAL
from sigmar_core.jobs.masked_modes import Masking, Modes
from sigmar_core.jobs.spectra import read_spectra
from sigmar_core.parallel.world import in_order, share
from sigmar_core.physics.harmonics import cross_spectrum
from sigmar_core.physics.spectra import BB, EE


def _noise_pattern(context: Context, weights: Array) -> tuple[Array, float]:
    """Each pixel's variance in the cleaned Q and U up to a factor, and the imbalance of the first two splits."""
    hits, level = (
        context.inputs["footprint"].optional("hits"),
        context.inputs["cleaned"].optional("noise_level"),
    )
    variance = np.ones(len(weights)) if hits is None else 1 / np.where(hits > 0, hits, np.inf)
    if level is None:
        return variance, 0.0
    first, second = level[:2, -1] @ (variance * weights**2).reshape(level.shape[-1], -1).sum(axis=1)
    variance *= np.repeat(level[:, -1].mean(axis=0), len(weights) // level.shape[-1])
    return variance, (first - second) / (first + second)


class _Region:
    """The estimator of the footprint or of one of its parts, and the model of its modes `b` (split, nalm)."""

    def __init__(self, job: "_Analysis", number: int, b: Array) -> None:
        params, masking, inside = job.params, job.masking, job.masking.masks[number]
        squared = masking.weights[inside].astype(float) ** 2
        edges = pseudo_cl.bin_edges(
            params["ell_min"], params["ell_max"], params["delta_ell"] * (2 if number else 1)
        )
        self.estimator = estimator = pseudo_cl.estimator(
            job.couplings[number], squared.sum() / len(inside), masking.beam, edges, job.kernels[number]
        )
        self.splits, self._f_sky = (
            len(b),
            (len(b) - 1) * squared.sum() ** 2 / (squared @ squared) / len(inside),
        )
        self._even, self._uneven = (covariance.profile(each, squared) for each in (1, job.variance[inside]))
        self.signal, self.noise = self.signal_part(job.signal[BB]), self.noise_part(b)
        self.bandpowers = estimator.decouple @ split_spectra(b)[0]
        self.templates = job.templates @ estimator.windows.T

    def signal_part(self, spectrum: Array) -> Part:
        return Part(self.estimator.coupling @ spectrum, self._even)

    def noise_part(self, modes: Array) -> Part:
        return Part(smooth_spectrum(split_spectra(modes)[1], self.estimator.edges, self._f_sky), self._uneven)

    def covariance(self, splits: float | None = None) -> Array:
        return cross_split_covariance(self.estimator, [self.signal], self.noise, splits or self.splits)


class _Analysis:
    def __init__(self, context: Context) -> None:
        self.params, self.world, coupling = context.params, context.world, context.inputs["coupling"]
        self.couplings, kernels = coupling.read("matrices"), coupling.optional("kernels")
        self.kernels, lmax = self.couplings if kernels is None else kernels, self.couplings.shape[-1] - 1
        self.masking, self.facts = Masking(context, lmax), context.inputs["cleaned"].facts
        self.variance, self.imbalance = _noise_pattern(context, self.masking.weights)
        spectra, self.lensing_residual = (
            read_spectra(context.inputs["spectra"]),
            self.facts["lensing_residual"],
        )
        self.templates = np.array([spectra.tensor[BB], spectra.lensed[BB]])[:, : lmax + 1]
        true = spectra.scalar(self.lensing_residual) + self.params["r"] * spectra.tensor
        self.signal = self.masking.beam**2 * true[:, : lmax + 1]

    def simulated_covariance(self, whole: _Region) -> Array:
        noise = self.masking.high_pass**2 * whole.noise.spectrum / whole.estimator.f_sky
        spectra = [
            covariance.simulated_cross_spectrum(
                self.masking.cuts[0],
                self.signal[BB],
                noise,
                whole.splits,
                (self.params["seed"], "covariance", n),
            )
            for n in share(self.params["covariance_realizations"], self.world)
        ]
        return covariance.sample_covariance(
            in_order(self.world.allgather(spectra)) @ whole.estimator.decouple.T
        )

    def index_errors(self, whole: _Region, modes: Modes) -> tuple[Part, Array]:
        """The part of the noise that comes from the index fits, and its covariance beyond a Gaussian's."""
        estimator, alm = whole.estimator, modes.parts.get("index_noise")
        if alm is None or not self.facts["index_modes"] or not alm.any():
            return whole.noise.scaled(0), np.zeros((len(whole.bandpowers),) * 2)
        smooth = smooth_spectrum(cross_spectrum(alm[0], alm[0]), estimator.edges)
        part = Part(np.minimum(smooth / whole.splits, whole.noise.spectrum), whole.noise.profile)
        bandpowers = whole.splits * estimator.decouple @ part.spectrum
        return part, covariance.index_covariance(bandpowers, self.facts["index_modes"], whole.splits)

    def null_tests(
        self, whole: _Region, modes: Modes, a_lens: float, excess: float
    ) -> dict[str, null_tests.Null]:
        """`excess` is the factor by which index errors raise the whole footprint's σ(r)."""
        parts = [_Region(self, number, b) for number, b in enumerate(modes.regions[1:], start=1)]
        fits = [
            likelihood.fit_amplitudes(
                part.bandpowers - a_lens * part.templates[1], part.covariance(), part.templates[:1]
            )
            for part in parts
        ]
        b, parts_e = modes.regions[0], [whole.signal_part(self.signal[EE]), whole.noise_part(modes.e)]
        return {
            "regions": null_tests.consistency(
                *np.array([[fit.r_hat, excess * fit.sigma_r] for fit in fits]).T
            ),
            "difference": null_tests.split_difference(
                whole.estimator, b, whole.signal, whole.noise, self.imbalance
            ),
            "eb": null_tests.eb(whole.estimator, modes.e, b, parts_e, [whole.signal, whole.noise]),
        }


def _variance_budget(
    job: _Analysis, whole: _Region, index: Part, extra: Array, fit: likelihood.Fit
) -> dict[str, float]:
    """The parts of σ(r), which add in quadrature. Two sources share their cross term equally."""
    estimator, total = whole.estimator, [whole.signal, whole.noise]
    tensors = whole.signal_part(job.params["r"] * job.masking.beam**2 * job.templates[0])
    signals = {"tensors": tensors, "lensing": Part(whole.signal.spectrum - tensors.spectrum, tensors.profile)}
    noises = {"noise": Part(whole.noise.spectrum - index.spectrum, index.profile), "indices": index}
    matrices = {
        name: 2 * product_covariance(estimator, [part], total) for name, part in (signals | noises).items()
    }
    for name, part in noises.items():
        matrices[name] += 2 * product_covariance(estimator, [part], [whole.noise]) / (whole.splits - 1)
    matrices["indices"] += extra
    variances = np.maximum([fit.r_weights @ each @ fit.r_weights for each in matrices.values()], 0)
    parts = fit.sigma_r * np.sqrt(variances / variances.sum())
    return {f"sigma_r_{name}": float(part) for name, part in zip(matrices, parts, strict=True)}


def _bias_budget(whole: _Region, modes: Modes, weights: Array) -> tuple[Array, float, dict[str, float]]:
    """The foregrounds' bandpowers, the variance of the shift in r that they cause, and each source's shift."""
    b, decouple = modes.regions[0], whole.estimator.decouple
    parts = {
        name.removeprefix(RESIDUAL): alm for name, alm in modes.parts.items() if name.startswith(RESIDUAL)
    }
    residual, noise = split_spectra(sum(parts.values(), 0 * b))
    shifts = {
        f"bias_{name}": float(weights @ decouple @ split_spectra(alm)[0]) for name, alm in parts.items()
    }
    if len(parts) > 1:
        shifts["bias_correlation"] = float(weights @ decouple @ residual) - sum(shifts.values())
    if "calibration_error" in modes.parts:
        without = decouple @ split_spectra(b - modes.parts["calibration_error"])[0]
        shifts["bias_calibration"] = float(weights @ (whole.bandpowers - without))
    # Noisy weights make the residual noisy. The foregrounds themselves are the same in every sky.
    level = [Part(np.maximum(residual, 0))]
    noisy, fixed = (
        cross_split_covariance(whole.estimator, level, Part(each), len(b)) for each in (noise, 0 * noise)
    )
    return decouple @ residual, max(weights @ (noisy - fixed) @ weights, 0), shifts


def run(context: Context) -> Facts:
    job, params, output = _Analysis(context), context.params, context.output
    modes = job.masking.modes()
    whole = _Region(job, 0, modes.regions[0])
    simulated = job.simulated_covariance(whole) if params["covariance"] == "monte_carlo" else None
    if context.world.rank:
        return {}

    estimator, (tensor, lensing) = whole.estimator, whole.templates
    templates, fiducial = {"r": tensor}, [params["r"]]
    if params["fit_a_lens"]:
        templates, fiducial = {**templates, "a_lens": lensing}, [*fiducial, job.lensing_residual]
    if modes.dust is not None:
        templates, fiducial = (
            {**templates, "a_dust": estimator.decouple @ split_spectra(modes.dust)[0]},
            [*fiducial, 0],
        )
    data = whole.bandpowers - (not params["fit_a_lens"]) * job.lensing_residual * lensing
    design, gaussian = np.array(list(templates.values())), whole.covariance()
    index, extra = job.index_errors(whole, modes)
    matrix = (gaussian if simulated is None else simulated) + extra
    fit, analytic, plain, ideal = (
        likelihood.fit_amplitudes(data, each, design)
        for each in (matrix, gaussian + extra, gaussian, whole.covariance(np.inf))
    )
    amplitudes = dict(zip(templates, fit.amplitudes.tolist(), strict=True))
    a_lens = amplitudes.get("a_lens", job.lensing_residual)

    signal, noise = (estimator.decouple @ part.spectrum for part in (whole.signal, whole.noise))
    total = signal + noise + noise**2 / ((whole.splits - 1) * (signal + noise))
    skewed = likelihood.skewed_bins(gaussian, total)
    found = {
        "r_hat": fit.r_hat,
        "sigma_r": fit.sigma_r,
        "r_upper_95": likelihood.upper_limit(fit.r_hat, fit.sigma_r),
    }
    grid, log_like = likelihood.gaussian_curve(fit)
    if skewed.any():
        from sigmar_core.inference.exact import posterior  # half a second of imports

        grid, log_like = likelihood.FewModes(data, matrix, design, np.array(fiducial), total, skewed).curve(
            fit
        )
        peak, limit = posterior.peak(grid, log_like), posterior.limits(grid, log_like).upper_95
        found = {"r_hat": peak.best, "sigma_r": peak.sigma or fit.sigma_r, "r_upper_95": limit}

    residual, residual_variance, shifts = _bias_budget(whole, modes, fit.r_weights)
    nulls = job.null_tests(whole, modes, a_lens, analytic.sigma_r / plain.sigma_r)
    bands = {
        "bandpowers": whole.bandpowers,
        "noise": noise,
        "foreground_residual": residual,
        "lensing": lensing,
    }
    bands |= {"tensor": tensor, "best_fit": whole.bandpowers - data + fit.amplitudes @ design}
    for name in ("difference", "eb"):
        bands |= {name: nulls[name].values, f"{name}_sigma": nulls[name].sigma}
    for name, values in bands.items():
        output.put(name, values, ("bin",), units="uK_CMB^2", edges=estimator.edges.tolist())
    output.put("covariance", matrix, ("bin", "other_bin"), units="uK_CMB^4")
    output.put("windows", estimator.windows.astype(np.float32), ("bin", "ell"))
    output.put("r", grid, ("r",))
    output.put("log_like_r", log_like[None], ("realization", "r"))
    output.put(
        "parameter_covariance", fit.errors, ("parameter", "other_parameter"), best=list(amplitudes.items())
    )
    regions = np.array([nulls["regions"].values, nulls["regions"].sigma])
    output.put("regions", regions, ("quantity", "region"), quantities=["r_hat", "sigma_r"])
    logging.getLogger(__name__).info(
        "r = %.3g +/- %.3g, A_L = %.3f", found["r_hat"], found["sigma_r"], a_lens
    )

    details = {f"pte_{name}": null.pte for name, null in nulls.items()} | shifts
    details |= _variance_budget(job, whole, index, extra, fit)
    details |= {"a_dust": amplitudes["a_dust"]} if "a_dust" in amplitudes else {}
    simulated_sky = {
        "bias_foreground": float(fit.r_weights @ residual),
        "bias_foreground_err": float(np.sqrt(residual_variance + fit.r_weights @ extra @ fit.r_weights)),
    }
    return {
        **found,
        **(simulated_sky if params["simulated"] else {}),
        "a_lens": a_lens,
        "pte_bandpowers": likelihood.pte(fit.chi2, fit.dof),
        "split_cost": plain.sigma_r / ideal.sigma_r - 1,
        "details": details | ({} if simulated is None else {"sigma_r_analytic": analytic.sigma_r}),
    }
