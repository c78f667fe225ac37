import numpy as np
import pytest

from pixel_skies import experiment, observe, toy_model, toy_spectra, variation
from sigmar_core.errors import BadData
from sigmar_core.inference.exact import panels, quadratic
from sigmar_core.inference.exact.model import Likelihood
from sigmar_core.inference.exact.scan import Scan

pytestmark = pytest.mark.mpi(min_size=2)


@pytest.fixture(autouse=True)
def _many_panels(monkeypatch):
    monkeypatch.setattr(panels, "WIDTH", 50)


@pytest.fixture
def tau(world):
    return world.bcast({"tau": variation("tau", (0.04, 0.09))} if world.rank == 0 else None)


def teams(world):
    """Teams of every size. The ranks left over form another, which does the same work."""
    return [world.Split(world.rank < size) for size in range(1, world.size + 1)]


def test_symmetric_dense_and_distributed_paths_agree(world, spectra, tau):
    (symmetric, theory, _), (dense, *_) = (
        experiment(spectra, nside=8, variations=tau, ell_min=4, use_symmetry=used) for used in (True, False)
    )
    assert (len(symmetric.blocks), len(dense.blocks)) == (5, 1)
    maps = observe(dense, theory(), 3)

    def change(model, team):
        likelihood = Likelihood(model, maps, theory(), team)
        return [
            likelihood(theory(**at)) - likelihood(theory()) for at in ({"r": 0.3}, {"r": 0.02, "tau": 0.09})
        ]

    expected = change(dense, None)
    assert np.abs(expected).min() > 0.01
    worst = max(
        np.abs(np.subtract(change(m, t), expected)).max() for m in (symmetric, dense) for t in teams(world)
    )
    print(f"paths differ by {worst:.1e}")
    assert worst < 1e-6


def test_a_rank_holds_its_share_of_the_lower_triangle(world):
    held = world.allgather(sum(panel.size for panel in panels.Panels(3000, world).own.values()))
    assert max(held) < 1.05 * 3000**2 / 2 / world.size


def test_scans_and_fisher_matrices_do_not_depend_on_the_ranks(world, spectra):
    model, theory, counting = experiment(spectra, nside=8)
    scan, directions, (data,) = (
        Scan(theory, counting),
        theory.derivative("r")[None],
        observe(model, theory(), 1),
    )
    alone = scan.exact(model).log_like
    for distribute in (False, True):
        np.testing.assert_allclose(
            scan.exact(model, world=world, distribute=distribute).log_like, alone, 1e-12
        )
    one, many = (quadratic.weigh(model, theory(), directions, team, data) for team in (panels.Alone(), world))
    for name in ("responses", "gradient"):
        np.testing.assert_allclose(getattr(many, name), getattr(one, name), rtol=1e-6, atol=1e-9)


def test_every_rank_learns_that_a_covariance_is_indefinite(world):
    model = toy_model("scattered")
    model.noise.variance[-1, -1] = -100
    with pytest.raises(BadData, match="not positive definite"):
        Likelihood(model, team=world).terms(toy_spectra(20))
    assert world.allreduce(1) == world.size
