"""Least squares for the amplitudes of any sky model at given indices, in one cell of even noise."""

from typing import NamedTuple

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.cleaning.model import Packed
from sigmar_core.compiled import helper, tight_helper
from sigmar_core.physics import seds


class Room(NamedTuple):
    values: Array  # of all indices
    mixing: Array  # (component, band)
    axes: Array  # (component, band): an orthonormal basis of the whitened SEDs
    triangle: Array  # (component, component): the whitened SEDs in that basis
    weights: Array  # (component, band): the amplitudes per unit of whitened data


@helper
def new_room(model: Packed) -> Room:
    shape = len(model.kinds), len(model.gain)
    triangle = np.zeros((shape[0], shape[0]))
    return Room(model.values.copy(), np.ones(shape), np.empty(shape), triangle, np.empty(shape))


@tight_helper
def set_column(model: Packed, values: Array, component: int, column: Array) -> None:
    for band in range(len(column)):
        total = 0.0
        for line in range(model.gain.shape[1]):
            if model.gain[band, line]:
                sed = seds.of_component(model.kinds[component], model.freq_ghz[band, line], values)
                total += model.gain[band, line] * sed
        column[band] = total


@tight_helper
def set_indices(model: Packed, room: Room, indices: Array) -> None:
    for index in range(len(indices)):
        room.values[model.free[index]] = indices[index]
    for component in range(1, len(model.kinds)):
        set_column(model, room.values, component, room.mixing[component])


@tight_helper
def factorize(room: Room, inverse_sigma: Array) -> None:
    """Gram-Schmidt, twice over, since similar SEDs are nearly parallel."""
    axes, (components, bands) = room.axes, room.axes.shape
    for c in range(components):
        for band in range(bands):
            axes[c, band] = room.mixing[c, band] * inverse_sigma[band]
        for again in range(2):
            for other in range(c):
                dot = 0.0
                for band in range(bands):
                    dot += axes[c, band] * axes[other, band]
                room.triangle[other, c] = dot + again * room.triangle[other, c]
                for band in range(bands):
                    axes[c, band] -= dot * axes[other, band]
        norm = 0.0
        for band in range(bands):
            norm += axes[c, band] ** 2
        room.triangle[c, c] = np.sqrt(norm)
        for band in range(bands):
            axes[c, band] /= room.triangle[c, c]


@tight_helper
def chi2(room: Room, scatter: Array) -> float:
    """What the best amplitudes leave of a whitened scatter matrix."""
    total = 0.0
    for a in range(len(scatter)):
        total += scatter[a, a]
        for c in range(len(room.axes)):
            dot = 0.0
            for b in range(len(scatter)):
                dot += scatter[a, b] * room.axes[c, b]
            total -= room.axes[c, a] * dot
    return total


@tight_helper
def set_weights(room: Room) -> None:
    """Alonso Eq. 26."""
    components, bands = room.axes.shape
    for c in range(components - 1, -1, -1):
        for band in range(bands):
            value = room.axes[c, band]
            for other in range(c + 1, components):
                value -= room.triangle[c, other] * room.weights[other, band]
            room.weights[c, band] = value / room.triangle[c, c]
