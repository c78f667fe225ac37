import csv
import io
import shutil

import pytest
import yaml

import sigmar
from support import small_manifest

CONTRACT = (
    "run_id name params status r_true r_hat sigma_r a_lens r_upper_95 r_scatter bias bias_err bias_foreground "
    "chi2 dof pte pte_bandpowers idealizations wall_s stage_seconds"
)


@pytest.fixture
def copy(finished, cli):
    """The finished sweep in a store that a test may change."""
    shutil.copytree(finished[0].folder, cli.folder, dirs_exist_ok=True)
    return cli


def test_every_key_of_a_row_is_filled(finished):
    _, rows = finished
    assert [row["params"] for row in rows] == [{"cleaning.nside_beta": 0}, {"cleaning.nside_beta": 4}]
    for row in rows:
        assert [key for key in CONTRACT.split() if row[key] is None] == []
        assert all(row["stage_seconds"][stage] > 0 for stage in ("simulate", "clean", "infer"))
        assert {"scalar_b", "builtin_sky"} <= set(row["idealizations"])


def test_queries(finished):
    command, (coarse, fine) = finished
    assert command.json("results") == [coarse, fine]
    assert command.json("results", "--where", "cleaning.nside_beta>=1 and sigma_r<1") == [fine]
    assert command.json("results", "--sort=-cleaning.nside_beta", "--limit=1") == [fine]
    assert sigmar.Catalog(command.store).query("survey.nside=64") == []
    assert "did you mean `sigma_r`" in command("results", "--where", "sigma<1", code=2).stderr
    assert command.json("results", "--where", 'name="x\' OR 1=1 --"') == []


def test_show_and_logs(finished):
    command, (_, row) = finished
    shown = yaml.safe_load(command("show", row["run_id"][:6]).stdout)
    assert shown["manifest"]["cleaning"]["nside_beta"] == 4
    assert shown["products"]["cleaned"]["zarr"].startswith(str(command.store))
    assert "2 MPI ranks" in command("logs", row["run_id"]).stdout
    assert row["run_id"] in command("show", "small", code=2).stderr


def test_a_rerun_does_no_work_and_a_name_is_only_a_label(copy, finished):
    assert not any(stage["todo"] for stage in copy.json("plan", "design.yaml")["stages"])
    renamed = copy.json("run", "design.yaml", "--set", "name='=cmd()'")
    assert [row["run_id"] for row in renamed] == [row["run_id"] for row in finished[1]]
    lines = list(csv.DictReader(io.StringIO(copy("results", "--csv").stdout)))
    assert [line["name"] for line in lines] == ["'=cmd()"] * 2
    assert float(lines[0]["sigma_r"]) == renamed[0]["sigma_r"]


def test_the_catalog_is_rebuilt_from_the_store(copy, finished):
    (copy.store / "catalog.sqlite").write_bytes(b"not a database" * 100)
    assert "reindex" in copy("results", code=2).stderr
    copy("reindex")
    assert copy.json("results") == finished[1]


def test_only_the_first_realization_keeps_its_maps(copy, finished):
    assert len(list(copy.store.glob("products/observation-*"))) == 1
    assert copy.json("gc")["freed_bytes"] == 0
    assert copy.json("gc", "--all")["freed_bytes"] > 1e6
    assert copy.json("results") == finished[1]
    assert (copy.folder / copy("report", "small").stdout.strip()).exists()


def test_a_run_that_keeps_no_maps(copy):
    copy("gc", "--all")
    (row,) = copy.json("run", copy.write(small_manifest(keep="results", seed=5)))
    assert not [
        path for job in ("cmb", "observation", "bayesian") for path in copy.store.glob(f"products/{job}-*")
    ]
    assert not any(stage["todo"] for stage in copy.json("plan", "design.yaml")["stages"])
    copy("report", row["run_id"])
    copy("run", "design.yaml", "--set=keep=first")
    assert sigmar.open_product(row["run_id"], "cleaned", store=copy.store)["cmb"][:].any()


def test_init_never_overwrites(cli):
    cli("init")
    assert cli.json("plan", "quickstart.yaml")["runs"] == 1
    assert "exists already" in cli("init", code=2).stderr


def test_a_sweep_large_enough_to_list_the_store_finds_what_is_there(finished):
    command, _ = finished
    small, large = (
        command.json("plan", "design.yaml", f"--set=sweep.seed={[*range(count, 0, -1)]}")
        for count in (2, 400)
    )
    assert (large["runs"], large["cached_runs"]) == (800, 2)
    assert [stage["cached"] for stage in large["stages"]] == [stage["cached"] for stage in small["stages"]]


def test_a_fisher_forecast_starts_no_ray(cli, finished):
    (row,) = cli.json("run", cli.write(small_manifest(inference={"method": "fisher", "ell_min": 30})))
    log = cli("logs", row["run_id"]).stdout
    assert "spectra-" in log
    assert "on an actor" not in log
    assert "on an actor" in finished[0]("logs", finished[1][0]["run_id"]).stdout
