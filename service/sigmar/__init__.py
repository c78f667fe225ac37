"""Forecasts of the tensor-to-scalar ratio from simulated CMB surveys."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sigmar.errors import BadInput, RunFailed

if TYPE_CHECKING:
    from sigmar.catalog.index import Catalog
    from sigmar.client import Client
    from sigmar.optimum import optimize
    from sigmar.report.export import export, open_product
    from sigmar.report.page import write_report
    from sigmar.runner.local import run

__all__ = [
    "BadInput",
    "Catalog",
    "Client",
    "RunFailed",
    "export",
    "open_product",
    "optimize",
    "run",
    "write_report",
]

_HOMES = {
    "Catalog": "catalog.index",
    "Client": "client",
    "export": "report.export",
    "open_product": "report.export",
    "optimize": "optimum",
    "run": "runner.local",
    "write_report": "report.page",
}


def __getattr__(name: str) -> Any:
    """Import on first use: the command line should not pay for all of this to print its help."""
    if name not in _HOMES:
        raise AttributeError(f"module 'sigmar' has no attribute {name!r}")
    return getattr(import_module(f"sigmar.{_HOMES[name]}"), name)
