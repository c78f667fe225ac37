"""PySM presets, with templates read from local files and resampled in harmonic space."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
from sigmar_core.templates import find_template

_SEED_COUNTS = {"ModifiedBlackBodyRealization": 3, "PowerLawRealization": 2}


class Preset:
    """One PySM preset at one resolution. `template_nside` is that of its coarsest polarized template."""

    def __init__(self, name: str, nside: int, seed: int) -> None:
        self.name, self.seed = name, seed
        self.template_nside: int | None = None
        config = dict(pysm3.sky.PRESET_MODELS[name])
        if count := _SEED_COUNTS.get(config.get("class", "")):
            config["seeds"] = stream(seed, "pysm", name).integers(2**32, size=count).tolist()
        self._pairs = [
            (part[f"{kind}_Q"], part[f"{kind}_U"])
            for part in ([config] if "class" in config else config.values())
            for kind in ("map", "angle")
            if f"{kind}_Q" in part
        ]
        with self._adapted():
            self._sky = pysm3.Sky(nside=nside, component_config={name: config})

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
            rows = [self._polarized(np.vstack([read(name, 0) for name in pair]), nside)[pair.index(path)]]
        else:
            stored = read(path, field)
            if len(stored) >= 3:
                rows = [*resample(stored[:1], nside), *self._polarized(stored[1:3], nside)]
                rows += [resample(row[None], nside)[0] for row in stored[3:]]
            else:
                rows = [resample(row[None], nside)[0] for row in stored]
        if unit is None:
            unit = template.extract_hdu_unit(self._find(path), field=field)
        return units.Quantity(to_ring(np.array(rows)).squeeze(), unit)

    def _polarized(self, maps: Array, nside: int) -> Array:
        self.template_nside = min(nside_of(maps), self.template_nside or nside_of(maps))
        return resample(maps, nside)
