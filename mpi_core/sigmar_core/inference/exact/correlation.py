"""The four correlation functions of isotropic spectra, as piecewise polynomials in the angle.

With z = cos θ they are <TT>, <PP*>/(1+z)², <PP>/(1−z)² and <PT>/(1−z²), where P = Q + iU. Each is a
polynomial in z, and the factors divided out return with the rotation angles in `pairs`. So coincident and
antipodal pixels need no special case. The table is uniform in t = √(1−z) − √(1+z), which follows θ closely.
"""

import math
from collections.abc import Iterator

import numpy as np

from sigmar_core.arrays import Array

ORDER = 8  # coefficients of each piece
_PIECES_PER_ELL = 6  # the error is about 1e-11 of the power at lmax
_SPINS = np.array([[0, 0], [2, 2], [2, -2], [2, 0]])
_FROM_SPECTRA = np.array([[1, 0, 0, 0], [0, 1, 1, 0], [0, 1, -1, 0], [0, 0, 0, -1]], float)


class Correlations:
    """The linear map from spectra (4, lmax + 1) to tables (piece, ORDER, 4), and its transpose."""

    def __init__(self, lmax: int, widest_angle: float = math.pi) -> None:
        self.lmax = lmax
        self.pieces_per_unit = _PIECES_PER_ELL * max(lmax, 32) / math.sqrt(8)
        reach = 2 * math.sin(min(widest_angle, math.pi) / 2 - math.pi / 4) + math.sqrt(2)
        self.pieces = int(reach * self.pieces_per_unit) + 2
        offsets = np.polynomial.chebyshev.chebpts1(ORDER) / 2
        self._to_powers = np.linalg.inv(np.vander(offsets, increasing=True))
        t = (np.arange(self.pieces)[:, None] + offsets).ravel() / self.pieces_per_unit - math.sqrt(2)
        self._z = -t * np.sqrt(1 - t**2 / 4)

    def _wigner(self) -> Iterator[tuple[int, Array]]:
        """Each ℓ from 2, with the reduced d^ℓ_mn at the nodes, (4, node)."""
        z, (m, n) = self._z, _SPINS.T[:, :, None]
        before, now = np.zeros((2, 4, len(z)))
        before[0], now[0], now[1:3], now[3] = z, 1.5 * z**2 - 0.5, 0.25, math.sqrt(3 / 8)
        for ell in range(2, self.lmax + 1):
            yield ell, now
            this, following = (np.sqrt((k**2 - m**2) * (k**2 - n**2)) / k for k in (ell, ell + 1.0))
            before *= -this / following
            before += (z - m * n / (ell * (ell + 1))) * now * ((2 * ell + 1) / following)
            before, now = now, before

    def table(self, cl: Array) -> Array:
        weights = _FROM_SPECTRA @ cl * (2 * np.arange(self.lmax + 1) + 1) / (4 * np.pi)
        values = np.zeros((4, len(self._z)))
        for ell, wigner in self._wigner():
            values += weights[:, ell, None] * wigner
        return self._to_powers @ np.ascontiguousarray(values.T).reshape(-1, ORDER, 4)

    def transposed(self, table: Array) -> Array:
        values = np.ascontiguousarray((self._to_powers.T @ table).reshape(-1, 4).T)
        weights = np.zeros((4, self.lmax + 1))
        for ell, wigner in self._wigner():
            weights[:, ell] = np.vecdot(values, wigner) * (2 * ell + 1) / (4 * np.pi)
        return _FROM_SPECTRA.T @ weights
