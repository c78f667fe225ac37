"""A user's mask or hit map, brought to the survey's pixels."""

from pathlib import Path

import healpy as hp
import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics import harmonics

_FRAMES = {"galactic": "G", "equatorial": "C", "ecliptic": "E"}
_FINEST_DIVISION = 8  # of a pixel's side, when a map is rotated
_FINEST_NSIDE = 1024


def read(path: Path, nside: int, frame: str) -> Array:
    """Hits relative to their peak, NESTED and Galactic. A pixel counts if at least half of it was observed."""
    hits = hp.read_map(path, nest=True, dtype=np.float64)
    hits = np.where(hits > 0, hits, 0.0)  # also NaN and UNSEEN
    hits /= hits.max()
    own = harmonics.nside_of(hits)
    if frame != "galactic":
        fine = min(max(own, 2 * nside), _FINEST_DIVISION * nside, max(nside, _FINEST_NSIDE))
        directions = harmonics.pixel_vectors(fine) @ hp.Rotator(coord=["G", _FRAMES[frame]]).mat.T
        hits = hits[harmonics.pixelization(own).vec2pix(directions)]
    parts = np.repeat(hits, max(12 * nside**2 // len(hits), 1)).reshape(12 * nside**2, -1)
    return np.where(np.mean(parts > 0, axis=1) >= 0.5, parts.mean(axis=1), 0.0)
