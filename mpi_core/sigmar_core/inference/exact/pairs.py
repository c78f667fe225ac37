"""The loops over pairs of pixels: from correlation functions to a panel of the matrix, and back.

A pixel's frame is its direction n and m = e_θ + i e_φ. Then <P P'*> ∝ (m·m'*)², <P P'> ∝ (m·m')² and
<P T'> ∝ (m·n')². The arrays `frames` to `irrep` are those of a `symmetry.Block`.
"""

import math

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.compiled import helper, kernel
from sigmar_core.inference.exact.correlation import ORDER


@helper
def _geometry(own: Array, others: Array, pieces_per_unit: float, place: Array, phase: Array) -> None:
    """Of one frame (9,) against many (9, width): the place in the table, and four complex factors."""
    nx, ny, nz, tx, ty, tz, px, py, pz = own
    for k in range(len(place)):
        z = min(max(nx * others[0, k] + ny * others[1, k] + nz * others[2, k], -1.0), 1.0)
        place[k] = (math.sqrt(1 - z) - math.sqrt(1 + z) + math.sqrt(2.0)) * pieces_per_unit
    for k in range(len(place)):
        tt = tx * others[3, k] + ty * others[4, k] + tz * others[5, k]
        tp = tx * others[6, k] + ty * others[7, k] + tz * others[8, k]
        pt = px * others[3, k] + py * others[4, k] + pz * others[5, k]
        pp = px * others[6, k] + py * others[7, k] + pz * others[8, k]
        phase[0, k], phase[1, k] = ((tt + pp) ** 2 - (pt - tp) ** 2) / 2, (tt + pp) * (pt - tp)
        phase[2, k], phase[3, k] = ((tt - pp) ** 2 - (pt + tp) ** 2) / 2, (tt - pp) * (pt + tp)
    for k in range(len(place)):
        tn = tx * others[0, k] + ty * others[1, k] + tz * others[2, k]
        pn = px * others[0, k] + py * others[1, k] + pz * others[2, k]
        nt = nx * others[3, k] + ny * others[4, k] + nz * others[5, k]
        np_ = nx * others[6, k] + ny * others[7, k] + nz * others[8, k]
        phase[4, k], phase[5, k] = tn**2 - pn**2, 2 * tn * pn
        phase[6, k], phase[7, k] = nt**2 - np_**2, 2 * nt * np_


# The covariance of two pixels, term by term: its entry among TT, TQ, … UU, the function, the factor, a sign.
_TERMS = np.array(
    [
        *([1, 3, 6, 1], [2, 3, 7, 1], [3, 3, 4, 1], [6, 3, 5, 1]),
        *([4, 1, 0, 1], [4, 2, 2, 1], [8, 1, 0, 1], [8, 2, 2, -1]),
        *([5, 1, 1, -1], [5, 2, 3, 1], [7, 1, 1, 1], [7, 2, 3, 1]),
        [0, 0, 8, 1],
    ]
)


@helper
def _add_terms(out: Array, given: Array, phase: Array, weight: float, flip: float, transposed: bool) -> None:
    """From the functions (4, width) to the entries (9, width), or back."""
    for term in range(len(_TERMS)):
        into = out[_TERMS[term, 1 if transposed else 0]]
        source = given[_TERMS[term, 0 if transposed else 1]]
        factor, signed = phase[_TERMS[term, 2]], weight * _TERMS[term, 3]
        if _TERMS[term, 0] % 3 == 2:  # the second pixel's U
            signed *= flip
        for k in range(len(into)):
            into[k] += signed * source[k] * factor[k]


@helper
def _look_up(table: Array, place: Array, value: Array) -> None:
    for k in range(len(place)):
        piece = np.uint64(place[k] + 0.5)
        x, a, b, c, d = place[k] - piece, 0.0, 0.0, 0.0, 0.0
        for power in range(ORDER - 1, -1, -1):
            a, b = a * x + table[piece, power, 0], b * x + table[piece, power, 1]
            c, d = c * x + table[piece, power, 2], d * x + table[piece, power, 3]
        value[0, k], value[1, k], value[2, k], value[3, k] = a, b, c, d


@helper
def _deposit(table: Array, place: Array, value: Array) -> None:
    for k in range(len(place)):
        piece = np.uint64(place[k] + 0.5)
        x, monomial = place[k] - piece, 1.0
        for power in range(ORDER):
            for function in range(4):
                table[piece, power, function] += monomial * value[function, k]
            monomial *= x


@helper
def _gather(line: Array, weight: float, scale: Array, entries: Array, source: Array) -> None:
    for k in range(len(line)):
        line[k] += weight * scale[k] * entries[source[k]]


@helper
def _scatter(line: Array, weight: float, scale: Array, entries: Array, source: Array) -> None:
    for k in range(len(line)):
        entries[source[k]] += weight * scale[k] * line[k]


@helper
def _columns(frames: Array, pixel: Array, stokes: Array, vector: Array) -> tuple[Array, Array, Array]:
    """The frames of a panel's pixels, each column's place among their (stokes, pixel), and its vector."""
    others = np.ascontiguousarray(frames[:, :, pixel[0] : pixel[-1] + 1])
    source = (stokes * others.shape[2] + pixel - pixel[0]).astype(np.uint64)
    return others, source, np.ascontiguousarray(vector.T)


@kernel
def add_panel(
    panel: Array,
    left: int,
    table: Array,
    pieces_per_unit: float,
    frames: Array,
    flips: Array,
    pixel: Array,
    stokes: Array,
    vector: Array,
    irrep: Array,
) -> None:
    """Add the covariance to a panel that starts at column `left` and reaches the last row."""
    top, right, size = len(pixel) - len(panel), left + panel.shape[1], irrep.shape[1]
    others, source, factors = _columns(frames, pixel[left:right], stokes[left:right], vector[left:right])
    width = others.shape[2]
    place, phase, value = np.empty(width), np.ones((9, width)), np.empty((4, width))
    sums = np.empty((size, size, 9, width))
    by_row = sums.reshape(size, size, 3, 3 * width)
    for row in range(top, len(pixel)):
        if row == top or pixel[row] != pixel[row - 1]:
            sums[:] = 0
            for g in range(len(irrep)):
                _geometry(frames[0, :, pixel[row]], others[g], pieces_per_unit, place, phase)
                _look_up(table, place, value)
                for i, j in np.ndindex(size, size):
                    if irrep[g, i, j]:
                        _add_terms(sums[i, j], value, phase, irrep[g, i, j], flips[g], False)
        for i, j in np.ndindex(size, size):
            if vector[row, i]:
                _gather(panel[row - top], vector[row, i], factors[j], by_row[i, j, stokes[row]], source)


@kernel
def add_transposed(
    panel: Array,
    left: int,
    table: Array,
    pieces_per_unit: float,
    frames: Array,
    flips: Array,
    pixel: Array,
    stokes: Array,
    vector: Array,
    irrep: Array,
) -> None:
    """The transpose of `add_panel`, adding to `table`. Rows under the diagonal tile count twice."""
    right, size = left + panel.shape[1], irrep.shape[1]
    others, source, factors = _columns(frames, pixel[left:right], stokes[left:right], vector[left:right])
    width = others.shape[2]
    place, phase, value = np.empty(width), np.ones((9, width)), np.empty((4, width))
    sums = np.zeros((size, size, 9, width))
    by_row = sums.reshape(size, size, 3, 3 * width)
    for row in range(left, len(pixel)):
        for i, j in np.ndindex(size, size):
            if vector[row, i]:
                weight = vector[row, i] * (2.0 if row >= right else 1.0)
                _scatter(panel[row - len(pixel)], weight, factors[j], by_row[i, j, stokes[row]], source)
        if row + 1 < len(pixel) and pixel[row + 1] == pixel[row]:
            continue
        for g in range(len(irrep)):
            _geometry(frames[0, :, pixel[row]], others[g], pieces_per_unit, place, phase)
            value[:] = 0
            for i, j in np.ndindex(size, size):
                if irrep[g, i, j]:
                    _add_terms(value, sums[i, j], phase, irrep[g, i, j], flips[g], True)
            _deposit(table, place, value)
        sums[:] = 0
