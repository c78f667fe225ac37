import json
import os
import subprocess
import sys

from support import ROOT


def test_the_wheel_runs_quickstart_outside_the_checkout(tmp_path):
    def python(*arguments, **options):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    python("-m", "build", "--no-isolation", "--outdir", "dist", ROOT)  # the wheel is built from the sdist
    python(
        "-m", "pip", "install", "--no-deps", "--no-index", "--target", "site", *tmp_path.glob("dist/*.whl")
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    where = (
        "import sigmar.manifest.shipped as s, sigmar_core as c; print(s.shipped()['quickstart'], c.__file__)"
    )
    assert all(path.startswith(str(tmp_path)) for path in python("-c", where, env=environment).split())
    (row,) = json.loads(
        python("site/bin/sigmar", "run", "quickstart", "--ranks=1", "--json", env=environment)
    )
    assert 3e-4 < row["sigma_r"] < 1e-3
    python("site/bin/sigmar", "report", "quickstart", env=environment)
    assert (tmp_path / "quickstart.html").stat().st_size > 100_000
