"""A seeded Galaxy that needs no download: Gaussian fields under an envelope with a bright plane."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics import seds
from sigmar_core.physics.harmonics import band_limit, filtered, pixel_vectors, synthesis, unit_alm
from sigmar_core.physics.streams import stream
from sigmar_core.physics.units import cmb_to_rj

_CLEAN_SHARE = 0.1
_EE_OVER_BB = 2.0
_CORRELATION = 0.2  # of polarized dust and synchrotron


@dataclass(frozen=True)
class _Emitter:
    name: str
    ref_ghz: float
    bb_80: float  # D_ℓ in µK_CMB² at ℓ = 80 and ref_ghz, on the cleanest tenth of the sky
    slope: float  # of C_ℓ (Alonso §II.1)
    thickness: float  # the envelope is (sin|b| + thickness)^-steepness
    steepness: float
    polarized_share: float


DUST = _Emitter("dust", seds.DUST_REF_GHZ, 28.0, -2.3, 0.04, 1.0, 0.08)
SYNCHROTRON = _Emitter("synchrotron", seds.SYNCHROTRON_REF_GHZ, 1.6, -2.7, 0.04, 0.75, 0.15)

# Mean, standard deviation, slope of C_ℓ and its cut-off in ℓ, all chosen to resemble PySM's s1 and d1.
_INDICES = {
    "beta_s": (-3.0, 0.063, -2.0, 25),
    "beta_d": (1.54, 0.037, -2.0, 120),
    "temp_d": (20.9, 2.1, -2.7, 120),
}


def _field(seed: int, name: str, nside: int, slope: float, cutoff: int) -> Array:
    """A smooth scalar field of zero mean and unit variance, the same at every Nside that resolves it."""
    ell = np.arange(2 * cutoff + 1.0)
    amplitude = (ell > 0) * np.maximum(ell, 1) ** (slope / 2) * np.exp(-((ell / cutoff) ** 2) / 2)
    alm = filtered(unit_alm(stream(seed, "galaxy", name), 2 * cutoff), amplitude)
    variance = (2 * np.sum(np.abs(alm) ** 2) - np.sum(np.abs(alm[: len(ell)]) ** 2)) / (4 * np.pi)
    return synthesis(filtered(alm, (ell <= band_limit(nside)) / np.sqrt(variance))[None], nside)[0]


def index_map(name: str, nside: int, seed: int) -> Array:
    """The true `beta_s`, `beta_d` or `temp_d` of the Galaxy, (npix,)."""
    mean, deviation, slope, cutoff = _INDICES[name]
    return mean + deviation * _field(seed, name, nside, slope, cutoff)


def envelope(emitter: _Emitter, nside: int, seed: int) -> Array:
    """Local brightness, with a mean square of 1 on the cleanest tenth of the sky."""

    def shape(nside: int) -> Array:
        x, _, z = pixel_vectors(nside).T
        disc = (np.hypot(z, 0.01) + emitter.thickness) ** -emitter.steepness
        bulge = 1 + 0.5 * x * np.exp(-((z / 0.3) ** 2))
        return disc * bulge * np.exp(0.3 * _field(seed, "clouds", nside, -1.5, 8))

    coarse = np.sort(shape(32))
    return shape(nside) / np.sqrt(np.mean(coarse[: int(_CLEAN_SHARE * len(coarse))] ** 2))


def _template(emitter: _Emitter, nside: int, stokes: str, seed: int) -> Array:
    """The emission at the reference frequency, (stokes, npix) in µK_RJ."""
    ell = np.arange(band_limit(nside) + 1.0)
    bb_80 = emitter.bb_80 * cmb_to_rj(np.array(emitter.ref_ghz)) ** 2 * 2 * np.pi / (80 * 81)
    bb = (ell >= 2) * bb_80 * (np.maximum(ell, 2) / 80) ** emitter.slope

    def draw(mode: str) -> Array:
        own, shared = (
            unit_alm(stream(seed, "galaxy", n, mode), len(ell) - 1) for n in (emitter.name, "both")
        )
        return filtered(np.sqrt(1 - _CORRELATION) * own + np.sqrt(_CORRELATION) * shared, np.sqrt(bb))

    maps = synthesis(np.array([np.sqrt(_EE_OVER_BB) * draw("E"), draw("B")]), nside)
    if "T" in stokes:
        polarized_rms = np.sqrt((1 + _EE_OVER_BB) * np.sum((2 * ell + 1) * bb) / (4 * np.pi))
        contrast = np.exp(0.3 * _field(seed, f"{emitter.name} T", nside, emitter.slope, 300))
        maps = np.vstack([polarized_rms / emitter.polarized_share * contrast, maps])
    return maps * envelope(emitter, nside, seed)


def emission(freqs_ghz: Array, nside: int, stokes: str, seed: int) -> Iterator[Array]:
    """Dust plus synchrotron at each frequency in turn, (stokes, npix) in µK_RJ."""
    dust, synchrotron = (_template(emitter, nside, stokes, seed) for emitter in (DUST, SYNCHROTRON))
    beta_s, beta_d, temp_d = (index_map(name, nside, seed) for name in _INDICES)
    for freq in freqs_ghz:
        yield dust * seds.dust(freq, beta_d, temp_d) + synchrotron * seds.synchrotron(freq, beta_s)
