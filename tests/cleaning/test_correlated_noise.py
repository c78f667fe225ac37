import healpy as hp
import numpy as np
import pytest
from scipy import stats

from support import run_jobs, small_manifest, upstream


def test_noise_has_its_spectrum(tmp_path):
    bands = [
        {"freq_ghz": 90, "depth_p": 3, "ell_knee": 40, "alpha_knee": -2.5},
        {"freq_ghz": 150, "depth_p": 3},
    ]
    manifest = small_manifest(
        instrument={"bands": bands, "ell_knee": 20}, cleaning={"method": "none", "stokes": "TQU"}
    )
    ((fit,),) = run_jobs(manifest, tmp_path)
    first, second = upstream(fit, "cleaned", "observation").read("maps")
    ell = np.arange(2, 61)
    for noise, (knee, alpha) in zip((first - second) / 2, [(40, -2.5), (20, -1.9)], strict=True):
        expected = np.outer([0.5, 1, 1], np.radians(3 / 60) ** 2 * (1 + (ell / knee) ** alpha))
        ratio = hp.anafast(hp.reorder(noise, n2r=True), lmax=60)[:3, 2:] / expected
        for part in (ell < 20, ell >= 20):
            modes = 2 * ell[part] + 1
            assert np.average(ratio[:, part], 1, modes) == pytest.approx(
                [1] * 3, abs=4 * np.sqrt(2 / modes.sum())
            )


@pytest.mark.parametrize("cleaning", [{"nside_beta": 2, "priors": "fixed"}, {"fit_indices": False}])
def test_ptes_stay_uniform(tmp_path, cleaning):
    manifest = small_manifest(
        realizations=70, instrument={"preset": "alonso_s4", "ell_knee": 50}, cleaning=cleaning
    )
    fitted = "nside_beta" in cleaning
    (fits,) = run_jobs(manifest, tmp_path, {"sky.foregrounds": ["builtin"] * fitted})
    facts = [fit.facts | fit.facts["details"] for fit in fits]
    for name in ["pte"] if fitted else ["pte", "pte_bandpowers", "pte_eb", "pte_difference", "pte_regions"]:
        assert stats.kstest([each[name] for each in facts], "uniform").pvalue > 1e-3, name
    as_if_white = [stats.chi2.sf(each["chi2"], each["dof"]) for each in facts]
    assert stats.kstest(as_if_white, "uniform").pvalue < 0.01  # so the test above can tell
