"""Gaussian realizations of the CMB."""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics.harmonics import filtered, spin_groups, synthesis, unit_alm
from sigmar_core.physics.spectra import BB, EE, TE, TT
from sigmar_core.physics.streams import stream


def gaussian_alm(cl: Array, stokes: str, name: tuple[int | str, ...]) -> Array:
    """(T,) E and B coefficients for spectra (4, lmax + 1). E and B do not depend on whether T is drawn."""
    lmax = cl.shape[1] - 1

    def draw(field: str) -> Array:
        return unit_alm(stream(*name, field), lmax)

    e = draw("E")
    fields = [filtered(e, np.sqrt(cl[EE])), filtered(draw("B"), np.sqrt(cl[BB]))]
    if "T" in stokes:
        shared = np.divide(cl[TE], np.sqrt(cl[EE]), out=np.zeros(lmax + 1), where=cl[EE] > 0)
        own = np.sqrt(np.maximum(cl[TT] - shared**2, 0))
        fields.insert(0, filtered(e, shared) + filtered(draw("T"), own))
    return np.array(fields)


def cmb_map(
    scalar: Array, tensor: Array, beam: Array, nside: int, stokes: str, name: tuple[int | str, ...]
) -> Array:
    """A beam-smoothed CMB, (stokes, npix). Tensors have their own stream, so r only scales them."""
    alm = gaussian_alm(scalar[:, : len(beam)], stokes, (*name, "scalar"))
    if tensor.any():
        alm += gaussian_alm(tensor[:, : len(beam)], stokes, (*name, "tensor"))
    alm = filtered(alm, beam)
    return np.concatenate([synthesis(alm[rows], nside) for rows in spin_groups(stokes)])
