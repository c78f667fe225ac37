"""Running one task, the same way in a Ray actor and in an MPI job."""

import importlib
import io
import logging
import os
import secrets
import socket
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sigmar_core.errors import BadData
from sigmar_core.jobs.task import Event, Task, library_version
from sigmar_core.parallel.world import World
from sigmar_core.products import markers
from sigmar_core.products.arrays import Attempt, Product
from sigmar_core.products.store import FORMAT, Store, StoreUnavailable
from sigmar_core.secrecy import redact

Facts = dict[str, Any]


@dataclass(frozen=True)
class Context:
    """What a job's `run` gets. It returns facts: small values that every product downstream inherits.

    The numbers in the fact `details` reach the result row under the same key, as means over realizations.
    """

    params: dict[str, Any]
    inputs: dict[str, Product]
    output: Attempt
    world: World

    def file(self, reference: str) -> Path:
        """The store's copy of a file that the manifest names."""
        return self.output.store.file(reference)


@contextmanager
def _captured_log() -> Iterator[io.StringIO]:
    text, logger = io.StringIO(), logging.getLogger("sigmar_core")
    handler = logging.StreamHandler(text)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield text
    finally:
        logger.removeHandler(handler)


def node_name() -> str:
    """The runner adds the id of the Ray node, since one host may hold several."""
    return os.environ.get("SIGMAR_NODE") or socket.gethostname()


def _merged(facts: Facts, more: Facts) -> Facts:
    return facts | more | {"details": facts.get("details", {}) | more.get("details", {})}


def _gather_shards(output: Attempt, world: World) -> None:
    for name, at in sorted({shard for held in world.allgather(list(output.held)) for shard in held}):
        if parts := world.gather(output.held.pop((name, at), {})):
            output.write_shard(name, at, parts)


def execute(store: Store, task: Task, world: World, worker: str = "the caller") -> Event:
    """Make and publish the task's product. Every rank of `world` calls this. The log names a lone `worker`."""
    if task.job.versions() != task.versions:
        raise RuntimeError(
            f"this worker has {task.job.versions()}, but the plan was made for {task.versions}"
        )
    module = importlib.import_module(f"sigmar_core.jobs.{task.job.module}")
    name = world.bcast(secrets.token_hex(8))
    start = time.perf_counter()
    inputs = {role: Product(store, key, world.size) for role, key in task.inputs.items()}
    output = Attempt(store, task.key, name)
    try:
        with _captured_log() as log:
            own_facts = module.run(Context(task.params, inputs, output, world))
        _gather_shards(output, world)
        output.flush()
    except Exception:
        output.abandon()
        raise
    checksums, nodes = world.gather(output.checksums), world.gather(node_name())
    seconds = time.perf_counter() - start
    if checksums is not None:
        facts: Facts = {}
        lineage = {task.key: [task.job.stage, seconds]}
        for product in inputs.values():
            facts = _merged(facts, product.facts)
            lineage |= product.marker["lineage"]
        provenance = {
            "format": FORMAT,
            "key": task.key,
            "job": task.job.module,
            "job_version": task.job.version,
            "params": task.params,
            "inputs": task.inputs,
            "versions": {"sigmar": library_version("sigmar"), **task.versions},
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "ranks": world.size,
            "facts": _merged(facts, own_facts),
        }
        content = output.finish(provenance, {path: sums for part in checksums for path, sums in part.items()})
        state = {"attempt": name, "lifetime": task.job.lifetime, "lineage": lineage}
        markers.publish(store, provenance | content | state)
    world.bcast(None)  # the next task may read this product
    where = f"{world.size} MPI ranks" if world.size > 1 else worker
    hosts = ", ".join(dict.fromkeys(nodes or ()))
    return Event(task.key, "done", f"{seconds:.2f} s on {where} at {hosts}\n{log.getvalue()}")


def failure(task: Task, error: Exception, where: str) -> Event:
    return Event(
        task.key,
        "failed",
        log=redact("".join(traceback.format_exception(error))),
        error=redact(f"{task.job.module} failed on {where}: {str(error) or type(error).__name__}"),
        damaged=isinstance(error, markers.DamagedProduct),
        bad_input=isinstance(error, BadData),
        outage=isinstance(error, StoreUnavailable),
    )
