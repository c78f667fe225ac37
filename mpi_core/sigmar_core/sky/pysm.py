"""PySM presets, with templates read from local files and resampled in harmonic space."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from string import digits
from typing import Any
from unittest.mock import patch

import healpy as hp
import numpy as np
import pysm3
from pysm3 import units
from pysm3.models import dust, power_law, template

from sigmar_core.arrays import Array
from sigmar_core.physics.harmonics import nside_of, resample, to_nested, to_ring
from sigmar_core.physics.streams import stream
from sigmar_core.sky.emitters import Emitter
from sigmar_core.sky.small_scales import DUST_SLOPE, SYNCHROTRON_SLOPE, extend
from sigmar_core.templates import find_template

_INDEX_ATTRIBUTES = {"beta_s": "pl_index", "beta_d": "mbb_index", "temp_d": "mbb_temperature"}
_SEED_COUNTS = {"ModifiedBlackBodyRealization": 3, "PowerLawRealization": 2}


class Preset:
    """One PySM preset at one resolution."""

    def __init__(
        self, name: str, nside: int, seed: int, small_scales: bool, ame_polarization: float | None
    ) -> None:
        self.name, self.nside, self.seed = name, nside, seed
        self.template_nside: int | None = None
        config = deepcopy(pysm3.sky.PRESET_MODELS[name])
        parts = [config] if "class" in config else list(config.values())
        for part in parts:
            if "pol_frac" in part and ame_polarization is not None:
                part["pol_frac"] = ame_polarization
        self._slope = (
            {"d": DUST_SLOPE, "s": SYNCHROTRON_SLOPE}.get(name.rstrip(digits)) if small_scales else None
        )
        self._polarizations: dict[tuple[str, str], Array] = {}
        self._intensities = [part.get("map_I") for part in parts]
        if count := _SEED_COUNTS.get(config.get("class", "")):
            config["seeds"] = stream(seed, "pysm", name).integers(2**32, size=count).tolist()
        self._pairs = [
            (part[f"{kind}_Q"], part[f"{kind}_U"])
            for part in parts
            for kind in ("map", "angle")
            if f"{kind}_Q" in part
        ]
        with self._adapted():
            self._sky = pysm3.Sky(nside=nside, component_config={name: config})

    def emitter(self) -> Emitter:
        model, *others = self._sky.components
        indices = {
            index: to_nested(np.resize(np.asarray(getattr(model, attribute), float), 12 * self.nside**2))
            for index, attribute in _INDEX_ATTRIBUTES.items()
            if not others and np.size(getattr(model, attribute, ())) in (1, 12 * self.nside**2)
        }
        return Emitter(self.name, self.emission, indices, self.template_nside)

    def emission(self, freq_ghz: float) -> Array:
        """T, Q and U at one frequency, (3, npix) NESTED in µK_RJ."""
        with self._adapted(freq_ghz):
            # PySM leaves Q and U unscaled exactly at the reference frequency of T, so step off it.
            maps = self._sky.get_emission(freq_ghz * (1 + 1e-12) * units.GHz)
        return to_nested(np.asarray(maps.to_value(units.uK_RJ), float))

    @contextmanager
    def _adapted(self, freq_ghz: float = 0.0) -> Iterator[None]:
        """PySM has no hooks for where files come from, how they change Nside, or what it draws."""
        with ExitStack() as stack:
            stack.enter_context(patch.object(pysm3.utils.RemoteData, "get", lambda _, name: self._find(name)))
            stack.enter_context(patch.object(template, "read_map", self._read_map))
            # These kernels are array expressions: compiling them takes far longer than running them.
            for module in (dust, power_law):
                plain = {
                    name: item.py_func for name, item in vars(module).items() if hasattr(item, "py_func")
                }
                stack.enter_context(patch.multiple(module, **plain))
            stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
            rng = stream(self.seed, "pysm", self.name, repr(float(freq_ghz)))
            np.random.seed(rng.integers(2**32))  # noqa: NPY002
            yield

    def _find(self, name: str) -> str:
        return str(find_template(str(name), self.name))

    def _read_map(
        self, path: str, nside: int, unit: Any = None, field: Any = 0, map_dist: None = None
    ) -> Any:
        def read(name: str, field: Any) -> Array:
            return np.atleast_2d(hp.read_map(self._find(name), field=field, nest=True, dtype=np.float64))

        pair = next((pair for pair in self._pairs if path in pair), None)
        if pair:
            if pair not in self._polarizations:
                self._polarizations[pair] = self._amplitude(
                    np.vstack([read(name, 0) for name in pair]), nside
                )
            rows = [self._polarizations[pair][pair.index(path)]]
        else:
            stored = read(path, field)
            amplitudes = 3 if len(stored) >= 3 else int(path in self._intensities)
            groups = (group for group in np.split(stored[:amplitudes], [1]) if len(group))
            rows = [row for group in groups for row in self._amplitude(group, nside)]
            rows += [resample(row[None], nside)[0] for row in stored[amplitudes:]]
        if unit is None:
            unit = template.extract_hdu_unit(self._find(path), field=field)
        return units.Quantity(to_ring(np.array(rows)).squeeze(), unit)

    def _amplitude(self, maps: Array, nside: int) -> Array:
        if self._slope:
            return extend(maps, nside, self._slope, (self.seed, "pysm", self._slope.hex()))
        if len(maps) == 2:
            self.template_nside = min(nside_of(maps), self.template_nside or nside_of(maps))
        return resample(maps, nside)
