"""Distances from the edge of a mask."""

import numpy as np
from scipy.spatial import KDTree

from sigmar_core.arrays import Array
from sigmar_core.physics import harmonics


def depth(mask: Array, reach_deg: float) -> Array:
    """The chord from each pixel to the nearest one outside the mask, as a share of that of `reach_deg`, up to 1."""
    grid, inside = harmonics.pixelization(harmonics.nside_of(mask)), np.flatnonzero(mask)
    neighbours, found = grid.neighbors(inside), np.zeros(len(mask))
    border = np.unique(neighbours[~mask[neighbours] & (neighbours >= 0)])
    reach = 2 * np.sin(np.radians(min(reach_deg, 180)) / 2)
    tree = KDTree(grid.pix2vec(border), compact_nodes=False)
    found[inside] = np.minimum(tree.query(grid.pix2vec(inside), distance_upper_bound=reach)[0] / reach, 1)
    return found
