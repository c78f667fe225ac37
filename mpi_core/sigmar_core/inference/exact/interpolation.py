"""A smooth, costly function of one or two parameters from as few evaluations as its accuracy needs.

The polynomial is in Newton's form on Leja points. Each new point then adds one term, whose size tells the
error, and terms are added only next to those that were large. So weakly coupled parameters cost about the
sum of their points, not the product.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import numpy as np

from sigmar_core.arrays import Array

_HIGHEST_DEGREE = 40
_MOST_POINTS = 200
_FASTEST_DECAY = 10  # a term that is smaller than its predecessor by more than this is so by accident

Degrees = tuple[int, ...]


@dataclass(frozen=True)
class Axis:
    """A parameter's range, in which the function is smooth in ln(value + shift). Places run from −1 to 1."""

    name: str
    low: float
    high: float
    shift: float

    @property
    def _half_span(self) -> float:
        return math.log((self.high + self.shift) / (self.low + self.shift)) / 2

    def value(self, place: Any) -> Any:
        return self.low + (self.low + self.shift) * np.expm1((place + 1) * self._half_span)

    def grid(self, count: int) -> Array:
        return self.value(np.linspace(-1, 1, count))

    def polynomials(self, values: Array) -> tuple[Array, Array]:
        """The Newton polynomials and their derivatives at values of the parameter, (degree, value) each."""
        place = np.log((values + self.shift) / (self.low + self.shift)) / self._half_span - 1
        heights, slopes = _newton(place)
        return heights, slopes / (self._half_span * (values + self.shift))


@cache
def _leja() -> tuple[Array, Array]:
    """The points, and the factors that make each polynomial 1 at its own point."""
    candidates = np.cos(np.linspace(0, np.pi, 4001))
    points, scales, product = [0.0], [], np.ones(len(candidates))
    for _ in range(_HIGHEST_DEGREE):
        product *= candidates - points[-1]
        best = np.argmax(np.abs(product).round(12))
        points.append(candidates[best])
        scales.append(1 / product[best])
        product /= product[best]
    return np.array(points), np.array(scales)


def _newton(place: Array) -> tuple[Array, Array]:
    heights, slopes = [np.ones(len(place))], [np.zeros(len(place))]
    for point, scale in zip(*_leja(), strict=False):
        slopes.append(scale * (slopes[-1] * (place - point) + heights[-1]))
        heights.append(scale * heights[-1] * (place - point))
    return np.array(heights), np.array(slopes)


@dataclass(frozen=True)
class Interpolated:
    values: Array  # (curve, *grid)
    evaluations: int
    error: float  # estimated from the last terms


def _steps(degrees: Degrees, step: int) -> list[Degrees]:
    moved = (tuple(d + step * (n == axis) for n, d in enumerate(degrees)) for axis in range(len(degrees)))
    return [each for each in moved if min(each) >= 0 and max(each) <= _HIGHEST_DEGREE]


def _with_predecessors(wanted: set[Degrees]) -> list[Degrees]:
    closed = {lower for each in wanted for lower in itertools.product(*(range(d + 1) for d in each))}
    return sorted(closed, key=lambda degrees: (sum(degrees), degrees))


def interpolate(
    function: Callable[..., Array],
    axes: Sequence[Axis],
    polynomials: Sequence[Array],
    tolerance: float,
    sharers: Any,
    weight: Any = 1.0,
) -> Interpolated:
    """Interpolate function(**parameters), an array of curves, until weight × error is within tolerance.

    `polynomials` holds each axis's Newton polynomials on the output grid, or any linear image of them.
    The ranks of `sharers` share out the points. Spare ranks work ahead, which does not change the result.
    """
    points = _leja()[0]
    at_points = _newton(points)[0]
    known: dict[Degrees, Array] = {}
    terms: dict[Degrees, Array] = {}
    sizes: dict[Degrees, float] = {}

    def evaluate(needed: list[Degrees]) -> None:
        missing = [each for each in needed if each not in known]
        while len(missing) % sharers.size:
            ahead = {step for each in needed[-1:] + missing[-1:] for step in _steps(each, 1)}
            spare = [each for each in sorted(ahead) if each not in known and each not in missing]
            if not spare:
                break
            missing.append(spare[0])
        mine = {
            each: function(**{axis.name: axis.value(points[d]) for axis, d in zip(axes, each, strict=True)})
            for each in missing[sharers.rank :: sharers.size]
        }
        for share in sharers.allgather(mine):
            known.update(share)

    def shape(degrees: Degrees) -> Array:
        return reduce(np.multiply.outer, [rows[d] for rows, d in zip(polynomials, degrees, strict=True)])

    def doubt(degrees: Degrees) -> float:
        earlier = [sizes[each] / _FASTEST_DECAY for each in _steps(degrees, -1)]
        return max(sizes[degrees], min(earlier, default=math.inf))

    wanted = {each for each in itertools.product(range(4), repeat=len(axes)) if sum(each) <= 3}
    while new := [each for each in _with_predecessors(wanted) if each not in terms]:
        evaluate(new)
        for degrees in new:
            so_far = sum(term * at_points[each, degrees].prod() for each, term in terms.items())
            terms[degrees] = known[degrees] - so_far
            reach = np.max(weight * np.abs(shape(degrees))) if any(degrees) else math.inf
            sizes[degrees] = float(np.abs(terms[degrees]).max() * reach)
        if len(terms) < _MOST_POINTS:
            wanted |= {step for each in terms if doubt(each) > tolerance for step in _steps(each, 1)}
    border = [each for each in terms if sum(step in terms for step in _steps(each, 1)) < len(axes)]
    values = np.tensordot(np.array(list(terms.values())).T, np.array([shape(each) for each in terms]), 1)
    return Interpolated(values, len(known), max(map(doubt, border)))
