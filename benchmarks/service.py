"""The service: catalog pages among 100,000 runs, a burst of submissions, and the full stack against embedded.

python benchmarks/service.py [catalog] [burst] [ensemble[=NSIDE,REALIZATIONS]]

It needs MinIO and PostgreSQL on PATH, as `make test` installs them in .testenv/bin.
"""

import random
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
import yaml

import sigmar
from sigmar.catalog.table import NUMBERS, runs
from sigmar.manifest.resolve import resolve
from sigmar.stores import open_site

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from servers import Minio, Postgres, RayCluster, Service, full_service
from support import about, numbers, small_manifest

RUNS = 100_000
SORTS = (
    "sigma_r",
    "-sigma_r",
    "-bias_foreground",
    "pte",
    "-submitted",
    "cleaning.nside_beta",
    "-sky.lensing_residual",
)


def made_up_rows(rng):
    """Sweeps of 100 runs, each with a whole resolved manifest."""
    base = resolve("quickstart")[0].settings.content()
    for number in range(RUNS):
        params = {"cleaning.nside_beta": rng.choice([0, 4, 8, 16, 32]), "sky.lensing_residual": rng.random()}
        manifest = base | {
            "seed": number // 100,
            "cleaning": base["cleaning"] | {"nside_beta": params["cleaning.nside_beta"]},
            "sky": base["sky"] | {"lensing_residual": params["sky.lensing_residual"]},
        }
        yield (
            dict.fromkeys(runs.columns.keys())
            | {name: rng.random() for name in NUMBERS}
            | {
                "run_id": f"{rng.getrandbits(64):016x}",
                "name": f"sweep-{number // 100}",
                "status": "done",
                "submitted": f"2020-01-01T00:00:00.{number // 100:06d}+00:00",
                "submitted_by": f"user-{number // 100 % 20}",
                "position": number % 100,
                "sigma_r": 10 ** rng.uniform(-4, -2),
                "params": params,
                "manifest": manifest,
            }
        )


def condition(rng):
    return rng.choice(
        [
            f"sigma_r<{10 ** rng.uniform(-4, -2):.3g}",
            f"pte>{rng.random():.3f}",
            f"name=sweep-{rng.randrange(RUNS // 100)}",
            f"submitted_by=user-{rng.randrange(20)}",
            f"seed={rng.randrange(RUNS // 100)}",
            f"cleaning.nside_beta={rng.choice([0, 4, 8, 16, 32])}",
            f"sky.lensing_residual<{rng.random():.3f}",
            "inference.method=bandpowers",
        ]
    )


def time_pages(label, service):
    rng, times = random.Random(1), []
    for _ in range(400):
        where = [condition(rng) for _ in range(rng.choice([1, 2]))]
        asked = {
            "where": where,
            "sort": rng.choice(SORTS),
            "limit": 50,
            "offset": rng.choice([0, 0, 50, 500]),
        }
        start = time.perf_counter()
        service.http.get("/api/runs", params=asked).raise_for_status()
        times.append(1e3 * (time.perf_counter() - start))
    median, p95, worst = np.percentile(times, [50, 95, 100])
    print(
        f"a page of 50 from {RUNS:,} runs, {label}: median {median:.1f} ms, 95% {p95:.1f} ms, worst {worst:.0f} ms"
    )


def catalog():
    with Postgres() as postgres:
        for label, database in (("SQLite", ""), ("PostgreSQL", postgres.new_database())):
            with Service(environment={"SIGMAR_DATABASE": database}) as service:
                sigmar.Catalog(open_site(service.store, database)).index(list(made_up_rows(random.Random(0))))
                if database:
                    postgres.execute("VACUUM ANALYZE", database)  # as autovacuum would within a minute
                time_pages(label, service)


def burst(count=200):
    """Each has a name of its own, and they are 20 different runs. The service is killed once all are in."""
    with (
        Minio() as minio,
        Postgres() as postgres,
        RayCluster(minio.environment) as ray,
        full_service(minio, postgres, ray) as service,
    ):
        together = threading.Barrier(count)

        def submit(number):
            text = yaml.safe_dump(small_manifest(name=f"burst-{number}", seed=number % 20))
            with httpx.Client(
                headers=service.http.headers, timeout=300, verify=False, trust_env=False
            ) as client:
                together.wait()
                start = time.perf_counter()
                return (
                    client.post(f"{service.url}/api/submissions", json={"manifest": text}),
                    start,
                    time.perf_counter(),
                )

        with ThreadPoolExecutor(count) as users:
            answers, starts, ends = zip(*users.map(submit, range(count)), strict=True)
        service.kill()
        service.start()
        accepted = [answer.json()["id"] for answer in answers if answer.status_code == 202]
        done = sum(row["status"] == "done" for id in accepted for row in service.client.wait(id))
        print(
            f"{count} submissions at once: {len(accepted)} accepted in {max(ends) - min(starts):.1f} s; "
            f"after a SIGKILL, {done} done in {time.perf_counter() - min(starts):.0f} s, "
            f"as {len(service.client.query())} runs"
        )


def ensemble(nside=256, realizations=16):
    """Both start from an empty store. The cluster is up already, as a real one is, and its actors are not."""
    overrides = {"survey.nside": nside, "realizations": realizations, "cleaning.nside_beta": 16}
    with tempfile.TemporaryDirectory() as folder:
        sigmar.run(small_manifest(), store=Path(folder, "compiles"))
        start = time.perf_counter()
        expected = sigmar.run("quickstart", overrides, store=Path(folder, "store"), actors=2, ranks=2)
        embedded = time.perf_counter() - start
    with (
        Minio() as minio,
        Postgres() as postgres,
        RayCluster(minio.environment) as ray,
        full_service(minio, postgres, ray) as service,
    ):
        start = time.perf_counter()
        rows = service.client.run("quickstart", overrides)
        assert numbers(rows) == about(expected)
        full, server = time.perf_counter() - start, sum(psutil.Process(minio.process.pid).cpu_times()[:2])
    print(
        f"{realizations} realizations at Nside {nside}: embedded {embedded:.1f} s, full stack {full:.1f} s "
        f"({full / embedded:.2f}×), while MinIO used {server:.1f} s of the same cores"
    )
    for label, (row,) in (("embedded", expected), ("full stack", rows)):
        print(
            f"  {label}:",
            ", ".join(f"{stage} {spent:.1f} s" for stage, spent in row["stage_seconds"].items()),
        )


if __name__ == "__main__":
    for argument in sys.argv[1:] or ("catalog", "burst", "ensemble"):
        name, _, values = argument.partition("=")
        {"catalog": catalog, "burst": burst, "ensemble": ensemble}[name](
            *map(int, filter(None, values.split(",")))
        )
