"""One realization of the CMB through each beam, which designs with the same beams and delensing share."""

import numpy as np

from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.jobs.spectra import read_spectra
from sigmar_core.physics.harmonics import band_limit, gaussian_beam
from sigmar_core.products.layout import map_layout
from sigmar_core.sky import cmb


def run(context: Context) -> Facts:
    params, residual = context.params, context.inputs["delensing"].facts["lensing_residual"]
    nside, stokes, fwhm = params["nside"], params["stokes"], params["fwhm_arcmin"]
    remap = params["lensing"] == "remap"
    spectra = read_spectra(context.inputs["deep_spectra" if remap else "spectra"])
    name, lmax = (params["seed"], params["realization"], "cmb"), band_limit(nside)
    if remap:
        alm = cmb.remapped_alm(spectra, residual, lmax, stokes, (*name, "scalar"))
    else:
        alm = cmb.gaussian_alm(spectra.scalar(residual)[:, : lmax + 1], stokes, (*name, "scalar"))
    alm = cmb.with_tensors(alm, params["r"] * spectra.tensor, name).astype(np.complex64)
    context.output.declare("maps", map_layout({"beam": len(fwhm)}, nside, stokes, True, fwhm_arcmin=fwhm))
    for number, width in enumerate(fwhm):
        context.output.write("maps", cmb.smoothed_map(alm, gaussian_beam(width, lmax), nside), (number,))
    return {"lensing_residual": spectra.remapped_power(residual)} if remap else {}
