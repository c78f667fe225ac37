"""Needlet ILC of T, E and B. Ranks share out the bands' transforms, then the needlets, then the splits.

On a cut sky each band is weighted and purified first, so the cleaned maps hold the weighted modes.
"""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.cleaning import nilc
from sigmar_core.inference.pure_b import Purifier
from sigmar_core.jobs.beams import put_beam
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.jobs.followers import followers
from sigmar_core.parallel.world import in_order, share
from sigmar_core.physics.harmonics import (
    analysis,
    filtered,
    gaussian_beam,
    pixel_sums,
    spin_groups,
)
from sigmar_core.products.layout import like
from sigmar_core.sky.cmb import smoothed_map

_MOST_GAIN = 1e4  # of undoing a beam; a band is all noise long before that


def run(context: Context) -> Facts:
    world, lmax, observation = context.world, context.params["lmax"], context.inputs["observation"]
    source, extra, coupling = (
        observation.layouts["maps"],
        followers(context.inputs),
        context.inputs.get("coupling"),
    )
    splits, bands, fields = source.shape[:3]
    nside, stokes, beams = (source.attrs[key] for key in ("nside", "stokes", "fwhm_arcmin"))
    # The beam of the deepest band, which carries most of the CMB and so should change least.
    fwhm, names = beams[np.argmin(np.array(source.attrs["pixel_sigma"])[:, -1])], ["cmb", *extra]
    for name in names:
        attrs = {"fwhm_arcmin": fwhm, "lmax": lmax, "weighted": bool(coupling)}
        context.output.declare(name, like(source, {"split": splits if name == "cmb" else 1}, True, **attrs))
    if world.rank == 0:
        put_beam(context.output, source, [fwhm])
    purifier = Purifier(coupling.read("windows"), lmax) if coupling else None
    weights = purifier.weights if purifier else None

    def transform(maps: Array, band: int) -> Array:
        if purifier:
            modes = np.concatenate(
                [*[pixel_sums(maps[:1] * weights, lmax)] * (fields > 2), purifier(maps[-2:])]
            )
        else:
            modes = np.concatenate([analysis(maps[rows], lmax) for rows in spin_groups(stokes)])
        common = gaussian_beam(fwhm, lmax)
        return filtered(
            modes, common / np.maximum(gaussian_beam(beams[band], lmax), common / _MOST_GAIN + 1e-300)
        )

    def read(number: int, band: int) -> Array:
        if number < splits:
            return observation.read("maps", (number, band))
        return extra[names[1 + number - splits]].read((band,))

    count = splits + len(extra)
    mine = (divmod(item, bands) for item in share(count * bands, world))
    transformed = in_order(world.allgather([transform(read(number, band), band) for number, band in mine]))
    alms = np.reshape(transformed, (count, bands, fields, -1))

    windows = nilc.needlet_windows(context.params["bandwidth"], lmax)
    parts = [
        nilc.clean_needlet(alms[:splits, :, field], windows[needlet], alms[splits:, :, field], weights)
        for needlet, field in (divmod(item, fields) for item in share(len(windows) * fields, world))
    ]
    parts = in_order(world.allgather(parts))
    cleaned = np.stack([np.sum(parts[field::fields], axis=0) for field in range(fields)], axis=1)

    for number in share(count, world):
        name, split = ("cmb", number) if number < splits else (names[1 + number - splits], 0)
        context.output.write(name, smoothed_map(cleaned[number], np.ones(lmax + 1), nside), (split,))
    return {}
