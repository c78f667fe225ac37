import healpy as hp
import numpy as np
import pytest

from sigmar.errors import BadInput
from sigmar.manifest import bandpowers
from sigmar.manifest.resolve import resolve
from sigmar_core.inference import pseudo_cl, pure_b
from sigmar_core.physics import harmonics
from sigmar_core.physics.spectra import BB
from sigmar_core.sky import footprints
from sigmar_core.sky.cmb import cmb_map
from support import assert_calibrated, run_jobs, small_manifest, upstream

PURE = {"estimator": "pure_b", "ell_min": 20, "ell_max": 64, "apodization_deg": 15}


def test_matches_namaster_reference_data(data, pymaster):
    sky, weights = (
        hp.read_map(data / "namaster/mps.fits", [1, 2], nest=True),
        hp.read_map(data / "namaster/msk.fits", nest=True),
    )
    theirs, edges = np.loadtxt(data / "namaster/bm_nc_yp_c22.txt")[:, 4], np.arange(2, 192, 16)
    b = pure_b.Purifier(pure_b.windows(weights.astype(float)), 191)(np.array(sky, float))[1]
    estimator = pseudo_cl.estimator(
        pure_b.coupling_matrix(weights.astype(float), 191)[:178, :178], 1, np.ones(178), edges
    )
    ours = estimator.decouple @ (harmonics.cross_spectrum(b, b)[:178] - 8.781446364e-10)
    # The reference refined its transforms by iteration, which matters below ℓ = 18 and above 2·Nside.
    np.testing.assert_allclose(ours[1:8], theirs[1:8], rtol=1e-3)
    assert ours[0] == pytest.approx(theirs[0], rel=0.01)


def test_modes_equal_pymasters(pymaster):
    weights, maps = (
        pure_b.apodized(footprints.cap(32, 0.2, 30, -50), None, 15, "C1"),
        np.random.default_rng(0).normal(size=(2, 12288)),
    )
    maps *= weights > 0
    field = pymaster.NmtField(
        harmonics.to_ring(weights), harmonics.to_ring(maps), purify_b=True, n_iter=0, n_iter_mask=3
    )
    ours = pure_b.Purifier(pure_b.windows(weights), 95)(maps)
    np.testing.assert_allclose(ours[0], field.get_alms()[0], atol=1e-12)
    # The two codes iterate differently towards the weights' highest multipoles.
    error, power = (harmonics.cross_spectrum(b, b)[2:] for b in (ours[1] - field.get_alms()[1], ours[1]))
    assert np.all(error < np.where(np.arange(2, 96) < 20, 5e-3, 1e-4) * power)


def test_a_pure_e_sky_stays_pure_e(spectra, pymaster):
    mask = footprints.cap(128, 0.1, 30, -50)
    weights = pure_b.apodized(mask, None, 10, "C1")
    maps = (
        cmb_map(spectra.unlensed, 0 * spectra.tensor, harmonics.gaussian_beam(30, 320), 128, "QU", ()) * mask
    )
    pure, plain = (
        pure_b.Purifier(pure_b.windows(weights), 200)(maps)[1],
        harmonics.pixel_sums(maps * weights, 200)[1],
    )
    lensing = spectra.lensed[BB, 30:130].mean() * np.mean(weights**2)
    leaked, without = (harmonics.cross_spectrum(b, b)[30:130].mean() / lensing for b in (pure, plain))
    print(f"E leaks {leaked:.1e} of the lensing B modes, and {without:.2f} without purifying")
    assert leaked < 2e-3
    assert without > 0.1


def uneven_survey(folder, nside=32):
    """Hits that fall by a factor of 30 towards the edge of a cap."""
    height = harmonics.pixel_vectors(nside) @ hp.ang2vec(60, -55, lonlat=True)
    hp.write_map(
        folder / "hits.fits",
        np.where(height > 0.3, 30 ** ((height - 1) / 0.7), 0),
        nest=True,
        coord="G",
        dtype=float,
    )
    return {"nside": nside, "splits": 3, "footprint": {"kind": "file", "path": folder / "hits.fits"}}


REAL = [
    {"freq_ghz": freq, "depth_p": depth, "fwhm_arcmin": fwhm, "bandwidth": 0.25}
    for freq, depth, fwhm in (
        (27, 20, 200),
        (39, 15, 150),
        (93, 2, 100),
        (145, 2, 80),
        (225, 4, 70),
        (280, 10, 60),
    )
]


@pytest.mark.parametrize("cleaning", [{"nside_beta": 0}, {"method": "nilc"}])
def test_errors_are_calibrated_with_hits_beams_and_bandpasses(tmp_path, pymaster, cleaning):
    manifest = small_manifest(
        realizations=40,
        cosmology={"r": 0.01},
        instrument={"bands": REAL, "ell_knee": 15},
        survey=uneven_survey(tmp_path),
        sky={"complexity": "low"},
        cleaning=cleaning,
        inference={**PURE, "fit_a_lens": False},
    )
    (fits,) = run_jobs(manifest, tmp_path / "store")
    assert_calibrated(
        fits, 0.01, ["pte_bandpowers", *["pte"] * ("method" not in cleaning)], "method" in cleaning
    )


def test_only_observed_pixels_count_and_a_pure_cmb_is_equal_in_every_band(tmp_path, pymaster):
    bands = [{**band, "depth_p": 1e-3} for band in REAL]
    manifest = small_manifest(
        instrument={"bands": bands},
        survey=uneven_survey(tmp_path, 64),
        sky={"foregrounds": []},
        inference=PURE,
    )
    ((fit,),) = run_jobs(manifest, tmp_path / "store")
    observed, mask = (upstream(fit, "footprint").read(name) for name in ("observed", "mask"))
    assert not upstream(fit, "cleaned", "observation").read("maps")[..., ~observed].any()
    maps = upstream(fit, "cleaned", "common_beam").read("maps", (0,))[..., mask]
    assert np.abs(maps - maps[0]).max() < 0.01 * maps.std()
    assert np.abs(upstream(fit, "cleaned").read("cmb")[..., mask] - maps[0]).max() < 0.03 * maps.std()


def test_a_band_with_its_own_hits_has_that_noise_and_the_fit_knows(tmp_path, pymaster):
    survey, bands = uneven_survey(tmp_path, 16), [{**band, "fwhm_arcmin": 0} for band in REAL]
    hp.write_map(tmp_path / "own.fits", np.arange(1.0, 193), nest=True, coord="G", dtype=float)
    bands[0]["hits"], bands[5]["external"] = tmp_path / "own.fits", True
    inference = {**PURE, "ell_min": 10, "ell_max": 32, "delta_ell": 5}
    manifest = small_manifest(
        instrument={"bands": bands}, survey=survey, sky={"complexity": "low"}, inference=inference
    )
    (per_superpixel,), (fit,) = run_jobs(
        manifest, tmp_path / "store", {"sweep": {"cleaning.nside_beta": [2, 0]}}
    )
    hits, maps = (
        hp.read_map(survey["footprint"]["path"], nest=True),
        upstream(fit, "cleaned", "observation").read("maps"),
    )
    noise, seen = maps.var(axis=0, ddof=1).mean(axis=1) * hp.nside2resol(16, arcmin=True) ** 2 / 3, hits > 0
    for band, own in ((0, np.repeat(np.arange(1, 193) / 192, 16)), (2, hits / hits.max()), (5, 1)):
        assert np.mean((noise[band] * own)[seen]) == pytest.approx(bands[band]["depth_p"] ** 2, rel=0.08)
    for facts in (fit.facts, per_superpixel.facts):
        assert abs(facts["chi2"] - facts["dof"]) < 3.5 * np.sqrt(2 * facts["dof"])


def test_calibration_errors_shift_r_as_they_should(tmp_path, spectra, pymaster):
    band = {"freq_ghz": 150, "depth_p": 0.3}
    errors = {}, {"gain_error": 0.05}, {"angle_error_deg": 2}, {"angle_error_deg": -2}
    sweep = {"instrument": [{"bands": [band | error]} for error in errors]}
    manifest = small_manifest(
        sky={"foregrounds": []}, cleaning={"method": "none"}, inference=PURE, sweep=sweep
    )
    (plain,), (gain,), (angle,), (opposite,) = run_jobs(manifest, tmp_path)
    assert np.mean(gain.read("bandpowers") / plain.read("bandpowers")) == pytest.approx(1.05**2, rel=0.01)
    leaked = angle.read("windows") @ spectra.lensed[1, :74] * np.sin(np.radians(4)) ** 2
    both = (angle.read("bandpowers") + opposite.read("bandpowers")) / 2  # chance EB cancels
    assert np.mean((both - plain.read("bandpowers")) / leaked) == pytest.approx(1, abs=0.25)
    shift = angle.facts["r_hat"] - plain.facts["r_hat"]
    assert angle.facts["details"]["bias_calibration"] == pytest.approx(shift, rel=0.05)


def test_a_shifted_band_changes_the_foregrounds_alone(tmp_path):
    manifest = small_manifest(cleaning={"method": "none"})
    sweep = {
        "instrument": [
            {"bands": [{"freq_ghz": f, "depth_p": 1, "freq_error": e}]} for f, e in ((100, 0.1), (110, 0))
        ]
    }
    shifted, moved = (
        upstream(fit, "cleaned", "foregrounds").read("maps")
        for (fit,) in run_jobs(manifest, tmp_path, {"sweep": sweep})
    )
    np.testing.assert_allclose(shifted, moved, rtol=1e-4, atol=1e-4)


def test_a_dust_template_takes_up_a_dust_residual(tmp_path):
    cleaning = {"fit_indices": False, "index_priors": {"beta_d": {"mean": 1.3}}}
    manifest = small_manifest(
        cleaning=cleaning, sky={"complexity": "low"}, sweep={"inference.dust_template": [False, True]}
    )
    (plain,), (marginalized,) = run_jobs(manifest, tmp_path, {"inference.fit_a_lens": False})
    assert plain.facts["bias_foreground"] > 3 * plain.facts["sigma_r"]
    assert abs(marginalized.facts["bias_foreground"]) < 0.1 * plain.facts["bias_foreground"]
    assert marginalized.facts["sigma_r"] > plain.facts["sigma_r"]


def test_refusals(tmp_path, monkeypatch):
    with pytest.raises(BadInput, match="partly or unevenly observed; use `pure_b`"):
        resolve(small_manifest(survey=uneven_survey(tmp_path)))
    monkeypatch.setattr(bandpowers, "find_spec", lambda name: None)
    with pytest.raises(BadInput, match="conda install -c conda-forge namaster"):
        resolve(small_manifest(inference=PURE))


@pytest.mark.parametrize("shape", ["C1", "C2"])
def test_the_taper_is_pymasters(pymaster, shape):
    mask = footprints.cap(32, 0.3, 20, -50) & ~footprints.cap(32, 0.002, 30, -40)
    theirs = harmonics.to_nested(pymaster.mask_apodization(harmonics.to_ring(mask * 1.0), 12, shape))
    np.testing.assert_allclose(pure_b.apodized(mask, None, 12, shape), theirs, atol=1e-12)
