"""The command line at its smallest and largest: its help, the plan of 10,000 runs, and 1,000 realizations.

python benchmarks/scale.py [startup] [plan] [realizations]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from common import best_time, sigmar_run

PROGRAM = Path(sys.executable).with_name("sigmar")


def seconds(*command, repeats):
    return best_time(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), repeats)[0]


def startup():
    ours, floor = (
        seconds(PROGRAM, "--help", repeats=5),
        seconds(sys.executable, "-c", "import typer", repeats=5),
    )
    print(f"sigmar --help: {ours:.2f} s, of which Python and Typer take {floor:.2f} s")


def plan():
    shared = {
        "sky.lensing_residual": [n / 20 for n in range(1, 21)],
        "inference.ell_min": [10, 15, 20, 25, 30],
    }
    maps = ("quickstart", shared | {"seed": [*range(20)], "cleaning.nside_beta": [0, 2, 4, 8, 16]})
    for label, (manifest, sweep), count in (
        ("Fisher designs", ("alonso2017/fig2", shared | {"instrument.ell_knee": [*range(100)]}), 1),
        ("runs on maps", maps, 1),
        ("runs on maps, 4 realizations each", maps, 4),
    ):
        with tempfile.TemporaryDirectory() as store:
            options = f"--set=sweep={sweep}", f"--set=realizations={count}", f"--store={store}"
            # A small Nside, or the plan is refused for its disk.
            small = "--set=survey.nside=32", "--set=inference.ell_max=64"
            taken = seconds(PROGRAM, "plan", manifest, *options, *small, repeats=1)
        print(f"the plan of 10,000 {label}: {taken:.1f} s")


def realizations():
    for count in (250, 1000):
        with tempfile.TemporaryDirectory() as folder:
            overrides = (
                f"realizations={count}",
                "survey.nside=64",
                "inference.ell_max=128",
                "cleaning.nside_beta=2",
            )
            run = sigmar_run(
                "quickstart", store := Path(folder, "store"), *(f"--set={text}" for text in overrides)
            )
            left = sum(path.stat().st_size for path in store.rglob("*") if path.is_file())
        print(
            f"{count} realizations at Nside 64: {run.seconds:.0f} s, {run.memory_gb:.2f} GB of memory, "
            f"{run.disk_gb:.2f} GB of disk at most and {left / 1e9:.2f} GB at the end"
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("startup", "plan", "realizations"):
        {"startup": startup, "plan": plan, "realizations": realizations}[name]()
