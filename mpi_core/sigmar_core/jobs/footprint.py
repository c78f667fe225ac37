"""The mask of the analysed area."""

import logging

import numpy as np

from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.products.layout import healpix_attrs
from sigmar_core.sky import footprints


def run(context: Context) -> Facts:
    params, nside = context.params, context.params["nside"]
    if params["kind"] == "cap":
        mask = footprints.cap(nside, params["f_sky"], params["lon_deg"], params["lat_deg"])
    else:
        from sigmar_core.sky.foregrounds import Foregrounds  # a cap needs none of its imports

        sky = Foregrounds(params["sky"]["models"], footprints.RANKING_NSIDE, params["sky"]["seed"])
        (polarization,) = sky.maps(np.array([footprints.RANKING_FREQ_GHZ]))
        declination, (south, north) = footprints.declination_deg(nside), params["dec_range_deg"]
        visible = (south <= declination) & (declination <= north)
        mask = footprints.cleanest(footprints.contamination(polarization, nside), visible, params["f_sky"])
    logging.getLogger(__name__).info("the footprint covers %.2f%% of the sky", 100 * mask.mean())
    context.output.put("mask", mask, ("pixel",), **healpix_attrs(nside))
    return {"f_sky": float(mask.mean())}
