import healpy as hp
import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given, settings
from hypothesis import strategies as st

from pixel_skies import (
    assembled,
    brute_covariance,
    brute_signal,
    draw,
    footprint,
    harmonic_maps,
    kept_modes,
    toy_model,
    toy_spectra,
)
from sigmar_core.errors import BadData
from sigmar_core.inference.exact.large_scales import LEAKAGE, large_scale_modes
from sigmar_core.inference.exact.model import Likelihood, Noise, PixelModel
from sigmar_core.physics.pixel_window import pixel_window

CL = toy_spectra(20)


def worst(ours, theirs):
    return np.max(np.abs(ours - theirs) / np.sqrt(np.outer(np.diag(theirs), np.diag(theirs))))


@pytest.mark.parametrize("stokes", ["TQU", "QU"])
@pytest.mark.parametrize(("name", "blocks"), [("full", 10), ("cap", 5), ("scattered", 1)])
def test_the_covariance_equals_healpys_harmonics(name, blocks, stokes):
    model = toy_model(name, stokes, noise=1e-6)
    assert len(model.blocks) == blocks
    error = worst(assembled(model, CL), brute_covariance(model, CL))
    print(f"covariance off by {error:.1e}")
    assert error < 1e-10


def test_the_covariance_of_real_spectra_at_a_high_band_limit(spectra):
    """Column by column: healpy takes a unit pixel to harmonics, which are weighted and taken back."""
    nside, lmax = 64, 256
    cl = (spectra.lensed + 0.1 * spectra.tensor)[:, : lmax + 1]
    near = hp.query_disc(nside, hp.ang2vec(1.0, 2.0), 0.05, nest=True)
    opposite = hp.vec2pix(nside, *-np.array(hp.pix2vec(nside, near[:3], nest=True)), nest=True)
    pixels = np.unique([*near, *opposite, *np.random.default_rng(0).integers(12 * nside**2, size=40)])
    ours = assembled(PixelModel(nside, pixels, "TQU", 1 + 0 * cl, Noise(np.zeros((3, len(pixels))))), cl)
    rings, place = hp.nest2ring(nside, pixels), np.searchsorted(pixels, near[0])
    for letter in range(3):
        unit = np.zeros((3, 12 * nside**2))
        unit[letter, rings[place]] = unit.shape[1] / (4 * np.pi)
        t, e, b = hp.map2alm(unit, lmax, iter=0)
        tt, ee, bb, te = cl[:, hp.Alm.getlm(lmax)[0]]
        theirs = hp.alm2map([tt * t + te * e, ee * e + te * t, bb * b], nside)[:, rings].ravel()
        column = letter * len(pixels) + place
        error = np.max(np.abs(ours[column] - theirs) / np.sqrt(np.diag(ours) * ours[column, column]))
        print(f"column off by {error:.1e}")
        assert error < 1e-9


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), count=st.integers(1, 150))
def test_any_pixels_with_every_kind_of_noise(seed, count):
    rng = np.random.default_rng(seed)
    pixels, scale = np.sort(rng.choice(768, count, replace=False)), rng.uniform(1, 2, count)
    root, variance = rng.normal(size=(3 * count, 4)), rng.uniform(0.1, 1, (3, count))
    noise = Noise(variance, toy_spectra(20, r=2), scale, root @ root.T)
    model = PixelModel(8, pixels, "TQU", np.ones((4, 21)), noise, ell_min=0)
    coloured = brute_signal(8, pixels, "TQU", noise.spectra) * np.outer(*[np.tile(scale, 3)] * 2)
    assert worst(assembled(model, CL), brute_covariance(model, CL) + coloured + noise.dense) < 1e-10


@pytest.mark.parametrize(("name", "ell_min"), [("cap", 0), ("cap", 5), ("scattered", 4), ("full", 3)])
def test_the_likelihood_equals_numpys_on_the_kept_modes(name, ell_min):
    nside = 4 if name == "full" else 8
    model, other = toy_model(name, nside=nside, ell_min=ell_min), 1.1 * toy_spectra(20, r=0.1)
    kept = kept_modes(large_scale_modes(nside, model.pixels, "TQU", ell_min))
    true = brute_covariance(model, CL)
    maps, trial = draw(true, 3, 0), kept.T @ brute_covariance(model, other) @ kept
    data, weight = maps.reshape(3, -1) @ kept, np.linalg.inv(trial)
    chi2 = [*np.sum(data @ weight * data, axis=1), np.vdot(weight, kept.T @ true @ kept)]
    expected = -(np.linalg.slogdet(trial)[1] + np.array(chi2)) / 2
    for each in (model, toy_model(name, nside=nside, ell_min=ell_min, use_symmetry=False)):
        np.testing.assert_allclose(Likelihood(each, maps, CL)(other), expected, rtol=0, atol=1e-7)


def test_projection_removes_low_multipoles_and_spares_the_others():
    pixels, (ell, maps) = footprint("cap", 8), harmonic_maps(8, 20)
    modes = large_scale_modes(8, pixels, "TQU", 5)
    seen = maps[..., pixels].reshape(3, len(ell), -1) * np.sqrt(4 * np.pi / 768)
    left = np.sum((seen - seen @ modes @ modes.T) ** 2, axis=2)
    assert left[:, ell < 5].max() < LEAKAGE
    assert left[:, ell > 14].mean() > 0.9 * len(pixels) / 768
    assert np.linalg.norm(modes[: len(pixels)].sum(axis=0)) ** 2 == pytest.approx(len(pixels), rel=1e-3)


@pytest.mark.parametrize(
    ("noise", "cause"),
    [
        (Noise(np.zeros((2, 768))), "noise is probably too low"),
        (Noise(np.zeros((2, 768)), dense=-np.eye(1536)), "dense noise matrix"),
        (Noise(np.zeros((2, 768)), dense=np.full((1536, 1536), np.nan)), "dense noise matrix"),
    ],
)
def test_an_indefinite_covariance_names_its_cause(noise, cause):
    model = PixelModel(8, np.arange(768), "QU", np.ones((4, 11)), noise)
    with pytest.raises(BadData, match=cause):
        Likelihood(model).terms(toy_spectra(10))


def test_an_empty_footprint_is_refused():
    with pytest.raises(BadData, match="footprint is empty"):
        PixelModel(8, np.arange(0), "QU", np.ones((4, 11)), Noise(np.ones((2, 0))))


def test_pixel_windows_match_the_healpix_tables(data):
    paths = sorted((data / "pixel_windows").glob("*.fits"))
    assert paths
    for path in paths:
        nside, table = int(path.stem[-4:]), fits.getdata(path)
        theirs = np.array([table.field(0), table.field(1)])[:, : 4 * nside + 1]
        error = np.abs(pixel_window(nside, 4 * nside) - theirs)[:, 2:].max()
        print(f"window of Nside {nside} off by {error:.1e}")
        assert error < 1e-3
