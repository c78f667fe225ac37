"""Beam-smoothed foregrounds in each band, shared by all realizations."""

import numpy as np

from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.physics.harmonics import smooth, spin_groups
from sigmar_core.products.layout import map_layout
from sigmar_core.sky.foregrounds import Foregrounds


def run(context: Context) -> Facts:
    params = context.params
    nside, stokes, freqs = params["nside"], params["stokes"], params["freq_ghz"]
    context.output.declare("maps", map_layout({"band": len(freqs)}, nside, stokes, True, freq_ghz=freqs))
    sky = Foregrounds(params["sky"]["models"], nside, params["sky"]["seed"])
    for band, maps in enumerate(sky.maps(np.array(freqs), stokes)):
        if fwhm := params["fwhm_arcmin"]:
            maps = np.concatenate([smooth(maps[rows], fwhm) for rows in spin_groups(stokes)])
        context.output.write("maps", maps, (band,))
    return {"template_nside": sky.template_nside}
