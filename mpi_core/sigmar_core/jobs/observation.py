"""One realization of the sky as the instrument sees it: every band of every split."""

from typing import Any

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.jobs.spectra import read_spectra
from sigmar_core.physics.harmonics import band_limit, gaussian_beam
from sigmar_core.physics.units import cmb_to_rj, pixel_sigma
from sigmar_core.products.layout import map_layout
from sigmar_core.sky.cmb import cmb_map
from sigmar_core.sky.noise import white_noise


def _split_sigma(params: dict[str, Any]) -> Array:
    """The noise of one pixel of one split in µK_CMB, (band, stokes)."""
    bands = params["bands"]
    depth = np.array(
        [[band["depth_t" if s == "T" else "depth_p"] for s in params["stokes"]] for band in bands]
    )
    if params["depth_unit"] == "uK_RJ":
        depth = depth / cmb_to_rj(np.array([band["freq_ghz"] for band in bands]))[:, None]
    return pixel_sigma(depth, params["nside"]) * np.sqrt(
        1 if params["full_depth_splits"] else params["splits"]
    )


def run(context: Context) -> Facts:
    params = context.params
    nside, stokes, splits = params["nside"], params["stokes"], params["splits"]
    freqs, sigma = [band["freq_ghz"] for band in params["bands"]], _split_sigma(params)
    described = {"freq_ghz": freqs, "fwhm_arcmin": params["fwhm_arcmin"], "pixel_sigma": sigma.tolist()}
    layout = map_layout({"split": splits, "band": len(freqs)}, nside, stokes, True, **described)
    context.output.declare("maps", layout)

    name = (params["seed"], params["realization"])
    spectra, beam = (
        read_spectra(context.inputs["spectra"]),
        gaussian_beam(params["fwhm_arcmin"], band_limit(nside)),
    )
    scalar, tensor = spectra.scalar(params["lensing_residual"]), params["r"] * spectra.tensor
    cmb = cmb_map(scalar, tensor, beam, nside, stokes, (*name, "cmb")).astype(np.float32)
    foregrounds = context.inputs.get("foregrounds")
    for band, freq in enumerate(freqs):
        sky = cmb + foregrounds.read("maps", (band,)) if foregrounds else cmb
        identity = f"{freq!r} GHz #{freqs[:band].count(freq)}"  # not its place in the list
        for split in range(splits):
            maps = white_noise(sigma[band], nside, stokes, (*name, "noise", identity, split))
            maps += sky
            context.output.write("maps", maps, (split, band))
    return {}
