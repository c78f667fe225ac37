"""The likelihood on a grid of r, or of r and one other parameter. Mode counting says where to look."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.errors import BadData
from sigmar_core.inference.exact.counting import Line, ModeCounting
from sigmar_core.inference.exact.interpolation import Axis, Interpolated, interpolate
from sigmar_core.inference.exact.model import Indefinite, Likelihood, PixelModel
from sigmar_core.inference.exact.panels import Alone
from sigmar_core.inference.exact.theory import Theory

_GRID_POINTS = {1: (401,), 2: (161, 81)}
TOLERANCE = {1: 1e-3, 2: 2e-2}  # in ln L, by the number of parameters
_HIGHEST_R = 100.0
_FLOOR = 0.8  # how far r goes towards the negative value at which the covariance is singular
_NEGLIGIBLE = 7.0  # the fall in ln L that an edge of the grid must reach
_SHIFTS = {"tau": 0.02, "r_EE": 1.0}  # others are smooth in the parameter itself


@dataclass(frozen=True)
class Surface:
    grids: list[Array]
    log_like: Array  # (curve, *grids), each up to a constant
    evaluations: int = 0
    error: float = 0.0


@dataclass(frozen=True)
class Scan:
    """`names` starts with r or r_BB. A second parameter has a flat prior within `bounds`."""

    theory: Theory
    counting: ModeCounting
    names: Sequence[str] = ("r",)
    bounds: Sequence[float] = ()

    def _lines(self, others: Sequence[Axis]) -> list[Line]:
        values = [{axis.name: value} for axis in others for value in axis.grid(_GRID_POINTS[2][1])] or [{}]
        ends = ([self.theory(**{self.names[0]: x}, **other) for x in (0.0, 1.0)] for other in values)
        fiducial = self.theory()
        return [self.counting.line(base, one - base, fiducial) for base, one in ends]

    def _counted(self, axes: Sequence[Axis], lines: list[Line]) -> Surface:
        grids = [axis.grid(count) for axis, count in zip(axes, _GRID_POINTS[len(axes)], strict=True)]
        r = np.maximum(grids[0], -_FLOOR * min(line.singular for line in lines))
        log_like = np.transpose([line(r) for line in lines]).reshape(1, *map(len, grids))
        return Surface(grids, log_like - log_like.max())

    def _ranges(self, depth: float) -> list[Axis]:
        """Where the counted ln L is within `depth` of its peak."""
        others = [Axis(name, *self.bounds, _SHIFTS.get(name, 100.0)) for name in self.names[1:]]  # type: ignore[call-arg]
        low, high = -math.inf, _HIGHEST_R
        for _ in range(3):  # each pass resolves the peak better
            lines = self._lines(others)
            singular = min(line.singular for line in lines)
            axes = [Axis(self.names[0], max(low, -_FLOOR * singular), high, singular), *others]
            surface, narrowed = self._counted(axes, lines), []
            for axis, grid, places in zip(
                axes, surface.grids, np.nonzero(surface.log_like[0] > -depth), strict=True
            ):
                first, last = max(places.min() - 1, 0), min(places.max() + 1, len(grid) - 1)
                narrowed.append(replace(axis, low=float(grid[first]), high=float(grid[last])))
            low, high, others = narrowed[0].low, narrowed[0].high, narrowed[1:]
        return narrowed

    def counted(self) -> Surface:
        """The ensemble's likelihood in ℓ-space."""
        axes = self._ranges(2 * _NEGLIGIBLE)
        return self._counted(axes, self._lines(axes[1:]))

    def _below_zero(self, model: PixelModel, axes: list[Axis], reach: float, world: Any) -> Axis:
        """Let r go as far below zero as is wanted and as the covariance allows."""
        r, true = axes[0], self.theory.r
        low = min(true - reach * (r.high - true), 0.0)
        shift = max(r.shift, -low / _FLOOR)
        corners = [{axis.name: value} for axis in axes[1:] for value in (axis.low, axis.high)] or [{}]
        for _ in range(8 * (low < 0)):
            try:
                for corner in corners:
                    Likelihood(model, team=world).terms(self.theory(**{r.name: -shift}, **corner))
                return replace(r, low=max(low, -_FLOOR * shift), shift=shift)
            except Indefinite:
                shift = (
                    shift / 2 if shift <= r.shift else max(min(shift / 2, (shift * r.shift) ** 0.5), r.shift)
                )
        return replace(r, low=0.0)

    def exact(
        self,
        model: PixelModel,
        maps: Array | None = None,
        foreground: Array | None = None,
        world: Any = None,
        distribute: bool = False,
    ) -> Surface:
        """The likelihood of each map, or with none that of the ensemble average.

        With `foreground` maps, one for each split, and r alone, a last curve is that of the ensemble plus
        what these maps share. The ranks
        of `world` share out the points, or with `distribute` each factorization.
        """
        world = world or Alone()
        depth, evaluations = (16.0 if maps is None else 30.0), 0
        while True:
            axes = self._ranges(depth)
            if axes[0].low < 0:
                axes[0] = self._below_zero(model, axes, 0.35 if maps is None else 0.7, world)
            guide = self._counted(axes, self._lines(axes[1:]))
            # Far from the peak of two parameters, only the order of magnitude matters.
            fall = -guide.log_like[0]
            weight = np.maximum(np.exp(-fall / 4), 1 / (1 + 5 * fall)) if axes[1:] else 1.0
            found = on_grid(
                model, self.theory, axes, guide.grids, maps, foreground, world, distribute, weight
            )
            evaluations += found.evaluations
            if not self._spills(axes, found.values):
                return Surface(guide.grids, found.values, evaluations, found.error)
            if axes[0].high > 0.99 * _HIGHEST_R and not axes[1:]:
                raise BadData(
                    f"the likelihood is still high at r = {_HIGHEST_R:g}: either the maps hold foregrounds "
                    "that the covariance lacks (set `sky.foregrounds: []`), or the survey is too shallow"
                )
            if depth > 1e9:
                raise BadData("the likelihood has no peak; narrow `inference.bounds`, or deepen the survey")
            depth *= 3 if depth < 80 else 20

    def _spills(self, axes: list[Axis], log_like: Array) -> bool:
        """Whether a curve is still high at an edge that could move outwards."""
        relative = log_like - log_like.reshape(len(log_like), -1).max(axis=1).reshape(-1, *[1] * len(axes))
        edges = [relative[:, -1], *[relative[:, 0]] * (axes[0].low > 0)]
        for axis in axes[1:]:
            ends = zip((0, -1), (axis.low, axis.high), self.bounds, strict=True)
            edges += [relative[..., end] for end, edge, bound in ends if abs(edge - bound) > 1e-9]
        return any(edge.max() > -_NEGLIGIBLE for edge in edges)


def on_grid(
    model: PixelModel,
    theory: Theory,
    axes: Sequence[Axis],
    grids: Sequence[Array],
    maps: Array | None = None,
    foreground: Array | None = None,
    world: Any = None,
    distribute: bool = False,
    weight: Any = 1.0,
) -> Interpolated:
    """ln L (curve, *grids) for any values within the axes. The other arguments are those of `Scan.exact`."""
    team, sharers = (world or Alone(), Alone()) if distribute else (Alone(), world or Alone())
    heights, slopes = zip(*(axis.polynomials(g) for axis, g in zip(axes, grids, strict=True)), strict=True)

    def fit(function: Callable[[Array], Array], polynomials: Sequence[Array]) -> Interpolated:
        tolerance = TOLERANCE[len(axes)]
        return interpolate(lambda **at: function(theory(**at)), axes, polynomials, tolerance, sharers, weight)

    if len(axes) > 1:
        return fit(Likelihood(model, maps, theory() if maps is None else None, team), heights)
    if maps is not None and foreground is None:
        return fit(Likelihood(model, maps, team=team), heights)

    # C is linear in r, so tr C⁻¹C_fiducial = N − (r − r_fiducial) d ln det C/dr, and needs no solve.
    averaged = heights[0] - (grids[0] - theory.r) * slopes[0]
    if maps is None or foreground is None:
        bare = Likelihood(model, team=team)
        return fit(lambda cl: np.array([-bare.terms(cl)[0] / 2]), [averaged])

    # What differs between the splits' residuals is noise, which the covariance already holds.
    splits, common = len(foreground), foreground.mean(axis=0)
    likelihood = Likelihood(model, np.concatenate([maps, [common], foreground - common]), team=team)

    def curves(cl: Array) -> Array:
        log_det, chi2 = likelihood.terms(cl)
        shared = chi2[-splits - 1] - chi2[-splits:].sum() / max(splits * (splits - 1), 1)
        return -np.array([*(log_det + chi2[: -splits - 1]), shared, log_det]) / 2

    found = fit(curves, [np.hstack([heights[0], averaged])])
    plain, average = np.hsplit(found.values, 2)
    return replace(found, values=np.vstack([plain[:-2], plain[-2] + average[-1]]))
