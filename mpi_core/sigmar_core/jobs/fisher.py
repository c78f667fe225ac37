"""σ(r) by mode counting (Alonso §III.1)."""

import numpy as np

from sigmar_core.cleaning import forecast
from sigmar_core.inference import fisher
from sigmar_core.inference.likelihood import upper_limit
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.jobs.spectra import read_spectra
from sigmar_core.physics.noise import Bands
from sigmar_core.physics.spectra import BB
from sigmar_core.sky.builtin import clean_sky_spectra


def run(context: Context) -> Facts:
    params, residual = context.params, context.inputs["delensing"].facts["lensing_residual"]
    bands, cleaning, lmax = Bands.from_settings(**params["instrument"]), params["cleaning"], params["ell_max"]
    indices, (foreground_ee, foreground_bb) = cleaning["indices"], clean_sky_spectra(lmax)
    if cleaning.get("minimum_variance"):
        noise = forecast.ilc_noise(bands, np.array(indices), params["foregrounds"] * foreground_bb)
    else:
        noise = 1 / np.maximum(forecast.inverse_noise_after(bands, indices, lmax), 1e-100)
    if "prior_sigma" in cleaning and params["foregrounds"]:
        priors = np.array(indices), np.array(cleaning["prior_sigma"])
        noise += forecast.index_noise(bands, *priors, foreground_ee, foreground_bb, cleaning["patch_f_sky"])

    ell, spectra = np.arange(params["ell_min"], lmax + 1), read_spectra(context.inputs["spectra"])
    tensor, lensing = spectra.tensor[BB, ell], spectra.lensed[BB, ell]
    total = params["r"] * tensor + residual * lensing + noise[ell]
    derivatives = np.array([tensor, lensing] if params["fit_a_lens"] else [tensor])
    modes = fisher.mode_counts(ell, params["f_sky"])
    matrix = fisher.fisher_matrix(total[:, None, None], derivatives[..., None, None], modes)
    sigma_r = float(np.sqrt(fisher.parameter_covariance(matrix)[0, 0]))
    described = {"units": "uK_CMB^2", "spectra": ["tensor", "lensing", "noise"], "ell_min": params["ell_min"]}
    context.output.put("bb", np.array([tensor, lensing, noise[ell]]), ("spectrum", "ell"), **described)
    return {"sigma_r": sigma_r, "r_upper_95": upper_limit(params["r"], sigma_r), "f_sky": params["f_sky"]}
