"""The likelihood of one experiment on a grid: of the ensemble average, or of a batch of realizations."""

import logging
import math

import numpy as np

from sigmar_core.inference.exact.scan import TOLERANCE, Scan, Surface
from sigmar_core.jobs.exact_inputs import Experiment
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.products.arrays import Product


def run(context: Context) -> Facts:
    params, experiment = context.params, Experiment(context)
    theory, names, bounds = experiment.theory, params["grid"], params["bounds"] or ()
    counted = experiment.counting().fisher_matrix(theory(), theory.derivative(names[0])[None])
    details = {"sigma_r_ell_1": counted.item() ** -0.5} if counted.any() else {}
    if params["space"] == "ell":
        surface = Scan(theory, experiment.counting(), names, bounds).counted()
    else:
        # Mode counting would credit a small patch with the reionization bump, and so look too closely.
        fundamental = int(math.pi / math.sqrt(experiment.f_sky)) // 2
        guide = experiment.counting(min(fundamental, theory.lmax // 2), whole=False)
        model = experiment.model
        surface = Scan(theory, guide, names, bounds).exact(
            model, experiment.maps(), experiment.foregrounds(), context.world, params["distribute"]
        )
        details |= {"rows": model.noise.variance.size, "removed_modes": model.removed_modes}
    if context.world.rank:
        return {}
    for name, grid in zip(names, surface.grids, strict=True):
        context.output.put(name, grid, (name,))
    context.output.put("log_like", surface.log_like, ("curve", *names))
    if params["space"] == "pixel":
        how = "each shared by all ranks" if params["distribute"] else "shared out among the ranks"
        logging.getLogger(__name__).info(
            "blocks of %s rows; %d points, %s; ln L is good to %.1e (wanted: %.0e)",
            *([len(block) for block in experiment.model.blocks], surface.evaluations, how),
            *(surface.error, TOLERANCE[len(names)]),
        )
    return {"details": details, "interpolation_error": surface.error}


def read_surface(product: Product) -> Surface:
    names = list(product.layouts["log_like"].dims)[1:]
    grids = [np.array(product.read(name)) for name in names]
    return Surface(grids, product.read("log_like"), error=product.facts["interpolation_error"])
