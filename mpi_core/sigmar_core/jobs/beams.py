"""The window through which a cleaned map shows the sky."""

from collections.abc import Sequence

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics.harmonics import gaussian_beam
from sigmar_core.physics.pixel_window import pixel_window
from sigmar_core.products.arrays import Attempt
from sigmar_core.products.layout import Layout


def put_beam(
    output: Attempt, observed: Layout, fwhm_arcmin: Sequence[float], weights: Array | None = None
) -> None:
    """b_ℓ of Q and U, for a weighted mean of Gaussian beams. Users' maps may add the window of their pixels."""
    nside = observed.attrs["nside"]
    beam = np.average([gaussian_beam(width, 3 * nside - 1) for width in fwhm_arcmin], axis=0, weights=weights)
    if observed.attrs.get("averaged"):
        beam *= pixel_window(nside, 3 * nside - 1)[1]
    output.put("beam", beam, ("ell",))
