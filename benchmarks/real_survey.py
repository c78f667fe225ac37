"""One more realization of Simons Observatory at Nside 256, with beams, bandpasses, hits, 1/f and pure B.

python benchmarks/real_survey.py HITS.fits
"""

import sys
import tempfile
from pathlib import Path

from common import sigmar_run

settings = {
    "survey.footprint.path": Path(sys.argv[1]).resolve(),
    "survey.nside": 256,
    "inference.ell_max": 300,
}
settings |= {"instrument.bandwidth": 0.25, "sweep": "{sky.foregrounds: [builtin]}"}
with tempfile.TemporaryDirectory() as folder:
    overrides = [f"--set={key}={value}" for key, value in settings.items()]
    first, more = (
        sigmar_run("wolz2024", Path(folder, "store"), *overrides, f"--set=realizations={n}") for n in (1, 9)
    )
print(
    f"the first realization: {first.seconds:.1f} s, {first.memory_gb:.1f} GB; σ(r) = {more.rows[0]['sigma_r']:.2e}"
)
print(f"each of 8 more, start-up included: {more.seconds / 8:.2f} s, {more.memory_gb:.1f} GB")
