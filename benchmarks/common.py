"""What the benchmarks share: a clock, a simulated sky in memory, and a measured run of the command line."""

import importlib.util
import json
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from sigmar.manifest.resolve import resolve
from sigmar_core.cleaning.model import SkyModel
from sigmar_core.physics.bandpass import Passbands
from sigmar_core.physics.harmonics import band_limit
from sigmar_core.physics.noise import band_lines
from sigmar_core.physics.spectra import camb_spectra
from sigmar_core.physics.units import cmb_to_rj, pixel_sigma
from sigmar_core.sky.cmb import cmb_map
from sigmar_core.sky.foregrounds import Foregrounds
from sigmar_core.sky.noise import white_noise

CORES = len(psutil.Process().cpu_affinity())


def best_time(function, repeats=3):
    """The shortest of several calls in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return min(times), result


def has_peer(name):
    found = importlib.util.find_spec(name) is not None
    if not found:
        print(f"({name} is not importable, so it is not timed)")
    return found


@dataclass
class Sky:
    settings: object
    freq_ghz: np.ndarray
    depth_p: np.ndarray  # µK_CMB·arcmin
    sigma: np.ndarray  # of a pixel in Q or U
    cmb: np.ndarray
    maps: np.ndarray  # (band, stokes, pixel), NESTED

    def model(self, bandwidth=0, **priors):
        """The paper's sky model, in sharp or top-hat bands."""
        bands = Passbands.from_lines(
            [band_lines({"freq_ghz": f, "bandwidth": bandwidth}) for f in self.freq_ghz]
        )
        cleaning = self.settings.cleaning
        return SkyModel.from_settings(
            bands, cleaning.model, cleaning.index_priors.model_dump(exclude_none=True) | priors
        )


def observed_sky(nside, foregrounds, stokes="QU", preset="alonso_s4"):
    overrides = {"survey.nside": nside, "instrument.preset": preset, "inference.ell_max": 2 * nside}
    settings = resolve("quickstart", overrides)[0].settings
    freq = np.array([band.freq_ghz for band in settings.instrument.bands])
    depth = np.array([band.depth_p for band in settings.instrument.bands]) / cmb_to_rj(freq)
    sigma, lmax = pixel_sigma(depth, nside), band_limit(nside)
    spectra = camb_spectra(settings.cosmology.model_dump(exclude={"preset", "r"}), lmax)
    cmb = cmb_map(spectra.scalar(0.25), 0 * spectra.tensor, np.ones(lmax + 1), nside, stokes, ("benchmark",))
    maps = [
        cmb + sky + white_noise(np.full(len(stokes), sigma[band]), nside, stokes, ("benchmark", band))
        for band, sky in enumerate(Foregrounds(foregrounds, nside, 0, stokes).maps(freq))
    ]
    return Sky(settings, freq, depth, sigma, cmb, np.array(maps, np.float32))


@dataclass
class Measured:
    seconds: float
    memory_gb: float  # the peak over all processes together, counting shared pages once
    disk_gb: float  # the peak size of the store
    rows: list


def sigmar_run(manifest, store, *arguments, env=None):
    command = [
        str(Path(sys.executable).with_name("sigmar")),
        "run",
        manifest,
        "--json",
        "--store",
        str(store),
    ]
    output, memory, disk = Path(f"{store}.json"), 0, 0
    with output.open("w") as file:
        start = time.perf_counter()
        child = psutil.Popen([*command, *arguments], stdout=file, stderr=subprocess.DEVNULL, env=env)
        while True:
            with suppress(psutil.TimeoutExpired):
                code = child.wait(0.5)
                break
            with suppress(psutil.Error, OSError):
                memory = max(memory, sum(p.memory_full_info().pss for p in [child, *child.children(True)]))
                if int(2 * (time.perf_counter() - start)) % 10 == 0:
                    disk = max(disk, sum(path.stat().st_size for path in Path(store).rglob("*")))
        seconds = time.perf_counter() - start
    if code:
        sys.exit(f"{' '.join(command)} exited with {code}")
    return Measured(seconds, memory / 1e9, disk / 1e9, json.loads(output.read_text()))
