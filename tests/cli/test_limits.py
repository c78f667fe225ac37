"""Input past a limit is refused within a cap on memory and time that the job itself would break."""

import gzip
import os
import subprocess

import healpy as hp
import numpy as np
import pytest
from astropy.io import fits

from support import PROGRAM, small_manifest

THOUSAND = list(range(1000))
EXACT = {"method": "exact", "ell_min": 2}


def refusal(cli, manifest):
    capped = ["prlimit", "--data=800000000", "--cpu=10", PROGRAM, "run", cli.write(manifest)]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(capped, cwd=cli.folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert len(done.stderr) < 500
    assert not cli.store.exists()
    return done.stderr


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "200,000 values",
        ),
        ("a: &a [*a]", "16 levels"),
        ("a: " + "[" * 400_000 + "]" * 400_000, "16 levels"),
        ("#" * 2_000_000, "1,000,000 bytes"),
        (small_manifest(sweep={"seed": THOUSAND, "sky.galaxy_seed": THOUSAND}), "the limit is 100,000"),
        (
            small_manifest(realizations=9999, sweep={"seed": THOUSAND, "sky.galaxy_seed": THOUSAND[:99]}),
            "200,000",
        ),
        (small_manifest(survey={"nside": 2**40, "footprint": {"f_sky": 0.1}}), "2048"),
        (
            small_manifest(
                survey={"nside": 2048, "footprint": {"f_sky": 0.5}},
                cleaning={"method": "none"},
                inference=EXACT,
            ),
            "would fit",
        ),
    ],
    ids=["aliases", "cycle", "nesting", "size", "sweep", "skies", "nside", "matrix"],
)
def test_a_manifest(cli, manifest, message):
    assert message in refusal(cli, manifest)


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def cut_short_and_gzipped(path):
    path.write_bytes(gzip.compress(path.read_bytes())[:-2000])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (cut_short, "not a whole HEALPix map"),
        (cut_short_and_gzipped, "not a whole HEALPix map"),
        (lambda path: os.truncate(path, 10**12), "limit of 7 GB"),
        (
            lambda path: path.write_bytes(
                path.read_bytes().replace(b"=                   16", b"=              1048576")
            ),
            "up to 2048",
        ),
        (lambda path: fits.setval(path, "NSIDE", value=2, ext=1), "too large for Nside 2"),
    ],
    ids=["truncated", "truncated-gzip", "terabyte", "nside", "columns"],
)
def test_a_map(cli, damage, message):
    hp.write_map(
        cli.folder / "hits.fits", np.random.default_rng(0).random(12 * 16**2), coord="G", dtype=float
    )
    damage(cli.folder / "hits.fits")
    found = refusal(
        cli, small_manifest(survey={"nside": 32, "footprint": {"kind": "file", "path": "hits.fits"}})
    )
    assert "hits.fits" in found
    assert message in found
