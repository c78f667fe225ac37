"""The mode-coupling matrices of a footprint, and of the regions that the null tests cut it into.

`kernels` are those of the squared weights, which covariances need. They are left out for weights of 0 and 1.
"""

import numpy as np

from sigmar_core.errors import BadData
from sigmar_core.inference import pure_b
from sigmar_core.inference.null_tests import subregions
from sigmar_core.inference.pseudo_cl import coupling_matrix
from sigmar_core.jobs.execute import Context, Facts


def run(context: Context) -> Facts:
    params, footprint, output = context.params, context.inputs["footprint"], context.output
    mask, lmax, attrs = footprint.read("mask"), params["lmax"], footprint.layouts["mask"].attrs
    weights, observed, pure = (
        mask.astype(float),
        footprint.optional("observed"),
        params["estimator"] == "pure_b",
    )
    if pure:
        hits = footprint.optional("hits") if params["weighting"] == "hits" else None
        weights = pure_b.apodized(mask, hits, params["apodization_deg"], params["apodization"])
        output.put("windows", pure_b.windows(weights).astype(np.float32), ("window", "pixel"), **attrs)
    elif observed is not None:
        raise BadData(
            "`scalar_b` needs data on the whole sky, and some pixels have none; use `estimator: pure_b`"
        )
    masks = np.array([mask, *subregions(weights)])
    output.put("masks", masks, ("region", "pixel"), **attrs)
    whole = pure_b.coupling_matrix(weights, lmax) if pure else coupling_matrix(mask, lmax)
    dims = ("region", "ell", "true_ell")
    output.put(
        "matrices", np.array([whole, *(coupling_matrix(each * weights, lmax) for each in masks[1:])]), dims
    )
    if pure:
        output.put("kernels", np.array([coupling_matrix(each * weights**2, lmax) for each in masks]), dims)
    return {}
