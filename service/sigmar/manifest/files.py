"""Files that a manifest names. Resolving replaces each path by a reference to the file's content."""

import hashlib
import re
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo

from sigmar.manifest.section import Problem


@cache
def _hash(path: Path, modified: int, size: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


def content_hash(path: Path) -> str:
    status = path.stat()
    return _hash(path, status.st_mtime_ns, status.st_size)


class Files:
    """Finds files relative to a manifest's folder. `found` maps each reference to its file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.found: dict[str, Path] = {}

    def reference(self, text: str) -> str:
        """`inputs/HASH/NAME`, which is also where the store keeps its copy."""
        path = (self.folder / Path(text).expanduser()).absolute()
        if not path.is_file():
            raise Problem("", f"there is no file {path}; paths are relative to the manifest's folder")
        name = re.sub(r"[^A-Za-z0-9.-]+", "_", path.name)
        try:
            reference = f"inputs/{content_hash(path)}/{name}"
        except OSError as error:
            raise Problem("", f"{path} cannot be read: {error.strerror}") from None
        self.found[reference] = path
        return reference


def _referenced(text: str, info: ValidationInfo) -> str:
    return info.context.reference(text) if info.context else text


# The type of every field that names a file. A job opens it with `context.file(reference)`.
InputFile = Annotated[str, AfterValidator(_referenced)]
