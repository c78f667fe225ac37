"""Each kind of run, small and large, through Python, the command line and HTTP, beside its floor and its plan.

python benchmarks/runs.py [WORD ...]    # only the rows that hold all of these, as in `NILC large`
"""

import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import healpy as hp
import numpy as np
from common import CORES, figure, measured, row, sigmar_plan, sigmar_run, simons_observatory, table
from floor import each_task

import sigmar
from servers import Service
from sigmar.manifest.resolve import resolve
from sigmar_core.physics.units import pixel_sigma
from support import small_manifest


def maps(nside, realizations, **more):
    sizes = {"survey.nside": nside, "inference.ell_max": min(2 * nside, 300), "realizations": realizations}
    return (
        f"Nside {nside} × {realizations}",
        "quickstart",
        sizes | {"cleaning.nside_beta": min(nside // 8, 16)} | more,
    )


def own_maps(folder, nside):
    """Files of noise, in two splits of S3's bands."""
    bands, rng = (
        resolve("quickstart", {"instrument.preset": "alonso_s3"})[0].settings.instrument.bands,
        np.random.default_rng(0),
    )
    listed = [
        {"freq_ghz": band.freq_ghz, "splits": [f"{folder}/{nside}-{band.freq_ghz}-{n}.fits" for n in (0, 1)]}
        for band in bands
    ]
    for band, files in zip(bands, listed, strict=True):
        for path in files["splits"]:
            noise = rng.normal(0, pixel_sigma(band.depth_p, nside), (3, 12 * nside**2))
            hp.write_map(path, noise, coord="G", column_units="uK_CMB", dtype=np.float32)
    _, manifest, overrides = maps(
        nside, 1, data={"source": "files", "maps": listed}, instrument={"preset": "alonso_s3"}
    )
    return (
        f"Nside {nside}",
        manifest,
        overrides | {"sky": {}, "survey": {"footprint": {"kind": "cap", "f_sky": 0.1}}},
    )


def exact(nside, kind, f_sky):
    survey = {"nside": nside, "footprint": {"kind": kind, "f_sky": f_sky}}
    overrides = {"survey": survey, "inference": {"method": "exact", "ell_min": "patch"}, "realizations": 1}
    return f"{round(36 * nside**2 * f_sky, -2):,.0f} rows", "exact_maps", overrides


def satellite(nside, realizations):
    overrides = {
        "survey.nside": nside,
        "realizations": realizations,
        "cleaning.nside_beta": nside // 8,
        "sweep": {},
    }
    overrides |= {"sky.foregrounds": "builtin", "survey.footprint.galactic_cut.foregrounds": "builtin"}
    return (
        f"Nside {nside} × {realizations}",
        "litebird",
        overrides | {"inference.bandpowers.ell_max": 128},
    )


def fisher(count):
    sweep = {"instrument.ell_knee": list(range(count // 10)), "inference.ell_min": list(range(20, 70, 5))}
    return f"{count:,} designs", "alonso2017/fig2", {"sweep": sweep}


def cases(folder):
    """For each feature, what makes its small and its large case: a label, a manifest and overrides."""
    s3, fixed, nilc = (
        {"instrument.preset": "alonso_s3"},
        {"cleaning.priors": "fixed"},
        {"cleaning": {"method": "nilc"}},
    )
    so, remapped = simons_observatory(folder), {"sky.lensing": "remap", "instrument.ell_knee": 50}
    return {
        "Pooled priors": (partial(maps, 64, 2, **s3), partial(maps, 512, 14, **s3)),
        "Fixed priors": (partial(maps, 64, 2, **fixed), partial(maps, 512, 8, **fixed)),
        "NILC": (partial(maps, 64, 2, **nilc), partial(maps, 256, 10, **nilc)),
        "Beams, hits, 1/f, pure B": (partial(maps, 64, 2, **so), partial(maps, 256, 8, **so)),
        "Remapped lensing": (partial(maps, 64, 1, **remapped), partial(maps, 256, 6, **remapped)),
        "Your own maps": (partial(own_maps, folder, 64), partial(own_maps, folder, 512)),
        "Exact likelihood": (partial(exact, 32, "cap", 0.05), partial(exact, 64, "rectangle", 0.06)),
        "Cleaning, then pixels": (partial(satellite, 64, 2), partial(satellite, 128, 16)),
        "Fisher": (partial(fisher, 10), partial(fisher, 2000)),
    }


def floor(manifest, overrides, folder):
    """The first sky's, and the second's for each further one."""
    count, total = overrides.get("realizations", 1), Counter()
    for realizations, times in ((1, 1), (2, count - 1))[:count]:
        for *_, spent in each_task(manifest, overrides | {"realizations": realizations}, folder):
            total.update({kind: times * seconds / CORES for kind, seconds in spent.items()})
    return total


def over_http(manifest, overrides):
    """The service has worked before, so its Ray is up. It did so on another cosmology, which shares nothing."""
    with Service() as service:
        service.client.run(
            small_manifest(
                cosmology={"preset": "planck2015"},
                sky={"foregrounds": []},
                survey={"nside": 32, "footprint": {"kind": "cap", "f_sky": 0.3}},
            )
        )
        return measured(partial(service.client.run, manifest, overrides)).seconds


def measure(feature, size, manifest, overrides):
    with tempfile.TemporaryDirectory() as name:
        least = floor(manifest, overrides, Path(name, "floor"))  # this also compiles
        plan, cli = (
            sigmar_plan(manifest, Path(name, "cli"), overrides),
            sigmar_run(manifest, Path(name, "cli"), overrides),
        )
        python = measured(partial(sigmar.run, manifest, overrides, store=Path(name, "python"))).seconds
    http, lowest = over_http(manifest, overrides), least.total()
    estimated = (
        plan["seconds"] / cli.seconds,
        plan["memory"] / 1e9 / cli.memory_gb,
        plan["peak_disk"] / 1e9 / cli.disk_gb,
    )
    row(
        *(feature, size, python, cli.seconds, http, cli.memory_gb),
        f"{figure(lowest)} ({least.most_common()[0][0]})",
        *(cli.seconds / lowest, http / lowest, ", ".join(map(figure, estimated))),
    )


table(
    "Feature",
    "Input",
    "Python, s",
    "CLI, s",
    "HTTP, s",
    "Peak GB",
    "Floor, s",
    "CLI / floor",
    "HTTP / floor",
    "Plan / CLI: time, memory, disk",
)
with tempfile.TemporaryDirectory() as inputs:
    for feature, sizes in cases(inputs).items():
        for word, case in zip(("small", "large"), sizes, strict=True):
            if all(wanted in f"{feature} {word}" for wanted in sys.argv[1:]):
                measure(feature, *case())
