"""Which store a command works on."""

import os
from pathlib import Path

from sigmar_core.products.store import Store

Location = str | Path | None


def open_store(location: Location, create: bool = False) -> Store:
    return Store(location or os.environ.get("SIGMAR_STORE") or "sigmar-store", create)
