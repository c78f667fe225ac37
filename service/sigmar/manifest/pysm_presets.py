"""PySM's presets and the files they read, found without the seconds it takes to import pysm3."""

import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sigmar.errors import BadInput, suggestion
from sigmar.manifest.files import content_hash
from sigmar_core.templates import TEMPLATE_URL, find_template, template_folder

_SUFFIXES = (".fits", ".fits.gz", ".txt", ".dat", ".h5")


@cache
def presets() -> dict[str, dict[str, Any]]:
    spec = find_spec("pysm3")
    assert spec and spec.origin
    return tomllib.loads((Path(spec.origin).parent / "data" / "presets.cfg").read_text(encoding="utf-8"))


def template_names(preset: str, nside: int) -> list[str]:
    """The files that a preset's entry names. A few models also read files that only their code names."""
    config, names = presets()[preset], set()
    for part in [config] if "class" in config else config.values():
        stored = min(part.get("available_nside", [nside]), key=lambda other: abs(other - nside))
        for value in part.values():
            if isinstance(value, str) and value.endswith(_SUFFIXES):
                layers = range(1, part.get("num_layers", 1) + 1)
                names |= {value.format(nside=stored, layer=layer) for layer in layers}
    return sorted(names)


def template_hashes(preset: str, nside: int) -> dict[str, str]:
    return {name: content_hash(find_template(name, preset)) for name in template_names(preset, nside)}


def download(names: Sequence[str], url: str | None = None) -> Iterator[Path]:
    """Fetch the files of presets, or files by name, that are not in the template folder yet."""
    from urllib.request import urlretrieve

    files = []
    for name in names:
        if name not in presets() and (not name.endswith(_SUFFIXES) or ".." in name or name.startswith("/")):
            raise BadInput(f"`{name}` is not a PySM preset or template; {suggestion(name, presets())}")
        files += template_names(name, 512) if name in presets() else [name]
    for name in dict.fromkeys(files):
        path, source = template_folder() / name, f"{(url or TEMPLATE_URL).rstrip('/')}/{name}"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                partial, _ = urlretrieve(source, f"{path}.part")
            except OSError as error:
                raise OSError(f"cannot download {source}: {error}; put a copy at {path}") from None
            Path(partial).rename(path)
        yield path
