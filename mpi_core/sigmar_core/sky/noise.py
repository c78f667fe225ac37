"""Instrumental noise."""

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics.streams import stream


def white_noise(sigma: Array, nside: int, stokes: str, name: tuple[int | str, ...]) -> Array:
    """Noise (stokes, npix) in float32 with a pixel deviation (stokes,); one stream per base pixel."""
    noise = np.empty((len(stokes), 12, nside**2), np.float32)
    for parameter, tiles, deviation in zip(stokes, noise, sigma, strict=True):
        for number, tile in enumerate(tiles):
            stream(*name, parameter, number).standard_normal(dtype=np.float32, out=tile)
            tile *= np.float32(deviation)
    return noise.reshape(len(stokes), -1)
