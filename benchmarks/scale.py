"""Growth with the resolution, the realizations and the ranks.

python benchmarks/scale.py [resolution] [realizations] [ranks]
"""

import json
import sys
import tempfile

import numpy as np
from common import CORES, best_time, figure, folder_gb, on_ranks, row, sigmar_plan, sigmar_run, table

from sigmar.manifest.resolve import resolve
from sigmar.plan.planner import make_plan
from sigmar.stores import open_store
from sigmar_core.jobs.execute import execute
from sigmar_core.jobs.mpi import start_mpi
from sigmar_core.parallel.world import Solo
from sigmar_core.physics import harmonics
from sigmar_core.products import markers


def run_row(label, overrides, note):
    with tempfile.TemporaryDirectory() as store:
        plan, run = sigmar_plan("quickstart", store, overrides), sigmar_run("quickstart", store, overrides)
        pairs = (
            (run.seconds, plan["seconds"]),
            (run.memory_gb, plan["memory"] / 1e9),
            (run.disk_gb, plan["peak_disk"] / 1e9),
        )
        row(label, *(f"{figure(found)} ({figure(planned)})" for found, planned in pairs), note(run, store))


def resolution():
    for nside in (256, 512, 1024):
        alm = harmonics.unit_alm(np.random.default_rng(0), harmonics.band_limit(nside)).astype(np.complex64)
        transform, _ = best_time(
            lambda alm=alm, nside=nside: harmonics.synthesis(np.array([alm, alm]), nside)
        )
        overrides = {
            "instrument.preset": "litebird",
            "survey.nside": nside,
            "realizations": 1,
            "cleaning.nside_beta": 16,
        }
        run_row(
            f"Nside {nside}, LiteBIRD's 15 bands",
            overrides,
            lambda run, _, transform=transform: f"As long as {run.seconds / transform:.0f} full transforms",
        )


def realizations():
    for count in (300, 1000):
        overrides = {
            "realizations": count,
            "survey.nside": 64,
            "inference.ell_max": 128,
            "cleaning.nside_beta": 4,
        }
        run_row(
            f"{count:,} skies at Nside 64", overrides, lambda _, store: f"{figure(folder_gb(store))} GB stay"
        )


def as_a_rank(folder, priors):
    world, store = start_mpi(), open_store(folder, create=True)
    overrides = {"survey.nside": 512, "cleaning.nside_beta": 16, "cleaning.priors": priors, "realizations": 1}
    todo, times = world.bcast(make_plan(resolve("quickstart", overrides), store).todo), []
    for task in (task for task in todo if not task.job.mpi and world.rank == 0):
        execute(store, task, Solo())
    for task in [task for task in todo if task.job.stage == "clean"] * 5:
        world.Barrier()
        times.append(best_time(lambda task=task: execute(store, task, world), 1)[0])
        if world.rank == 0:
            markers.delete(store, task.key)
    if world.rank == 0:
        print(json.dumps(min(times)))


def ranks():
    with tempfile.TemporaryDirectory() as folder:
        for priors in ("pooled", "fixed"):
            alone, together = (on_ranks(__file__, folder, priors, ranks=count) for count in (1, CORES))
            label = f"Cleaning one S4 sky at Nside 512 on {CORES} ranks, {priors} priors"
            row(label, together, "", "", f"{alone / together:.2f}× faster than on one")


if sys.argv[1:2] == ["rank"]:
    as_a_rank(*sys.argv[2:])
else:
    table("Work", "Seconds (planned)", "Peak GB of memory", "of disk", "")
    for name in sys.argv[1:] or ("resolution", "realizations", "ranks"):
        {"resolution": resolution, "realizations": realizations, "ranks": ranks}[name]()
