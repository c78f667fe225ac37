import healpy as hp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sigmar_core.inference import likelihood, pseudo_cl
from sigmar_core.physics import harmonics
from sigmar_core.physics.spectra import BB
from sigmar_core.sky import footprints
from sigmar_core.sky.cmb import cmb_map
from support import assert_calibrated, run_jobs, small_manifest, upstream

EDGES, LMAX = np.arange(2, 192, 16), 191


@pytest.fixture(scope="module")
def namaster_maps(data):
    return hp.read_map(data / "namaster" / "mps.fits"), hp.read_map(data / "namaster" / "msk.fits")


def test_matches_namaster_reference_data(data, namaster_maps):
    sky, mask = namaster_maps
    theirs = np.loadtxt(data / "namaster" / "bm_nc_np_c00.txt")[:, 1]
    # The reference took its spectra with three Jacobi iterations, and has no guard bin above its last.
    mask_spectrum, coupled = hp.anafast(mask, iter=3), hp.anafast(sky * mask, iter=3) - 1.120082444e-8
    coupling = pseudo_cl.coupling_of_spectrum(mask_spectrum, LMAX)[: EDGES[-1], : EDGES[-1]]
    ours = (
        pseudo_cl.estimator(coupling, mask.mean(), np.ones(EDGES[-1]), EDGES).decouple @ coupled[: EDGES[-1]]
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_matches_pymaster(namaster_maps, pymaster):
    (sky, mask), edges = namaster_maps, np.append(EDGES, LMAX + 1)
    beam = hp.gauss_beam(np.radians(1), LMAX)
    field = pymaster.NmtField(mask, [sky], beam=beam, n_iter=0, n_iter_mask=0, lmax_mask=2 * LMAX)
    workspace = pymaster.NmtWorkspace.from_fields(
        field, field, pymaster.NmtBin.from_edges(edges[:-1], edges[1:])
    )
    ours = pseudo_cl.estimator(
        pseudo_cl.coupling_matrix(harmonics.to_nested(mask), LMAX), mask.mean(), beam, edges
    )
    theirs = workspace.decouple_cell(pymaster.compute_coupled_cell(field, field))[0]
    alm = harmonics.pixel_sums(harmonics.to_nested(sky * mask)[None].astype(float), LMAX)[0]
    np.testing.assert_allclose(ours.decouple @ harmonics.cross_spectrum(alm, alm), theirs, rtol=1e-6)
    np.testing.assert_allclose(ours.windows, workspace.get_bandpower_windows()[0, :, 0], atol=1e-7)


def test_errors_are_calibrated_over_many_skies(tmp_path):
    manifest = small_manifest(
        realizations=200,
        cosmology={"r": 0.003},
        instrument={"bands": [{"freq_ghz": 150, "depth_p": 3, "fwhm_arcmin": 60}]},
        survey={"nside": 32, "footprint": {"kind": "cap", "f_sky": 0.3}},
        sky={"foregrounds": [], "lensing_residual": 0.3},
        cleaning={"method": "none"},
    )
    (fits,) = run_jobs(manifest, tmp_path, {"inference.fit_a_lens": False})
    assert_calibrated(fits, 0.003, ["pte_bandpowers", "pte_eb", "pte_difference", "pte_regions"])


def test_the_foreground_bias_is_the_shift_that_foregrounds_cause(tmp_path):
    sweep = {"sky.foregrounds": [["builtin"], []]}
    manifest = small_manifest(realizations=30, cleaning={"fit_indices": False}, sweep=sweep)
    dirty, clean = ([fit.facts for fit in fits] for fits in run_jobs(manifest, tmp_path))
    extra = [a["r_hat"] - b["r_hat"] - a["bias_foreground"] for a, b in zip(dirty, clean, strict=True)]
    error = stats.sem(extra)
    assert abs(np.mean(extra)) < 3.5 * error
    assert dirty[0]["bias_foreground"] > 7 * error
    assert clean[0]["bias_foreground"] == 0


@given(r_hat=st.floats(-6, 6), sigma=st.floats(0.5, 2))
def test_the_upper_limit_is_that_of_a_truncated_gaussian(r_hat, sigma):
    expected = stats.truncnorm.ppf(0.95, -r_hat / sigma, np.inf, r_hat, sigma)
    assert likelihood.upper_limit(r_hat, sigma) == pytest.approx(expected, rel=1e-6)


def test_e_modes_do_not_leak_into_b_at_the_pole(spectra):
    mask, alm = footprints.cap(32, 0.1, 0, -90), []
    for seed in range(5):
        maps = cmb_map(spectra.unlensed, 0 * spectra.tensor, np.ones(81), 32, "QU", (seed,))
        alm.append(harmonics.Cut(mask)(harmonics.analysis(maps, 73)[1]))
    leaked = np.mean([harmonics.cross_spectrum(each, each) for each in alm], axis=0)[15:65] / mask.mean()
    assert np.mean(leaked / spectra.lensed[BB, 15:65]) < 1e-3


def test_the_analytic_covariance_agrees_with_monte_carlo(tmp_path):
    overrides = {"inference.covariance": "monte_carlo", "inference.covariance_realizations": 3000}
    ((fit,),) = run_jobs(small_manifest(), tmp_path, overrides)
    assert fit.facts["details"]["sigma_r_analytic"] == pytest.approx(fit.facts["sigma_r"], rel=0.05)
    assert fit.facts["details"]["sigma_r_analytic"] != fit.facts["sigma_r"]


def test_regions_disagree_when_foregrounds_are_left_in(tmp_path):
    ((fit,),) = run_jobs(small_manifest(cleaning={"method": "none"}), tmp_path)
    masks = upstream(fit, "coupling").read("masks")
    np.testing.assert_array_equal(masks[1:].sum(axis=0), masks[0])
    assert np.ptp(masks[1:].sum(axis=1)) <= 1
    assert fit.facts["details"]["pte_regions"] < 1e-6
