"""The sum of the chosen foreground models."""

from collections.abc import Iterator, Sequence

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics.units import cmb_to_rj
from sigmar_core.sky import builtin

# Models of our own. Any other name is a PySM preset.
_MODELS = {"builtin": builtin.emission}


class Foregrounds:
    """The emission of several models. `template_nside` is that of the coarsest template read, if any."""

    def __init__(self, names: Sequence[str], nside: int, seed: int) -> None:
        self.nside, self.seed = nside, seed
        self._own = [_MODELS[name] for name in names if name in _MODELS]
        self._presets = []
        if presets := [name for name in names if name not in _MODELS]:
            from sigmar_core.sky.pysm import Preset  # importing pysm3 takes seconds

            self._presets = [Preset(name, nside, seed) for name in presets]
        self.template_nside = min((p.template_nside for p in self._presets if p.template_nside), default=None)

    def maps(self, freqs_ghz: Array, stokes: str) -> Iterator[Array]:
        """The sky at each frequency in turn, (stokes, npix) in µK_CMB."""
        own = [model(freqs_ghz, self.nside, stokes, self.seed) for model in self._own]
        for freq in freqs_ghz:
            parts = [next(model) for model in own] + [p.emission(freq)[-len(stokes) :] for p in self._presets]
            yield sum(parts, np.zeros((len(stokes), 12 * self.nside**2))) / cmb_to_rj(freq)
