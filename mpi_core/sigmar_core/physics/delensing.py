"""The lensing left after iterated EB reconstruction (Smith et al. 2012), on the flat sky.

Reconstructing φ from E and B, and removing its B modes, lowers the noise of the next reconstruction.
Both steps are sums over triangles (ℓ_B, L, ℓ_E) with the same kernel, which the iteration does not change.
"""

from functools import cache

import numpy as np

from sigmar_core.arrays import Array

LMIN, LMAX = 20, 4000
_NODES, _ANGLES = 120, 32
_AVERAGED_TO = 200


@cache
def _triangles() -> tuple[Array, Array, Array, Array]:
    """Nodes in ℓ, their ℓ dℓ, and for (ℓ_B, L, angle) the nearest ℓ_E and its weight."""
    edges = np.linspace(np.sqrt(2), np.sqrt(LMAX), _NODES + 1) ** 2
    ell = (edges[1:] + edges[:-1]) / 2
    b, big = ell[:, None, None], ell[:, None]
    angle = np.pi * (np.arange(_ANGLES) + 0.5) / _ANGLES  # between ℓ_B and L
    along, across = b - big * np.cos(angle), big * np.sin(angle)
    ell_e = np.hypot(along, across)
    weight = (big * (b * np.cos(angle) - big) * 2 * along * across / ell_e**2) ** 2 / (2 * np.pi * _ANGLES)
    return (
        ell,
        ell * np.diff(edges),
        np.minimum(ell_e.round(), LMAX).astype(np.intp),
        weight * (ell_e <= LMAX),
    )


def lensing_residual(unlensed_ee: Array, lensed: Array, phi: Array, inverse_noise: Array) -> float:
    """The share of lensing BB left over ℓ = 20–200.

    `lensed` is EE and BB, and `inverse_noise` is 1/N_ℓ of E or B with the beam divided out, all to LMAX.
    """
    ell, measure, ell_e, weight = _triangles()
    every, ee = np.arange(LMAX + 1), unlensed_ee[: LMAX + 1]
    inverse_noise = inverse_noise[: LMAX + 1] * (every >= LMIN)
    measured_ee = ee**2 * inverse_noise / (1 + lensed[0, : LMAX + 1] * inverse_noise)
    kernel, whole = (np.einsum("blk,blk->bl", weight, spectrum[ell_e]) for spectrum in (measured_ee, ee))
    bb, pp, b_weight = (np.interp(ell, every, each[: LMAX + 1]) for each in (lensed[1], phi, inverse_noise))
    total, left = whole @ (measure * pp), np.ones(len(ell))
    for _ in range(200):
        signal_to_noise = pp * ((measure * b_weight / (1 + left * bb * b_weight)) @ kernel)
        before, left = left, 1 - kernel @ (measure * pp * signal_to_noise / (1 + signal_to_noise)) / total
        if np.abs(left - before).max() < 1e-5:
            break
    return float(np.interp(np.arange(LMIN, _AVERAGED_TO + 1), ell, left).mean())
