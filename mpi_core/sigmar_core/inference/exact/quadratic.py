"""What follows from C⁻¹: Fisher matrices, window functions, the quadratic estimator and Wiener filters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.inference.exact.model import Factor, Indefinite, PixelModel
from sigmar_core.inference.exact.panels import Panels
from sigmar_core.inference.fisher import parameter_covariance
from sigmar_core.physics import harmonics
from sigmar_core.physics.spectra import BB, EE, TE, TT

_CONVERGED = 1e-2  # a step, in units of its error
_MOST_STEPS = 30


def _inverse(factor: Factor) -> Panels:
    inverse = Panels(factor.lower.size, factor.lower.team, full=True)
    for left in inverse.own:
        inverse.diagonal(left)[:] = 1
    factor.lower.solve([panel[left:] for left, panel in inverse.own.items()])
    for panel in inverse.own.values():
        factor.project(panel)
    factor.lower.solve(list(inverse.own.values()), transposed=True)
    return inverse


@dataclass(frozen=True)
class Weighted:
    """The quantities of Farhang Eqs. 23 and 25 for a change in any one multipole of any spectrum."""

    responses: Array  # (direction, 4, ℓ): ½ tr(C⁻¹ ∂C C⁻¹ ∂C/∂C_ℓ)
    gradient: Array  # (4, ℓ): ∂ ln L/∂C_ℓ of the map
    alm: Array  # (T, E and B, coefficient) of C⁻¹ times the map, summed over pixels


def weigh(model: PixelModel, cl: Array, directions: Array, team: Any, data: Array | None = None) -> Weighted:
    """At the spectra `cl`, for changes of the spectra (direction, 4, ℓ) and one map."""
    tables = [model.table(direction) for direction in directions]
    responses, gradient = np.zeros(directions.shape), np.zeros(cl.shape)
    weighted = np.zeros((model.noise.variance.size, 1))
    for block, factor in model.factors(cl, team):
        if data is not None:
            columns = factor.whiten(block.split(data.reshape(-1, 1).astype(float)))
            factor.lower.solve([columns], transposed=True)
            weighted += block.join(columns)
        inverse = _inverse(factor) if tables else None
        del factor
        if inverse is None:
            continue
        if data is not None:
            gradient -= model.traces(block, inverse) / 2
        for response, table in zip(responses, tables, strict=True):
            half = model.signal(block, table, team, full=True).times(inverse, full=True)
            response += model.traces(block, inverse.times(half, full=False)) / 2
            del half
    alm = _summed_alm(model, weighted)
    modes = 2 * np.arange(cl.shape[1]) + 1
    for spectrum, first, second, count in ((TT, 0, 0, 1), (EE, 1, 1, 1), (BB, 2, 2, 1), (TE, 0, 1, 2)):
        power = harmonics.cross_spectrum(alm[first], alm[second])
        gradient[spectrum, 2:] += (count * modes * model.window[spectrum] * power)[2:] / 2
    return Weighted(responses, gradient, alm)


def _summed_alm(model: PixelModel, values: Array) -> Array:
    maps = np.zeros((3, 12 * model.nside**2))
    maps[-len(model.stokes) :, model.pixels] = values.reshape(len(model.stokes), -1)
    parts = [
        harmonics.pixel_sums(maps[rows], model.correlations.lmax) for rows in harmonics.spin_groups("TQU")
    ]
    return np.concatenate(parts) * maps.shape[1] / (4 * np.pi)


def fisher_matrix(responses: Array, directions: Array) -> Array:
    """Farhang Eq. 25."""
    matrix = np.tensordot(responses, directions, ((1, 2), (1, 2)))
    return (matrix + matrix.T) / 2


def r_window(response: Array, tensor: Array, cl: Array) -> Array:
    """The change in r for a unit fractional change in each C_ℓ, (4, ℓ): r times W of Farhang §3.3."""
    return response * cl / np.vdot(response, tensor)


def leakage_windows(model: PixelModel, cl: Array, ell: int, team: Any) -> Array:
    """The fractional change in the estimate of EE or BB at each ℓ, for one in EE or BB at `ell` (§3.2).

    The shape is (stimulus, response, ℓ). An estimate is the quadratic form of Eq. 23 for one multipole,
    scaled so that it follows a change of its whole spectrum.
    """
    directions = np.zeros((4, *cl.shape))
    for number, spectrum in enumerate((EE, BB)):
        directions[number, spectrum, ell] = cl[spectrum, ell]
        directions[2 + number, spectrum] = cl[spectrum]
    responses = weigh(model, cl, directions, team).responses[:, [EE, BB]]
    whole = responses[[2, 3], [0, 1]]
    return np.divide(responses[:2], whole, out=np.zeros((2, *whole.shape)), where=whole > 0)


def wiener_maps(model: PixelModel, cl: Array, data: Array, team: Any) -> Array:
    """The mean E and B fields of the beam-smoothed sky given a map, (2, npix) (Farhang §2.1.3)."""
    t, e, b = weigh(model, cl, np.zeros((0, *cl.shape)), team, data).alm
    seen = model.window * cl
    fields = (
        harmonics.filtered(e, seen[EE]) + harmonics.filtered(t, seen[TE]),
        harmonics.filtered(b, seen[BB]),
    )
    return np.concatenate([harmonics.synthesis(field[None], model.nside) for field in fields])


@dataclass(frozen=True)
class Estimate:
    values: Array
    covariance: Array
    steps: int
    converged: bool


def maximize(
    model: PixelModel, fixed: Array, templates: Array, start: Array, data: Array | None, team: Any
) -> Estimate:
    """The most likely amplitudes of templates (amplitude, 4, ℓ) added to `fixed`, by iterating Eq. 23.

    With no map, `start` is the answer of the ensemble average, and only the errors are computed.
    """
    values, step, covariance, damping = start, np.zeros(len(start)), np.zeros((0, 0)), 1.0
    for count in range(1, _MOST_STEPS + 1):
        try:
            at = weigh(model, fixed + np.tensordot(values + step, templates, 1), templates, team, data)
        except Indefinite:
            if count == 1:
                raise
            step = step / 2  # it overshot into negative power
            continue
        values, fisher = values + step, fisher_matrix(at.responses, templates)
        covariance, force = parameter_covariance(fisher), np.tensordot(templates, at.gradient, 2)
        if force @ covariance @ force < _CONVERGED**2:
            return Estimate(values + covariance @ force, covariance, count, True)
        if step.any():  # with few modes the curvature is far from its mean, and whole steps would ring
            damping = float(
                np.clip(damping / max(1 - damping * (step @ force) / (step @ fisher @ step), 0.1), 0.1, 1)
            )
        step = damping * covariance @ force
    return Estimate(values, covariance, _MOST_STEPS, False)
