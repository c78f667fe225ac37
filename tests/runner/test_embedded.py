"""Real Ray and MPI, through the command line."""

import os
import re
import shutil
import signal
import subprocess

import psutil
import pytest

import sigmar
from support import PROGRAM, about, alive, missing, numbers, small_manifest, wait_for


def test_any_number_of_workers_gives_the_same_numbers(finished, tmp_path):
    command, rows = finished
    assert numbers(sigmar.run(command.folder / "design.yaml", store=tmp_path, actors=3, ranks=3)) == about(
        rows
    )


def test_everything_stays_on_loopback_and_out_of_the_home_folder(finished, cli):
    if not shutil.which("strace"):
        missing("strace is not installed")
    home, trace = cli.folder / "home", cli.folder / "trace"
    home.mkdir()
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expandvars("$HOME/.cache")
    tracer = ["strace", "-f", "-qq", "--seccomp-bpf", "-e", "trace=connect,bind,sendto", "-o", trace]
    run = [PROGRAM, "run", finished[0].folder / "design.yaml", "--actors=1", "--ranks=1"]
    environment = os.environ | {"HOME": str(home), "XDG_CACHE_HOME": cache}
    subprocess.run([*tracer, *run], cwd=cli.folder, env=environment, check=True, capture_output=True)
    addresses = set(re.findall(r'inet_(?:addr|pton)\((?:AF_INET6, )?"([^"]+)"', trace.read_text()))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not list(home.glob(".ray*"))
    assert numbers(cli.json("results")) == about(finished[1])


def warm(store, finished):
    """Start a store with what all realizations share."""
    maps = shutil.ignore_patterns(
        "cmb-*", "observation-*", "bayesian-*", "bandpowers-*", "runs", "pins", "*.sqlite*"
    )
    return shutil.copytree(finished[0].store, store, ignore=maps, dirs_exist_ok=True)


def test_a_short_plan_gives_the_same_numbers_without_ray(finished, cli):
    warm(cli.store, finished)
    rows = cli.json("run", finished[0].folder / "design.yaml")
    assert numbers(rows) == about(finished[1])
    assert set(re.findall(r" s on (.*) at ", cli("logs", rows[0]["run_id"]).stdout)) == {"the caller"}


@pytest.fixture(scope="module")
def long_run(tmp_path_factory, finished):
    manifest = small_manifest(realizations=3, cleaning={"nside_beta": 16, "priors": "fixed"})
    return manifest, sigmar.run(manifest, store=warm(tmp_path_factory.mktemp("undisturbed"), finished))


@pytest.mark.parametrize(("victim", "code"), [("ctrl-c", 130), ("rank", 1), ("caller", -signal.SIGKILL)])
def test_an_interrupted_run_leaves_nothing_behind_and_resumes(cli, finished, long_run, victim, code):
    manifest, expected = long_run
    warm(cli.store, finished)
    command = [PROGRAM, "run", cli.write(manifest), "--ranks=2"]
    caller = psutil.Popen(command, cwd=cli.folder, stderr=subprocess.PIPE, text=True, start_new_session=True)
    wait_for(lambda: list(cli.store.glob("products/bayesian-*")))
    started = caller.children(recursive=True)
    rank = [process for process in started if "sigmar_core.jobs.mpi" in process.cmdline()][-1]
    shared = [region.path for region in rank.memory_maps() if region.path.startswith("/dev/shm/")]
    if victim == "ctrl-c":
        os.killpg(caller.pid, signal.SIGINT)
    elif victim == "rank":
        rank.kill()
    else:
        caller.kill()
    message = caller.communicate(timeout=120)[1]
    assert caller.returncode == code, message
    if victim == "caller":  # nobody is left to wait for them
        wait_for(lambda: not any(map(alive, started)))
    assert not any(map(alive, started))
    assert not any(map(os.path.exists, shared))
    assert [row["status"] for row in cli.json("results")] == ["failed"] * (victim == "rank")
    assert numbers(cli.json("run", "design.yaml")) == about(expected)


def test_damaged_maps_are_made_again(finished, cli):
    command, rows = finished
    warm(cli.store, finished)
    cli("run", command.folder / "design.yaml", "--simulate-only")
    next(cli.store.glob("products/observation-*/*/maps/c.*")).unlink()
    assert numbers(cli.json("run", command.folder / "design.yaml")) == about(rows)


def test_mpi_jobs_by_hand(finished, cli):
    from sigmar.runner.launcher import mpi_program

    manifest = finished[0].folder / "design.yaml"
    warm(cli.store, finished)
    assert "--simulate-only" in cli("mpi", manifest, code=2).stderr
    cli("run", manifest, "--simulate-only")
    command = [mpi_program("mpiexec.gforker"), "-n", "2", PROGRAM, "mpi", manifest]
    subprocess.run(command, cwd=cli.folder, env=os.environ | {"UCX_TLS": "self,sm"}, check=True, timeout=300)
    assert not any(stage["todo"] for stage in cli.json("plan", manifest)["stages"])
    assert numbers(cli.json("run", manifest)) == about(finished[1])


@pytest.mark.usefixtures("templates")
def test_the_main_job_on_the_real_sky(cli):
    sweep = "--set=sweep={instrument.preset: [alonso_s4, alonso_s3]}"
    s4, s3 = cli.json("run", "s4_deep", sweep)
    assert 0.7e-3 < s4["sigma_r"] < 1.3e-3
    assert 0.5e-2 < s3["sigma_r"] < 1.5e-2
    assert "coarse_templates" in s4["idealizations"]
    assert s4["unconverged"] == s3["unconverged"] == 0
