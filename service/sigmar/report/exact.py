"""Figures of the exact likelihood. Each draws one run, or several together."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.interpolate import CubicSpline

from sigmar.catalog.index import Catalog
from sigmar.report.drawing import Plot, finish, literal, panels, sky_map
from sigmar.report.finished import FinishedRun
from sigmar.report.sweeps import swept_keys
from sigmar.report.wording import Row, setting
from sigmar_core.inference.exact.posterior import contour_levels
from sigmar_core.physics.spectra import BB, EE

_MOST_CURVES = 30
_MOST_COMPARED = 20
_MOST_CONTOURS = 8  # more are drawn apart for each level of foregrounds
_SYMBOLS = {"tau": "τ", "ns": "n$_s$", "nt": "n$_t$", "r_EE": "r$_{EE}$", "r_BB": "r$_{BB}$"}

Runs = Sequence[tuple[str, FinishedRun]]


def _style(number: int) -> dict[str, Any]:
    return {"color": f"C{number % 10}", "linestyle": ("-", "--")[number // 10 % 2]}


def _legend(figure: Figure, labels: Sequence[str]) -> None:
    if len(labels) > 1:
        lines = [Line2D([], [], **_style(number)) for number in range(len(labels))]
        figure.legend(
            lines, [literal(label[:110]) for label in labels], loc="outside lower center", fontsize=8
        )


def _height(lines: Sized) -> float:
    return 3.6 + 0.18 * len(lines)


def _posteriors(runs: Runs) -> Plot:
    figure, (axes,) = panels(1, height=_height(runs))
    widths, reach = [run.row["sigma_r"] for _, run in runs], 0.0
    for number, (_, run) in enumerate(runs):
        name = run.manifest["inference"]["grid"][0]
        grid, curves = run.fits[0].read(name), run.fits[0].read(f"log_like_{name}")
        r = np.geomspace(1, 1e3, 800) - 1
        r = max(grid[0], 0) + r / r[-1] * (grid[-1] - max(grid[0], 0))
        for order, curve in enumerate(curves[: _MOST_CURVES if len(runs) == 1 else 1]):
            density = np.exp(CubicSpline(grid, curve)(r) - curve[grid >= 0].max())
            axes.plot(r, density / density.max(), alpha=0.25 if order else 1, **_style(number))
            reach = max(reach, r[density > 1e-3].max(initial=0))
    for true in {run.r for _, run in runs}:
        axes.axvline(true, color="black", linestyle=":")
    if max(widths) > 10 * min(widths):
        axes.set_xscale("symlog", linthresh=min(widths))
    axes.set(xlabel=_SYMBOLS.get(name, name), ylabel="relative probability", xlim=(0, reach), ylim=(0, 1.05))
    _legend(figure, [label for label, _ in runs])
    return finish(
        figure, "Posterior of r", "The dotted line is the true r. Pale curves are later realizations."
    )


def _contours(runs: Runs) -> Plot:
    figure, (axes,) = panels(1, height=_height(runs) + 1)
    names, corners = runs[0][1].manifest["inference"]["grid"], []
    for number, (_, run) in enumerate(runs):
        grids, log_like = [run.fits[0].read(name) for name in names], run.fits[0].read("log_like")
        levels, style = contour_levels(grids, log_like), _style(number)
        axes.contour(
            *grids,
            log_like.T,
            levels,
            colors=style["color"],
            linestyles=style["linestyle"],
            linewidths=[0.8, 1.6],
        )
        inside = np.nonzero(log_like > levels[0] - 1)
        corners += [
            [grid[end(places)] for grid, places in zip(grids, inside, strict=True)] for end in (min, max)
        ]
        cosmology = run.manifest["cosmology"]
        axes.plot(cosmology["r"], cosmology.get(names[1], cosmology["r"]), "k+")
    low, high = np.min(corners, axis=0), np.max(corners, axis=0)
    r, caption = np.linspace(0, high[0], 50), "68% and 95% of the probability; + is the input."
    if names[1] in ("nt", "r_EE"):
        axes.plot(r, -r / 8 / (1 - r / 16) if names[1] == "nt" else r, color="black", linewidth=0.8)
        caption += " The black line is the consistency relation."
    x, y = (_SYMBOLS.get(name, name) for name in names)
    axes.set(xlabel=x, ylabel=y, xlim=(max(low[0], 0), high[0]), ylim=(low[1], high[1]))
    _legend(figure, [label for label, _ in runs])
    return finish(figure, f"{names[0]} and {names[1]}", caption)


def _r_windows(runs: Runs) -> Plot:
    figure, row = panels(2, height=_height(runs))
    for axes, spectrum, name in zip(row, (BB, EE), ("BB", "EE"), strict=True):
        for number, (_, run) in enumerate(runs):
            window = run.fits[0].read("r_window")[spectrum, 2:]
            axes.loglog(np.arange(len(window)) + 2, np.abs(window), **_style(number))
        axes.set(xlabel="ℓ", ylabel=f"|δr| for δC$_ℓ$/C$_ℓ$ = 1 in {name}")
    highest = max(axes.dataLim.ymax for axes in row)
    for axes in row:
        axes.set_ylim(1e-4 * highest, 2 * highest)
    _legend(figure, [label for label, _ in runs])
    return finish(
        figure, "Window of r", "How r responds to each multipole: r times W of Farhang et al. §3.3."
    )


def _leakage(runs: Runs) -> Plot:
    figure, grid = panels(2, 2, height=_height(runs) / 1.5)
    for number, (_, run) in enumerate(runs):
        attrs, windows = run.fits[0].layouts["leakage"].attrs, run.fits[0].read("leakage")
        # Just above ell_min the projection leaves almost no modes, and their ratios would set the scale.
        lowest = min(2 * run.manifest["inference"]["ell_min"], attrs["ell"])
        ell = np.arange(lowest, min(2 * attrs["ell"] + 1, windows.shape[1]))
        for axes, name, window in zip(grid, attrs["spectra"], windows, strict=True):
            axes.plot(ell, window[ell], **_style(number))
            axes.set(xlabel="ℓ", ylabel=name)
    _legend(figure, [label for label, _ in runs])
    caption = f"The fractional change in each estimated C_ℓ for a fractional change at ℓ = {attrs['ell']}."
    return finish(figure, "E/B leakage", caption)


def _bandpowers(run: FinishedRun) -> Plot:
    fit = run.fits[0]
    attrs, values = fit.layouts["qml_bandpowers"].attrs, fit.read("qml_bandpowers")
    edges, errors = np.array(attrs["edges"]) - 0.5, np.sqrt(np.diag(fit.read("qml_covariance")))
    figure, row = panels(len(values))
    columns = row, attrs["spectra"], values, errors.reshape(values.shape), fit.read("qml_input")
    for axes, name, measured, error, true in zip(*columns, strict=True):
        axes.stairs(true, edges, baseline=None, label="input")
        axes.errorbar(
            (edges[1:] + edges[:-1]) / 2, measured, error, fmt="ko", markersize=3, label="most likely"
        )
        axes.set(xlabel="ℓ", ylabel=f"{name}: ℓ(ℓ+1)C$_ℓ$/2π [µK²]")
        axes.legend(fontsize=8)
    return finish(figure, "Bandpowers", "From the quadratic iteration, with Fisher errors.")


def _maps(run: FinishedRun) -> Iterator[Plot]:
    if (wiener := run.product("wiener")) and (footprint := run.product("footprint")):
        figure, row = panels(2)
        for axes, field in zip(row, "eb", strict=True):
            values = wiener.read(f"wiener_{field}")
            sky_map(axes, values, f"{field.upper()} [µK]", footprint.read("mask"))
            axes.images[0].set_clim(np.abs(values).max() * np.array([-0.7, 0.7]))
        yield finish(figure, "Wiener-filtered E and B", "The mean fields, given the first realization.")
    if patches := run.product("patches"):
        ratio, attrs = patches.read("tensor_contrast"), patches.layouts["tensor_contrast"].attrs
        figure, (axes,) = panels(1)
        sky_map(
            axes,
            ratio,
            "σ of tensors over σ of foregrounds",
            ratio > 1 if ratio.max() > 1 else None,
            cmap="viridis",
        )
        centres = ", ".join(f"({lon:.0f}°, {lat:.0f}°)" for lon, lat in attrs["centres_deg"]) or "none"
        caption = f"Clean discs of radius {attrs['radius_deg']:g}° that do not overlap, as (l, b): {centres}."
        yield finish(figure, "r-clean patches", caption)


_FIGURES: dict[str, Callable[[Runs], Plot]] = {
    "log_like_r": _posteriors,
    "log_like_r_BB": _posteriors,
    **dict.fromkeys(("tau", "ns", "nt", "r_EE"), _contours),
    "r_window": _r_windows,
    "leakage": _leakage,
}


def plots(run: FinishedRun) -> Iterator[Plot]:
    if run.manifest["inference"]["method"] != "exact":
        return
    stored = run.fits[0].layouts
    yield from (draw([("", run)]) for name, draw in _FIGURES.items() if name in stored)
    if "qml_bandpowers" in stored:
        yield _bandpowers(run)
    yield from _maps(run)


def _phrase(key: str, value: Any) -> str:
    """A swept value in a legend; nothing if it is the default."""
    name = key.rpartition(".")[2]
    if name == "joint":
        return " ".join(f"with {setting(other['instrument'])}" for other in value)
    if name == "foreground_residual":
        return f"{100 * value:g}% of foregrounds" if value else ""
    if name == "space":
        return "ℓ-space" * (value == "ell")
    return setting(value) if name in ("instrument", "kind") else f"{name} {setting(value)}"


def _label(row: Row, keys: Sequence[str]) -> str:
    named = sorted((key for key in keys if key in row["params"]), key=lambda key: key != "instrument")
    return ", ".join(filter(None, (_phrase(key, row["params"][key]) for key in named))) or "baseline"


def _telling(rows: Sequence[Row]) -> list[str]:
    """The swept keys, less those that only follow others and are not needed to tell the rows apart."""
    keys = swept_keys(rows)
    for wordy in ("survey", "survey.nside", "survey.footprint.centres_deg", "cosmology.r"):
        fewer = [key for key in keys if key != wordy]
        if len({_label(row, fewer) for row in rows}) == len({_label(row, keys) for row in rows}):
            keys = fewer
    return keys


def compares(row: Row) -> bool:
    """Whether `comparisons` shows all that a sweep of such runs has to show."""
    return row["bias_foreground"] is None and bool(row["details"].keys() & {"sigma_95", "sigma_r_ell_1"})


def _errors(rows: Sequence[Row], key: str) -> Iterator[Plot]:
    """The error against a swept number. Nside may only follow the area, and then does not break a line."""
    rows = [row for row in rows if type(row["params"].get(key)) in (int, float)]
    others = [other for other in _telling(rows) if other != key]
    tabulated, lines = all("sigma_95" in row["details"] for row in rows), defaultdict(list)
    for row in rows:
        error = row["details"]["sigma_95"] if tabulated else row["sigma_r"]
        lines[_label(row, others)].append((row["params"][key], error))
    distinct = max((len({error for _, error in points}) for points in lines.values()), default=0)
    if distinct < 3 or len(lines) > _MOST_COMPARED:
        return
    figure, (axes,) = panels(1, height=_height(lines) + 1)
    for number, points in enumerate(lines.values()):
        axes.plot(*np.transpose(sorted(points)), marker="o", markersize=3, **_style(number))
    name = "σ95" if tabulated else "σ(r)"
    axes.set(xlabel=literal(key), ylabel=name, yscale="log")
    axes.set_xscale("log" if 0 < 4 * axes.dataLim.xmin <= axes.dataLim.xmax else "linear")
    _legend(figure, list(lines))
    caption = "Half the width of the 95.4% interval about the peak, with r ≥ 0."
    yield finish(figure, f"{name} against {key}", caption if tabulated else "From the Fisher matrix.")


def comparisons(catalog: Catalog, rows: Sequence[Row]) -> Iterator[Plot]:
    """The runs of a sweep on common axes. Small sweeps have their curves overlaid, apart for each true r."""
    rows = [row for row in rows if compares(row) or "sigma_95" in row["details"]]
    for key in swept_keys(rows):
        yield from _errors(rows, key)
    runs = [FinishedRun(catalog, row) for row in rows] if len(rows) <= _MOST_COMPARED else []
    for name, draw in _FIGURES.items():
        groups = defaultdict(list)
        for run in (run for run in runs if name in run.fits[0].layouts):
            crowded = draw is _contours and len(runs) > _MOST_CONTOURS
            groups[run.r, crowded * run.manifest["inference"]["foreground_residual"]].append(run)
        for (true, residual), alike in sorted(groups.items()):
            if len(alike) > 1:
                keys = _telling([run.row for run in alike])
                plot = draw([(_label(run.row, keys), run) for run in alike])
                words = (
                    plot.title,
                    f"r = {true:g}" * (len(groups) > 1),
                    _phrase("foreground_residual", residual),
                )
                yield replace(plot, title=", ".join(filter(None, words)))
