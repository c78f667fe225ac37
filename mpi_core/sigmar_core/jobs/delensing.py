"""The share of lensing power that is left. Everything downstream inherits it as a fact."""

from sigmar_core.cleaning.forecast import inverse_noise_after
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.jobs.spectra import read_spectra
from sigmar_core.physics import delensing
from sigmar_core.physics.noise import Bands
from sigmar_core.physics.spectra import BB, EE


def run(context: Context) -> Facts:
    params = context.params
    residual = params["lensing_residual"]
    if residual == "auto":
        bands, spectra = (
            Bands.from_settings(**params["instrument"]),
            read_spectra(context.inputs["deep_spectra"]),
        )
        inverse_noise = inverse_noise_after(bands, params["indices"], delensing.LMAX)
        lensed, phi = spectra.lensed[[EE, BB]], spectra.potential[0]
        residual = delensing.lensing_residual(spectra.unlensed[EE], lensed, phi, inverse_noise)
    return {"lensing_residual": residual, "details": {"lensing_residual": residual}}
