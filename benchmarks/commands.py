"""All that is not a run, on a small and a large input, through Python, the command line and HTTP."""

import random
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

from common import as_options, best_time, command, measured, row, table
from service import made_up_rows

import sigmar
from servers import Service
from sigmar.manifest.resolve import resolve
from sigmar.plan.budget import Workers, estimate
from sigmar.plan.planner import make_plan
from sigmar.stores import open_store


def compare(label, size, python, words, http):
    """Each is the better of two calls, so only the command line pays for imports."""
    cli = min((measured(lambda: command(*words())) for _ in range(2)), key=lambda each: each.seconds)
    row(
        label,
        size,
        python and best_time(python, 2)[0],
        cli.seconds,
        http and best_time(http, 2)[0],
        cli.memory_gb,
    )


def plan(service, runs):
    sweep = {
        "seed": [*range(runs // 10)],
        "sky.lensing_residual": [0.3, 1],
        "cleaning.nside_beta": [0, 2, 4, 8, 16],
    }
    overrides = {"sweep": sweep, "realizations": 1, "survey.nside": 32, "inference.ell_max": 64}
    compare(
        "`plan`",
        f"{runs:,} runs",
        lambda: estimate(
            make_plan(resolve("quickstart", overrides), open_store(service.store)), Workers.choose()
        ),
        lambda: ("plan", "quickstart", "--store", service.store, *as_options(overrides)),
        lambda: service.client.plan("quickstart", overrides),
    )


def results(service, runs):
    sigmar.Catalog(service.store).index(list(made_up_rows(random.Random(0), runs)))
    query = {"where": "sigma_r<1e-3 and cleaning.nside_beta=16", "sort": "pte", "limit": 50}
    compare(
        "`results`",
        f"{runs:,} runs",
        lambda: sigmar.Catalog(service.store).query(**query),
        lambda: ("results", "--store", service.store, *(f"--{key}={value}" for key, value in query.items())),
        lambda: service.client.query(**query),
    )


def report_and_export(service, nside, new):
    (run,) = service.client.run(
        "quickstart", {"survey.nside": nside, "realizations": 1, "inference.ell_max": 128}
    )
    for name, function in (("report", sigmar.write_report), ("export", sigmar.export)):
        compare(
            f"`{name}`",
            f"Nside {nside}",
            lambda function=function: function(run["run_id"], new(), store=service.store),
            lambda name=name: (name, run["run_id"], "-o", new(), "--store", service.store),
            lambda name=name: getattr(service.client, name)(run["run_id"], new()),
        )


def optimize(service, preset, new):
    overrides = {"instrument.preset": preset}
    compare(
        "`optimize`",
        f"`{preset}`",
        lambda: sigmar.optimize("quickstart", overrides, out=new(), store=service.store),
        lambda: ("optimize", "quickstart", "-o", new(), "--store", service.store, *as_options(overrides)),
        None,
    )


table("Command", "Input", "Python, s", "CLI, s", "HTTP, s", "Peak GB")
compare("`--help`", "", None, lambda: ["--help"], None)
with tempfile.TemporaryDirectory() as folder, Service() as server:
    new_path = partial(next, (Path(folder, str(number)) for number in count()))
    for measure, sizes in (
        (plan, (10, 10_000)),
        (partial(report_and_export, new=new_path), (64, 512)),
        (partial(optimize, new=new_path), ("alonso_s3", "pico")),
        (results, (100, 100_000)),
    ):
        for size in sizes:
            measure(server, size)
