"""Cross-split B-mode bandpowers of a cleaned sky, and the fit for r. Each rank transforms whole maps."""

import logging
from functools import partial

import numpy as np

from sigmar_core.inference import likelihood, pseudo_cl
from sigmar_core.inference.covariance import cross_split_covariance, smooth_spectrum
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.jobs.spectra import read_spectra
from sigmar_core.parallel.world import in_order, share
from sigmar_core.physics.harmonics import gaussian_beam
from sigmar_core.physics.spectra import BB


def run(context: Context) -> Facts:
    params, cleaned = context.params, context.inputs["cleaned"]
    mask, coupling = context.inputs["footprint"].read("mask"), context.inputs["coupling"].read("matrix")
    lmax, splits = len(coupling) - 1, cleaned.layouts["cmb"].dims["split"]
    names = [name for name in ("cmb", "foreground_residual") if name in cleaned.layouts]
    mine = (divmod(item, splits) for item in share(len(names) * splits, context.world))
    shares = context.world.gather(
        [pseudo_cl.masked_b(cleaned.read(names[name], (split,))[-2:], mask, lmax) for name, split in mine]
    )
    if shares is None:
        return {}
    alms = np.reshape(in_order(shares), (len(names), splits, -1))
    cross, noise = pseudo_cl.split_spectra(alms[0])
    residual, residual_noise = pseudo_cl.split_spectra(alms[1]) if len(names) > 1 else np.zeros((2, lmax + 1))

    beam = gaussian_beam(cleaned.layouts["cmb"].attrs["fwhm_arcmin"], lmax)
    edges = pseudo_cl.bin_edges(params["ell_min"], params["ell_max"], params["delta_ell"])
    estimator, spectra = pseudo_cl.estimator(coupling, beam, edges), read_spectra(context.inputs["spectra"])
    tensor, lensing = spectra.tensor[BB, : lmax + 1], spectra.lensed[BB, : lmax + 1]
    signal = coupling @ (beam**2 * (params["r"] * tensor + params["lensing_residual"] * lensing))
    smooth_noise, decouple = smooth_spectrum(noise, edges), estimator.decouple
    # The mask is 0 or 1, so it is its own square.
    pseudo_covariance = partial(cross_split_covariance, signal / mask.mean(), smooth_noise / mask.mean())
    covariance, ideal = (decouple @ pseudo_covariance(k, coupling) @ decouple.T for k in (splits, np.inf))
    bands = {
        "bandpowers": decouple @ cross,
        "noise": decouple @ noise,
        "foreground_residual": decouple @ residual,
        "tensor": estimator.windows @ tensor,
        "lensing": estimator.windows @ lensing,
    }
    a_lens = None if params["fit_a_lens"] else params["lensing_residual"]
    fit, ideal_fit = (
        likelihood.fit_r(bands["bandpowers"], matrix, bands["tensor"], bands["lensing"], a_lens)
        for matrix in (covariance, ideal)
    )

    # The weights are noisy, so the residual is too; the foregrounds themselves add no variance.
    level = np.maximum(residual, 0) / mask.mean()
    noisy, fixed = (
        cross_split_covariance(level, n / mask.mean(), splits, coupling) for n in (residual_noise, 0 * level)
    )
    on_r = fit.r_weights @ decouple

    for name, values in bands.items():
        context.output.put(name, values, ("bin",), units="uK_CMB^2", edges=edges.tolist())
    context.output.put("covariance", covariance, ("bin", "other_bin"), units="uK_CMB^4")
    context.output.put("windows", estimator.windows.astype(np.float32), ("bin", "ell"))
    logging.getLogger(__name__).info("r = %.3g +/- %.3g, A_L = %.3f", fit.r_hat, fit.sigma_r, fit.a_lens)
    return {
        "r_hat": fit.r_hat,
        "sigma_r": fit.sigma_r,
        "a_lens": fit.a_lens,
        "r_upper_95": likelihood.upper_limit(fit.r_hat, fit.sigma_r),
        "bias_foreground": float(fit.r_weights @ bands["foreground_residual"]),
        "bias_foreground_err": float(np.sqrt(max(on_r @ (noisy - fixed) @ on_r, 0))),
        "pte": likelihood.pte(cleaned.facts.get("chi2", 0), cleaned.facts.get("dof", 0)),
        "pte_bandpowers": likelihood.pte(fit.chi2, fit.dof),
        "split_cost": fit.sigma_r / ideal_fit.sigma_r - 1,
    }
