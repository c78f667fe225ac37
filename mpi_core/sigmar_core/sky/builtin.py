"""A seeded Galaxy that needs no download: Gaussian fields under an envelope with a bright plane."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from sigmar_core.arrays import Array
from sigmar_core.physics import seds
from sigmar_core.physics.harmonics import band_limit, filtered, pixel_vectors, synthesis, unit_alm
from sigmar_core.physics.streams import stream
from sigmar_core.physics.units import cmb_to_rj
from sigmar_core.sky.emitters import Emitter
from sigmar_core.sky.small_scales import DUST_SLOPE, SYNCHROTRON_SLOPE, extend

_CLEAN_SHARE = 0.1
_EE_OVER_BB = 2.0
_CORRELATION = 0.2  # of polarized dust and synchrotron


@dataclass(frozen=True)
class _Shape:
    name: str
    ref_ghz: float
    bb_80: float  # D_ℓ in µK_CMB² at ℓ = 80 and ref_ghz, on the cleanest tenth of the sky
    slope: float  # of C_ℓ (Alonso §II.1)
    thickness: float  # the envelope is (sin|b| + thickness)^-steepness
    steepness: float
    polarized_share: float


DUST = _Shape("dust", seds.DUST_REF_GHZ, 28.0, DUST_SLOPE, 0.04, 1.0, 0.08)
SYNCHROTRON = _Shape("synchrotron", seds.SYNCHROTRON_REF_GHZ, 1.6, SYNCHROTRON_SLOPE, 0.04, 0.75, 0.15)

# Mean, standard deviation, slope of C_ℓ and its cut-off in ℓ, all chosen to resemble PySM's s1 and d1.
_INDICES = {
    "beta_s": (-3.0, 0.063, -2.0, 25),
    "beta_d": (1.54, 0.037, -2.0, 120),
    "temp_d": (20.9, 2.1, -2.7, 120),
    "curvature_s": (-0.052, 0.02, -2.0, 25),  # the mean is that of PySM's s3
}
_VARIATION = {"low": 0.0, "medium": 1.0, "high": 1.5}
_FAR_SHARE = 0.3  # of the dust's power, in the second layer of a complex sky


def _field(seed: int, name: str, nside: int, slope: float, cutoff: int) -> Array:
    """A smooth scalar field of zero mean and unit variance, the same at every Nside that resolves it."""
    ell = np.arange(2 * cutoff + 1.0)
    amplitude = (ell > 0) * np.maximum(ell, 1) ** (slope / 2) * np.exp(-((ell / cutoff) ** 2) / 2)
    alm = filtered(unit_alm(stream(seed, "galaxy", name), 2 * cutoff), amplitude)
    variance = (2 * np.sum(np.abs(alm) ** 2) - np.sum(np.abs(alm[: len(ell)]) ** 2)) / (4 * np.pi)
    return synthesis(filtered(alm, (ell <= band_limit(nside)) / np.sqrt(variance))[None], nside)[0]


def index_map(name: str, nside: int, seed: int, complexity: str = "medium", layer: str = "") -> Array:
    """One of the Galaxy's true indices, (npix,)."""
    mean, deviation, slope, cutoff = _INDICES[name]
    return mean + _VARIATION[complexity] * deviation * _field(seed, name + layer, nside, slope, cutoff)


def envelope(emitter: _Shape, nside: int, seed: int) -> Array:
    """Local brightness, with a mean square of 1 on the cleanest tenth of the sky."""

    def shape(nside: int) -> Array:
        x, _, z = pixel_vectors(nside).T
        disc = (np.hypot(z, 0.01) + emitter.thickness) ** -emitter.steepness
        bulge = 1 + 0.5 * x * np.exp(-((z / 0.3) ** 2))
        return disc * bulge * np.exp(0.3 * _field(seed, "clouds", nside, -1.5, 8))

    coarse = np.sort(shape(32))
    return shape(nside) / np.sqrt(np.mean(coarse[: int(_CLEAN_SHARE * len(coarse))] ** 2))


def _bb(emitter: _Shape, lmax: int) -> Array:
    ell = np.arange(lmax + 1.0)
    bb_80 = emitter.bb_80 * cmb_to_rj(np.array(emitter.ref_ghz)) ** 2 * 2 * np.pi / (80 * 81)
    return (ell >= 2) * bb_80 * (np.maximum(ell, 2) / 80) ** emitter.slope


def clean_sky_spectra(lmax: int) -> tuple[Array, Array]:
    """EE and BB on the cleanest tenth of the sky, each (2, ℓ): synchrotron and dust in µK_RJ²."""
    bb = np.array([_bb(SYNCHROTRON, lmax), _bb(DUST, lmax)])
    return _EE_OVER_BB * bb, bb


def _template(emitter: _Shape, nside: int, seed: int, intensity: bool, small_scales: bool) -> Array:
    """(T,) Q and U at the reference frequency, in µK_RJ."""
    lmax = band_limit(nside)

    def draw(mode: str) -> Array:
        own, shared = (unit_alm(stream(seed, "galaxy", name, mode), lmax) for name in (emitter.name, "both"))
        return filtered(
            np.sqrt(1 - _CORRELATION) * own + np.sqrt(_CORRELATION) * shared, np.sqrt(_bb(emitter, lmax))
        )

    fields = [synthesis(np.array([np.sqrt(_EE_OVER_BB) * draw("E"), draw("B")]), nside)]
    if intensity:
        polarized_rms = np.sqrt(
            (1 + _EE_OVER_BB) * (2 * np.arange(641) + 1) @ _bb(emitter, 640) / (4 * np.pi)
        )
        contrast = np.exp(0.3 * _field(seed, f"{emitter.name} T", nside, emitter.slope, 300))
        fields.insert(0, polarized_rms / emitter.polarized_share * contrast[None])
    brightness = envelope(emitter, nside, seed)
    fields = [field * brightness for field in fields]
    if small_scales:
        fields = [extend(field, nside, emitter.slope, (seed, "galaxy", emitter.name)) for field in fields]
    return np.concatenate(fields)


def galaxy(nside: int, seed: int, intensity: bool, small_scales: bool, complexity: str) -> list[Emitter]:
    """Dust and synchrotron. With `small_scales`, theirs are replaced as a template's would be.

    Indices are constant at `low` complexity. At `high` the synchrotron is curved, and the dust lies in two
    layers with their own indices and angles, so that it decorrelates between frequencies.
    """

    def template(shape: _Shape) -> Array:
        return _template(shape, nside, seed, intensity, small_scales)

    def indices(*names: str, layer: str = "") -> dict[str, Array]:
        return {name: index_map(name, nside, seed, complexity, layer) for name in names}

    near, power_law = (
        indices("beta_d", "temp_d"),
        indices("beta_s", *["curvature_s"] * (complexity == "high")),
    )
    layers, synchrotron = [(template(DUST), near)], template(SYNCHROTRON)
    if complexity == "high":
        far = template(replace(DUST, name="far dust"))
        scale = np.array([[1 - _FAR_SHARE] * 2, [_FAR_SHARE] * 2]) ** [
            1,
            0.5,
        ]  # intensities add, and so does power
        rows = [0, 1, 1][-len(far) :]
        layers = [
            (scale[0, rows, None] * layers[0][0], near),
            (scale[1, rows, None] * far, indices("beta_d", "temp_d", layer=" far")),
        ]

    def dust(freq_ghz: float) -> Array:
        return reduce(np.add, (maps * seds.dust(freq_ghz, *own.values()) for maps, own in layers))

    return [
        Emitter("dust", dust, near),
        Emitter(
            "synchrotron", lambda freq: synchrotron * seds.synchrotron(freq, *power_law.values()), power_law
        ),
    ]
