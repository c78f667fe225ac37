"""No cleaning: the inverse-variance mean of the bands, foregrounds and all."""

import numpy as np

from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.parallel.world import share
from sigmar_core.products.layout import map_layout


def run(context: Context) -> Facts:
    observation, foregrounds = context.inputs["observation"], context.inputs.get("foregrounds")
    source, output = observation.layouts["maps"], context.output
    attrs, splits = source.attrs, source.dims["split"]
    layout = map_layout(
        {"split": splits}, attrs["nside"], attrs["stokes"], False, fwhm_arcmin=attrs["fwhm_arcmin"]
    )
    for name in ("cmb", "foreground_residual") if foregrounds else ("cmb",):
        output.declare(name, layout)
    weights = np.array(attrs["pixel_sigma"])[:, :, None] ** -2.0
    weights /= weights.sum(axis=0)
    for block in share(source.blocks, context.world):
        residual = np.sum(weights * foregrounds.read("maps", block=block), axis=0) if foregrounds else None
        for split, maps in enumerate(observation.read("maps", block=block)):
            output.write("cmb", np.sum(weights * maps, axis=0), (split,), block)
            if residual is not None:
                output.write("foreground_residual", residual, (split,), block)
    return {}
