"""No cleaning: the inverse-variance mean of the bands, foregrounds and all."""

import numpy as np

from sigmar_core.jobs.beams import put_beam
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.jobs.followers import followers
from sigmar_core.parallel.world import share
from sigmar_core.products.layout import like


def run(context: Context) -> Facts:
    observation, output, extra = context.inputs["observation"], context.output, followers(context.inputs)
    source = observation.layouts["maps"]
    weights = np.array(source.attrs["pixel_sigma"]) ** -2.0
    weights /= weights.sum(axis=0)
    for name in ("cmb", *extra):
        output.declare(name, like(source, {"split": source.dims["split"] if name == "cmb" else 1}))
    if context.world.rank == 0:
        put_beam(output, source, source.attrs["fwhm_arcmin"], weights[:, -1])
        table = np.tile(
            weights.T[: len(source.attrs["stokes"]) - 1, :, None], (source.dims["split"], 1, 1, 1)
        )
        output.put("cmb_weights", table, ("split", "field", "band", "cell"))
    for block in share(source.blocks, context.world):
        for name, each in extra.items():
            output.write(name, np.sum(weights[..., None] * each.read(block=block), axis=0), (0,), block)
        for split, maps in enumerate(observation.read("maps", block=block)):
            output.write("cmb", np.sum(weights[..., None] * maps, axis=0), (split,), block)
    return {}
