"""From the fits of a run's realizations to its result."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from sigmar.manifest.settings import Settings
from sigmar_core.products.markers import Marker

_MEANS = (
    "r_hat",
    "sigma_r",
    "a_lens",
    "r_upper_95",
    "bias_foreground",
    "chi2",
    "dof",
    "pte",
    "pte_bandpowers",
)
_EXTRA_MEANS = ("bias_foreground_err", "f_sky", "split_cost", "unconverged")


def _scatter(facts: Sequence[dict[str, Any]], name: str) -> float | None:
    return statistics.stdev(each[name] for each in facts) if len(facts) > 1 else None


def summarize(settings: Settings, fits: Sequence[Marker], wall_s: float) -> dict[str, Any]:
    facts = [fit["facts"] for fit in fits]
    row: dict[str, Any] = {"realizations": len(fits), "r_true": settings.cosmology.r}
    for name in (*_MEANS, *_EXTRA_MEANS):
        values = [each[name] for each in facts if each.get(name) is not None]
        row[name] = statistics.fmean(values) if values else None
    row["r_scatter"] = _scatter(facts, "r_hat")
    row["bias"] = row["r_hat"] - row["r_true"]
    # The scatter of a few realizations can be small by chance, so the predicted error is its floor.
    for name, scatter, predicted in (
        ("bias_err", row["r_scatter"], row["sigma_r"]),
        ("bias_foreground_err", _scatter(facts, "bias_foreground"), row["bias_foreground_err"]),
    ):
        row[name] = max(scatter or 0.0, predicted) / math.sqrt(len(facts))

    template_nside = facts[0].get("template_nside")
    coarse = bool(template_nside) and 2 * template_nside < (settings.inference.ell_max or 0)
    row["idealizations"] = [*settings.idealizations(), *["coarse_templates"] * coarse]

    row["stage_seconds"] = dict.fromkeys(("simulate", "clean", "infer"), 0.0)
    for stage, seconds in {key: spent for fit in fits for key, spent in fit["lineage"].items()}.values():
        row["stage_seconds"][stage] += seconds
    return {**row, "wall_s": wall_s}
