"""The sum of the chosen foreground models."""

from collections.abc import Iterator, Sequence

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics.units import cmb_to_rj
from sigmar_core.sky import builtin, emitters

# Models of our own. Any other name is a PySM preset.
_MODELS = {"builtin": builtin.galaxy}


class Foregrounds:
    """`template_nside` is that of the coarsest template whose resolution limits the sky, if any."""

    def __init__(
        self,
        models: Sequence[str],
        nside: int,
        seed: int,
        stokes: str = "QU",
        small_scales: bool = False,
        dust_components: int = 1,
        ame_polarization: float | None = None,
        complexity: str = "medium",
    ) -> None:
        self.nside, self.stokes = nside, stokes
        self._emitters: list[emitters.Emitter] = []
        for name in models:
            if name in _MODELS:
                self._emitters += _MODELS[name](
                    nside, seed, "T" in stokes or ame_polarization is not None, small_scales, complexity
                )
            else:
                from sigmar_core.sky.pysm import Preset  # importing pysm3 takes seconds

                self._emitters.append(Preset(name, nside, seed, small_scales, ame_polarization).emitter())
        for number, dust in enumerate(list(self._emitters)):
            if "temp_d" in dust.indices:
                if dust_components == 2:
                    self._emitters[number] = emitters.two_component(dust)
                if ame_polarization is not None and "a2" not in models:
                    self._emitters.append(emitters.anomalous(dust, ame_polarization))
        self.template_nside = min(
            filter(None, (each.template_nside for each in self._emitters)), default=None
        )
        self.names = list({each.name: None for each in self._emitters})
        self.indices = {name: values for each in self._emitters for name, values in each.indices.items()}

    def parts(self, freqs_ghz: Array, gains: Array) -> dict[str, Array]:
        """Each foreground (stokes, npix) in the band that has these lines, as in `Passbands`."""
        found: dict[str, Array] = {}
        for each in self._emitters:
            for freq, gain in zip(freqs_ghz[gains != 0], gains[gains != 0], strict=True):
                found[each.name] = found.get(each.name, 0) + gain * each.emission(freq)[-len(self.stokes) :]
        return found

    def maps(self, freqs_ghz: Array) -> Iterator[Array]:
        """The sky at each frequency in turn, (stokes, npix) in µK_CMB."""
        for freq in np.reshape(freqs_ghz, (-1, 1)):
            nothing = np.zeros((len(self.stokes), 12 * self.nside**2))
            yield sum(self.parts(freq, 1 / cmb_to_rj(freq)).values(), nothing)
