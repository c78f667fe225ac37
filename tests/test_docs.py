"""The commands of the README and the tutorial, and every shipped manifest."""

import re
import runpy
import shlex

import pytest

from sigmar.manifest.resolve import resolve
from sigmar.plan.planner import make_plan
from sigmar.stores import open_store
from support import ROOT

SHIPPED = sorted(
    str(path.relative_to(ROOT / "manifests").with_suffix("")) for path in ROOT.glob("manifests/**/*.yaml")
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_readme(cli):
    for line in "".join(blocks("README.md", "sh")).splitlines():
        printed = cli(*shlex.split(line, comments=True)[1:]).stdout
    assert printed.count("quickstart") == 2


def test_the_tutorial(cli, pymaster, monkeypatch):
    for language, name in (("csv", "bands.csv"), ("yaml", "design.yaml"), ("python", "hits.py")):
        cli.write(*blocks("docs/tutorial.md", language), name)
    monkeypatch.chdir(cli.folder)
    runpy.run_path("hits.py")
    for line in "".join(blocks("docs/tutorial.md", "sh")).splitlines():
        cli(*shlex.split(line)[1:])
    assert "Error budget" in (cli.folder / "design.html").read_text()
    assert (cli.folder / "without-27/chain.txt").exists()
    low, high = (cli.json("results", "--where", f"sky.complexity={level}")[0] for level in ("low", "high"))
    assert abs(low["bias_foreground"]) < low["sigma_r"] < 0.01
    assert high["bias_foreground"] > low["bias_foreground"]
    assert resolve(cli.folder / "design-optimum.yaml")[0].settings.survey.footprint.uneven


@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_manifest_plans(name, data, templates, pymaster, tmp_path):
    hits = {"survey.footprint.path": data / "hits/so_sat_equatorial.fits"} if name == "wolz2024" else {}
    runs = resolve(name, hits | {"realizations": 1})
    assert len(make_plan(runs, open_store(tmp_path)).runs) == len(runs)
