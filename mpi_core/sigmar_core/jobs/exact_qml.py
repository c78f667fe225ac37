"""The most likely r and bandpowers of the first realization, by the quadratic iteration (Farhang §3.1)."""

import logging

import numpy as np

from sigmar_core.errors import BadData
from sigmar_core.inference.exact.quadratic import Estimate, maximize
from sigmar_core.jobs.exact_inputs import Experiment
from sigmar_core.jobs.execute import Context, Facts

_SPECTRA = ["TT", "EE", "BB", "TE"]


def _checked(estimate: Estimate, what: str) -> Estimate:
    if not estimate.converged:
        raise BadData(
            f"the quadratic iteration for {what} did not settle in {estimate.steps} steps: with so few modes "
            "the likelihood may have no peak; widen the bins of `inference.qml`, or raise `ell_min`"
        )
    logging.getLogger(__name__).info("%s settled in %d steps", what, estimate.steps)
    return estimate


def run(context: Context) -> Facts:
    params, experiment = context.params, Experiment(context)
    theory, model, maps = experiment.theory, experiment.model, experiment.maps()
    data, tensor = None if maps is None else maps[0], theory.derivative("r")[None]
    r = _checked(maximize(model, theory(r=0), tensor, np.array([theory.r]), data, context.world), "r")
    details = {"r_qml": r.values.item(), "sigma_r_qml": r.covariance.item() ** 0.5}
    if edges := params["edges"]:
        # A bandpower scales the fiducial spectrum within its bin.
        cl, ell, rows = theory(), np.arange(theory.lmax + 1), [*map(_SPECTRA.index, params["spectra"])]
        bins = np.digitize(ell, edges) == np.arange(1, len(edges))[:, None]
        templates = np.array([cl * np.outer(np.eye(4)[row], inside) for row in rows for inside in bins])
        if not templates.any(axis=(1, 2)).all():
            raise BadData("a spectrum of `inference.qml` is zero in this sky; give it some r or lensing")
        fixed, start = cl - templates.sum(axis=0), np.ones(len(templates))
        bands = _checked(maximize(model, fixed, templates, start, data, context.world), "the bandpowers")
        level = (cl * ell * (ell + 1) / (2 * np.pi))[rows] @ bins.T / bins.sum(axis=1)
        if context.world.rank == 0:
            attrs = {"spectra": params["spectra"], "edges": edges, "units": "uK_CMB^2, as l(l+1)C_l/2pi"}
            for name, values in (
                ("qml_bandpowers", level * bands.values.reshape(level.shape)),
                ("qml_input", level),
            ):
                context.output.put(name, values, ("spectrum", "bin"), **attrs)
            context.output.put(
                "qml_covariance", bands.covariance * np.outer(level, level), ("band", "other_band")
            )
    return {"details": details}
