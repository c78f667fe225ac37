"""Where PySM's template files are, and what to do when one is not there."""

import os
from pathlib import Path

from sigmar_core.errors import BadData
from sigmar_core.folders import cache_folder

TEMPLATE_URL = "https://portal.nersc.gov/project/cmb/pysm-data/"


class MissingTemplate(BadData):
    """A PySM template is not on this machine."""


def template_folder() -> Path:
    return Path(os.environ.get("PYSM_LOCAL_DATA") or cache_folder() / "pysm").absolute()


def find_template(name: str, preset: str) -> Path:
    """The local copy of a template. A run never downloads."""
    path = template_folder() / name
    if not path.is_file():
        raise MissingTemplate(
            f"PySM's {preset} needs the template {name}, which is not in {template_folder()}. "
            f"Set PYSM_LOCAL_DATA to a folder that holds it (a copy of {TEMPLATE_URL}), "
            f"or download it with `sigmar templates {preset} {name}`, "
            "or use `foregrounds: builtin`, which needs no files"
        )
    return path
