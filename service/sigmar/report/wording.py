"""Results in words, the same in the terminal and in a report."""

import json
import re
from collections.abc import Sequence
from typing import Any

Row = dict[str, Any]

IDEALIZATIONS = {
    "scalar_b": "scalar_b rotates Q/U to B on the full sky, so it pays nothing for E/B mixing on a cut sky",
    "full_depth_splits": "each split has the full depth, which takes more observing time than the survey has",
    "builtin_sky": "the builtin Galaxy is synthetic, and unless complex has the SEDs that cleaning assumes",
    "mode_counting": "a Fisher forecast pays nothing for the mask or for splits, and cannot see a bias",
    "fixed_lensing": "the lensing power is taken as known",
    "ell_space": "counting modes pays nothing for E/B mixing on a cut sky",
    "joint": "the experiments are taken as independent, so sky that they share counts twice",
    "inexact": "the interpolated likelihood did not reach its accuracy; narrow `inference.bounds`",
    "at_edge": "some likelihoods still rise at the lowest r on the grid, so the mean of r̂ is too high",
    "no_foregrounds": "the sky has no foregrounds",
    "coarse_templates": "the foreground templates have no power on the smallest scales that the fit uses",
}
INDEX_LABELS = {
    "beta_s": "β$_s$",
    "beta_d": "β$_d$",
    "temp_d": "T$_d$ [K]",
    "curvature_s": "curvature",
    "peak_ame_ghz": "AME peak [GHz]",
    "beta_d2": "second β$_d$",
    "temp_d2": "second T$_d$ [K]",
}


def file_name(name: str) -> str:
    """A user's label as the name of a file in the current folder."""
    return re.sub(r"[^\w.-]+", "_", name).strip(".-") or "run"


def number(value: float | None, form: str = ".2e") -> str:
    return "–" if value is None else format(value, form)


def setting(value: Any) -> str:
    """A swept value, short enough for a table or a legend."""
    if isinstance(value, dict) and isinstance(value.get("label"), str):
        return value["label"]
    if isinstance(value, dict):
        return ", ".join(
            item if isinstance(item, str) else f"{k}={setting(item)}" for k, item in value.items()
        )
    if isinstance(value, list):
        return f"[{', '.join(map(setting, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def _with_error(row: Row, key: str) -> str:
    error = row[f"{key}_err"]
    return f"{row[key]:+.1e}" + ("" if error is None else f" ± {error:.1e}")


def result_table(rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """The header and the lines. `bias` never appears without its error."""
    swept = list({key: None for row in rows for key in row["params"]})
    header = ["run", "name", *swept, "σ(r)", "foreground bias", "mean r̂ − r", "χ²/dof", "PTE"]
    lines = []
    for row in rows:
        line = [row["run_id"][:8], row["name"]]
        line += [setting(row["params"][key]) if key in row["params"] else "" for key in swept]
        if row["status"] != "done":
            lines.append([*line, row["status"], "", "", "", ""])
            continue
        bias = "–" if row["bias"] is None else _with_error(row, "bias")
        shift = row["bias_foreground"]
        faked = (
            "–"
            if shift is None
            else f"{_with_error(row, 'bias_foreground')} ({shift / row['sigma_r']:+.1f}σ)"
        )
        reduced = number(row["chi2"] / row["dof"] if row["dof"] else None, ".4f")
        lines.append([*line, number(row["sigma_r"]), faked, bias, reduced, number(row["pte"], ".3f")])
    return header, lines


def caveats(rows: Sequence[Row]) -> list[str]:
    found = [
        IDEALIZATIONS[name] for name in {name: None for row in rows for name in row["idealizations"] or ()}
    ]
    if any(row["unconverged"] for row in rows):
        found.append(
            "the index posterior did not converge in some superpixels (`unconverged`); chains may need more `steps`"
        )
    return found


def findings(row: Row) -> list[str]:
    """The result of one run in sentences."""
    if row["r_true"] is None:
        found = [f"r = {row['r_hat']:.2e} ± {row['sigma_r']:.2e}."]
    else:
        found = [f"σ(r) = {row['sigma_r']:.2e} for a true r of {row['r_true']:g}."]
    if (shift := row["details"].get("bias_calibration")) is not None:
        found.append(f"Gain and angle errors, acting on the CMB, shift r by {shift:+.1e}.")
    if row["bias_foreground"] is not None:
        found.append(
            f"Foregrounds alone, passed through the cleaning, shift r by {_with_error(row, 'bias_foreground')}."
        )
    if (left := row["details"].get("lensing_residual", 1)) < 1:
        found.append(f"Delensing leaves {left:.1%} of the lensing power.")
    if "sigma_95" in (details := row["details"] or {}):
        found.append(
            f"With r ≥ 0, 95.4% of the probability is within {details['sigma_95']:.2e} of the peak, and the "
            f"entropy is {details['entropy_bits']:+.1f} bits from the baseline's."
        )
    if row["r_scatter"] is not None:
        found.append(f"Over {row['realizations']} realizations r̂ scatters by {row['r_scatter']:.2e}.")
    if row["split_cost"] is not None:
        found.append(
            f"Using only cross-spectra of the splits costs {row['split_cost']:.0%} in σ(r); more splits cost less."
        )
    ptes = {"the sky model": row["pte"], "the bandpowers": row["pte_bandpowers"]}
    if tested := [f"{value:.3f} for {name}" for name, value in ptes.items() if value is not None]:
        found.append(
            f"The PTE is {' and '.join(tested)}. A good PTE does not prove r unbiased: "
            "a foreground residual that looks like the CMB passes these tests."
        )
    return found
