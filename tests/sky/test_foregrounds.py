import healpy as hp
import numpy as np
import pytest

from brute_force import rj_per_cmb
from sigmar_core.physics import harmonics
from sigmar_core.sky import builtin
from sigmar_core.sky.foregrounds import Foregrounds


@pytest.mark.usefixtures("templates")
@pytest.mark.parametrize("preset", ["d1", "s1"])
def test_presets_match_pysm_outputs(data, preset):
    freqs = np.array([30.0, 100.0, 353.0])
    for freq, ours in zip(freqs, Foregrounds([preset], 64, 0, "TQU").maps(freqs), strict=True):
        theirs = hp.read_map(data / "pysm_outputs" / f"{preset}_{freq:.0f}GHz.fits", (0, 1, 2), nest=True)
        np.testing.assert_allclose(
            ours * rj_per_cmb(freq), theirs, rtol=1e-4, atol=1e-7 * np.abs(theirs).max()
        )


@pytest.mark.usefixtures("templates")
def test_dust_polarization_is_continuous_at_its_intensity_reference():
    below, at = Foregrounds(["d1"], 64, 0).maps(np.array([544.999, 545.0]))
    np.testing.assert_allclose(at, below, rtol=1e-3)


@pytest.mark.parametrize(("freq", "expected"), [(353.0, 28.0), (23.0, 1.6)])
def test_builtin_has_the_stated_power_on_the_clean_sky(freq, expected):
    (maps,) = Foregrounds(["builtin"], 128, 0).maps(np.array([freq]))
    level = builtin.envelope(builtin.DUST, 128, 0)
    mask = level < np.quantile(level, 0.1)
    weight = np.exp(-((level / np.quantile(level, 0.1)) ** 8))  # smooth, so that the plane does not leak in
    _, ee, bb = hp.anafast(hp.reorder(weight * np.vstack([0 * level, maps]), n2r=True), lmax=100, iter=0)[
        :3, 60:
    ]
    ell = np.arange(60, 101)
    assert np.mean((ee + bb) * ell * (ell + 1) / (2 * np.pi)) / np.mean(weight**2) == pytest.approx(
        3 * expected, rel=0.2
    )
    in_plane = np.abs(harmonics.pixel_vectors(128)[:, 2]) < 0.05
    assert maps[:, in_plane].std() > 5 * maps[:, mask].std()


def test_builtin_depends_on_its_seed_only():
    first, again, other = (next(Foregrounds(["builtin"], 16, s).maps(np.array([90.0]))) for s in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.5
