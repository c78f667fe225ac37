import healpy as hp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sigmar_core.inference import likelihood, pseudo_cl
from sigmar_core.physics import harmonics
from support import missing, run_jobs, small_manifest

EDGES, LMAX = np.arange(2, 192, 16), 191


@pytest.fixture(scope="module")
def namaster_maps(data):
    return hp.read_map(data / "namaster" / "mps.fits"), hp.read_map(data / "namaster" / "msk.fits")


def coupled(sky, mask, iterations):
    alm = harmonics.analysis(harmonics.to_nested(sky * mask)[None].astype(float), LMAX, iterations)[0]
    return harmonics.cross_spectrum(alm, alm)


def test_matches_namaster_reference_data(data, namaster_maps):
    sky, mask = namaster_maps
    theirs = np.loadtxt(data / "namaster" / "bm_nc_np_c00.txt")[:, 1]
    # The reference has no guard bin above its last, so neither do we here.
    coupling = pseudo_cl.coupling_matrix(harmonics.to_nested(mask), LMAX)[: EDGES[-1], : EDGES[-1]]
    estimator = pseudo_cl.estimator(coupling, np.ones(EDGES[-1]), EDGES)
    ours = estimator.decouple @ (coupled(sky, mask, 3) - 1.120082444e-8)[: EDGES[-1]]
    print(f"within {np.abs(ours / theirs - 1).max():.1e}")
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)


def test_matches_pymaster(namaster_maps):
    try:
        import pymaster
    except ImportError:
        missing("pymaster is not installed; conda-forge has it as `namaster`")
    (sky, mask), edges = namaster_maps, np.append(EDGES, LMAX + 1)
    beam = hp.gauss_beam(np.radians(1), LMAX)
    field = pymaster.NmtField(mask, [sky], beam=beam, n_iter=0, n_iter_mask=0, lmax_mask=2 * LMAX)
    workspace = pymaster.NmtWorkspace.from_fields(
        field, field, pymaster.NmtBin.from_edges(edges[:-1], edges[1:])
    )
    ours = pseudo_cl.estimator(pseudo_cl.coupling_matrix(harmonics.to_nested(mask), LMAX), beam, edges)
    theirs = workspace.decouple_cell(pymaster.compute_coupled_cell(field, field))[0]
    np.testing.assert_allclose(ours.decouple @ coupled(sky, mask, 0), theirs, rtol=1e-6)
    np.testing.assert_allclose(ours.windows, workspace.get_bandpower_windows()[0, :, 0], atol=1e-7)


def test_errors_are_calibrated_over_many_skies(tmp_path):
    manifest = small_manifest(
        realizations=300,
        cosmology={"r": 0.003},
        instrument={"bands": [{"freq_ghz": 150, "depth_p": 3, "fwhm_arcmin": 60}]},
        survey={"nside": 32, "footprint": {"kind": "cap", "f_sky": 0.3}},
        sky={"foregrounds": [], "lensing_residual": 0.3},
        cleaning={"method": "none"},
    )
    (fits,) = run_jobs(manifest, tmp_path, {"inference.fit_a_lens": False})
    pulls = np.array([(fit.facts["r_hat"] - 0.003) / fit.facts["sigma_r"] for fit in fits])
    assert abs(pulls.mean()) < 3.5 / np.sqrt(300)
    assert abs(pulls.std() - 1) < 3.5 / np.sqrt(600)
    assert stats.kstest([fit.facts["pte_bandpowers"] for fit in fits], "uniform").pvalue > 1e-3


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
