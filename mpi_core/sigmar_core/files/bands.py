"""Tables of an instrument's bands, and measured bandpasses."""

import difflib
import re
from pathlib import Path
from typing import Any

import numpy as np

from sigmar_core.errors import BadData
from sigmar_core.files import tables
from sigmar_core.files.tables import Table, squeezed
from sigmar_core.physics import bandpass

_PREFIX = {"n": 1e-3, "u": 1.0, "m": 1e3, "": 1e6}
_ANGLE = {"": 1.0, "arcmin": 1.0, "arcmins": 1.0, "arcminutes": 1.0, "amin": 1.0, "arcsec": 1 / 60}
_ANGLE |= {"deg": 60.0, "degree": 60.0, "degrees": 60.0, "rad": 10800 / np.pi}
_FREQUENCY = {"": 1.0, "ghz": 1.0, "thz": 1e3, "mhz": 1e-3, "hz": 1e-9}
_SHARE = {"": 1.0, "percent": 0.01}
_DEPTH = {"": 1.0} | {
    unit: size * arcmin
    for prefix, size in _PREFIX.items()
    for scale in ("", "cmb", "rj")
    for angle, arcmin in _ANGLE.items()
    if angle
    for unit in (f"{prefix}k{scale}{angle}", f"{angle}{prefix}k{scale}")
}
_NET = {"": 1.0} | {
    unit: size
    for prefix, size in _PREFIX.items()
    for scale in ("", "cmb")
    for root in ("sqrts", "rts", "s12", "s05")
    for unit in (f"{prefix}k{scale}{root}", f"{root}{prefix}k{scale}")
}
# For each key of a band: how headings may start, and the units that may follow. Text has none.
_COLUMNS: dict[str, tuple[str, dict[str, float] | None]] = {
    "freq_ghz": ("freq frequency nu centre center bandcentre bandcenter centerfrequency", _FREQUENCY),
    "depth_p": ("depthp depthpol depthqu noisep sensitivityp polarizationdepth", _DEPTH),
    "depth_t": ("deptht depthi noiset sensitivityt", _DEPTH),
    "depth_unit": ("depthunit", None),
    "fwhm_arcmin": ("fwhm beam beamfwhm", _ANGLE),
    "ell_knee": ("ellknee lknee", {"": 1.0}),
    "alpha_knee": ("alphaknee alpha", {"": 1.0}),
    "net_uk_sqrt_s": ("net", _NET),
    "detector_years": ("detectoryears", {"": 1.0}),
    "effort": ("effort", {"": 1.0}),
    "bandwidth": ("bandwidth fractionalbandwidth", _SHARE | {"ghz": 1.0}),
    "gain_error": ("gainerror", _SHARE),
    "freq_error": ("freqerror", _SHARE),
    "angle_error_deg": ("angleerror", {unit: size / 60 for unit, size in _ANGLE.items()} | {"": 1.0}),
    "bandpass": ("bandpass bandpassfile", None),
    "hits": ("hits hitmap", None),
    "hits_frame": ("hitsframe", None),
    "external": ("external", None),
    "note": ("name band channel label id telescope note notes comment comments", None),
}
_HEADINGS = {
    f"{start}{unit}": (key, unit)
    for key, (starts, units) in _COLUMNS.items()
    for start in starts.split()
    for unit in units or [""]
} | {"ghz": ("freq_ghz", "ghz")}
_TRUTH = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


def _is_frequency(heading: str) -> bool:
    return _HEADINGS.get(squeezed(heading).removeprefix("bandpass"), [""])[0] == "freq_ghz"


def _column(table: Table, number: int) -> tuple[str, str]:
    """Its key and unit. Unknown text is a note; unknown numbers may be a misspelt key, and are refused."""
    heading, cells = (
        table.headings[number],
        [cell for _, row in table.rows for cell in row[number : number + 1]],
    )
    if not squeezed(heading):
        return "", ""
    if found := _HEADINGS.get(squeezed(heading)):
        return found
    if not any(re.match(r"[-+.]?\d|.*\.\w+$", cell) or cell.lower() in _TRUTH for cell in cells):
        return "note", ""
    if re.fullmatch(r"(depth|noise|sensitivity)([num]?k.*)?", squeezed(heading)):
        cure = "name it depth_p for Q and U, or depth_t for intensity"
    elif "\ufffd" in heading:
        cure = "save the file as CSV UTF-8"
    else:
        close = difflib.get_close_matches(squeezed(heading), _HEADINGS, 1, 0.5)
        known = f"did you mean {_HEADINGS[close[0]][0]}?" if close else f"known are {', '.join(_COLUMNS)}."
        cure = f"{known} Units go in brackets, as in depth_p [uK arcmin]"
    raise BadData(f"{table.name}: the heading `{heading:.60}` is not understood; {cure}")


def _band(table: Table, line: int, cells: list[str], columns: list[tuple[str, str]]) -> dict[str, Any]:
    band: dict[str, Any] = {}
    written: dict[str, str] = {}
    if any(cells[len(columns) :]) or len(cells) < len(columns) - sum(not key for key, _ in columns):
        raise table.fault(line, f"has {len(cells)} cells under {len(columns)} headings; check its separators")
    for (key, unit), cell in zip(columns, cells, strict=False):
        if cell and not key and cell is not cells[0]:  # a first column may number the rows
            raise table.fault(line, f"`{cell:.40}` has no heading; add one, or remove it")
        if (
            key in ("", "note")
            or not cell.strip("-–—")
            or cell.lower() in ("n/a", "na", "none", "null", "nan")
        ):
            continue
        if (units := _COLUMNS[key][1]) is None:
            band[key] = _TRUTH.get(cell.lower(), cell) if key == "external" else cell
            continue
        value, own = table.number(line, cell)
        written[key] = squeezed(own) or unit
        if written[key] not in units or (unit and units[written[key]] != units[unit]):
            raise table.fault(
                line, f"`{cell}` has a unit that does not suit {key}; give it in the heading alone"
            )
        band[key] = float(f"{value * units[written[key]]:.12g}")
    if written.get("bandwidth") == "ghz" and band.get("freq_ghz"):
        band["bandwidth"] /= band["freq_ghz"]
    scales = {
        "uK_RJ" if "krj" in unit else "uK_CMB" for unit in written.values() if re.search("k(rj|cmb)", unit)
    }
    if len(scales := scales | ({band["depth_unit"]} if "depth_unit" in band else set())) > 1:
        raise table.fault(line, "gives depths in both RJ and CMB units; use one")
    return band | ({"depth_unit": scales.pop()} if scales else {})


def read_bands(path: Path) -> list[tuple[int, dict[str, Any]]]:
    """The line and the settings of each band, in the manifest's units."""
    table = tables.read(path, _is_frequency)
    if not table.headings:
        raise BadData(
            f"{path.name} has no heading for the frequency; start it with a line like freq_ghz,depth_p"
        )
    columns = [_column(table, number) for number in range(len(table.headings))]
    keys = [key for key, _ in columns if key not in ("", "note")]
    for key in (key for key in keys if keys.count(key) > 1):
        raise BadData(f"{path.name} has two columns for {key}; keep one")
    return [(line, _band(table, line, cells, columns)) for line, cells in table.rows]


def read_bandpass(path: Path) -> bandpass.Lines:
    """From a column of frequencies, in GHz unless its heading says otherwise, and one of responses."""
    table = tables.read(path, _is_frequency)
    filled = sorted({n for _, cells in table.rows for n, cell in enumerate(cells) if cell})
    headings = {n: text for n, text in enumerate(table.headings) if n in filled and squeezed(text)}
    first = next((n for n, text in headings.items() if _is_frequency(text)), min(filled, default=0))
    others = [n for n in headings or filled if n != first]
    named = [n for n in others if re.search("resp|trans|weight", squeezed(headings.get(n, "")))]
    if len(others := named[:1] or others) != 1:
        raise BadData(
            f"{path.name} must have two columns, frequency and response; with more, head one `response`"
        )
    if re.search(r"\bdb\b", headings.get(others[0], "").lower()):
        raise BadData(f"{path.name} gives the response in dB; give it on a linear scale")
    unit = _HEADINGS[squeezed(headings[first]).removeprefix("bandpass")][1] if headings else ""
    samples: dict[float, float] = {}
    for line, cells in table.rows:
        if len(cells) <= max(first, *others):
            raise table.fault(line, "needs a frequency and a response")
        (freq, own), (response, percent) = (table.number(line, cells[n]) for n in (first, *others))
        if squeezed(own) not in _FREQUENCY or squeezed(percent) not in _SHARE:
            raise table.fault(line, "needs a frequency and a response, as plain numbers")
        freq, response = freq * _FREQUENCY[squeezed(own) or unit], response * _SHARE[squeezed(percent)]
        if freq < 0 or samples.setdefault(freq, response) != response:
            raise table.fault(line, f"{freq:g} GHz is negative or has two responses; keep one band in a file")
    freq_ghz, response = np.array([each for each in sorted(samples.items()) if each[0]]).reshape(-1, 2).T
    if (
        len(freq_ghz) < 2
        or not np.isfinite([freq_ghz, response]).all()
        or -response.min() >= 0.1 * response.max()
    ):
        raise BadData(f"{path.name} needs two or more responses, on a linear scale and not far below zero")
    return bandpass.measured(freq_ghz, response)
