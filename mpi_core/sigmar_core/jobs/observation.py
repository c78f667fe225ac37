"""One realization of the sky as the instrument sees it: every band of every split."""

import numpy as np

from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.physics.harmonics import band_limit
from sigmar_core.physics.noise import Bands
from sigmar_core.physics.units import pixel_sigma
from sigmar_core.products.layout import map_layout
from sigmar_core.sky.noise import correlated_noise, correlated_variance, white_noise


def run(context: Context) -> Facts:
    params = context.params
    nside, stokes, splits = params["nside"], params["stokes"], params["splits"]
    bands = Bands.from_settings(**params["instrument"])
    depth = np.stack([bands.depth(field) for field in stokes], axis=1)
    sigma = pixel_sigma(depth, nside) * np.sqrt(1 if params["full_depth_splits"] else splits)
    excess = bands.colour(band_limit(nside)) - 1
    described = {
        "freq_ghz": bands.freq_ghz.tolist(),
        "fwhm_arcmin": bands.fwhm_arcmin[0],
        # Of one split, 1/f included: cleaning weights each band by its overall variance (Alonso §II.3.1).
        "pixel_sigma": (sigma * np.sqrt(1 + correlated_variance(excess, nside))[:, None]).tolist(),
    }
    layout = map_layout({"split": splits, "band": len(sigma)}, nside, stokes, True, **described)
    context.output.declare("maps", layout)

    cmb, foregrounds = context.inputs["cmb"].read("maps"), context.inputs.get("foregrounds")
    hits = context.inputs["footprint"].read("hits") if "footprint" in context.inputs else None
    freqs = described["freq_ghz"]
    for band, freq in enumerate(freqs):
        sky = cmb + foregrounds.read("maps", (band,)) if foregrounds else cmb
        identity = f"{freq!r} GHz #{freqs[:band].count(freq)}"  # not its place in the list
        for split in range(splits):
            name = (params["seed"], params["realization"], "noise", identity, split)
            maps = white_noise(sigma[band], nside, stokes, name)
            if bands.ell_knee[band]:
                maps += correlated_noise(sigma[band], excess[band], nside, stokes, name)
            if hits is not None:
                maps[:, hits > 0] /= np.sqrt(hits[hits > 0])
            maps += sky
            context.output.write("maps", maps, (split, band))
    return {}
