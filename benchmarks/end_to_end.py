"""Whole runs through the command line: first use, a cached rerun, and the cost of one more realization.

python benchmarks/end_to_end.py [KEY=VALUE ...]    # overrides for the S4 run
"""

import os
import sys
import tempfile
from pathlib import Path

from common import sigmar_run


def show(label, run):
    print(f"{label:44} {run.seconds:6.1f} s  {run.memory_gb:4.1f} GB")


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    fresh = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    show("quickstart, first use (compiles)", sigmar_run("quickstart", folder / "a", env=fresh))
    show("quickstart, empty store", sigmar_run("quickstart", folder / "b", env=fresh))
    show("quickstart, cached", sigmar_run("quickstart", folder / "b", env=fresh))
    settings = [
        f"--set={text}" for text in ("cleaning.nside_beta=16", "sky.foregrounds=builtin", *sys.argv[1:])
    ]
    one, many = (
        sigmar_run("s4_deep", folder / f"s4-{count}", *settings, f"--set=realizations={count}", env=fresh)
        for count in (1, 21)
    )
    show("S4 at Nside 256, 1 realization", one)
    show("S4 at Nside 256, 21 realizations", many)
    print(f"{'one more realization':44} {(many.seconds - one.seconds) / 20:6.2f} s")
