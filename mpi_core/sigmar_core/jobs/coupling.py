"""The mode-coupling matrices of a footprint, and of the regions that the null tests cut it into."""

import numpy as np

from sigmar_core.inference.null_tests import subregions
from sigmar_core.inference.pseudo_cl import coupling_matrix
from sigmar_core.jobs.execute import Context, Facts
from sigmar_core.products.layout import healpix_attrs


def run(context: Context) -> Facts:
    footprint, lmax = context.inputs["footprint"], context.params["lmax"]
    mask = footprint.read("mask")
    masks = np.array([mask, *subregions(mask)])
    described = healpix_attrs(footprint.layouts["mask"].attrs["nside"])
    context.output.put("masks", masks, ("region", "pixel"), **described)
    matrices = np.array([coupling_matrix(each, lmax) for each in masks])
    context.output.put("matrices", matrices, ("region", "ell", "true_ell"))
    return {}
