"""Wiener-filtered E and B maps of the first realization (Farhang §2.1.3)."""

import numpy as np

from sigmar_core.inference.exact.quadratic import wiener_maps
from sigmar_core.jobs.exact_inputs import Experiment
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.products.layout import healpix_attrs


def run(context: Context) -> Facts:
    experiment = Experiment(context)
    maps = experiment.maps()
    assert maps is not None
    fields = wiener_maps(experiment.model, experiment.theory(), maps[0], context.world).astype(np.float32)
    if context.world.rank == 0:
        for name, values in zip(("wiener_e", "wiener_b"), fields, strict=True):
            context.output.put(name, values, ("pixel",), units="uK_CMB", **healpix_attrs(experiment.nside))
    return {}
