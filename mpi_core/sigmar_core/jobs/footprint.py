"""The mask of the analysed area and, where they are uneven, its hits."""

import logging
from typing import Any

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.errors import BadData
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.products.layout import healpix_attrs
from sigmar_core.sky import footprints, hit_maps


def polarized_foregrounds(sky: dict[str, Any], freq_ghz: float = footprints.RANKING_FREQ_GHZ) -> Array:
    from sigmar_core.sky.foregrounds import Foregrounds  # a cap needs none of its imports

    model = Foregrounds(sky["models"], footprints.RANKING_NSIDE, sky["seed"])
    (polarization,) = model.maps(np.array([freq_ghz]))
    return polarization


def _weights(context: Context) -> Array:
    params = context.params
    kind, nside, f_sky = params["kind"], params["nside"], params["f_sky"]
    if kind == "cap":
        return footprints.cap(nside, f_sky, params["lon_deg"], params["lat_deg"])
    if kind == "patches":
        centres = params["centres_deg"]
        return np.any([footprints.cap(nside, f_sky / len(centres), *centre) for centre in centres], axis=0)
    if kind == "rectangle":
        return footprints.rectangle(nside, f_sky, params["aspect"], params["lon_deg"], params["lat_deg"])
    if kind == "file":
        hits = hit_maps.read(context.file(params["path"]), nside, params["frame"] or "galactic")
        return hits if params["values"] == "hits" else hits > 0
    declination, (south, north) = footprints.declination_deg(nside), params["dec_range_deg"]
    visible = (south <= declination) & (declination <= north)
    level = footprints.contamination(polarized_foregrounds(params["sky"]), nside)
    return footprints.cleanest(level, visible, f_sky)


def run(context: Context) -> Facts:
    nside, cut = context.params["nside"], context.params["galactic_cut"]
    weights = _weights(context)
    if cut and cut["lat_deg"] is not None:
        weights = weights * footprints.off_plane(nside, cut["lat_deg"])
    elif cut:
        weights = weights * footprints.faintest(polarized_foregrounds(cut["sky"]), nside, cut["keep"])
    mask = weights > 0
    if not mask.any():
        cause = (
            "it lies inside `galactic_cut`; move it"
            if cut
            else "it holds no whole pixel; raise `survey.nside`"
        )
        raise BadData(f"survey.footprint is empty: {cause}")
    logging.getLogger(__name__).info("the footprint covers %.2f%% of the sky", 100 * mask.mean())
    context.output.put("mask", mask, ("pixel",), **healpix_attrs(nside))
    if weights.dtype != bool:
        context.output.put("hits", weights, ("pixel",), **healpix_attrs(nside))
    return {"f_sky": float(mask.mean())}
