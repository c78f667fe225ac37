"""Tables of what the exact likelihood finds besides σ(r)."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sigmar.report.wording import Row, number, setting

_SPACES = {"ell": "ℓ", "pixel": "pixel"}
_LIMITS = {
    "sigma_95": ("σ95", ".2e"),
    "entropy_bits": ("entropy [bits]", "+.1f"),
    **{f"sigma_{name}": (f"σ({name})", ".2e") for name in ("tau", "ns", "nt", "r_EE")},
    "r_qml": ("quadratic r̂", ".2e"),
    "clean_patches": ("clean patches", ".0f"),
    "clean_f_sky": ("clean share of the sky", ".3f"),
}


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: list[str]
    lines: list[list[str]]


def _runs(rows: Sequence[Row]) -> tuple[list[str], list[list[str]]]:
    """The columns that tell the runs apart."""
    keys = list({key: None for row in rows for key in row["params"]})
    return ["run", *(key.rpartition(".")[2] for key in keys)], [
        [row["run_id"][:8], *(setting(row["params"].get(key, ""))[:40] for key in keys)] for row in rows
    ]


def _limits(rows: Sequence[Row]) -> Table:
    header, lines = _runs(rows)
    for key, (title, form) in _LIMITS.items():
        if any(key in row["details"] for row in rows):
            header.append(title)
            for line, row in zip(lines, rows, strict=True):
                line.append(number(row["details"].get(key), form))
    caption = "σ95" in header and (
        "With r ≥ 0, 95.4% of the probability is within σ95 of the peak. Entropy is relative to the "
        "baseline. A dash for an error means that the data say less than the prior's bounds."
    )
    return Table("Limits", caption or "", header, lines)


def _by_space(rows: Sequence[Row], pattern: str, form: str) -> tuple[list[str], list[str], list[list[str]]]:
    """A line for each run and space, and a column for each thing that can stand for {name} in a detail."""
    wanted = re.compile(pattern.format(name=r"(\w+)", space=f"(?:{'|'.join(_SPACES)})"))
    names = sorted({found[1] for row in rows for key in row["details"] if (found := wanted.fullmatch(key))})
    (header, starts), lines = _runs(rows), []
    for start, row in zip(starts, rows, strict=True):
        for space, label in _SPACES.items():
            values = [row["details"].get(pattern.format(name=name, space=space)) for name in names]
            if any(value is not None for value in values):
                lines.append([*start, label, *(number(value, form) for value in values)])
    return [*header, "space"], names, lines


def tables(rows: Sequence[Row]) -> Iterator[Table]:
    if tabulated := [row for row in rows if row["details"].keys() & _LIMITS.keys()]:
        yield _limits(tabulated)
    # Mode counting for r alone comes with every grid, and by itself is not worth a table.
    fishers = [row for row in rows if row["details"].keys() & {"sigma_r_pixel_1", "sigma_r_ell_2"}]
    header, counts, lines = _by_space(fishers, "sigma_r_{space}_{name}", ".2e")
    if lines:
        caption = "Parameters are freed in the order of inference.fisher.parameters, with their priors."
        yield Table("Fisher errors on r", caption, [*header, *(f"{n} free" for n in counts)], lines)
    header, names, lines = _by_space(fishers, "rho_{name}_{space}", "+.2f")
    if lines:
        yield Table("Correlations with r", "With all the parameters free.", [*header, *names], lines)
