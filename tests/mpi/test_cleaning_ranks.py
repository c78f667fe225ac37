import numpy as np
import pytest

from support import run_jobs, small_manifest, upstream


def assert_same_products(first, second):
    assert first.facts == second.facts
    for name in first.layouts:
        np.testing.assert_array_equal(first.read(name), second.read(name), err_msg=name)


@pytest.mark.mpi(min_size=3)
def test_results_do_not_depend_on_the_rank_count(world, shared_path):
    bayesian = {"method": "bayesian", "stokes": "TQU", "components": ["dust"], "nside_beta": 2}
    methods = [
        bayesian,
        {**bayesian, "priors": "fixed"},
        {"nside_beta": 0},
        {"nside_beta": 1, "integrator": "metropolis"},
        {"method": "nilc"},
    ]
    simulated = {"inference.covariance": ["monte_carlo"], "inference.covariance_realizations": [50]}
    manifest = small_manifest(sweep=[{"cleaning": methods}, {"instrument.ell_knee": [30], **simulated}])
    # Rank 0 works alone while ranks 1 and 2 work as a pair.
    part = world.Split(world.rank > 0)
    apart = run_jobs(manifest, shared_path / f"{part.size}-{world.rank > 0}", world=part)
    together = run_jobs(manifest, shared_path / "all", world=world)
    for (one,), (other,) in zip(apart, together, strict=True):
        assert upstream(one, "cleaned").marker["ranks"] != upstream(other, "cleaned").marker["ranks"]
        assert_same_products(one, other)
        assert_same_products(upstream(one, "cleaned"), upstream(other, "cleaned"))
