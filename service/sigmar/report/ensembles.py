"""Whether a run's errors describe its realizations."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from sigmar.report.drawing import Plot, finish, panels
from sigmar.report.finished import FinishedRun

_FEWEST = 8


def plots(run: FinishedRun) -> Iterator[Plot]:
    row, facts, details = run.row, run.realizations, run.row["details"]
    if len(facts) < _FEWEST or "pull_mean" not in details:
        return
    pulls, count = np.array([(each["r_hat"] - run.r) / each["sigma_r"] for each in facts]), len(facts)
    figure, (left, middle, right) = panels(3, height=3.1)
    left.hist(pulls, "auto", density=True, color="0.8")
    x, shift = np.linspace(-4, 4, 200), (row["bias_foreground"] or 0) / row["sigma_r"]
    left.plot(x, stats.norm.pdf(x), "--", color="black", label="expected")
    if shift:
        left.plot(x + shift, stats.norm.pdf(x), color="C3", label="with the foreground bias")
    left.set(xlabel="(r̂ − r)/σ(r)", yticks=[], title="Pulls")

    levels = np.linspace(0, 1, 101)
    error = 2 * np.sqrt(levels * (1 - levels) / count)
    middle.fill_between(levels, levels - error, levels + error, color="0.85", label="expected, ±2σ")
    middle.ecdf(2 * stats.norm.cdf(np.abs(pulls)) - 1, color="C0")
    middle.set(xlabel="level of the interval", ylabel="share that holds the true r", title="Coverage")

    tests = []
    for name, label in (("pte", "sky model"), ("pte_bandpowers", "bandpowers")):
        if ptes := [each[name] for each in facts if each.get(name) is not None]:
            right.hist(ptes, np.linspace(0, 1, 11).tolist(), histtype="step", label=label)
            tests.append(f"{stats.kstest(ptes, 'uniform').pvalue:.3f} for the {label}")
    right.axhline(count / 10, linestyle="--", color="black", label="uniform")
    right.set(xlabel="PTE", ylabel="realizations", xlim=(0, 1), title="PTEs")
    for axes in (left, middle, right):
        axes.legend(fontsize=8)
    ratio = row["r_scatter"] / row["sigma_r"]
    caption = (
        f"r̂ scatters by {ratio:.2f} ± {ratio / np.sqrt(2 * count - 2):.2f} times σ(r), the mean pull is "
        f"{details['pull_mean']:+.2f} ± {details['pull_scatter'] / np.sqrt(count):.2f}, and "
        f"{details['coverage_68']:.0%} of the 68% intervals hold the true r."
    )
    if tests:
        caption += f" A Kolmogorov–Smirnov test of uniform PTEs gives p = {' and '.join(tests)}."
    yield finish(figure, f"Calibration on {count} realizations", caption)
