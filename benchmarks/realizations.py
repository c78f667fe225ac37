"""First use, a cached rerun, and the cost of one more realization, through the command line."""

import os
import tempfile
from pathlib import Path

from common import row, sigmar_run, simons_observatory, table

table("What", "Seconds", "Target", "Peak GB")
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    fresh = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    for label, store, target in (
        ("first use, which compiles", "a", "30"),
        ("empty store", "b", ""),
        ("cached", "b", "2"),
    ):
        run = sigmar_run("quickstart", folder / store, env=fresh)
        row(f"`quickstart`, {label}", run.seconds, target, run.memory_gb)
    large = {"survey.nside": 256, "inference.ell_max": 300, "cleaning.nside_beta": 16}
    for label, settings, target in (
        ("S4, pooled priors", {}, "3"),
        ("S4, fixed priors", {"cleaning.priors": "fixed"}, "3"),
        ("Simons Observatory, with beams, bandpasses, hits, 1/f and pure B", simons_observatory(folder), "5"),
    ):
        few, many = (
            sigmar_run("quickstart", folder / f"{label} {count}", large | settings | {"realizations": count})
            for count in (2, 14)
        )
        row(f"One more sky at Nside 256: {label}", (many.seconds - few.seconds) / 12, target, many.memory_gb)
