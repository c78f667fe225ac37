"""Realizations of the CMB."""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics.harmonics import (
    filtered,
    lmax_of,
    resized,
    spin_groups,
    synthesis,
    trimmed,
    unit_alm,
)
from sigmar_core.physics.spectra import BB, EE, TE, TT, Spectra
from sigmar_core.physics.streams import Name, stream
from sigmar_core.sky import lensing

_REMAPPED_LMAX = 2500  # E and φ up to here make the lensing B modes of degree scales


def gaussian_alm(cl: Array, stokes: str, name: Name) -> Array:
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


def remapped_alm(spectra: Spectra, potential_share: float, lmax: int, stokes: str, name: Name) -> Array:
    """Scalar modes lensed by a potential whose power is scaled by `potential_share` (Alonso Eq. 1)."""
    used = slice(max(_REMAPPED_LMAX, lmax + 500) + 1)
    unlensed = spectra.unlensed[:, used]
    phi = np.sqrt(potential_share) * lensing.potential_alm(unlensed, spectra.potential[:, used], name)
    return lensing.remap(gaussian_alm(unlensed, stokes, name), phi, lmax)


def with_tensors(scalar_alm: Array, tensor: Array, name: Name) -> Array:
    """Tensors have their own stream, so r only scales them."""
    if not tensor.any():
        return scalar_alm
    stokes, used = "TQU"[-len(scalar_alm) :], slice(lmax_of(scalar_alm) + 1)
    return scalar_alm + gaussian_alm(tensor[:, used], stokes, (*name, "tensor"))


def smoothed_map(alm: Array, beam: Array, nside: int) -> Array:
    """(stokes, npix) from (T,) E and B."""
    alm = resized(alm, min(len(trimmed(beam)) - 1, lmax_of(alm)))
    return np.concatenate(
        [synthesis(filtered(alm[rows], beam), nside) for rows in spin_groups("TQU"[-len(alm) :])]
    )


def cmb_map(scalar: Array, tensor: Array, beam: Array, nside: int, stokes: str, name: Name) -> Array:
    """A Gaussian CMB up to the ℓ at which `beam` ends."""
    alm = gaussian_alm(scalar[:, : len(beam)], stokes, (*name, "scalar"))
    return smoothed_map(with_tensors(alm, tensor, name), beam, nside)
