"""Summaries of a tabulated likelihood under flat priors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import integrate, interpolate, special

from sigmar_core.arrays import Array
from sigmar_core.inference.exact.scan import Surface

_TWO_SIGMA = 0.954
_FINE_POINTS = 2001
_IGNORED = 25.0  # the fall in ln L beyond which nothing is integrated


def combine(surfaces: Sequence[Surface]) -> Surface:
    """The joint likelihood of independent experiments, where all their grids overlap."""
    if len(surfaces) == 1:
        return surfaces[0]
    grids = []
    for own in zip(*(surface.grids for surface in surfaces), strict=True):
        low, high = max(grid[0] for grid in own), min(grid[-1] for grid in own)
        finest = max(own, key=lambda grid: np.sum((low <= grid) & (grid <= high)))
        first, last = np.interp([low, high], finest, np.arange(len(finest)))
        grids.append(np.interp(np.linspace(first, last, len(finest)), np.arange(len(finest)), finest))
    parts = []
    for surface in surfaces:
        values = surface.log_like
        for axis, (old, new) in enumerate(zip(surface.grids, grids, strict=True)):
            values = interpolate.CubicSpline(old, values, axis=axis + 1)(new)
        parts.append(values)
    return Surface(
        grids, np.sum(parts, axis=0), sum(s.evaluations for s in surfaces), sum(s.error for s in surfaces)
    )


def cell_widths(grid: Array, floor: float = -math.inf) -> Array:
    """The weights of an integral over the part of a grid above `floor`."""
    return np.diff(np.concatenate([grid[:1], (grid[1:] + grid[:-1]) / 2, grid[-1:]]).clip(min=floor))


def marginal(surface: Surface, axis: int) -> Array:
    """ln L of one parameter, (curve, value), with its peak at 0. When r is integrated out, r ≥ 0."""
    values = surface.log_like
    if len(surface.grids) == 2:
        widths = cell_widths(surface.grids[1 - axis], 0.0 if axis else -math.inf)
        values = special.logsumexp(np.moveaxis(values, 1 + axis, 1), b=widths, axis=2)
    return values - values.max(axis=1, keepdims=True)


def contour_levels(grids: Sequence[Array], log_like: Array) -> list[float]:
    """The values of ln L, rising, whose contours hold 95.4% and 68.3% of the probability with r ≥ 0."""
    mass = np.outer(cell_widths(grids[0], 0.0), cell_widths(grids[1])) * np.exp(log_like - log_like.max())
    order = np.argsort(-log_like, axis=None)
    enclosed = np.cumsum(mass.ravel()[order]) / mass.sum()
    return [float(log_like.ravel()[order[np.searchsorted(enclosed, level)]]) for level in (_TWO_SIGMA, 0.683)]


@dataclass(frozen=True)
class Peak:
    """The most likely value, and where ln L has fallen by ½ on each side, if it does so on the grid."""

    best: float
    lower: float | None
    upper: float | None

    @property
    def sigma(self) -> float | None:
        sides = [abs(edge - self.best) for edge in (self.lower, self.upper) if edge is not None]
        return sum(sides) / len(sides) if sides else None


def peak(grid: Array, log_like: Array) -> Peak:
    curve = interpolate.CubicSpline(grid, log_like)
    candidates = np.array([grid[0], grid[-1], *curve.derivative().roots(extrapolate=False)])
    best = float(candidates[np.nanargmax(curve(candidates))])
    edges = curve.solve(float(curve(best)) - 0.5, extrapolate=False).tolist()
    lower, upper = [edge for edge in edges if edge < best], [edge for edge in edges if edge > best]
    return Peak(best, max(lower, default=None), min(upper, default=None))


@dataclass(frozen=True)
class Limits:
    """Of the posterior with r ≥ 0."""

    upper_95: float
    sigma_95: float  # Farhang Eq. 21
    entropy_bits: float  # Farhang Eq. 20


def limits(grid: Array, log_like: Array) -> Limits:
    likely = np.flatnonzero((grid >= 0) & (log_like > log_like[grid >= 0].max() - _IGNORED))
    low, high = grid[max(likely[0] - 1, 0)], grid[min(likely[-1] + 1, len(grid) - 1)]
    r = np.linspace(max(low, 0.0), high, _FINE_POINTS)
    log_density = interpolate.CubicSpline(grid, log_like)(r)
    density = np.exp(log_density - log_density.max())
    density /= np.trapezoid(density, r)
    below = integrate.cumulative_trapezoid(density, r, initial=0)
    best, widths = r[np.argmax(density)], r - r[0]
    enclosed = np.interp(best + widths, r, below) - np.interp(best - widths, r, below)
    return Limits(
        float(np.interp(0.95, below, r)),
        float(np.interp(_TWO_SIGMA, enclosed, widths)),
        float(np.trapezoid(special.entr(density), r) / math.log(2)),
    )


def baseline_entropy_bits(sigma_95: float) -> float:
    """Of a Gaussian posterior that peaks at r = 0, has this σ95, and is cut off at 0."""
    return math.log2(sigma_95 / special.ndtri((1 + _TWO_SIGMA) / 2) * math.sqrt(math.pi * math.e / 2))
