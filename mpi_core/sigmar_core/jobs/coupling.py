"""The mode-coupling matrix of a footprint."""

from sigmar_core.inference.pseudo_cl import coupling_matrix
from sigmar_core.jobs.execute import Context, Facts


def run(context: Context) -> Facts:
    mask = context.inputs["footprint"].read("mask")
    context.output.put("matrix", coupling_matrix(mask, context.params["lmax"]), ("ell", "true_ell"))
    return {}
