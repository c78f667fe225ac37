"""Beam-smoothed foregrounds in each band, shared by all realizations."""

import numpy as np

from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.physics.harmonics import smooth, spin_groups
from sigmar_core.products.layout import healpix_attrs, map_layout
from sigmar_core.sky.foregrounds import Foregrounds

_TRUE_INDEX_NSIDE = 64


def run(context: Context) -> Facts:
    params = context.params
    nside, stokes, freqs = params["nside"], params["stokes"], params["freq_ghz"]
    context.output.declare("maps", map_layout({"band": len(freqs)}, nside, stokes, True, freq_ghz=freqs))
    sky = Foregrounds(params["sky"]["models"], nside, params["sky"]["seed"], stokes, **params["variations"])
    for band, maps in enumerate(sky.maps(np.array(freqs))):
        if fwhm := params["fwhm_arcmin"]:
            maps = np.concatenate([smooth(maps[rows], fwhm) for rows in spin_groups(stokes)])
        context.output.write("maps", maps, (band,))
    coarse = min(nside, _TRUE_INDEX_NSIDE)
    for name, values in sky.indices.items():
        context.output.put(
            name, values.reshape(12 * coarse**2, -1).mean(axis=1), ("pixel",), **healpix_attrs(coarse)
        )
    return {"template_nside": sky.template_nside}
