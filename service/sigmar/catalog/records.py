"""What the store holds about a run. This is the truth; the index can be rebuilt from it.

runs/RUN_ID/result.json       the numbers, the resolved manifest and the keys of the products
runs/RUN_ID/labels/*.json     one for each name under which the run was submitted
runs/RUN_ID/logs/*.log        one for each stretch of work on it
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from sigmar_core.jobs.task import digest
from sigmar_core.products.store import FORMAT, Store

SUMMARY_VERSION = 2  # raise it when summary.py makes other numbers of the same fits

Record = dict[str, Any]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def read_result(store: Store, run_id: str) -> Record | None:
    return store.get_json(f"runs/{run_id}/result.json")


def write_result(store: Store, run_id: str, result: Record) -> None:
    store.create_json(f"runs/{run_id}/result.json", {"format": FORMAT, "run_id": run_id, **result})


def write_label(store: Store, label: Record) -> None:
    """A label holds run_id, name, params, submitted, submitted_by, position, manifest and error."""
    store.put_json(
        f"runs/{label['run_id']}/labels/{digest(label['name'], 16)}.json", {"format": FORMAT, **label}
    )


def labels(store: Store, batch: int) -> Iterator[list[Record]]:
    paths = [path for path in store.paths("runs") if "/labels/" in path]
    for start in range(0, len(paths), batch):
        found = store.each(store.get_json, paths[start : start + batch])
        yield sorted(found, key=lambda label: (label["submitted"], label["position"]))


def write_log(store: Store, run_id: str, text: str) -> None:
    store.put(f"runs/{run_id}/logs/{now().replace(':', '')[:24]}.log", text.encode())


def read_logs(store: Store, run_id: str) -> str:
    return "".join(store.get(path).decode() for path in store.paths(f"runs/{run_id}/logs"))
