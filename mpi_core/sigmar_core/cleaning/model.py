"""The sky model that Bayesian cleaning fits: the CMB, and foregrounds whose SEDs have free or fixed indices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics import seds
from sigmar_core.physics.bandpass import Passbands

# The paper's model has the first three of each.
COMPONENTS = ("cmb", "synchrotron", "dust", "ame", "dust2")
INDICES = ("beta_s", "beta_d", "temp_d", "curvature_s", "peak_ame_ghz", "beta_d2", "temp_d2")
COMPONENT_OF_INDEX = (1, 2, 2, 1, 3, 4, 4)
REFERENCE_GHZ = (None, seds.SYNCHROTRON_REF_GHZ, seds.DUST_REF_GHZ, seds.AME_REF_GHZ, seds.DUST_REF_GHZ)


@dataclass(frozen=True)
class Priors:
    """Gaussians cut off at bounds, each field (free index,). Means and widths may be (superpixel, index)."""

    mean: Array
    sigma: Array
    lower: Array
    upper: Array
    volume: int = 0  # to leave out the volume prior, the number of pixel values in a superpixel


class Packed(NamedTuple):
    """A sky model as compiled code takes it."""

    freq_ghz: Array  # (band, line)
    gain: Array  # (band, line)
    kinds: Array  # (component,): places in COMPONENTS
    values: Array  # of all INDICES; the free ones are overwritten
    free: Array  # (free index,): places in INDICES
    moved: Array  # (free index,): the column of the mixing matrix that each one changes


@dataclass(frozen=True)
class SkyModel:
    bands: Passbands
    priors: Priors
    free: tuple[str, ...] = INDICES[:3]
    components: tuple[str, ...] = COMPONENTS[:3]
    fixed: Mapping[str, float] = field(default_factory=dict)  # the curvature is 0 unless it is given

    @classmethod
    def from_settings(cls, bands: Passbands, foregrounds: Sequence[str], priors: Mapping[str, Any]) -> Self:
        """`priors` has a mean, sigma, bounds and `fixed` under the name of each index of the foregrounds."""
        free = tuple(name for name in INDICES if name in priors and not priors[name]["fixed"])
        rows = [[priors[name]["mean"], priors[name]["sigma"], *priors[name]["bounds"]] for name in free]
        mean, sigma, lower, upper = np.array(rows, float).reshape(-1, 4).T.copy()
        components = tuple(name for name in COMPONENTS if name in ("cmb", *foregrounds))
        fixed = {name: prior["mean"] for name, prior in priors.items() if prior["fixed"]}
        return cls(bands, Priors(mean, sigma, lower, upper), free, components, fixed)

    @property
    def is_the_papers(self) -> bool:
        return self.free == INDICES[:3] and self.components == COMPONENTS[:3]

    @cached_property
    def packed(self) -> Packed:
        kinds = [COMPONENTS.index(name) for name in self.components]
        free = [INDICES.index(name) for name in self.free]
        return Packed(
            self.bands.freq_ghz,
            self.bands.gain,
            np.array(kinds, np.int64),
            np.array([self.fixed.get(name, 0.0) for name in INDICES], float),
            np.array(free, np.int64),
            np.array([kinds.index(COMPONENT_OF_INDEX[index]) for index in free], np.int64),
        )

    def mixing(self, indices: Array) -> Array:
        """Alonso's F (band, component) at free indices (index,), in µK_CMB per unit of each component.

        The CMB is in µK_CMB, and the foregrounds are in µK_RJ at their reference frequencies.
        """
        freq_ghz, gain, kinds, values, free, _ = self.packed
        values = values.copy()
        values[free] = indices
        columns = [np.sum(gain * seds.of_component(kind, freq_ghz, values), axis=1) for kind in kinds[1:]]
        return np.transpose([np.ones(len(gain)), *columns])

    def slopes(self, indices: Array) -> Array:
        """The derivative along each free index of the one column of F that it moves, (index, band)."""
        steps = 1e-5 * np.eye(len(indices))
        changes = [(self.mixing(indices + step) - self.mixing(indices - step)).sum(axis=1) for step in steps]
        return np.reshape(changes, (-1, len(self.bands))) / 2e-5


@dataclass(frozen=True)
class Posterior:
    """Moments in each superpixel. A component's posterior mean in a pixel is its `weights` times the data.

    A cell is a superpixel or, where the ratios between the bands' noise vary, a part of one.
    """

    index_mean: Array  # (superpixel, index)
    index_cov: Array  # (superpixel, index, index)
    weights: Array  # (cell, component, band)
    weight_cov: Array  # (cell, component, band, band)
    noise_variance: Array  # (cell, component): the posterior mean of Alonso's N_T
    converged: Array  # (superpixel,)
