"""The object store: a folder of immutable objects, reached through obstore."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from obstore.exceptions import AlreadyExistsError
from obstore.store import LocalStore

FORMAT = 1
_STAMP = "sigmar-store.json"


class StoreError(Exception):
    """The store cannot be used."""


class Store:
    """Opening a store writes nothing; one that does not exist yet reads as empty."""

    def __init__(self, location: str | Path, create: bool = False) -> None:
        if "://" in str(location):
            raise StoreError(f"the store {location} is a URL; give the path of a folder")
        self.folder = Path(location).expanduser().absolute()
        if self.folder.exists() and not self.folder.is_dir():
            raise StoreError(f"the store {self.folder} is a file; give the path of a folder")
        if create:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise StoreError(f"cannot make the store {self.folder}: {error.strerror}") from None
        self._objects = LocalStore(self.folder) if self.folder.is_dir() else None
        if create:
            self.create_json(_STAMP, {"format": FORMAT})
        stamp = self.get_json(_STAMP)
        self.exists = stamp is not None
        if stamp and stamp["format"] > FORMAT:
            raise StoreError(f"the store {self.folder} was written by a newer sigmar; upgrade to open it")

    @property
    def objects(self) -> LocalStore:
        if self._objects is None:
            raise FileNotFoundError(self.folder)
        return self._objects

    def put(self, path: str, content: Any) -> None:
        self.objects.put(path, content, use_multipart=False)

    def add_file(self, path: str, source: Path) -> None:
        """Copy a file in, unless it is there. Its path must name its content."""
        if not self.paths(path.rpartition("/")[0]).count(path):
            self.objects.put(path, source)

    def put_json(self, path: str, value: Any) -> None:
        self.put(path, json.dumps(value, allow_nan=False).encode())

    def create_json(self, path: str, value: Any) -> bool:
        """Write only if nothing is there, which is atomic on every kind of store. True if we won."""
        try:
            self.objects.put(path, json.dumps(value, allow_nan=False).encode(), mode="create")
        except AlreadyExistsError:
            return False
        return True

    def get(self, path: str) -> bytes:
        return bytes(self.objects.get(path).bytes())

    def get_json(self, path: str) -> Any:
        """The parsed object, or None if it is absent."""
        try:
            return json.loads(self.get(path))
        except FileNotFoundError:
            return None
        except ValueError:
            raise StoreError(f"{self.folder / path} is damaged; delete it and run again") from None

    def sizes(self, prefix: str) -> Iterator[tuple[str, int]]:
        """The path and size of every object under a prefix."""
        if self._objects is not None:
            for page in self._objects.list(prefix, chunk_size=1000):
                yield from ((item["path"], item["size"]) for item in page)

    def paths(self, prefix: str) -> list[str]:
        return sorted(path for path, _ in self.sizes(prefix))

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self.objects.delete(path)

    def delete_under(self, prefix: str) -> int:
        """Delete every object under a prefix. Returns the bytes freed."""
        freed = sum(size for _, size in self.sizes(prefix))
        # obstore would leave the empty folders, and the staging files of a killed writer.
        shutil.rmtree(self.folder / prefix, ignore_errors=True)
        return freed
