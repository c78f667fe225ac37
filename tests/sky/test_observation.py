import healpy as hp
import numpy as np
import pytest

from sigmar_core.physics.spectra import BB, EE, TE, TT
from sigmar_core.sky.cmb import cmb_map
from support import run_jobs, small_manifest, upstream


def test_the_cmb_has_its_spectra(spectra):
    scalar, tensor, beam = spectra.scalar(0.5), 0.1 * spectra.tensor, hp.gauss_beam(np.radians(0.5), 320)
    maps = cmb_map(scalar, tensor, beam, 128, "TQU", ("test",))
    measured = hp.anafast(hp.reorder(maps, n2r=True), lmax=250)[:4, 2:] / beam[2:251] ** 2
    expected, modes = (scalar + tensor)[:, 2:251], 2 * np.arange(2, 251) + 1
    for one, other, spectrum in ((TT, TT, TT), (EE, EE, EE), (BB, BB, BB), (TT, EE, TE)):
        variance = (expected[one] * expected[other] + expected[spectrum] ** 2) / modes
        weights = expected[spectrum] / variance
        information = weights @ expected[spectrum]
        assert weights @ measured[spectrum] / information == pytest.approx(1, abs=4 / np.sqrt(information))


def observed(tmp_path, bands, **survey):
    manifest = small_manifest(instrument={"bands": bands}, cleaning={"method": "none"})
    ((fit,),) = run_jobs(manifest, tmp_path, {f"survey.{key}": value for key, value in survey.items()})
    return upstream(fit, "cleaned", "observation").read("maps")


@pytest.mark.parametrize(("survey", "variance"), [({"splits": 4}, 4), ({"full_depth_splits": True}, 1)])
def test_each_split_has_its_share_of_the_depth(tmp_path, survey, variance):
    maps = observed(tmp_path, [{"freq_ghz": 90, "depth_p": 3}], **survey)
    expected = 2 * variance * (3 / hp.nside2resol(32, arcmin=True)) ** 2
    assert np.var(maps[0] - maps[1]) == pytest.approx(expected, rel=0.04)


def test_adding_a_band_leaves_the_others_alone(tmp_path):
    bands = [{"freq_ghz": 40, "depth_p": 9}, {"freq_ghz": 90, "depth_p": 3}]
    np.testing.assert_array_equal(observed(tmp_path, bands)[:, 1], observed(tmp_path, bands[1:])[:, 0])
