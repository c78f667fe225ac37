"""Needlet ILC of T, E and B. Ranks share out the bands' transforms, then the needlets, then the splits."""

import numpy as np

from sigmar_core.cleaning import nilc
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.parallel.world import in_order, share
from sigmar_core.physics.harmonics import analysis, spin_groups, synthesis
from sigmar_core.products.layout import map_layout


def run(context: Context) -> Facts:
    world, lmax = context.world, context.params["lmax"]
    observation, foregrounds = context.inputs["observation"], context.inputs.get("foregrounds")
    source = observation.layouts["maps"]
    splits, bands, fields = source.shape[:3]
    nside, stokes, fwhm = (source.attrs[key] for key in ("nside", "stokes", "fwhm_arcmin"))
    names = ("cmb", "foreground_residual") if foregrounds else ("cmb",)
    for name in names:
        layout = map_layout({"split": splits}, nside, stokes, True, fwhm_arcmin=fwhm, lmax=lmax)
        context.output.declare(name, layout)

    transformed = []
    for split, band in (divmod(item, bands) for item in share((splits + bool(foregrounds)) * bands, world)):
        maps = (
            foregrounds.read("maps", (band,))
            if foregrounds and split == splits
            else observation.read("maps", (split, band))
        )
        transformed.append(np.concatenate([analysis(maps[rows], lmax) for rows in spin_groups(stokes)]))
    alms = np.reshape(
        in_order(world.allgather(transformed)), (-1, bands, fields, (lmax + 1) * (lmax + 2) // 2)
    )

    windows = nilc.needlet_windows(context.params["bandwidth"], lmax)
    parts = [
        nilc.clean_needlet(
            alms[:splits, :, field], windows[needlet], alms[-1, :, field] if foregrounds else None
        )
        for needlet, field in (divmod(item, fields) for item in share(len(windows) * fields, world))
    ]
    parts = in_order(world.allgather(parts))
    cleaned = np.stack([np.sum(parts[field::fields], axis=0) for field in range(fields)], axis=2)

    for number, split in (divmod(item, splits) for item in share(len(names) * splits, world)):
        maps = np.concatenate(
            [synthesis(cleaned[number, split, rows], nside) for rows in spin_groups(stokes)]
        )
        context.output.write(names[number], maps, (split,))
    return {}
