"""The user's own maps, in the layout and the conventions of a simulated observation.

They keep their frame: turning the footprint to it loses nothing, while turning maps would correlate their noise.
"""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.files import healpix
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.jobs.observation import declare_maps
from sigmar_core.physics.noise import Bands


def run(context: Context) -> Facts:
    params = context.params
    bands, observed = (
        Bands.from_settings(**params["instrument"]),
        context.inputs["footprint"].optional("observed"),
    )
    declare_maps(context, bands, frame=params["frame"], averaged=params["averaged"])

    def read(band: int, path: str, to_uk: float, rj: bool, iau: bool) -> Array:
        file = context.file(path)
        maps = healpix.read(file, healpix.header(file).places(params["stokes"]))
        maps *= to_uk / (bands.passbands.cmb_to_rj[band] if rj else 1)
        maps[-1] *= -1 if iau else 1
        return maps if observed is None else np.where(observed, maps, 0)

    for band, files in enumerate(params["maps"]):
        if files["noise"]:  # the sum and the difference are like two splits: their noises do not correlate
            whole, noise = (read(band, **each) for each in (*files["splits"], files["noise"]))
            splits = iter((whole + noise, whole - noise))
        else:
            splits = (read(band, **each) for each in files["splits"])
        for split, maps in enumerate(splits):
            context.output.write("maps", maps, (split, band))
    return {}
