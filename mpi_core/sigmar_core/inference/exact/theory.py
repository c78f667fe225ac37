"""The sky's spectra as a function of the parameters (Farhang §4.4–4.7)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics.spectra import BB, EE, TE, TT, Spectra

NORMALIZED_ELL = 220


def _to_smooth(parts: Array) -> Array:
    """Spectra (part, 4, ℓ) as logarithms, and TE as a correlation: interpolating these keeps power positive."""
    logs = np.log(np.maximum(parts[:, :TE], 1e-100))
    return np.hstack([logs, (parts[:, TE] * np.exp(-(logs[:, TT] + logs[:, EE]) / 2))[:, None]])


def _from_smooth(parts: Array) -> Array:
    return np.hstack(
        [np.exp(parts[:, :TE]), (parts[:, TE] * np.exp((parts[:, TT] + parts[:, EE]) / 2))[:, None]]
    )


@dataclass(frozen=True)
class Variation:
    """CAMB's spectra at a few values of one parameter, between which they are interpolated."""

    fiducial: float
    values: list[float]
    spectra: list[Spectra]

    def weights(self, at: float) -> Array:
        """Lagrange's, for each of the values."""
        return np.array([math.prod((at - b) / (a - b) for b in self.values if b != a) for a in self.values])


@dataclass(frozen=True)
class Theory:
    """The parameters are r, r_EE, r_BB, a_lens and those of `variations`.

    A_s follows the others so that the scalar TT stays fixed at ℓ = 220. Spectra below `ell_min` stay at their
    fiducial values, so that what the projection leaves of them says nothing about any parameter.
    """

    spectra: Spectra
    lmax: int
    r: float
    lensing_residual: float = 1.0
    ell_min: int = 2
    foregrounds: Any = 0.0  # (4, lmax + 1), which no parameter changes
    variations: Mapping[str, Variation] = field(default_factory=dict)
    ell_stop: float = math.inf  # from here up they stay fiducial too, since another likelihood takes over

    def fiducial(self, name: str) -> float:
        if name in self.variations:
            return self.variations[name].fiducial
        return self.lensing_residual if name == "a_lens" else self.r

    def _parts(self, spectra: Spectra) -> Array:
        return np.array([spectra.unlensed, spectra.lensed, spectra.tensor])[..., : self.lmax + 1]

    def _normalized(self, spectra: Spectra) -> Array:
        scale = self.spectra.lensed[TT, NORMALIZED_ELL] / spectra.lensed[TT, NORMALIZED_ELL]
        return _to_smooth(scale * self._parts(spectra))

    @cached_property
    def _tables(self) -> dict[str, Array]:
        return {
            name: np.array([*map(self._normalized, each.spectra)]) for name, each in self.variations.items()
        }

    def _at(self, values: Mapping[str, float]) -> Array:
        parts = self._parts(self.spectra)
        for name in values.keys() & self.variations.keys():
            varied = self.variations[name]
            change = np.tensordot(
                varied.weights(values[name]) - varied.weights(varied.fiducial), self._tables[name], 1
            )
            parts = _from_smooth(_to_smooth(parts) + change)
        amplitudes = np.full((4, 1), float(values.get("r", self.r)))
        for name, spectrum in (("r_EE", EE), ("r_BB", BB)):
            amplitudes[spectrum] = values.get(name, amplitudes[spectrum])
        scalar = parts[0] + values.get("a_lens", self.lensing_residual) * (parts[1] - parts[0])
        return scalar + amplitudes * parts[2] + self.foregrounds

    def __call__(self, **values: float) -> Array:
        """C_ℓ (4, lmax + 1), with the parameters that are not given at their fiducial values."""
        ell = np.arange(self.lmax + 1)
        return np.where((ell < self.ell_min) | (ell >= self.ell_stop), self._at({}), self._at(values))

    def derivative(self, name: str) -> Array:
        middle = self.fiducial(name)
        step = 1e-3 * float(np.ptp(self.variations[name].values)) if name in self.variations else 1.0
        return (self(**{name: middle + step}) - self(**{name: middle - step})) / (2 * step)
