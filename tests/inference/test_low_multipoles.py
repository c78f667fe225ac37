import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigmar_core.inference import likelihood
from sigmar_core.inference.exact import posterior
from support import assert_calibrated, run_jobs, small_manifest

SATELLITE = {"nside": 16, "footprint": {"kind": "cap", "f_sky": 1, "galactic_cut": {"lat_deg": 25}}}


def test_few_modes_give_the_exact_likelihood_of_the_whole_sky(spectra):
    ell, rng = np.arange(2, 12), np.random.default_rng(0)
    tensor, noise, modes = spectra.tensor[2, ell], 3e-6, 2 * ell + 1
    total = 0.003 * tensor + noise
    measured = total * rng.chisquare(modes) / modes
    arguments = measured - noise, np.diag(2 * total**2 / modes), tensor[None]
    grid, ours = likelihood.FewModes(*arguments, np.array([0.003]), total, ell > 0).curve(
        likelihood.fit_amplitudes(*arguments)
    )
    model = grid[:, None] * tensor + noise
    exact = -(measured / model + np.log(model)) @ modes / 2
    np.testing.assert_allclose(ours, exact - exact.max(), atol=1e-8)


@given(seed=st.integers(0, 1000), modes=st.floats(2, 20))
def test_nearly_degenerate_amplitudes_give_one_smooth_peak(seed, modes):
    templates, fiducial, total = (
        np.array([[75, 65, 60, 48], [1, 1, 1, 1.0]]),
        np.array([0, 0.5]),
        np.full(4, 1.5),
    )
    covariance = np.diag(2 * total**2 / modes)
    measured = 0.5 + np.random.default_rng(seed).normal(size=4) * np.sqrt(np.diag(covariance))
    guess = likelihood.fit_amplitudes(measured, covariance, templates)
    grid, log_like = likelihood.FewModes(measured, covariance, templates, fiducial, total, total > 0).curve(
        guess
    )
    assert posterior.peak(grid, log_like).sigma > 0.05 * guess.sigma_r


def test_limits_from_the_lowest_bandpowers_cover(tmp_path):
    manifest = small_manifest(
        realizations=150,
        cosmology={"r": 0.01},
        instrument={"bands": [{"freq_ghz": 150, "depth_p": 3}]},
        survey={"nside": 8, "footprint": {"kind": "cap", "f_sky": 1}},
        sky={"foregrounds": []},
        cleaning={"method": "none"},
        inference={"estimator": "scalar_b", "ell_min": 2, "ell_max": 9, "delta_ell": 1, "fit_a_lens": False},
    )
    (fits,) = run_jobs(manifest, tmp_path)
    falls = np.array([np.interp(0.01, fit.read("r"), fit.read("log_like_r")[0]) for fit in fits])
    assert np.mean(falls > -0.5) == pytest.approx(0.683, abs=3.5 * np.sqrt(0.22 / 150))
    assert np.mean(falls > -2) == pytest.approx(0.954, abs=3.5 * np.sqrt(0.044 / 150))
    assert np.mean([fit.facts["r_upper_95"] > 0.01 for fit in fits]) > 0.9


@pytest.mark.parametrize("cleaning", [{"nside_beta": 8}, {"nside_beta": 2, "priors": "fixed"}])
def test_cleaned_pixels_are_unbiased_and_their_intervals_cover(tmp_path, cleaning):
    manifest = small_manifest(
        realizations=40,
        instrument={"preset": "litebird", "without_ghz": [50, 68, 89, 166, 235, 337]},
        survey=SATELLITE,
        sky={"complexity": "low"},
        cleaning=cleaning,
        inference={"method": "exact", "ell_min": 2, "nside": 4},
    )
    (fits,) = run_jobs(manifest, tmp_path)
    r_hat = np.array([fit.facts["r_hat"] for fit in fits])
    assert abs(r_hat.mean()) < 3.5 * r_hat.std() / np.sqrt(40)
    falls = np.array([np.interp(0, fit.read("r"), fit.read("log_like_r")[0]) for fit in fits])
    assert np.mean(falls > -0.5) == pytest.approx(0.683, abs=3.5 * np.sqrt(0.22 / 40))
    assert np.mean(falls > -2) > 0.85


def test_bandpowers_take_over_above_the_pixels(tmp_path, pymaster):
    above = {"estimator": "pure_b", "ell_min": 12, "ell_max": 64, "fit_a_lens": False}
    exact = {"method": "exact", "ell_min": 2, "nside": 4}
    manifest = small_manifest(
        realizations=16,
        cosmology={"r": 0.02},
        instrument={"bands": [{"freq_ghz": 150, "depth_p": 3}]},
        survey={"nside": 32, "footprint": {"kind": "cap", "f_sky": 0.8}},
        sky={"foregrounds": []},
        cleaning={"method": "none"},
        sweep={"inference": [{**exact, "bandpowers": above}, above]},
    )
    joined, high = run_jobs(manifest, tmp_path)
    assert_calibrated(joined, 0.02)
    assert all(a.facts["sigma_r"] < b.facts["sigma_r"] for a, b in zip(joined, high, strict=True))
