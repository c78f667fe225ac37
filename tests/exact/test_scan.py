import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from pixel_skies import experiment, observe, variation
from sigmar_core.errors import BadData
from sigmar_core.inference.exact import posterior
from sigmar_core.inference.exact.model import Likelihood
from sigmar_core.inference.exact.scan import Scan, Surface
from sigmar_core.physics.spectra import BB, EE, TT

TAUS = tuple(0.09 - 0.08 * np.cos(np.pi * np.arange(13) / 12))


def spread(ours, direct):
    """The largest error in a difference of ln L."""
    return np.ptp(ours - direct, axis=-1).max()


@pytest.mark.parametrize(("r", "ell_min"), [(0.1, 2), (0.0, 2), (0.0, 6)])
def test_interpolated_curves_agree_with_direct_evaluation(spectra, r, ell_min):
    model, theory, counting = experiment(spectra, r=r, ell_min=ell_min)
    maps = observe(model, theory(), 2)
    for data, fiducial in ((maps, None), (None, theory())):
        surface, direct = Scan(theory, counting).exact(model, data), Likelihood(model, data, fiducial)
        values = np.transpose([direct(theory(r=value)) for value in surface.grids[0][::33]])
        error = spread(surface.log_like[:, ::33], values)
        print(f"curve off by {error:.1e} after {surface.evaluations} points")
        assert error < 1e-3
        assert surface.evaluations < 25
    assert posterior.peak(surface.grids[0], surface.log_like[0]).best == pytest.approx(r, abs=1e-5)


def test_a_foreground_shifts_the_ensemble_as_direct_evaluation_says(spectra):
    model, theory, counting = experiment(spectra, stokes="QU")
    maps, foreground = observe(model, theory(), 1), observe(model, theory.derivative("r") * 0.2, 1, seed=5)
    surface = Scan(theory, counting).exact(model, maps + foreground, foreground)
    terms = [Likelihood(model, foreground, theory()).terms(theory(r=r)) for r in surface.grids[0][::50]]
    assert spread(surface.log_like[-1, ::50], [-(log_det + chi2.sum()) / 2 for log_det, chi2 in terms]) < 2e-3


@pytest.mark.parametrize(("names", "bounds"), [(("r", "tau"), (0.01, 0.17)), (("r_BB", "r_EE"), (0, 2))])
def test_surfaces_agree_with_direct_evaluation_where_they_matter(spectra, names, bounds):
    model, theory, counting = experiment(spectra, nside=8, variations={"tau": variation("tau", TAUS)})
    surface, direct = Scan(theory, counting, names, bounds).exact(model), Likelihood(model, None, theory())
    values = surface.log_like[0]
    places = np.argwhere(values > values.max() - 4)[::97]
    exact = [
        direct(theory(**{n: g[i] for n, g, i in zip(names, surface.grids, at, strict=True)}))[0]
        for at in places
    ]
    error = spread(values[tuple(places.T)], np.array(exact))
    print(f"surface off by {error:.1e} after {surface.evaluations} points")
    assert error < 0.04


def test_spectra_between_cambs_values_of_tau_keep_tt_fixed_at_220(spectra):
    _, theory, _ = experiment(spectra, nside=8, variations={"tau": variation("tau", TAUS)})
    theory = type(theory)(spectra, 250, 0.0, variations=theory.variations)
    (camb,) = variation("tau", (0.105,)).spectra
    expected = camb.lensed[:, :251] * spectra.lensed[TT, 220] / camb.lensed[TT, 220]
    assert theory(tau=0.105)[TT, 220] == pytest.approx(theory()[TT, 220], rel=1e-9)
    np.testing.assert_allclose(theory(tau=0.105)[[TT, EE], 2:], expected[[TT, EE], 2:], rtol=0.01)
    change = theory(r_BB=0.3) - theory()
    np.testing.assert_allclose(change[BB], 0.3 * spectra.tensor[BB, :251])
    assert not change[[TT, EE]].any()


def test_on_the_full_sky_pixels_and_mode_counting_agree(spectra):
    model, theory, counting = experiment(spectra, "full", nside=8, depth=30.0)
    scan = Scan(theory, counting)
    exact, counted = (
        posterior.limits(s.grids[0], s.log_like[0]) for s in (scan.exact(model), scan.counted())
    )
    assert exact.sigma_95 == pytest.approx(counted.sigma_95, rel=0.02)


def test_multipoles_with_no_whole_mode_count_for_nothing(spectra):
    _, theory, counting = experiment(spectra, r=0.0)
    small = replace(counting, f_sky=0.02, whole=True)
    ours, expected = (Scan(theory, each).counted() for each in (small, replace(small, ell_min=25)))
    np.testing.assert_allclose(ours.log_like, expected.log_like, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize("r", [0.0, 0.1])
def test_over_500_skies_r_is_unbiased_and_its_interval_covers(spectra, r):
    model, theory, counting = experiment(spectra, r=r, nside=32, ell_min=10, stokes="QU")
    surface = Scan(theory, counting).exact(model, observe(model, theory(), 500))
    peaks = [posterior.peak(surface.grids[0], curve) for curve in surface.log_like]
    best = np.array([peak.best for peak in peaks])
    covered = np.mean([peak.lower < r < peak.upper for peak in peaks])
    print(f"r = {r}: mean {best.mean():.5f} ± {stats.sem(best):.5f}, covered {covered:.3f}")
    assert abs(best.mean() - r) < 3 * stats.sem(best)
    assert 0.62 < covered < 0.74


def test_the_grid_follows_maps_far_from_the_fiducial_and_refuses_absurd_ones(spectra):
    model, theory, counting = experiment(spectra, r=0.0, stokes="QU")
    surface = Scan(theory, counting).exact(model, observe(model, theory(r=3), 1))
    found = posterior.peak(surface.grids[0], surface.log_like[0])
    assert abs(found.best - 3) < 3 * found.sigma < 1.5
    with pytest.raises(BadData, match="foregrounds"):
        Scan(theory, counting).exact(model, observe(model, theory(r=1e4), 1))


@pytest.mark.parametrize("mean", [0.0, 0.2])
def test_summaries_of_gaussians(mean):
    r, sigma = np.linspace(-0.1, 0.4, 401), 0.02
    curve, truncated = stats.norm.logpdf(r, mean, sigma), stats.truncnorm(-mean / sigma, 50, mean, sigma)
    found, limits = posterior.peak(r, curve), posterior.limits(r, curve)
    assert (found.best, found.sigma) == pytest.approx((mean, sigma), abs=1e-9)
    assert limits.sigma_95 == pytest.approx(stats.norm.ppf(0.977) * sigma, rel=1e-3)
    assert limits.upper_95 == pytest.approx(truncated.ppf(0.95), rel=1e-3)
    assert limits.entropy_bits == pytest.approx(truncated.entropy() / math.log(2), abs=1e-3)
    gained = limits.entropy_bits - posterior.baseline_entropy_bits(4 * limits.sigma_95)
    assert gained == pytest.approx(-1 if mean else -2, abs=1e-2)


def test_joint_marginal_and_contours_of_correlated_gaussians():
    covariances = np.array([[[4, 1], [1, 2]], [[1, -1], [-1, 9]]]) * 1e-4

    def surface(covariance):
        grids = [0.2 + np.linspace(-6, 6, n) * covariance[k, k] ** 0.5 for k, n in enumerate((161, 81))]
        points = np.stack(np.meshgrid(*grids, indexing="ij"), axis=-1)
        return Surface(grids, stats.multivariate_normal([0.2, 0.2], covariance).logpdf(points)[None])

    joint = posterior.combine([*map(surface, covariances)])
    widths = [posterior.peak(joint.grids[k], posterior.marginal(joint, k)[0]).sigma for k in (0, 1)]
    assert widths == pytest.approx(
        np.diag(np.linalg.inv(np.linalg.inv(covariances).sum(axis=0))) ** 0.5, 1e-3
    )
    falls = joint.log_like.max() - np.array(posterior.contour_levels(joint.grids, joint.log_like[0]))
    assert 2 * falls == pytest.approx(stats.chi2.ppf([0.954, 0.683], 2), rel=0.02)
