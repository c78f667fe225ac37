"""Which store and database a command works on."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from sigmar_core.products.store import Store


@dataclass(frozen=True)
class Site:
    """An open store, with the URL of its PostgreSQL database if it has one."""

    store: Store
    database: str | None = field(repr=False)  # it may hold a password


Location = str | Path | Site | None


def open_store(location: Location, create: bool = False) -> Store:
    if isinstance(location, Site):
        return location.store
    return Store(location or os.environ.get("SIGMAR_STORE") or "sigmar-store", create)


def open_site(location: Location, database: str | None = None, create: bool = False) -> Site:
    if isinstance(location, Site):
        return location
    return Site(open_store(location, create), database or os.environ.get("SIGMAR_DATABASE") or None)
