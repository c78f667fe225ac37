"""The search for patches where gravitational waves outshine the polarized foregrounds (Farhang §4.2)."""

import math

import healpy as hp
import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics import harmonics

CENTRES_NSIDE = 32


def contrast(tensors: Array, foregrounds: Array, radius_deg: float) -> Array:
    """σ_gw/σ_fg of the polarized intensity in a disc around each centre, for Q and U maps (2, npix)."""
    intensity = np.array([np.hypot(*tensors), np.hypot(*foregrounds)], float)
    nside, radius = harmonics.nside_of(intensity), math.radians(radius_deg)
    spreads = np.array(
        [
            intensity[:, hp.query_disc(nside, centre, radius, nest=True)].std(axis=1)
            for centre in harmonics.pixel_vectors(CENTRES_NSIDE)
        ]
    )
    return spreads[:, 0] / spreads[:, 1]


def clean_patches(ratio: Array, radius_deg: float) -> Array:
    """The centres with a contrast above 1 whose discs touch no cleaner patch, cleanest first."""
    centres = harmonics.pixel_vectors(harmonics.nside_of(ratio))
    free, chosen = ratio > 1, []
    while free.any():
        chosen.append(np.argmax(np.where(free, ratio, 0)))
        free &= centres @ centres[chosen[-1]] <= math.cos(2 * math.radians(radius_deg))
    return np.array(chosen, int)
