import numpy as np
import pytest
import yaml

import sigmar
from sigmar_core.inference.allocation import best_design
from support import run_jobs, small_manifest


def test_the_optimum_of_a_known_problem():
    cost = np.array([1.0, 4, 25])
    shares, f_sky = best_design(
        lambda x, f: cost @ (1 / x) * (f + 0.01 / f), np.ones(3) / 3, 0.3, (0.01, 0.5)
    )
    assert [*shares, f_sky] == pytest.approx([1 / 8, 2 / 8, 5 / 8, 0.1], rel=0.01)


def test_the_written_design_keeps_the_budget_beats_its_neighbours_and_runs(cli):
    forecast = {"method": "fisher", "ell_min": 20, "ell_max": 64}
    manifest = small_manifest(
        instrument={"preset": "alonso_s3"}, sky={"lensing_residual": 0.5}, inference=forecast
    )
    found = cli.json("optimize", cli.write(manifest))
    assert found["sigma_r"] < 0.95 * found["sigma_r_before"]
    assert "exists" in cli("optimize", "design.yaml", code=2).stderr
    written = yaml.safe_load((cli.folder / found["manifest"]).read_text())
    (before,) = sigmar.run(manifest, store=cli.store)
    old = sigmar.Catalog(cli.store).result(before)["manifest"]["instrument"]["bands"]
    new, area = written["instrument"]["bands"], written["survey"]["footprint"]["area_deg2"]
    spent = [
        (a["depth_p"] / b["depth_p"]) ** 2 * area / found["area_deg2_before"]
        for a, b in zip(old, new, strict=True)
    ]
    assert np.mean(spent[:5]) == pytest.approx(1, abs=2e-3)
    assert new[5]["depth_p"] == pytest.approx(
        old[5]["depth_p"], rel=1e-3
    )  # Planck's is not the survey's to share

    def moved(source, target):
        shift, bands = 0.2 * min(new[source]["effort"], new[target]["effort"]), [dict(band) for band in new]
        for band, change in ((bands[source], -shift), (bands[target], shift)):
            band["depth_p"] *= (1 + change / band["effort"]) ** -0.5
        return bands

    sweep = {"instrument.bands": [new, moved(2, 3), moved(3, 2), moved(0, 2), moved(2, 0)]}
    best, *others = (
        row["sigma_r"]
        for row in sigmar.run(written | {"inference": forecast, "sweep": sweep}, store=cli.store)
    )
    assert best == pytest.approx(found["sigma_r"], rel=2e-3)
    assert best < min(others)
    ((fit,),) = run_jobs(written, cli.store)
    assert 1 < fit.facts["sigma_r"] / best < 4  # a taper of 10° leaves little of so small a patch
