import ducc0
import healpy as hp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigmar_core.physics import harmonics
from sigmar_core.physics.streams import stream


def draw(lmax, fields, seed=0):
    alm = np.array([harmonics.unit_alm(stream(seed, field), lmax) for field in range(fields)])
    return harmonics.filtered(alm, np.arange(lmax + 1) >= 2)


def test_transforms_follow_healpy_signs():
    alm = draw(32, 3)
    theirs = hp.reorder(hp.alm2map(alm, 16), r2n=True)
    ours = np.vstack([harmonics.synthesis(alm[:1], 16), harmonics.synthesis(alm[1:], 16)])
    np.testing.assert_allclose(ours, theirs, atol=1e-10)
    np.testing.assert_allclose(harmonics.analysis(theirs[1:], 32, iterations=6), alm[1:], atol=1e-5)
    np.testing.assert_allclose(harmonics.cross_spectrum(*alm[:2]), hp.alm2cl(*alm[:2]), atol=1e-12)


@given(lmax=st.integers(2, 40), extra=st.integers(1, 20))
def test_a_higher_band_limit_only_adds_modes(lmax, extra):
    low, high = (harmonics.unit_alm(stream("any"), limit) for limit in (lmax, lmax + extra))
    np.testing.assert_array_equal(high[harmonics.ell_and_m(lmax + extra)[0] <= lmax], low)


def test_resampling_and_smoothing_act_on_harmonics():
    alm = draw(24, 2)
    coarse, fine = (harmonics.synthesis(alm, nside) for nside in (16, 64))
    np.testing.assert_allclose(harmonics.resample(coarse, 64), fine, atol=0.01 * fine.std())
    smoothed = harmonics.synthesis(harmonics.filtered(alm, hp.gauss_beam(np.radians(3), 24)), 64)
    np.testing.assert_allclose(harmonics.smooth(fine, 180), smoothed, atol=0.01 * fine.std())


@pytest.mark.parametrize("lmax", [100, 320])
def test_threads_change_no_bit(lmax):
    maps, before = np.random.default_rng(0).normal(size=(2, 12 * 128**2)), ducc0.misc.thread_pool_size()
    found = []
    for threads in (1, 3, before):
        ducc0.misc.resize_thread_pool(threads)
        found.append(harmonics.synthesis(harmonics.analysis(maps, lmax), 128))
    assert np.array_equal(found[0], found[1])
