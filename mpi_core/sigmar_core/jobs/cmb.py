"""One realization of the beam-smoothed CMB, which designs with the same beam and delensing share."""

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
    maps = cmb.with_tensors(alm, params["r"] * spectra.tensor, gaussian_beam(fwhm, lmax), nside, name)
    context.output.declare("maps", map_layout({}, nside, stokes, True, fwhm_arcmin=fwhm))
    context.output.write("maps", maps)
    return {"lensing_residual": spectra.remapped_power(residual)} if remap else {}
