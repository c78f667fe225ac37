"""Errors of the instrument, which the simulation has and the analysis does not know of."""

import numpy as np

from sigmar_core.arrays import Array


def miscalibrated(maps: Array, gain_error: float, angle_error_deg: float) -> Array:
    """(T,) Q and U with a wrong gain, and with the polarization turned from Q towards U."""
    if not (gain_error or angle_error_deg):
        return maps
    cos, sin = np.cos(np.radians(2 * angle_error_deg)), np.sin(np.radians(2 * angle_error_deg))
    turn = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])[-len(maps) :, -len(maps) :]
    return ((1 + gain_error) * turn).astype(maps.dtype) @ maps
