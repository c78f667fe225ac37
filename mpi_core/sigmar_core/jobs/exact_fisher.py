"""Fisher matrices in pixel space and in ℓ-space, and window functions (Farhang §3.2, §3.3 and §4.3)."""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.errors import BadData
from sigmar_core.inference.exact import quadratic
from sigmar_core.inference.fisher import parameter_covariance
from sigmar_core.jobs.exact_inputs import Experiment
from sigmar_core.jobs.execute import Context, Facts


def _errors(space: str, matrix: Array, names: list[str], priors: dict[str, float]) -> dict[str, float]:
    """σ(r) with the first 1, 2, … parameters free; and with all, the others' errors and correlations."""
    widths, found = np.array([priors.get(name, np.inf) for name in names]), {}
    for count in range(1, len(names) + 1):
        covariance = parameter_covariance(matrix[:count, :count], widths[:count])
        if not (np.diag(covariance) > 0).all():
            raise BadData(
                f"this survey cannot measure {names[count - 1]}; add it to `inference.fisher.priors`"
            )
        found[f"sigma_r_{space}_{count}"] = float(covariance[0, 0] ** 0.5)
    sigma = np.sqrt(np.diag(covariance))
    for number, name in enumerate(names[1:], 1):
        found[f"sigma_{name}_{space}"] = float(sigma[number])
        found[f"rho_{name}_{space}"] = float(covariance[0, number] / (sigma[0] * sigma[number]))
    return found


def run(context: Context) -> Facts:
    params, experiment = context.params, Experiment(context)
    names, cl, world = params["parameters"], experiment.theory(), context.world
    directions = np.array([experiment.theory.derivative(name) for name in names])
    matrices, windows = {"ell": experiment.counting().fisher_matrix(cl, directions)}, {}
    if params["space"] == "pixel":
        responses = quadratic.weigh(experiment.model, cl, directions, world).responses
        matrices["pixel"] = quadratic.fisher_matrix(responses, directions)
        windows["r_window"] = quadratic.r_window(responses[0], directions[0], cl)
    if params["leakage_ell"]:
        leakage = quadratic.leakage_windows(experiment.model, cl, params["leakage_ell"], world)
        windows["leakage"] = leakage.reshape(4, -1)
    if world.rank:
        return {}
    labels = {
        "r_window": {"spectra": ["TT", "EE", "BB", "TE"]},
        "leakage": {"spectra": ["EE→EE", "EE→BB", "BB→EE", "BB→BB"], "ell": params["leakage_ell"]},
    }
    for name, values in windows.items():
        context.output.put(name, values, ("spectrum", "ell"), **labels[name])
    details: dict[str, float] = {}
    for space, matrix in matrices.items():
        context.output.put(f"fisher_{space}", matrix, ("parameter", "other_parameter"), parameters=names)
        if matrix.any():  # a tiny patch has no whole mode to count
            details |= _errors(space, matrix, names, params["priors"])
    return {"details": details}
