import numpy as np
import pytest
from scipy import linalg

import brute_force
from sigmar_core.cleaning import pooling
from sigmar_core.cleaning.pixels import scatter_matrices
from skies import S4, TRUE_INDICES, fitted
from support import assert_calibrated, run_jobs, small_manifest


def test_the_tree_gives_the_dense_gaussian_posterior():
    rng, count = np.random.default_rng(0), 48
    roots, pull = (
        rng.normal(size=(count, 2, 2)) * rng.integers(0, 2, (count, 1, 1)),
        rng.normal(size=(count, 2)),
    )
    precision, variances, mean = roots @ roots.mT, rng.uniform(0.1, 1, (3, 2)), np.array([1.0, -2])
    shared = [np.equal.outer(*[np.arange(count) // size] * 2) for size in (48, 4, 1)]
    prior = np.linalg.inv(sum(np.kron(each, np.diag(v)) for each, v in zip(shared, variances, strict=True)))
    cov = np.linalg.inv(prior + linalg.block_diag(*precision))
    ours, dense = pooling.tree_posterior(precision, pull, variances, mean), cov.reshape(count, 2, count, 2)
    np.testing.assert_allclose(ours.mean.ravel(), cov @ (pull.ravel() + prior @ np.tile(mean, count)))
    np.testing.assert_allclose(ours.cov, np.einsum("iaib->iab", dense))
    np.testing.assert_allclose(
        np.einsum("ilam,lij,jlbm->iajb", ours.error_modes(), shared, ours.error_modes()), dense, atol=1e-12
    )


@pytest.mark.parametrize("spread", [0.0, 0.05])
def test_the_spread_of_the_indices_is_learned(spread):
    (freq, sigma), rng, count, pixels = S4, np.random.default_rng(1), 768, 64
    indices = TRUE_INDICES + spread * np.repeat(rng.normal(size=(192, 3)), 4, axis=0) * [1, 1, 0]
    amplitudes = rng.normal(size=(count, 3, 2 * pixels)) * [[2], [25], [5]]
    data = brute_force.mixing(freq, *indices.T) @ amplitudes + sigma[:, None] * rng.normal(
        size=(count, 8, 2 * pixels)
    )
    maps = np.ascontiguousarray(data.reshape(count, 8, 2, pixels).transpose(1, 2, 0, 3)).reshape(8, 2, -1)
    found = pooling.fit(scatter_matrices(maps, count), *fitted(S4), np.full(count, 2 * pixels))
    assert found.spread[:2] == pytest.approx([spread] * 2, abs=0.02)
    assert np.mean((found.mean - indices)[:, :2] ** 2 / found.cov.diagonal(0, 1, 2)[:, :2]) < 2


@pytest.mark.parametrize(("priors", "ell_knee"), [("fixed", 0), ("pooled", 0), ("pooled", 30)])
def test_errors_are_calibrated_where_the_sky_obeys_the_model(tmp_path, priors, ell_knee):
    manifest = small_manifest(
        realizations=40,
        sky={"complexity": "low", "lensing_residual": 0.25},
        cleaning={"nside_beta": 4, "priors": priors},
    )
    (fits,) = run_jobs(manifest, tmp_path, {"instrument.ell_knee": ell_knee})
    assert_calibrated(fits, 0, ["pte", "pte_bandpowers"], less_foregrounds=priors == "fixed")
    for fit in fits[:3]:
        parts = [
            fit.facts["details"][f"sigma_r_{name}"] for name in ("lensing", "tensors", "noise", "indices")
        ]
        assert np.linalg.norm(parts) == pytest.approx(fit.facts["sigma_r"], rel=1e-6)
