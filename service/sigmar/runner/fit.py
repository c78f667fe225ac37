"""Whether a plan fits where it would run."""

from typing import Any

from sigmar.plan.budget import refuse_what_cannot_fit
from sigmar_core.products.store import Store


def check_fit(costs: dict[str, Any], store: Store, ray: str | None = None) -> None:
    """This machine's disk does not limit a bucket, nor its memory a cluster."""
    elsewhere = ["peak_disk"] * store.remote + ["memory"] * bool(ray)
    refuse_what_cannot_fit(costs | dict.fromkeys(elsewhere, 0), store)
